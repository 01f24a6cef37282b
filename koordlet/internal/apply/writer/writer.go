// Package writer is the only code in the koordlet that changes the kernel.
//
// It is given everything that should hold. It reads the kernel, skips what holds already,
// notes in a journal how to undo the rest, and writes in an order in which every step is valid.
// What is no longer asked for is put back, also by a later process.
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
	Knobs Knobs
	// Journals are the files that each hold a copy of the journal. BootID tells this boot's from an earlier one's.
	Journals []string
	BootID   string
	// DryRun logs and counts each change, and makes none.
	DryRun bool
	// Audit, unless nil, is told of each change and must not block.
	Audit func(inspect.Record)
}

// Pass says how much one Apply does.
type Pass struct {
	// Verify reads every value again, which finds what others have overwritten, and retries
	// what failed. Without it only settings that changed since the last pass are looked at.
	Verify bool
	// Suspects are read again even without Verify, but for what has failed.
	Suspects Suspects
	// Release puts back what is no longer asked for.
	Release bool
}

// Suspects are cgroups that systemd may have reset.
type Suspects map[cgroup.Path]bool

// Has leaves out the values of a single disk or link, which systemd does not touch and which are dear to read.
func (s Suspects) Has(key setting.Key) bool { return s[key.Cgroup] && key.Item == "" }

// Fault is a setting that is not in force, or an original that could not be put back.
type Fault struct {
	Key     setting.Key
	Feature setting.Feature
	Err     error
}

func (f Fault) Error() string { return fmt.Sprintf("%s: %v", f.Key, f.Err) }

// Writer is for one goroutine at a time.
type Writer struct {
	log     *slog.Logger
	options Options
	writes  *prometheus.CounterVec

	journal map[setting.Key]entry
	unsaved bool
	saveErr error
	// tried is the value last attempted for each key, and faults is what came of it.
	tried  map[setting.Key]string
	faults map[setting.Key]Fault
}

// New opens the journal. Where that is unreadable it returns a working Writer beside the error.
func New(log *slog.Logger, options Options) (*Writer, error) {
	journal, err := loadJournal(options.Journals, options.BootID)
	return &Writer{
		log: log, options: options, journal: journal,
		tried: map[setting.Key]string{}, faults: map[setting.Key]Fault{},
		writes: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "koordlet_kernel_writes_total",
			Help: "Changes to the kernel, by outcome: written, restored, failed or dry_run.",
		}, []string{"feature", "control", "outcome"}),
	}, err
}

// Metrics counts the writes.
func (w *Writer) Metrics() prometheus.Collector { return w.writes }

// Holds reports whether a key is in force by our doing, as far as the journal knows.
func (w *Writer) Holds(key setting.Key) bool {
	_, ok := w.journal[key]
	return ok
}

// Held lists the keys that Holds is true for.
func (w *Writer) Held() []setting.Key { return slices.SortedFunc(maps.Keys(w.journal), compareKeys) }

// Apply makes the settings hold, the later of two for one key, and returns every fault that stands.
func (w *Writer) Apply(settings []setting.Setting, pass Pass) []Fault {
	settings = Merge(settings)
	if changes := w.apply(settings, pass); w.reconsider(changes) {
		w.apply(settings, Pass{})
	}
	return w.standing()
}

func (w *Writer) standing() []Fault {
	return slices.SortedFunc(maps.Values(w.faults), func(a, b Fault) int { return compareKeys(a.Key, b.Key) })
}

// reconsider forgets what was tried where a change has made that out of date. Attaching a cgroup gives it files that it lacked.
// And two Items can name one thing, such as a disk and its partition: to put back the one that went has then undone the one that stays.
func (w *Writer) reconsider(changes []change) (found bool) {
	released, attached := map[setting.Key]bool{}, map[cgroup.Path]bool{}
	for _, c := range changes {
		if c.release && c.Item != "" {
			released[setting.Key{Control: c.Control, Cgroup: c.Cgroup}] = true
		} else if c.Control == setting.Attach && !c.release && !w.options.DryRun {
			attached[c.Cgroup] = true
		}
	}
	tried := len(w.tried)
	maps.DeleteFunc(w.tried, func(key setting.Key, _ string) bool {
		return released[setting.Key{Control: key.Control, Cgroup: key.Cgroup}] || (attached[key.Cgroup] && key.Control != setting.Attach)
	})
	return len(w.tried) < tried
}

