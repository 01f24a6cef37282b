package statefile

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

type counter struct {
	Header
	Count int `json:"count"`
}

func TestSaveWritesTheVersionFirstForTheOwnerAlone(t *testing.T) {
	for _, test := range []struct {
		name string
		save func(string, int, File) error
	}{{"synced", Save}, {"unsynced", SaveUnsynced}} {
		t.Run(test.name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "state.json")
			if err := test.save(path, 2, &counter{Count: 7}); err != nil {
				t.Fatal(err)
			}
			if data, err := os.ReadFile(path); string(data) != `{"version":2,"count":7}` {
				t.Errorf("got %s, %v", data, err)
			}
			if info, err := os.Stat(path); err != nil || info.Mode() != 0o600 {
				t.Errorf("got %v, %v", info, err)
			}
		})
	}
}

func TestLoad(t *testing.T) {
	for _, test := range []struct {
		name, content       string
		found, versionError bool
		count               int
		message             string
	}{
		{name: "no file"},
		{name: "a good file", content: `{"version":2,"count":7}`, found: true, count: 7},
		{name: "an unknown field", content: `{"version":2,"count":7,"new":1}`, found: true, count: 7},
		{name: "a newer version", content: `{"version":3,"count":7}`, versionError: true, count: 7, message: "has version 3"},
		{name: "a newer version with other types", content: `{"version":3,"count":"7"}`, versionError: true, message: "has version 3"},
		{name: "no version", content: `{}`, versionError: true, message: "has version 0"},
		{name: "a truncated file", content: `{"version":2,"cou`, message: "state.json: unexpected end"},
	} {
		t.Run(test.name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "state.json")
			if test.content != "" {
				if err := os.WriteFile(path, []byte(test.content), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			var got counter
			found, err := Load(path, 2, &got)
			_, versionError := errors.AsType[*VersionError](err)
			if found != test.found || versionError != test.versionError || got.Count != test.count {
				t.Errorf("got %+v, found %t, error %v", got, found, err)
			}
			if (err == nil) != (test.message == "") || (err != nil && !strings.Contains(err.Error(), test.message)) {
				t.Errorf("got error %v, want %q", err, test.message)
			}
		})
	}
}
