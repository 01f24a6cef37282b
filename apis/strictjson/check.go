package strictjson

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

const (
	maxErrors = 20
	// maxNameLength keeps an error short enough for an event.
	maxNameLength = 64
)

// checker compares well-formed JSON with a Go type. The library stops at the first wrong value,
// and does not say where a duration or a quantity failed.
type checker struct {
	Options
	errs []*Error
}

// value checks raw against t. An object may also have the fields of the inline structs.
func (c *checker) value(raw json.RawMessage, at *field.Path, t reflect.Type, inline ...reflect.Type) {
	if len(c.errs) >= maxErrors {
		return
	}
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		if string(raw) != "null" {
			c.value(raw, at, t.Elem())
		}
	case decodesItself(t):
		c.scalar(raw, at, t)
	case kind == reflect.Struct && raw[0] == '{':
		c.structMembers(raw, at, fieldsOf(append([]reflect.Type{t}, inline...)))
	case kind == reflect.Map && raw[0] == '{':
		seen := map[string]bool{}
		for _, m := range membersOf(raw) {
			at := at.Key(shorten(m.name))
			c.once(seen, m.name, at)
			c.value(m.value, at, t.Elem())
		}
	case (kind == reflect.Slice || kind == reflect.Array) && raw[0] == '[':
		var items []json.RawMessage
		_ = json.Unmarshal(raw, &items) // the syntax has been checked
		for i, item := range items {
			c.value(item, at.Index(i), t.Elem())
		}
	default:
		c.scalar(raw, at, t)
	}
}

func (c *checker) structMembers(raw json.RawMessage, at *field.Path, fields structFields) {
	seen := map[string]bool{}
	for _, m := range membersOf(raw) {
		i := slices.Index(fields.names, m.name)
		if i < 0 && c.IgnoreCase {
			i = slices.IndexFunc(fields.names, func(name string) bool { return strings.EqualFold(name, m.name) })
		}
		if i >= 0 {
			name := fields.names[i]
			c.once(seen, name, at.Child(name))
			c.value(m.value, at.Child(name), fields.types[i])
		} else if !c.AllowUnknown {
			c.add(&Error{Type: UnknownField, Path: at.Child(shorten(m.name)), Name: m.name, Known: fields.names})
		}
	}
}

func (c *checker) once(seen map[string]bool, name string, at *field.Path) {
	if seen[name] && !c.AllowDuplicates {
		c.add(&Error{Type: DuplicateField, Path: at})
	}
	seen[name] = true
}

// scalar checks a value that has no parts to look into.
func (c *checker) scalar(raw json.RawMessage, at *field.Path, t reflect.Type) {
	if t == reflect.TypeFor[resource.Quantity]() && hugeExponent.Match(raw) {
		c.add(&Error{Path: at, Detail: errExponent.Error()})
		return
	}
	err := json.Unmarshal(raw, reflect.New(t).Interface())
	if err == nil {
		return
	}
	detail := fmt.Sprintf("%.200s", err)
	if want := describeType(t, raw); want != "" {
		detail = fmt.Sprintf("it is written as %s, and must be %s", describeValue(raw, t), want)
	}
	c.add(&Error{Path: at, Detail: detail})
}

func (c *checker) add(err *Error) {
	if len(c.errs) < maxErrors {
		c.errs = append(c.errs, err)
	}
}

// describeType says how a value of the type is written, or "" if only the type's own error can.
func describeType(t reflect.Type, found json.RawMessage) string {
	switch zero := reflect.Zero(t); {
	case t == reflect.TypeFor[resource.Quantity]():
		return `a quantity such as "500m" or "2Gi"`
	case t == reflect.TypeFor[metav1.Duration]():
		return `a duration such as "90s", "5m" or "24h"`
	case t == reflect.TypeFor[intstr.IntOrString]():
		return "a whole number, or a string in quotes"
	case decodesItself(t):
		return ""
	case t.Kind() == reflect.Bool:
		return "true or false, without quotes"
	case t.Kind() == reflect.String:
		return "a string in quotes"
	case t.Kind() == reflect.Slice:
		return "a list"
	case zero.CanFloat():
		return "a number, without quotes"
	case !zero.CanInt() && !zero.CanUint():
		return "a map"
	case len(bytes.Trim(found, "-0123456789")) == 0:
		return "a whole number in the field's range"
	default:
		return "a whole number, without quotes"
	}
}

// describeValue gives a value's JSON type, or the value itself where the type is right.
func describeValue(raw json.RawMessage, want reflect.Type) string {
	zero := reflect.Zero(want)
	switch first := raw[0]; {
	case first == '{':
		return "a map"
	case first == '[':
		return "a list"
	case first == 't' || first == 'f':
		return "a boolean"
	case first == '"' && !decodesItself(want):
		return "a string"
	case first == '"' || first == 'n' || zero.CanInt() || zero.CanUint() || zero.CanFloat():
		return fmt.Sprintf("%.40s", raw)
	default:
		return "a number"
	}
}

func decodesItself(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]())
}

func shorten(name string) string { return fmt.Sprintf("%.*s", maxNameLength, name) }

type member struct {
	name  string
	value json.RawMessage
}

// membersOf lists a well-formed object's members in order, duplicates included.
func membersOf(object json.RawMessage) (members []member) {
	decoder := json.NewDecoder(bytes.NewReader(object))
	_, _ = decoder.Token()
	for decoder.More() {
		token, _ := decoder.Token()
		var m member
		m.name, _ = token.(string)
		if decoder.Decode(&m.value) != nil {
			break
		}
		members = append(members, m)
	}
	return members
}

type structFields struct {
	names []string
	types []reflect.Type
}

// fieldsOf lists the JSON fields of structs. Those of embedded structs come last, since an outer field hides them.
func fieldsOf(structs []reflect.Type) (fields structFields) {
	for i := 0; i < len(structs); i++ {
		for f := range structs[i].Fields() {
			name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
			base := f.Type
			if base.Kind() == reflect.Pointer {
				base = base.Elem()
			}
			if f.Anonymous && name == "" && base.Kind() == reflect.Struct {
				structs = append(structs, base)
			} else if f.IsExported() && name != "-" {
				fields.names = append(fields.names, cmp.Or(name, f.Name))
				fields.types = append(fields.types, f.Type)
			}
		}
	}
	return fields
}
