package strictjson

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
)

// place is a part of a document that does not decode.
type place struct {
	found string
	// with decodes a document that has only this part, with the given value.
	with func(value string) error
}

func (p place) explain(err error) string {
	mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return err.Error()
	}
	return fmt.Sprintf("it is written as %s, and must be %s", written(mistyped.Value), p.wanted(mistyped.Type))
}

// written rewords the decoder's name for a value. A number of the wrong sort comes with its digits.
func written(value string) string {
	switch value {
	case "array":
		return "a list"
	case "object":
		return "a map"
	case "bool":
		return "a boolean"
	case "string", "number":
		return "a " + value
	default:
		return strings.TrimPrefix(value, "number ")
	}
}

func (p place) wanted(t reflect.Type) string {
	switch zero := reflect.Zero(t); {
	// A duration decodes itself from a string, so only trying tells them apart.
	case t.Kind() == reflect.String && p.with(`"90s"`) == nil && p.with(`"ninety"`) != nil:
		return `a duration such as "90s"`
	case t.Kind() == reflect.String:
		return "a string"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case t.Kind() == reflect.Slice:
		return "a list"
	case zero.CanFloat():
		return "a number"
	case zero.CanInt(), zero.CanUint():
		if strings.Trim(p.found, "-0123456789") == "" {
			return "a whole number in the field's range"
		}
		return "a whole number"
	default:
		return "a map"
	}
}
