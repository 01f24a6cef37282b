// Package terminal makes text from a cluster safe to print.
package terminal

import (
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
