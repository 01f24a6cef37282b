// Package writer applies settings to the kernel, and restores them. Every kernel value that can be restored goes
// through it. Writes that leave no such value do not: memory.reclaim, PSI triggers and the set-up of idle-page
// scanning. Nor does the update of systemd's unit properties after a restore.
//
// It is given the whole desired state. It reads the kernel, skips what is up to date, records the original of the rest
// in a file (the journal), and writes in an order in which every step is valid. A setting that is no longer given is
// restored, even by a later process.
package writer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	inspect "headroom.dev/headroom/apis/inspect/v1alpha1"
	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

// Options configure a Writer.
type Options struct {
	Accessors Accessors
	// Journals are the paths of the journal's copies. BootID tells this boot's journal from an earlier one.
	Journals []string
	BootID   string
	// DryRun logs and counts each change, and makes none.
	DryRun bool
	// Audit, unless nil, is called for each change and must not block.
	Audit func(inspect.Record)
}

// ApplyOptions say how much one Apply does.
type ApplyOptions struct {
	// Resync reads every value again, which finds what others have overwritten, and retries what failed. Without it,
	// only the settings that changed since the last Apply are read.
	Resync bool
	// Dirty cgroups are read again even without Resync, except for their failed settings.
	Dirty Dirty
	// RestoreUnlisted restores the original of each journal entry that is not among the settings given to Apply.
	RestoreUnlisted bool
}

// Dirty is the set of cgroups that systemd may have reset.
type Dirty map[cgroup.Path]bool

// Has reports whether a key must be read again. It is false for per-disk and per-link values, which systemd does not
// touch and which are expensive to read.
func (s Dirty) Has(key setting.Key) bool { return s[key.Cgroup] && key.Item == "" }

// Failure is a setting that could not be applied, or an original that could not be restored.
type Failure struct {
	Key     setting.Key
	Feature setting.Feature
	Err     error
}

func (f Failure) Error() string { return fmt.Sprintf("%s: %v", f.Key, f.Err) }

// Writer is not safe for concurrent use.
type Writer struct {
	log    *slog.Logger
	config Options
	writes *prometheus.CounterVec

	journal map[setting.Key]entry
	unsaved bool // the journal has changed since it was last written
	saveErr error
	// attempted is the value last tried for each key, and failures has those that failed.
	attempted map[setting.Key]string
	failures  map[setting.Key]Failure
}

// New loads the journal. If that is unreadable, it returns both a working Writer and the error.
func New(log *slog.Logger, options Options) (*Writer, error) {
	journal, err := loadJournal(options.Journals, options.BootID)
	return &Writer{
		log: log, config: options, journal: journal,
		attempted: map[setting.Key]string{}, failures: map[setting.Key]Failure{},
		writes: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "koordlet_kernel_writes_total",
			Help: "Changes to the kernel, by outcome: written, restored, failed or dry_run.",
		}, []string{"feature", "control", "outcome"}),
	}, err
}

// Metrics counts the writes.
func (w *Writer) Metrics() prometheus.Collector { return w.writes }

// Applied reports whether the journal has a key, which means that the koordlet manages its value.
func (w *Writer) Applied(key setting.Key) bool {
	_, ok := w.journal[key]
	return ok
}

// AppliedKeys lists the keys that Applied is true for.
func (w *Writer) AppliedKeys() []setting.Key {
	return slices.SortedFunc(maps.Keys(w.journal), compareKeys)
}

// Apply writes the settings, of which the later wins for one key. It returns all current failures, earlier ones too.
func (w *Writer) Apply(settings []setting.Setting, options ApplyOptions) []Failure {
	settings = Merge(settings)
	if changes := w.apply(settings, options); w.invalidate(changes) {
		w.apply(settings, ApplyOptions{})
	}
	return w.sortedFailures()
}

func (w *Writer) sortedFailures() []Failure {
	return slices.SortedFunc(maps.Values(w.failures), func(a, b Failure) int { return compareKeys(a.Key, b.Key) })
}

// invalidate forgets the attempts that these changes have outdated, and reports whether there were any. Enabling
// controllers for a cgroup (setting.Attach) gives it files that it lacked. And two Items can name the same thing, such
// as a disk and its partition, so that restoring one undoes the other.
func (w *Writer) invalidate(changes []change) (found bool) {
	restored, attached := map[setting.Key]bool{}, map[cgroup.Path]bool{}
	for _, c := range changes {
		if c.restore && c.Item != "" {
			restored[setting.Key{Control: c.Control, Cgroup: c.Cgroup}] = true
		} else if c.Control == setting.Attach && !c.restore && !w.config.DryRun {
			attached[c.Cgroup] = true
		}
	}
	attempted := len(w.attempted)
	maps.DeleteFunc(w.attempted, func(key setting.Key, _ string) bool {
		return restored[setting.Key{Control: key.Control, Cgroup: key.Cgroup}] ||
			(attached[key.Cgroup] && key.Control != setting.Attach)
	})
	return len(w.attempted) < attempted
}

