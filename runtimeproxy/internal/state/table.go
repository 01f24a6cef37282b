package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// formatVersion is raised when an older program would misread a file.
const formatVersion = 1

type record[R any] interface {
	id() string
	withoutSecrets() R
}

type envelope[R any] struct {
	Version int `json:"version"`
	Record  R   `json:"record"`
}

// Table holds records in memory, and a copy of each in a file of its own.
// Trouble with the disk is reported and costs only the copy.
type Table[R record[R]] struct {
	dir    string
	log    *slog.Logger
	failed func()

	mu      sync.Mutex
	records map[string]R
}

func openTable[R record[R]](dir string, log *slog.Logger, failed func()) *Table[R] {
	t := &Table[R]{dir: dir, log: log, failed: failed, records: map[string]R{}}
	t.report(os.MkdirAll(dir, 0o700))
	entries, err := os.ReadDir(dir)
	if err != nil {
		log.Warn("cannot read the saved state; it will be rebuilt from the runtime", "error", err)
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		r, err := t.read(path)
		if err != nil {
			log.Warn("discarding a saved record; it will be rebuilt from the runtime", "file", path, "error", err)
			t.report(os.Remove(path))
			continue
		}
		t.records[r.id()] = r
	}
	return t
}

func (t *Table[R]) read(path string) (R, error) {
	var saved envelope[R]
	content, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(content, &saved)
	}
	switch {
	case err != nil:
	case saved.Version != formatVersion:
		err = fmt.Errorf("its format is version %d, not %d", saved.Version, formatVersion)
	case t.path(saved.Record.id()) != path:
		err = errors.New("its name doesn't match its ID")
	}
	return saved.Record, err
}

// Get returns the record with exactly this ID.
func (t *Table[R]) Get(id string) (R, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	r, ok := t.records[id]
	return r, ok
}

// Put adds or replaces a record.
func (t *Table[R]) Put(r R) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.save(r)
}

// Edit changes a record, unless it has been deleted meanwhile.
func (t *Table[R]) Edit(id string, edit func(*R)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if r, ok := t.records[id]; ok {
		edit(&r)
		t.save(r)
	}
}

// Delete drops a record, if there is one.
func (t *Table[R]) Delete(id string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, ok := t.records[id]; !ok {
		return
	}
	delete(t.records, id)
	if err := os.Remove(t.path(id)); !errors.Is(err, fs.ErrNotExist) {
		t.report(err)
	}
}

// All returns the records in no order.
func (t *Table[R]) All() []R {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Values(t.records))
}

// adopt adds a rebuilt record, unless there is a first-hand one. It returns the one that is kept.
func (t *Table[R]) adopt(r R) R {
	t.mu.Lock()
	defer t.mu.Unlock()
	if kept, ok := t.records[r.id()]; ok {
		return kept
	}
	t.save(r)
	return r
}

func (t *Table[R]) save(r R) {
	t.records[r.id()] = r
	err := t.write(r)
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.Join(os.MkdirAll(t.dir, 0o700), t.write(r))
	}
	if err != nil {
		// No copy is better than an old one, whose resources a later update would bring back.
		_ = os.Remove(t.path(r.id()))
	}
	t.report(err)
}

// write survives the death of the process, not of the machine. It doesn't
// sync: that would slow every container's start to protect records of
// containers that a power cut ends anyway.
func (t *Table[R]) write(r R) error {
	content, err := json.Marshal(envelope[R]{Version: formatVersion, Record: r.withoutSecrets()})
	if err != nil {
		return err
	}
	path := t.path(r.id())
	if err := os.WriteFile(path+".new", content, 0o600); err != nil {
		_ = os.Remove(path + ".new")
		return err
	}
	return os.Rename(path+".new", path)
}

func (t *Table[R]) path(id string) string {
	return filepath.Join(t.dir, url.PathEscape(id)+".json")
}

func (t *Table[R]) report(err error) {
	if err != nil {
		t.log.Error("cannot save state; going on from memory", "error", err)
		t.failed()
	}
}
