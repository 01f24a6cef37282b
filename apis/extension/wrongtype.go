package extension

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"headroom.dev/headroom/apis/internal/jsontype"
)

// wrongType words the library's error in JSON's terms, since an annotation's author knows none of our Go types.
func wrongType(err *json.UnmarshalTypeError) error {
	want := jsontype.Describe(err.Type)
	found := map[string]string{"string": "a string", "number": "a number", "bool": "true or false", "array": "a list", "object": "an object"}[err.Value]
	if number, unfit := strings.CutPrefix(err.Value, "number "); unfit {
		want, found = want+", and in range", number
	}
	// The path before the last name may hold those of embedded Go types.
	name := err.Field[strings.LastIndex(err.Field, ".")+1:]
	return fmt.Errorf("%s must be %s, not %s", cmp.Or(name, "the value"), want, cmp.Or(found, err.Value))
}
