package args

import (
	"errors"

	"k8s.io/apimachinery/pkg/api/equality"
)

// Once is the arguments of a plugin that all profiles share one instance of. The arguments that one profile gives apply
// to all.
type Once[T any] struct {
	Value T
	given bool
}

// Set takes one profile's arguments; given is false if they are only the defaults.
func (o *Once[T]) Set(value T, given bool) error {
	if !o.given {
		o.Value, o.given = value, given
	} else if given && !equality.Semantic.DeepEqual(o.Value, value) {
		return errors.New("the arguments differ from another profile's; give them in one profile only")
	}
	return nil
}