func (w *Writer) apply(settings []setting.Setting, options ApplyOptions) []change {
	wanted := make(map[setting.Key]bool, len(settings))
	var changes []change
	for _, s := range settings {
		wanted[s.Key] = true
		if value, attempted := w.attempted[s.Key]; attempted && value == s.Value && !w.needsRecheck(s.Key, options) {
			continue
		}
		c, err := w.planSet(s)
		changes = w.addChange(changes, s, c, err)
	}
	maps.DeleteFunc(w.attempted, func(key setting.Key, _ string) bool { return !wanted[key] })
	maps.DeleteFunc(w.failures, func(key setting.Key, _ Failure) bool { return !wanted[key] && !w.Applied(key) })

	if options.RestoreUnlisted && !w.config.DryRun {
		changes = w.planRestores(changes, func(e entry) bool {
			_, failed := w.failures[e.Key]
			return !wanted[e.Key] && (!failed || options.Resync)
		})
	}
	w.commit(changes)
	return changes
}

// planRestores adds the writes that restore the chosen entries of the journal.
func (w *Writer) planRestores(changes []change, chosen func(entry) bool) []change {
	for _, key := range w.AppliedKeys() {
		if e := w.journal[key]; chosen(e) {
			s := setting.Setting{Key: key, Feature: e.Feature, ChangesOften: e.ChangesOften, Reason: "is no longer asked for"}
			c, err := w.planRestore(s)
			changes = w.addChange(changes, s, c, err)
		}
	}
	return changes
}

func (w *Writer) commit(changes []change) {
	sortChanges(changes)
	w.save() // first, so that a crash between two writes loses no original
	for _, c := range changes {
		w.write(c)
	}
	w.save()
}

// needsRecheck reports whether a value that was attempted before must be read again.
func (w *Writer) needsRecheck(key setting.Key, options ApplyOptions) bool {
	if options.Resync || !options.Dirty.Has(key) {
		return options.Resync
	}
	_, failed := w.failures[key]
	return !failed
}

func (w *Writer) addChange(changes []change, s setting.Setting, c *change, err error) []change {
	if c == nil {
		w.setResult(s, err)
		return changes
	}
	return append(changes, *c)
}

// planSet returns the write that a setting needs, if any, and records how to undo it.
func (w *Writer) planSet(s setting.Setting) (*change, error) {
	previous, repeated := w.attempted[s.Key]
	w.attempted[s.Key] = s.Value
	current, texts, err := w.readAndEncode(s)
	if err != nil {
		return nil, err
	}
	accessor := w.config.Accessors[s.Control]
	upToDate := slices.Contains(texts, current)
	if w.config.DryRun {
		if upToDate || (repeated && previous == s.Value) {
			return nil, nil
		}
		return &change{Setting: s, from: current, to: texts[0]}, nil
	}

	old, known := w.journal[s.Key]
	next := entry{
		Key: s.Key, Feature: s.Feature, ChangesOften: s.ChangesOften, Transient: s.Transient,
		Original: old.Original, Written: texts,
	}
	ours := known && (accessor.SoleWriter || slices.Contains(old.Written, current))
	switch {
	case s.RestoreTo != "":
		restoreTexts, err := accessor.encode(s.Key, s.RestoreTo)
		if err != nil {
			return nil, err
		}
		next.Original = restoreTexts[0]
	case !ours:
		next.Original = current // what was there at first, or what its owner has written since
	}
	if ours && !upToDate {
		next.Written = append(slices.Clone(texts), current) // in case the write fails or is never made
	}
	w.record(next)
	if upToDate {
		if !known && !slices.Contains(texts, next.Original) {
			// It was written at the container's start: see Preset.
			w.audit(change{Setting: s, from: next.Original, to: current}, "preset", nil)
		}
		return nil, nil
	}
	return &change{Setting: s, from: current, to: texts[0], stage: accessor.stage(current, texts[0])}, nil
}

