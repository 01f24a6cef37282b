package writer

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"headroom.dev/headroom/internal/atomicfile"
	"headroom.dev/headroom/koordlet/internal/setting"
)

const journalVersion = 1

// entry is what it takes to undo one setting.
type entry struct {
	setting.Key
	Feature  setting.Feature `json:"feature"`
	Original string          `json:"original"`
	// Ours lists the texts that the kernel may hold because of us.
	Ours []string `json:"ours"`
}

// journalFile is void after a reboot, as the kernel's values are. So it need not survive a power cut.
type journalFile struct {
	Version int     `json:"version"`
	BootID  string  `json:"bootID"`
	Entries []entry `json:"entries"`
}

func loadJournal(path, bootID string) (map[setting.Key]entry, error) {
	entries := map[setting.Key]entry{}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return entries, nil
	}
	if err != nil {
		return entries, err
	}
	var file journalFile
	if err := json.Unmarshal(data, &file); err != nil {
		return entries, fmt.Errorf("%s: %w", path, err)
	}
	if file.BootID != bootID {
		return entries, nil
	}
	if file.Version != journalVersion {
		return entries, fmt.Errorf("%s has version %d, and this koordlet reads version %d", path, file.Version, journalVersion)
	}
	for _, e := range file.Entries {
		entries[e.Key] = e
	}
	return entries, nil
}

func saveJournal(path, bootID string, entries map[setting.Key]entry) error {
	file := journalFile{Version: journalVersion, BootID: bootID, Entries: make([]entry, 0, len(entries))}
	for _, e := range entries {
		file.Entries = append(file.Entries, e)
	}
	data, err := json.Marshal(file)
	if err != nil {
		return err
	}
	return atomicfile.WriteUnsynced(path, data, 0o600)
}
