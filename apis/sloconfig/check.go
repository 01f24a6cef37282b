package sloconfig

import (
	"fmt"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

const unbounded = math.MaxInt32

// checker collects the errors found under one path.
type checker struct {
	at   *field.Path
	errs *field.ErrorList
}

func (c checker) child(name string) checker { return checker{c.at.Child(name), c.errs} }
func (c checker) index(i int) checker       { return checker{c.at.Index(i), c.errs} }
func (c checker) key(key string) checker    { return checker{c.at.Key(key), c.errs} }
func (c checker) add(errs ...*field.Error)  { *c.errs = append(*c.errs, errs...) }

func (c checker) invalid(name string, value any, format string, args ...any) {
	c.add(field.Invalid(c.at.Child(name), value, fmt.Sprintf(format, args...)))
}

// within checks a number that is set. A high of unbounded sets no upper limit.
func within[N int32 | int64 | float64](c checker, name string, value *N, low, high N) {
	switch {
	case value == nil:
	case high == unbounded && *value < low:
		c.invalid(name, *value, "must be at least %v", low)
	case high != unbounded && (*value < low || *value > high):
		c.invalid(name, *value, "must be from %v to %v", low, high)
	}
}

// below checks that one setting is under another, when both are set.
func below(c checker, name string, value *int64, otherName string, other *int64) {
	if value != nil && other != nil && *value >= *other {
		c.invalid(name, *value, "must be below %s, which is %d", otherName, *other)
	}
}

// needs checks that a setting is not given without another that it depends on.
func needs[A, B any](c checker, name string, value *A, otherName string, other *B) {
	if value != nil && other == nil {
		c.add(field.Required(c.at.Child(otherName), name+" does nothing without it"))
	}
}

// oneOf checks a word that is set.
func oneOf[S ~string](c checker, name string, value S, allowed ...S) {
	if value != "" && !slices.Contains(allowed, value) {
		c.add(field.NotSupported(c.at.Child(name), string(value), allowed))
	}
}
