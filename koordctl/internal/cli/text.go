package cli

import (
	"fmt"
	"strings"
	"unicode"
)

// Plain keeps what an object's author wrote from moving the cursor.
func Plain(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
}

// Size rounds a number of bytes.
func Size(bytes int64) string {
	if max(bytes, -bytes) < 1<<30 {
		return fmt.Sprintf("%.0fMi", float64(bytes)/(1<<20))
	}
	return fmt.Sprintf("%.2fGi", float64(bytes)/(1<<30))
}
