package sloconfig

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/apis/internal/jsontype"
)

// The limits on one key.
const (
	MaxValueBytes  = 256 << 10
	MaxNodeEntries = 1000
)

// decode reads JSON with comments into the struct that into points to. Unlike encoding/json it
// gives the path of every fault, and refuses a field that is unknown or given twice.
func decode(text string, into any, at *field.Path) field.ErrorList {
	if len(text) > MaxValueBytes {
		return field.ErrorList{field.TooLong(at, "", MaxValueBytes)}
	}
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return field.ErrorList{field.Invalid(at, field.OmitValueType{}, "not UTF-8; save the file in that encoding")}
	}
	data := withoutComments(text)
	if len(data) == 0 {
		return nil
	}
	var raw json.RawMessage
	if err := json.Unmarshal(data, &raw); err != nil {
		return field.ErrorList{field.Invalid(at, field.OmitValueType{}, describeSyntax(data, err))}
	}
	return decodeValue(raw, reflect.ValueOf(into).Elem(), at)
}

// withoutComments overwrites # and // comments with spaces, so that line numbers stay true,
// and drops a byte order mark and trailing space.
func withoutComments(text string) []byte {
	data, inString := []byte(strings.TrimPrefix(text, "\ufeff")), false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case !inString && (c == '#' || bytes.HasPrefix(data[i:], []byte("//"))):
			for ; i < len(data) && data[i] != '\n' && data[i] != '\r'; i++ {
				data[i] = ' '
			}
		}
	}
	return bytes.TrimRight(data, " \t\r\n")
}

func describeSyntax(data []byte, err error) string {
	syntax, ok := errors.AsType[*json.SyntaxError](err)
	if !ok {
		return "not JSON: " + err.Error()
	}
	before := data[:min(max(int(syntax.Offset)-1, 0), len(data))]
	message := fmt.Sprintf("not JSON at line %d: %v", bytes.Count(before, []byte("\n"))+1, err)
	rest := data[len(before):]
	switch {
	case bytes.HasSuffix(bytes.TrimSpace(before), []byte(",")) && bytes.IndexAny(rest, "]}") == 0:
		message += "; remove the comma before it"
	case bytes.IndexAny(rest, "'‘’“”") == 0:
		message += `; use plain double quotes (")`
	case bytes.HasPrefix(rest, []byte("\u00a0")):
		message += "; replace the no-break space with a plain one"
	}
	return message
}

func decodeValue(raw json.RawMessage, into reflect.Value, at *field.Path) (errs field.ErrorList) {
	if string(raw) == "null" {
		return nil
	}
	_, decodesItself := into.Addr().Interface().(json.Unmarshaler)
	switch kind := into.Kind(); {
	case kind == reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		return decodeValue(raw, into.Elem(), at)
	case kind == reflect.Struct && !decodesItself && raw[0] == '{':
		return decodeStruct(raw, into, at)
	case kind == reflect.Map && raw[0] == '{':
		return decodeMap(raw, into, at)
	case kind == reflect.Slice && raw[0] == '[':
		var items []json.RawMessage
		_ = json.Unmarshal(raw, &items) // decode has checked the syntax
		into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
		for i, item := range items {
			errs = append(errs, decodeValue(item, into.Index(i), at.Index(i))...)
		}
		return errs
	}
	endless := into.Type() == reflect.TypeFor[resource.Quantity]() && extension.ScreenQuantities[resource.Quantity](raw) != nil
	if endless || json.Unmarshal(raw, into.Addr().Interface()) != nil {
		return field.ErrorList{field.Invalid(at, field.OmitValueType{}, fmt.Sprintf("%.40s is not %s", raw, jsontype.Describe(into.Type())))}
	}
	return nil
}

func decodeStruct(raw json.RawMessage, into reflect.Value, at *field.Path) (errs field.ErrorList) {
	names, values := fieldsOf(into)
	seen := make([]bool, len(names))
members:
	for _, m := range membersOf(raw) {
		for i, name := range names {
			if !strings.EqualFold(name, m.name) {
				continue
			}
			if seen[i] {
				errs = append(errs, field.Forbidden(at.Child(name), "given twice"))
			}
			seen[i] = true
			errs = append(errs, decodeValue(m.value, values[i], at.Child(name))...)
			continue members
		}
		if errs = append(errs, unknown(at.Child(m.name), m.name, names)); len(errs) > 20 {
			break
		}
	}
	return errs
}

func decodeMap(raw json.RawMessage, into reflect.Value, at *field.Path) (errs field.ErrorList) {
	into.Set(reflect.MakeMap(into.Type()))
	for _, m := range membersOf(raw) {
		key, value := reflect.ValueOf(m.name).Convert(into.Type().Key()), reflect.New(into.Type().Elem()).Elem()
		if into.MapIndex(key).IsValid() {
			errs = append(errs, field.Forbidden(at.Key(m.name), "given twice"))
		}
		errs = append(errs, decodeValue(m.value, value, at.Key(m.name))...)
		into.SetMapIndex(key, value)
	}
	return errs
}

type member struct {
	name  string
	value json.RawMessage
}

// membersOf lists a well-formed object's members in order, repeats included.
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

// fieldsOf lists a struct's JSON names and their fields, those of inline fields included.
func fieldsOf(object reflect.Value) (names []string, values []reflect.Value) {
	for i := range object.NumField() {
		name, options, _ := strings.Cut(object.Type().Field(i).Tag.Get("json"), ",")
		if options == "inline" {
			innerNames, innerValues := fieldsOf(object.Field(i))
			names, values = append(names, innerNames...), append(values, innerValues...)
		} else {
			names, values = append(names, name), append(values, object.Field(i))
		}
	}
	return names, values
}