// planRestore returns the write that restores an original. A value that somebody else has written since is left alone.
func (w *Writer) planRestore(s setting.Setting) (*change, error) {
	e := w.journal[s.Key]
	accessor, current, err := w.read(s.Key)
	if err == nil && current != e.Original && (accessor.SoleWriter || slices.Contains(e.Written, current)) {
		return &change{
			Setting: s, from: current, to: e.Original, stage: accessor.stage(current, e.Original), restore: true,
		}, nil
	}
	if err == nil || errors.Is(err, ErrUnsupported) {
		w.forget(s.Key)
		return nil, nil
	}
	return nil, err
}

// readAndEncode returns the kernel's current text, and the texts that are equivalent to the setting's value.
func (w *Writer) readAndEncode(s setting.Setting) (current string, texts []string, err error) {
	accessor, current, err := w.read(s.Key)
	if err == nil {
		texts, err = accessor.encode(s.Key, s.Value)
	}
	return current, texts, err
}

func (w *Writer) read(key setting.Key) (Accessor, string, error) {
	accessor, ok := w.config.Accessors[key.Control]
	if !ok {
		return accessor, "", ErrUnsupported
	}
	current, err := accessor.Read(key)
	return accessor, current, err
}

func (w *Writer) write(c change) {
	outcome, message := "written", "set"
	var err error
	accessor := w.config.Accessors[c.Control]
	switch {
	case w.config.DryRun:
		outcome, message = "dry_run", "would set"
	case c.restore:
		outcome, message = "restored", "restored"
		if err = accessor.Write(c.Key, c.to); err == nil {
			w.forget(c.Key)
		}
	default:
		if err = accessor.Write(c.Key, c.to); err == nil {
			w.recordReadBack(accessor, c.Key)
		}
	}
	_, failedBefore := w.failures[c.Key]
	w.setResult(c.Setting, err)
	if cgroup.Gone(err) {
		return
	}
	if err != nil {
		outcome = "failed"
	} else {
		level := slog.LevelInfo
		if c.ChangesOften {
			level = slog.LevelDebug
		}
		w.log.Log(context.Background(), level, message, "setting", c.String(), "old", c.from,
			"new", c.to, "feature", c.Feature, "reason", c.Reason)
	}
	w.writes.WithLabelValues(string(c.Feature), string(c.Control), outcome).Inc()
	if err == nil || !failedBefore {
		w.audit(c, outcome, err)
	}
}

// recordReadBack records what the kernel stored for a write, since it silently rounds and clamps.
func (w *Writer) recordReadBack(accessor Accessor, key setting.Key) {
	e := w.journal[key]
	if stored, err := accessor.Read(key); err == nil && !slices.Contains(e.Written, stored) {
		e.Written = append(slices.Clone(e.Written), stored)
		w.record(e)
	}
}

// setResult records whether a setting was applied. A failure is logged once, not at every retry.
func (w *Writer) setResult(s setting.Setting, err error) {
	if cgroup.Gone(err) {
		w.forget(s.Key)
		delete(w.attempted, s.Key) // it may appear at any moment
		if !s.MustExist {
			err = nil
		}
	}
	if err == nil {
		delete(w.failures, s.Key)
		return
	}
	// What a kernel lacks is the same for every pod, and shows in the feature's condition.
	if _, known := w.failures[s.Key]; !known && !errors.Is(err, ErrUnsupported) {
		w.log.Warn("cannot set", "setting", s.String(), "feature", s.Feature, "reason", s.Reason, "error", err)
	}
	w.failures[s.Key] = Failure{Key: s.Key, Feature: s.Feature, Err: err}
}

func (w *Writer) record(e entry) {
	old, known := w.journal[e.Key]
	if !known || old.Original != e.Original || old.Feature != e.Feature ||
		old.Transient != e.Transient || !slices.Equal(old.Written, e.Written) {
		w.journal[e.Key], w.unsaved = e, true
	}
}

func (w *Writer) forget(key setting.Key) {
	if w.Applied(key) && !w.config.DryRun {
		delete(w.journal, key)
		w.unsaved = true
	}
}

// save only logs a failure: on a full disk, protecting pods from batch work matters more than restoring values later.
func (w *Writer) save() {
	if !w.unsaved {
		return
	}
	err := saveJournal(w.config.Journals, w.config.BootID, w.journal)
	if err != nil && w.saveErr == nil {
		w.log.Error("cannot save the journal; until it can be, a restart forgets what to restore", "error", err)
	}
	w.unsaved, w.saveErr = err != nil, err
}

func compareKeys(a, b setting.Key) int {
	return cmp.Or(cmp.Compare(a.Cgroup, b.Cgroup), cmp.Compare(a.Control, b.Control), cmp.Compare(a.Item, b.Item))
}
