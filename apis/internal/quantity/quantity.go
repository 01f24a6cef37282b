// Package quantity keeps from Kubernetes' parser the quantities that would hang it.
// One such as 1e-999999999 takes minutes and gigabytes to round.
package quantity

import (
	"encoding/json"
	"errors"
	"regexp"

	"k8s.io/apimachinery/pkg/api/resource"
)

var (
	hugeExponent = regexp.MustCompile(`[eE]([-+]?[0-9]{3,})`)
	errExponent  = errors.New("a quantity has an exponent of three digits or more")
)

// Huge reports whether text, if it is a quantity, is one that must not be parsed.
func Huge(text string) bool { return hugeExponent.MatchString(text) }

// Parse is resource.ParseQuantity for text that anyone may have written.
func Parse(text string) (resource.Quantity, error) {
	if Huge(text) {
		return resource.Quantity{}, errExponent
	}
	return resource.ParseQuantity(text)
}

// Screen fails for JSON that cannot safely be decoded into a T. Names and UUIDs may look like exponents
// too, so it decodes a copy with another hexadecimal digit for each e: only a quantity or a number minds that.
func Screen[T any](text string) error {
	if !Huge(text) {
		return nil
	}
	err := json.Unmarshal([]byte(hugeExponent.ReplaceAllString(text, "a${1}")), new(T))
	if errors.Is(err, resource.ErrFormatWrong) {
		return errExponent
	}
	return err
}
