// Package overlay lays one partly filled settings struct over another.
package overlay

import (
	"encoding/json"
	"reflect"
)

// Apply copies every field that is set in top into base. Structs merge field by field and maps key
// by key; lists, and values with a JSON form of their own such as quantities, are replaced whole.
// base may share memory with top afterwards, so pass copies of anything that must not change.
func Apply[T any](base, top *T) {
	if top != nil {
		apply(reflect.ValueOf(base).Elem(), reflect.ValueOf(top).Elem())
	}
}

func apply(base, top reflect.Value) {
	switch {
	case top.IsZero():
	case base.IsZero():
		base.Set(top)
	case mergesByField(top.Type()):
		for i := range top.NumField() {
			apply(base.Field(i), top.Field(i))
		}
	case top.Kind() == reflect.Pointer && mergesByField(top.Type().Elem()):
		apply(base.Elem(), top.Elem())
	case top.Kind() == reflect.Map:
		for key, value := range top.Seq2() {
			merged := reflect.New(value.Type()).Elem()
			if old := base.MapIndex(key); old.IsValid() && mergesByField(value.Type()) {
				merged.Set(old)
			}
			apply(merged, value)
			base.SetMapIndex(key, merged)
		}
	default:
		base.Set(top)
	}
}

func mergesByField(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && !reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]())
}
