// Package extension holds the labels, annotations and extended resources that
// Headroom reads, with one typed reader for each. Where a thing has two
// spellings, its reader accepts both, so no caller has to know.
//
// A reader returns the zero value for a key that is absent, and an error that
// names the key and shows a good value for one that is malformed.
package extension

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
)

// MaxAnnotationBytes is the longest annotation value that a reader parses.
const MaxAnnotationBytes = 64 << 10

// hugeExponent finds a quantity such as 1e-999999999, which takes minutes and gigabytes to round.
var hugeExponent = regexp.MustCompile(`(^|[\s"':,])[-+]?[0-9.]+[eE][-+]?[0-9]{3,}($|[\s"',}])`)

// annotationText returns a value without the padding that editors add, or "" if there is none.
func annotationText(annotations map[string]string, key string) (string, error) {
	text := annotations[key]
	if len(text) > MaxAnnotationBytes {
		return "", fmt.Errorf("annotation %s: %d bytes is over the limit of %d", key, len(text), MaxAnnotationBytes)
	}
	if hugeExponent.MatchString(text) {
		return "", fmt.Errorf("annotation %s: a number has an exponent of three digits or more", key)
	}
	return strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")), nil
}

// DecodeStrictly parses a JSON annotation that people write by hand, where an unknown
// key is a mistake and not a newer program's. It returns nil if the key is absent or blank.
func DecodeStrictly[T any](annotations map[string]string, key, example string) (*T, error) {
	value, err := decodeAnnotation[T](annotations, key, example)
	if value == nil {
		return nil, err
	}
	text, _ := annotationText(annotations, key)
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(new(T)); err != nil {
		return nil, fmt.Errorf("annotation %s: %w; write JSON such as %s", key, err, example)
	}
	return value, nil
}

// decodeAnnotation parses a JSON annotation. It returns nil if the key is absent or blank.
func decodeAnnotation[T any](annotations map[string]string, key, example string) (*T, error) {
	text, err := annotationText(annotations, key)
	if text == "" {
		return nil, err
	}
	value := new(T)
	if err := json.Unmarshal([]byte(text), value); err != nil {
		return nil, fmt.Errorf("annotation %s: %w; write JSON such as %s", key, err, example)
	}
	return value, nil
}

// decodeExactly parses a JSON annotation that people write, in which an unknown key is a slip.
// It leaves into alone if the key is absent or blank.
func decodeExactly[T any](annotations map[string]string, key, example string, into *T) error {
	text, err := annotationText(annotations, key)
	if text == "" {
		return err
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	value := *into
	if err = decoder.Decode(&value); err == nil && decoder.InputOffset() < int64(len(text)) {
		err = fmt.Errorf("%.20q follows the value", text[decoder.InputOffset():])
	}
	if err != nil {
		return fmt.Errorf("annotation %s: %w; write JSON such as %s", key, err, example)
	}
	*into = value
	return nil
}
