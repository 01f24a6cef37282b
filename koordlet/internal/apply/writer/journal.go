package writer

import (
	"errors"
	"maps"
	"os"
	"slices"

	"headroom.dev/headroom/internal/atomicfile"
	"headroom.dev/headroom/internal/statefile"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

const journalVersion = 1

// entry is what it takes to restore one setting. The journal is the file of these entries, from which a later process
// can put back what the koordlet has overwritten.
type entry struct {
	setting.Key
	Feature      setting.Feature `json:"feature"`
	ChangesOften bool            `json:"frequent,omitempty"`  // see setting.Setting
	Transient    bool            `json:"transient,omitempty"` // restored when the koordlet stops
	Original     string          `json:"original"`            // the text to put back
	// Written lists the values that the koordlet may have left in the kernel.
	Written []string `json:"ours"`
}

// journalFile is obsolete after a reboot, which resets the kernel's values. So it is not synced to disk.
type journalFile struct {
	statefile.Header
	BootID  string  `json:"bootID"`
	Entries []entry `json:"entries"`
}

// loadJournal reads the first intact file among the journal's copies, which are given by path.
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
	var file journalFile
	found, err := statefile.Load(path, journalVersion, &file)
	var otherVersion *statefile.VersionError
	if (found || errors.As(err, &otherVersion)) && file.BootID != bootID {
		return nil, nil
	}
	if !found {
		return nil, err
	}
	return &file, nil
}

// saveJournal fails only if no copy is saved.
func saveJournal(copies []string, bootID string, entries map[setting.Key]entry) error {
	data, err := statefile.Encode(journalVersion, &journalFile{
		BootID: bootID, Entries: slices.Collect(maps.Values(entries)),
	})
	if err != nil {
		return err
	}
	var stale []string
	for _, path := range copies {
		if failure := atomicfile.WriteUnsynced(path, data, 0o600); failure != nil {
			stale, err = append(stale, path), errors.Join(err, failure)
		}
	}
	if len(stale) == len(copies) {
		return err
	}
	for _, path := range stale {
		_ = os.Remove(path) // or it could be read in place of a newer one
	}
	return nil
}
