package testenv

import (
	"testing"

	"sigs.k8s.io/yaml"
)

// Decode reads a test's YAML, and ends the test at a field that T does not have.
func Decode[T any](t testing.TB, text string) *T {
	t.Helper()
	value := new(T)
	ChecksOf(t).Must(yaml.UnmarshalStrict([]byte(text), value))
	return value
}
