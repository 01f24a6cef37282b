package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	strictjson "sigs.k8s.io/json"
)

// goField is the part of a decoding error that speaks of this program and not of the file.
var goField = regexp.MustCompile(`^json: cannot unmarshal (.*) into Go .* of type (.*)$`)

// decode reads JSON over the defaults in into. It names each unknown field, or the first wrong value, by its path.
func decode(data []byte, into any) error {
	refused, err := strictjson.UnmarshalStrict(data, into)
	if err == nil {
		return errors.Join(refused...)
	}
	path := locate(data, 8, func(part string) bool {
		return strictjson.UnmarshalCaseSensitivePreserveInts([]byte(part), into) != nil
	})
	return fmt.Errorf("%.200s: %.200s", strings.TrimPrefix(path, "."), goField.ReplaceAllString(err.Error(), "it is written as $1, and must be $2"))
}

// locate returns the path of the first part of a JSON value that fails by itself, since the error of a duration does not say.
func locate(value []byte, depth int, fails func(string) bool) string {
	var members map[string]json.RawMessage
	var items []json.RawMessage
	if depth == 0 || (json.Unmarshal(value, &members) != nil && json.Unmarshal(value, &items) != nil) {
		return ""
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		key, _ := json.Marshal(name)
		if within := func(part string) bool { return fails("{" + string(key) + ":" + part + "}") }; !fails("{}") && within(string(members[name])) {
			return "." + name + locate(members[name], depth-1, within)
		}
	}
	for i, item := range items {
		if within := func(part string) bool { return fails("[" + part + "]") }; !fails("[]") && within(string(item)) {
			return "[" + strconv.Itoa(i) + "]" + locate(item, depth-1, within)
		}
	}
	return ""
}
