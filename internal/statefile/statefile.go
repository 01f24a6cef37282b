// Package statefile reads and writes the JSON files in which a program keeps state across restarts.
//
// Each file is one object whose first field is "version". Raise a file's version only when an older
// program would misread it: fields that a reader does not know are ignored.
package statefile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"headroom.dev/headroom/internal/atomicfile"
)

// Header is embedded, as the first field, in the struct of each state file. Saving fills it in.
type Header struct {
	Version int `json:"version"`
}

func (h *Header) header() *Header { return h }

// File is a pointer to a struct that embeds Header.
type File interface{ header() *Header }

// VersionError means that a file has another version than the program reads.
type VersionError struct{ Found, Supported int }

func (e *VersionError) Error() string {
	return fmt.Sprintf("it has version %d, and this program reads version %d", e.Found, e.Supported)
}

// Load is Decode for the file at path. A missing file is no error.
func Load(path string, version int, into File) (found bool, err error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	if err := Decode(data, version, into); err != nil {
		return false, fmt.Errorf("%s: %w", path, err)
	}
	return true, nil
}

// Decode reads a file of the given version. Beside a *VersionError, into has the fields that could be read.
func Decode(data []byte, version int, into File) error {
	err := json.Unmarshal(data, into)
	// Another version may give a field another type, so the version is the better explanation.
	if found := into.header().Version; found != version && (err == nil || found != 0) {
		return &VersionError{Found: found, Supported: version}
	}
	return err
}

// Encode sets the file's version and returns its bytes.
func Encode(version int, file File) ([]byte, error) {
	file.header().Version = version
	return json.Marshal(file)
}

// Save replaces the file at path atomically, and returns once it would survive a power cut. Only its owner can read it.
func Save(path string, version int, file File) error {
	data, err := Encode(version, file)
	if err != nil {
		return err
	}
	return atomicfile.Write(path, data, 0o600)
}

// SaveUnsynced is Save without waiting for the disk, for state that a reboot makes void.
func SaveUnsynced(path string, version int, file File) error {
	data, err := Encode(version, file)
	if err != nil {
		return err
	}
	return atomicfile.WriteUnsynced(path, data, 0o600)
}
