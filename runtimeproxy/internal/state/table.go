package state

import (
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"headroom.dev/headroom/internal/statefile"
)

// formatVersion is raised when an older program would misread a file.
const formatVersion = 1

type record[R any] interface {
	id() string
	withID(string) R
	withoutSecrets() R
}

type envelope[R any] struct {
	statefile.Header
	Record R `json:"record"`
}

// Table holds records in memory, and a copy of each in a file named for its ID.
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
	id, err := url.PathUnescape(strings.TrimSuffix(filepath.Base(path), ".json"))
	if err != nil || t.path(id) != path {
		return saved.Record, errors.New("it was never finished")
	}
	content, err := os.ReadFile(path)
	if err == nil {
		err = statefile.Decode(content, formatVersion, &saved)
	}
	return saved.Record.withID(id), err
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

// adopt adds a rebuilt record, unless a call has saved one meanwhile. It returns the one that is kept.
func (t *Table[R]) adopt(r R) R {
	t.mu.Lock()
	defer t.mu.Unlock()
	if kept, ok := t.records[r.id()]; ok {
		return kept
	}
	t.save(r)
	return r
}

// Draft saves a record whose ID the runtime has yet to give, while the runtime
// is at work. Calling finish with the ID adds the record, and with "" drops it.
func (t *Table[R]) Draft(r R) (finish func(id string)) {
	write := sync.OnceValues(func() (string, error) { return t.write(r) })
	// The pause lets the request to the runtime go first.
	timer := time.AfterFunc(time.Millisecond, func() { _, _ = write() })
	return func(id string) {
		timer.Stop()
		draft, err := write()
		if id == "" {
			_ = os.Remove(draft)
			return
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		t.commit(r.withID(id), draft, err)
	}
}

func (t *Table[R]) save(r R) {
	draft, err := t.write(r)
	t.commit(r, draft, err)
}

func (t *Table[R]) commit(r R, draft string, err error) {
	t.records[r.id()] = r
	if err == nil {
		err = os.Rename(draft, t.path(r.id()))
	}
	if err != nil {
		_ = os.Remove(draft)
		// No copy is better than an old one, whose resources a later update would bring back.
		_ = os.Remove(t.path(r.id()))
	}
	t.report(err)
}

// write makes a file that survives the death of the process, not of the
// machine. Syncing would slow every container's start, to protect the records
// of containers that a power cut ends anyway.
func (t *Table[R]) write(r R) (path string, err error) {
	const pattern = "*.draft"
	file, err := os.CreateTemp(t.dir, pattern)
	if errors.Is(err, fs.ErrNotExist) && os.MkdirAll(t.dir, 0o700) == nil {
		file, err = os.CreateTemp(t.dir, pattern)
	}
	if err != nil {
		return "", err
	}
	content, err := statefile.Encode(formatVersion, &envelope[R]{Record: r.withoutSecrets()})
	if err == nil {
		_, err = file.Write(append(content, '\n'))
	}
	return file.Name(), errors.Join(err, file.Close())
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
