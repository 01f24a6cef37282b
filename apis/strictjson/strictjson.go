// Package strictjson decodes JSON that people write: configuration files, ConfigMaps and annotations.
// Each error gives the field's path and the fix, in the document's terms instead of Go's.
package strictjson

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/util/validation/field"
	sigsjson "sigs.k8s.io/json"
)

// Decode reads JSON over the defaults in into, as Kubernetes' strict decoding does: names are case-sensitive,
// and unknown and duplicate fields are errors. It also refuses a quantity that would take minutes to parse.
// After an error, into is not to be used.
func Decode(data []byte, into any) error {
	var errs []error
	for _, err := range (Options{}).Decode(data, nil, into) {
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// Options relax Decode.
type Options struct {
	IgnoreCase, AllowUnknown, AllowDuplicates bool
}

// Decode is the package's Decode with these options. The errors' paths start at root, which may be nil.
// With several structs to decode into, the document is one object that has the fields of them all.
func (o Options) Decode(data []byte, root *field.Path, into ...any) []*Error {
	// Most documents are right as they stand, and the library alone is much faster than the checker.
	if len(into) == 1 && !hugeExponent.Match(data) {
		if refused, err := sigsjson.UnmarshalStrict(data, into[0]); err == nil && len(refused) == 0 {
			return nil
		}
	}
	var document json.RawMessage
	if err := json.Unmarshal(data, &document); err != nil {
		return []*Error{{Path: root, Detail: describeSyntax(data, err)}}
	}
	var types []reflect.Type
	for _, target := range into {
		types = append(types, reflect.TypeOf(target).Elem())
	}
	c := checker{Options: o}
	c.value(document, root, types[0], types[1:]...)
	if len(c.errs) > 0 {
		return c.errs
	}
	unmarshal := sigsjson.UnmarshalCaseSensitivePreserveInts
	if o.IgnoreCase {
		unmarshal = json.Unmarshal
	}
	for _, target := range into {
		if err := unmarshal(data, target); err != nil {
			return []*Error{{Path: root, Detail: fmt.Sprintf("%.200s", err)}}
		}
	}
	return nil
}

// ErrorType says what kind of mistake an Error is.
type ErrorType int

// The kinds of mistake.
const (
	InvalidValue ErrorType = iota
	UnknownField
	DuplicateField
)

// Error is one mistake in a document.
type Error struct {
	Type ErrorType
	// Path is the root's for a mistake in the document as a whole.
	Path *field.Path
	// Detail says what is wrong with an InvalidValue.
	Detail string
	// Name is an UnknownField as it is written, and Known the fields that may stand there.
	Name  string
	Known []string
}

func (e *Error) Error() string {
	switch {
	case e.Type == UnknownField:
		suggestion, _ := Suggest(e.Name, e.Known)
		return fmt.Sprintf("unknown field %q; %s", e.Path, suggestion)
	case e.Type == DuplicateField:
		return fmt.Sprintf("duplicate field %q", e.Path)
	case e.Path == nil:
		return e.Detail
	default:
		return fmt.Sprintf("%s: %s", e.Path, e.Detail)
	}
}

func describeSyntax(data []byte, err error) string {
	syntax, ok := errors.AsType[*json.SyntaxError](err)
	if !ok {
		return "not JSON: " + err.Error()
	}
	offset := min(max(int(syntax.Offset)-1, 0), len(data))
	before, rest := data[:offset], data[offset:]
	// The library names one byte, which for a pasted quote or space is not a character.
	message := fmt.Sprintf("not JSON at line %d, near %+.12q: %v", bytes.Count(before, []byte("\n"))+1, rest, err)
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
