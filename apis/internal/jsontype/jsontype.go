// Package jsontype names Go types for the author of a JSON value, who knows none of them.
package jsontype

import (
	"reflect"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Describe says how a value of the type is written.
func Describe(t reflect.Type) string {
	switch t {
	case reflect.TypeFor[resource.Quantity]():
		return `a quantity such as "500m" or "2Gi"`
	case reflect.TypeFor[metav1.Duration]():
		return `a duration such as "5m"`
	case reflect.TypeFor[intstr.IntOrString]():
		return `a percentage such as 50 or a rate such as "50M"`
	}
	switch t.Kind() {
	case reflect.Bool:
		return "true or false, without quotes"
	case reflect.Int, reflect.Int32, reflect.Int64, reflect.Uint32, reflect.Uint64:
		return "a whole number, without quotes"
	case reflect.Float64:
		return "a number, without quotes"
	case reflect.String:
		return "a string in quotes"
	case reflect.Slice:
		return "a list in [ ]"
	default:
		return "an object in { }"
	}
}
