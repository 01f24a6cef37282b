package extension

import (
	"encoding/json"
	"errors"
	"regexp"

	"k8s.io/apimachinery/pkg/api/resource"
)

var (
	// hugeExponent finds a quantity such as 1e-999999999, which Kubernetes' parser takes minutes and gigabytes to round.
	hugeExponent = regexp.MustCompile(`[eE]([-+]?[0-9]{3,})`)
	errExponent  = errors.New("a quantity has an exponent of three digits or more")
)

// ParseQuantity is resource.ParseQuantity for text that anyone may have written.
func ParseQuantity(text string) (resource.Quantity, error) {
	if hugeExponent.MatchString(text) {
		return resource.Quantity{}, errExponent
	}
	return resource.ParseQuantity(text)
}

// ScreenQuantities fails for JSON that cannot safely be decoded into a T. Names and UUIDs may look like exponents
// too, so it decodes a copy with another hexadecimal digit for each e: only a quantity or a number minds that.
func ScreenQuantities[T any](text []byte) error {
	if !hugeExponent.Match(text) {
		return nil
	}
	err := json.Unmarshal(hugeExponent.ReplaceAll(text, []byte("a${1}")), new(T))
	if errors.Is(err, resource.ErrFormatWrong) {
		return errExponent
	}
	return err
}
