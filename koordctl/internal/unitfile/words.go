package unitfile

import (
	"errors"
	"strconv"
	"strings"
)

const blanks = " \t\r\n"

// splitWords splits at blanks outside quotes. A backslash starts a C escape, or without cEscapes protects one character.
// With an unclosed quote it returns an error and the words so far; the unfinished one counts only without cEscapes.
func splitWords(text string, cEscapes bool) ([]string, error) {
	var words []string
	var word strings.Builder
	var quote byte
	started := false
	for i := 0; i < len(text); i++ {
		c := text[i]
		switch {
		case c == '\\' && i+1 < len(text):
			decoded, length := text[i+1:i+2], 2
			if cEscapes {
				decoded, length = cEscape(text[i:])
			}
			word.WriteString(decoded)
			i += length - 1
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case quote == 0 && strings.IndexByte(blanks, c) >= 0:
			if started {
				words = append(words, word.String())
			}
			word.Reset()
			started = false
			continue
		default:
			word.WriteByte(c)
		}
		started = true
	}
	if started && (quote == 0 || !cEscapes) {
		words = append(words, word.String())
	}
	if quote != 0 {
		return words, errors.New("unclosed quote")
	}
	return words, nil
}

// cEscape decodes the escape that text starts with. An unknown one stands for itself.
func cEscape(text string) (decoded string, length int) {
	switch text[1] {
	case 's':
		return " ", 2
	case '"', '\'':
		return text[1:2], 2
	}
	value, multibyte, rest, err := strconv.UnquoteChar(text, 0)
	switch {
	case err != nil:
		return text[:2], 2
	case multibyte:
		return string(value), len(text) - len(rest)
	}
	return string([]byte{byte(value)}), len(text) - len(rest)
}
