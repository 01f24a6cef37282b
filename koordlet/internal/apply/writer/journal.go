package writer

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"headroom.dev/headroom/internal/atomicfile"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

const journalVersion = 1

// entry is what it takes to undo one setting.
type entry struct {
	setting.Key
	Feature   setting.Feature `json:"feature"`
	Frequent  bool            `json:"frequent,omitempty"`
	Transient bool            `json:"transient,omitempty"`
	Original  string          `json:"original"`
	// Ours lists the texts that the kernel may hold because of us.
	Ours []string `json:"ours"`
}

// journalFile is void after a reboot, as the kernel's values are. So it need not survive a power cut.
type journalFile struct {
	Version int     `json:"version"`
	BootID  string  `json:"bootID"`
	Entries []entry `json:"entries"`
}

// loadJournal reads the first copy that is sound.
func loadJournal(copies []string, bootID string) (map[setting.Key]entry, error) {
	entries := map[setting.Key]entry{}
	var errs []error
	for _, path := range copies {
		file, err := readJournal(path, bootID)
		if file == nil {
			errs = append(errs, err)
			continue
		}
		for _, e := range file.Entries {
			entries[e.Key] = e
		}
		return entries, nil
	}
	return entries, errors.Join(errs...)
}

// readJournal returns nil if this boot has none at path.
func readJournal(path, bootID string) (*journalFile, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var file journalFile
	if err := json.Unmarshal(data, &file); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if file.BootID != bootID {
		return nil, nil
	}
	if file.Version != journalVersion {
		return nil, fmt.Errorf("%s has version %d, and this koordlet reads version %d", path, file.Version, journalVersion)
	}
	return &file, nil
}

// saveJournal fails only if no copy is saved.
func saveJournal(copies []string, bootID string, entries map[setting.Key]entry) error {
	file := journalFile{Version: journalVersion, BootID: bootID, Entries: make([]entry, 0, len(entries))}
	for _, e := range entries {
		file.Entries = append(file.Entries, e)
	}
	data, err := json.Marshal(file)
	if err != nil {
		return err
	}
	var behind []string
	for _, path := range copies {
		if failure := atomicfile.WriteUnsynced(path, data, 0o600); failure != nil {
			behind, err = append(behind, path), errors.Join(err, failure)
		}
	}
	if len(behind) == len(copies) {
		return err
	}
	for _, path := range behind {
		_ = os.Remove(path) // or it could be read in place of a newer one
	}
	return nil
}
