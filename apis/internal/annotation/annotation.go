// Package annotation reads the value of an annotation, with one size limit and one form of error for all.
package annotation

import (
	"fmt"
	"strings"

	"headroom.dev/headroom/apis/strictjson"
)

// MaxBytes is the longest value that is parsed.
const MaxBytes = 64 << 10

// Text returns a value without the padding that editors add, or "" if there is none.
func Text(annotations map[string]string, key string) (string, error) {
	text := annotations[key]
	if len(text) > MaxBytes {
		return "", fmt.Errorf("annotation %s: %d bytes is over the limit of %d", key, len(text), MaxBytes)
	}
	return strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")), nil
}

// Decode parses JSON that a program writes, and ignores the unknown fields that a newer one may add.
// It returns nil if the key is absent or blank. An error shows the example.
func Decode[T any](annotations map[string]string, key, example string) (*T, error) {
	return decodeOver(*new(T), annotations, key, example, false)
}

// DecodeStrict is Decode for JSON that people write, where an unknown field is a mistake.
func DecodeStrict[T any](annotations map[string]string, key, example string) (*T, error) {
	return decodeOver(*new(T), annotations, key, example, true)
}

// DecodeStrictInto is DecodeStrict over the defaults in into, which it leaves alone beside an error.
func DecodeStrictInto[T any](annotations map[string]string, key, example string, into *T) error {
	value, err := decodeOver(*into, annotations, key, example, true)
	if value != nil {
		*into = *value
	}
	return err
}

func decodeOver[T any](value T, annotations map[string]string, key, example string, strict bool) (*T, error) {
	text, err := Text(annotations, key)
	if text == "" {
		return nil, err
	}
	if err := Unmarshal(text, &value, strict); err != nil {
		// The cause may quote the value, and has to fit in an event.
		return nil, fmt.Errorf("annotation %s: %.400s; write JSON such as %s", key, err.Error(), example)
	}
	return &value, nil
}

// Unmarshal returns the first mistake in a value. Names match in any letter case, and the last duplicate wins.
func Unmarshal(text string, into any, strict bool) error {
	options := strictjson.Options{IgnoreCase: true, AllowDuplicates: true, AllowUnknown: !strict}
	if errs := options.Decode([]byte(text), nil, into); len(errs) > 0 {
		return errs[0]
	}
	return nil
}
