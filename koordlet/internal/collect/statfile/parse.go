package statfile

import "bytes"

// Field returns the first word of text, and what follows it.
func Field(text []byte) (word, rest []byte) {
	start := 0
	for start < len(text) && text[start] <= ' ' {
		start++
	}
	end := start
	for end < len(text) && text[end] > ' ' {
		end++
	}
	return text[start:end], text[end:]
}

// Uint reads a word of decimal digits.
func Uint(word []byte) (n uint64, ok bool) {
	for _, c := range word {
		digit := uint64(c - '0')
		if digit > 9 || n > (1<<64-1-digit)/10 {
			return 0, false
		}
		n = n*10 + digit
	}
	return n, len(word) > 0
}

// Uints fills values from the first words of text.
func Uints(text []byte, values []uint64) (ok bool) {
	var word []byte
	for i := range values {
		word, text = Field(text)
		if values[i], ok = Uint(word); !ok {
			return false
		}
	}
	return true
}

// Lookup fills values from the lines "key number" of text, and reports whether it found every one of at most 63 keys.
func Lookup(text []byte, keys []string, values []uint64) bool {
	missing := uint64(1)<<len(keys) - 1
	for line := range bytes.Lines(text) {
		for i, key := range keys {
			if len(line) <= len(key) || line[len(key)] != ' ' || string(line[:len(key)]) != key {
				continue
			}
			if Uints(line[len(key):], values[i:i+1]) {
				missing &^= 1 << i
			}
			break
		}
		if missing == 0 {
			return true
		}
	}
	return false
}