func (w *Writer) apply(settings []setting.Setting, pass Pass) []change {
	wanted := make(map[setting.Key]bool, len(settings))
	var changes []change
	for _, s := range settings {
		wanted[s.Key] = true
		if value, tried := w.tried[s.Key]; tried && value == s.Value && !w.doubts(s.Key, pass) {
			continue
		}
		c, err := w.planSet(s)
		changes = w.collect(changes, s, c, err)
	}
	maps.DeleteFunc(w.tried, func(key setting.Key, _ string) bool { return !wanted[key] })
	maps.DeleteFunc(w.faults, func(key setting.Key, _ Fault) bool { return !wanted[key] && !w.Holds(key) })

	if pass.Release && !w.options.DryRun {
		changes = w.planReleases(changes, func(e entry) bool {
			_, failed := w.faults[e.Key]
			return !wanted[e.Key] && (!failed || pass.Verify)
		})
	}
	w.commit(changes)
	return changes
}

// planReleases adds the writes that put back the chosen entries of the journal.
func (w *Writer) planReleases(changes []change, chosen func(entry) bool) []change {
	for _, key := range w.Held() {
		if e := w.journal[key]; chosen(e) {
			s := setting.Setting{Key: key, Feature: e.Feature, Frequent: e.Frequent, Reason: "is no longer asked for"}
			c, err := w.planRelease(s)
			changes = w.collect(changes, s, c, err)
		}
	}
	return changes
}

func (w *Writer) commit(changes []change) {
	order(changes)
	w.save() // first, so that a crash between two writes loses no original
	for _, c := range changes {
		w.write(c)
	}
	w.save()
}

// doubts reports whether a value that has been tried is looked at again.
func (w *Writer) doubts(key setting.Key, pass Pass) bool {
	if pass.Verify || !pass.Suspects.Has(key) {
		return pass.Verify
	}
	_, failed := w.faults[key]
	return !failed
}

func (w *Writer) collect(changes []change, s setting.Setting, c *change, err error) []change {
	if c == nil {
		w.settle(s, err)
		return changes
	}
	return append(changes, *c)
}

// planSet returns the write that a setting needs, if any, and records how to undo it.
func (w *Writer) planSet(s setting.Setting) (*change, error) {
	previous, repeated := w.tried[s.Key]
	w.tried[s.Key] = s.Value
	current, texts, err := w.look(s)
	if err != nil {
		return nil, err
	}
	knob := w.options.Knobs[s.Control]
	holds := slices.Contains(texts, current)
	if w.options.DryRun {
		if holds || (repeated && previous == s.Value) {
			return nil, nil
		}
		return &change{Setting: s, from: current, to: texts[0]}, nil
	}

	old, known := w.journal[s.Key]
	next := entry{Key: s.Key, Feature: s.Feature, Frequent: s.Frequent, Transient: s.Transient, Original: old.Original, Ours: texts}
	ours := known && (knob.Sole || slices.Contains(old.Ours, current))
	switch {
	case s.Native != "":
		native, err := knob.encode(s.Key, s.Native)
		if err != nil {
			return nil, err
		}
		next.Original = native[0]
	case !ours:
		next.Original = current // what was there at first, or what its owner has written since
	}
	if ours && !holds {
		next.Ours = append(slices.Clone(texts), current) // in case the write fails or is never made
	}
	w.record(next)
	if holds {
		if !known && !slices.Contains(texts, next.Original) {
			w.audit(change{Setting: s, from: next.Original, to: current}, "preset", nil) // by a hook
		}
		return nil, nil
	}
	return &change{Setting: s, from: current, to: texts[0], stage: knob.stage(current, texts[0])}, nil
}

// planRelease returns the write that puts an original back. A value that another has written since is theirs.
func (w *Writer) planRelease(s setting.Setting) (*change, error) {
	e := w.journal[s.Key]
	knob, current, err := w.read(s.Key)
	if err == nil && current != e.Original && (knob.Sole || slices.Contains(e.Ours, current)) {
		return &change{Setting: s, from: current, to: e.Original, stage: knob.stage(current, e.Original), release: true}, nil
	}
	if err == nil || errors.Is(err, ErrUnsupported) {
		w.forget(s.Key)
		return nil, nil
	}
	return nil, err
}

