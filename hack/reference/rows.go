package main

import (
	"encoding/json"
	"log"
	"reflect"
	"slices"
	"strings"
)

type row struct{ path, kind, defaults, meaning string }

// variant is one of the values that share a set of rows, such as each class's controls.
type variant struct {
	name  string
	value reflect.Value
}

// rows describes a struct's fields. Neighbours of one struct type are described once, under CLASS.
func (c comments) rows(prefix string, variants []variant) (rows []row) {
	structure := plain(variants[0].value).Type()
	for i := 0; i < structure.NumField(); i++ {
		field := structure.Field(i)
		name, meaning := jsonName(field), c[fieldName{structure.Name(), field.Name}]
		var values []variant
		for _, v := range variants {
			values = append(values, variant{v.name, plain(v.value).Field(i)})
		}
		inner, step := contents(field.Type)
		switch {
		case field.Anonymous:
			rows = append(rows, c.rows(prefix, values)...)
		case inner == nil:
			rows = append(rows, row{prefix + name, kindOf(field.Type), describeDefaults(values), meaning})
		case i+1 < structure.NumField() && structure.Field(i+1).Type == field.Type:
			values = nil
			for ; i < structure.NumField() && structure.Field(i).Type == field.Type; i++ {
				alike := structure.Field(i)
				rows = append(rows, row{prefix + jsonName(alike), "`CLASS`", "", c[fieldName{structure.Name(), alike.Name}]})
				values = append(values, variant{jsonName(alike), plain(variants[0].value).Field(i)})
			}
			i--
			rows = append(rows, c.rows(prefix+"CLASS.", values)...)
		default:
			if meaning != "" {
				rows = append(rows, row{prefix + name + step, "object", "", meaning})
			}
			if step != "" {
				values = []variant{{value: reflect.Zero(inner)}}
			}
			rows = append(rows, c.rows(prefix+name+step+".", values)...)
		}
	}
	return rows
}

func jsonName(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return name
}

// plain follows a pointer, to the zero value if it is nil.
func plain(v reflect.Value) reflect.Value {
	if v.Kind() == reflect.Pointer && v.IsNil() {
		return reflect.Zero(v.Type().Elem())
	}
	return reflect.Indirect(v)
}

// contents returns the struct of ours that a field holds, if any, and how a path steps into it.
func contents(t reflect.Type) (inner reflect.Type, step string) {
	switch t.Kind() {
	case reflect.Pointer:
		t = t.Elem()
	case reflect.Slice:
		t, step = t.Elem(), "[]"
	case reflect.Map:
		t, step = t.Elem(), ".NAME"
	}
	if t.Kind() != reflect.Struct || !strings.HasPrefix(t.PkgPath(), "headroom.dev/") {
		return nil, ""
	}
	return t, step
}

func kindOf(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Pointer:
		return kindOf(t.Elem())
	case reflect.Slice:
		return "list of " + kindOf(t.Elem())
	case reflect.Map:
		return "map of " + kindOf(t.Elem())
	case reflect.Int32, reflect.Int64:
		return "integer"
	case reflect.Float64:
		return "number"
	case reflect.Struct:
		return strings.ToLower(strings.ReplaceAll(t.Name(), "IntOr", "integer or "))
	}
	return t.Kind().String()
}

func describeDefaults(values []variant) string {
	var texts, named []string
	for _, v := range values {
		var text []byte
		if !v.value.IsZero() {
			var err error
			if text, err = json.Marshal(v.value.Interface()); err != nil {
				log.Fatal(err)
			}
		}
		texts = append(texts, strings.NewReplacer(`"`, "", ",", ", ").Replace(string(text)))
		named = append(named, v.name+" "+texts[len(texts)-1])
	}
	if len(slices.Compact(texts)) == 1 {
		return texts[0]
	}
	return strings.Join(named, ", ")
}
