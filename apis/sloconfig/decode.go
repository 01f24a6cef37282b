package sloconfig

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"headroom.dev/headroom/apis/strictjson"
)

// The limits on one key.
const (
	MaxValueBytes  = 256 << 10
	MaxNodeEntries = 1000
)

// decode reads JSON with comments, whose names may be in any letter case. With several structs to
// decode into, the text is one object that has the fields of them all.
func decode(text string, at *field.Path, into ...any) (errs field.ErrorList) {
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
	for _, err := range (strictjson.Options{IgnoreCase: true}).Decode(data, at, into...) {
		switch err.Type {
		case strictjson.UnknownField:
			errs = append(errs, unknown(err.Path, err.Name, err.Known))
		case strictjson.DuplicateField:
			errs = append(errs, field.Forbidden(err.Path, "given twice"))
		default:
			errs = append(errs, field.Invalid(err.Path, field.OmitValueType{}, err.Detail))
		}
	}
	return errs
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

// unknown refuses a name, and offers what its author may have meant.
func unknown(at *field.Path, name string, known []string) *field.Error {
	suggestion, partial := strictjson.Suggest(name, known)
	// The keys have two layouts, and each is easily written as the other.
	inline, nested := slices.Contains(known, "nodeConfigs"), slices.Contains(known, "nodeStrategies")
	switch {
	case inline && strings.EqualFold(name, "clusterStrategy"):
		suggestion = "this key's settings stand at the top, with nothing around them"
	case inline && strings.EqualFold(name, "nodeStrategies"):
		suggestion = `did you mean "nodeConfigs"?`
	case nested && strings.EqualFold(name, "nodeConfigs"):
		suggestion = `did you mean "nodeStrategies"?`
	case partial:
		suggestion += ", and docs/reference.md lists all"
	}
	return field.Forbidden(at, "unknown name; "+suggestion)
}