// look returns what the kernel holds, and the texts that would mean the setting's value.
func (w *Writer) look(s setting.Setting) (current string, texts []string, err error) {
	knob, current, err := w.read(s.Key)
	if err == nil {
		texts, err = knob.encode(s.Key, s.Value)
	}
	return current, texts, err
}

func (w *Writer) read(key setting.Key) (Knob, string, error) {
	knob, ok := w.options.Knobs[key.Control]
	if !ok {
		return knob, "", ErrUnsupported
	}
	current, err := knob.Read(key)
	return knob, current, err
}

func (w *Writer) write(c change) {
	outcome, message := "written", "set"
	var err error
	switch knob := w.options.Knobs[c.Control]; {
	case w.options.DryRun:
		outcome, message = "dry_run", "would set"
	case c.release:
		outcome, message = "restored", "restored"
		if err = knob.Write(c.Key, c.to); err == nil {
			w.forget(c.Key)
		}
	default:
		if err = knob.Write(c.Key, c.to); err == nil {
			w.recordAsStored(knob, c.Key)
		}
	}
	_, failedBefore := w.faults[c.Key]
	w.settle(c.Setting, err)
	if cgroup.Gone(err) {
		return
	}
	if err != nil {
		outcome = "failed"
	} else {
		level := slog.LevelInfo
		if c.Frequent {
			level = slog.LevelDebug
		}
		w.log.Log(context.Background(), level, message, "setting", c.String(), "old", c.from, "new", c.to, "feature", c.Feature, "reason", c.Reason)
	}
	w.writes.WithLabelValues(string(c.Feature), string(c.Control), outcome).Inc()
	if err == nil || !failedBefore {
		w.audit(c, outcome, err)
	}
}

// recordAsStored notes what the kernel made of a write, since it rounds and clamps in silence.
func (w *Writer) recordAsStored(knob Knob, key setting.Key) {
	e := w.journal[key]
	if stored, err := knob.Read(key); err == nil && !slices.Contains(e.Ours, stored) {
		e.Ours = append(slices.Clone(e.Ours), stored)
		w.record(e)
	}
}

// settle records how a setting ended. A fault is logged once, not at every retry.
func (w *Writer) settle(s setting.Setting, err error) {
	if cgroup.Gone(err) {
		w.forget(s.Key)
		delete(w.tried, s.Key) // it may appear at any moment
		if !s.MustExist {
			err = nil
		}
	}
	if err == nil {
		delete(w.faults, s.Key)
		return
	}
	// What a kernel lacks is the same for every pod, and shows in the feature's condition.
	if _, known := w.faults[s.Key]; !known && !errors.Is(err, ErrUnsupported) {
		w.log.Warn("cannot set", "setting", s.String(), "feature", s.Feature, "reason", s.Reason, "error", err)
	}
	w.faults[s.Key] = Fault{Key: s.Key, Feature: s.Feature, Err: err}
}

func (w *Writer) record(e entry) {
	old, known := w.journal[e.Key]
	if !known || old.Original != e.Original || old.Feature != e.Feature || old.Transient != e.Transient || !slices.Equal(old.Ours, e.Ours) {
		w.journal[e.Key], w.unsaved = e, true
	}
}

func (w *Writer) forget(key setting.Key) {
	if w.Holds(key) && !w.options.DryRun {
		delete(w.journal, key)
		w.unsaved = true
	}
}

// save never holds up a write: on a full disk, protecting services matters more than undoing it later.
func (w *Writer) save() {
	if !w.unsaved {
		return
	}
	err := saveJournal(w.options.Journals, w.options.BootID, w.journal)
	if err != nil && w.saveErr == nil {
		w.log.Error("cannot save the journal; until it can be, a restart forgets what to restore", "error", err)
	}
	w.unsaved, w.saveErr = err != nil, err
}

func compareKeys(a, b setting.Key) int {
	return cmp.Or(cmp.Compare(a.Cgroup, b.Cgroup), cmp.Compare(a.Control, b.Control), cmp.Compare(a.Item, b.Item))
}
