// Package strictjson decodes a configuration, and speaks of a mistake in the file's terms instead of Go's.
package strictjson

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	sigsjson "sigs.k8s.io/json"
)

// Decode reads JSON over the defaults in into. It names each unknown or repeated field, or the first wrong value, by its path.
// After an error, into is not to be used.
func Decode(data []byte, into any) error {
	refused, err := sigsjson.UnmarshalStrict(data, into)
	if err == nil {
		return errors.Join(refused...)
	}
	path, at := locate(data, 8, func(part string) error { return sigsjson.UnmarshalCaseSensitivePreserveInts([]byte(part), into) })
	// With several mistakes, err may be about another.
	message := at.explain(cmp.Or(at.with(at.found), err))
	if path == "" {
		return fmt.Errorf("%.200s", message)
	}
	return fmt.Errorf("%.200s: %.200s", strings.TrimPrefix(path, "."), message)
}

// locate finds the first part of a JSON value that fails by itself, since the error of a duration does not say.
func locate(value []byte, depth int, with func(string) error) (path string, at place) {
	var members map[string]json.RawMessage
	var items []json.RawMessage
	if depth == 0 || (json.Unmarshal(value, &members) != nil && json.Unmarshal(value, &items) != nil) {
		return "", place{string(value), with}
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		key, _ := json.Marshal(name)
		if within := func(part string) error { return with("{" + string(key) + ":" + part + "}") }; with("{}") == nil && within(string(members[name])) != nil {
			path, at = locate(members[name], depth-1, within)
			return "." + name + path, at
		}
	}
	for i, item := range items {
		if within := func(part string) error { return with("[" + part + "]") }; with("[]") == nil && within(string(item)) != nil {
			path, at = locate(item, depth-1, within)
			return "[" + strconv.Itoa(i) + "]" + path, at
		}
	}
	return "", place{string(value), with}
}
