// Package extension holds the labels, annotations and extended resources that
// Headroom reads, with one typed reader for each. Where a thing has two
// spellings, its reader accepts both, so no caller has to know.
//
// A reader returns the zero value for a key that is absent, and an error that
// names the key and shows a good value for one that is malformed.
package extension

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// MaxAnnotationBytes is the longest annotation value that a reader parses.
const MaxAnnotationBytes = 64 << 10

// annotationText returns a value without the padding that editors add, or "" if there is none.
func annotationText(annotations map[string]string, key string) (string, error) {
	text := annotations[key]
	if len(text) > MaxAnnotationBytes {
		return "", fmt.Errorf("annotation %s: %d bytes is over the limit of %d", key, len(text), MaxAnnotationBytes)
	}
	return strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")), nil
}

// DecodeStrictly parses a JSON annotation that people write by hand, where an unknown
// key is a mistake and not a newer program's. It returns nil if the key is absent or blank.
func DecodeStrictly[T any](annotations map[string]string, key, example string) (*T, error) {
	return decodeOver(*new(T), annotations, key, example, true)
}

// decodeAnnotation parses a JSON annotation that a program writes. It returns nil if the key is absent or blank.
func decodeAnnotation[T any](annotations map[string]string, key, example string) (*T, error) {
	return decodeOver(*new(T), annotations, key, example, false)
}

// decodeExactly is DecodeStrictly over the defaults in into, which it leaves alone beside an error.
func decodeExactly[T any](annotations map[string]string, key, example string, into *T) error {
	value, err := decodeOver(*into, annotations, key, example, true)
	if value != nil {
		*into = *value
	}
	return err
}

func decodeOver[T any](defaults T, annotations map[string]string, key, example string, strict bool) (*T, error) {
	text, err := annotationText(annotations, key)
	if text == "" {
		return nil, err
	}
	value := defaults
	if err := decodeJSON(text, &value, strict); err != nil {
		// The cause may quote the value, and has to fit in an event.
		return nil, fmt.Errorf("annotation %s: %.200s; write JSON such as %s", key, err.Error(), example)
	}
	return &value, nil
}

func decodeJSON[T any](text string, into *T, strict bool) error {
	if err := ScreenQuantities[T]([]byte(text)); err != nil {
		return err
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	if strict {
		decoder.DisallowUnknownFields()
	}
	err := decoder.Decode(into)
	if err == nil && decoder.InputOffset() < int64(len(text)) {
		return fmt.Errorf("%.20q follows the value", text[decoder.InputOffset():])
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok && syntax.Offset > 0 {
		before, rest := text[:syntax.Offset-1], text[syntax.Offset-1:]
		if strings.HasSuffix(strings.TrimSpace(before), ",") && strings.IndexAny(rest, "]}") == 0 {
			return fmt.Errorf("remove the comma before %.12q", rest)
		}
		// The library names one byte, which for a pasted quote or space is not a character.
		return fmt.Errorf("not JSON at %+.12q", rest)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return wrongType(wrong)
	}
	return err
}
