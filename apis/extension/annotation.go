// Package extension holds the labels, annotations and extended resources that
// Headroom reads, with one typed reader for each. Where a thing has an
// alias, its reader accepts both, so no caller has to know.
//
// A reader returns the zero value for a key that is absent, and an error that
// names the key and shows a good value for one that is malformed.
package extension

import (
	"fmt"
	"strings"

	"headroom.dev/headroom/apis/strictjson"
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
		return nil, fmt.Errorf("annotation %s: %.400s; write JSON such as %s", key, err.Error(), example)
	}
	return &value, nil
}

// decodeJSON returns the first mistake. Names match in any letter case and the last duplicate wins.
func decodeJSON(text string, into any, strict bool) error {
	options := strictjson.Options{IgnoreCase: true, AllowDuplicates: true, AllowUnknown: !strict}
	if errs := options.Decode([]byte(text), nil, into); len(errs) > 0 {
		return errs[0]
	}
	return nil
}
