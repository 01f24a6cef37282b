// Package overlay lays one partly filled settings struct over another.
package overlay

import (
	"encoding/json"
	"reflect"
)

// Apply copies every field that is set in top into base. Structs merge field by field and maps key
// by key; lists, and values with a JSON form of their own such as quantities, are replaced whole.
// It never writes through base's pointers or maps, so a shallow copy is safe to pass.
// base may share memory with top afterwards.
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
		merged := reflect.New(top.Type().Elem())
		merged.Elem().Set(base.Elem())
		apply(merged.Elem(), top.Elem())
		base.Set(merged)
	case top.Kind() == reflect.Map:
		clone := reflect.MakeMap(base.Type())
		for key, value := range base.Seq2() {
			clone.SetMapIndex(key, value)
		}
		base.Set(clone)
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
