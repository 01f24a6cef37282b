package extension

import (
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
