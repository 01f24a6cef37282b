package writer

import (
	"errors"
	"slices"

	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

// ReleaseTransient puts back the values that are safe only while a koordlet watches over them, and leaves the rest.
func (w *Writer) ReleaseTransient() []Fault {
	if !w.options.DryRun {
		w.commit(w.planReleases(nil, func(e entry) bool { return e.Transient }))
	}
	return w.standing()
}

// Preset writes values into a container's new cgroup, as a runtime does for a hook. Like the runtime's,
// they enter the journal when a policy asks for them. Unlike the other methods, any goroutine may call it.
func (w *Writer) Preset(settings []setting.Setting) (faults []Fault) {
	if w.options.DryRun {
		return nil
	}
	for _, s := range settings {
		current, texts, err := w.look(s)
		if err == nil && !slices.Contains(texts, current) {
			err = w.options.Knobs[s.Control].Write(s.Key, texts[0])
		}
		if err != nil {
			faults = append(faults, Fault{Key: s.Key, Feature: s.Feature, Err: err})
		}
	}
	return faults
}

// Join returns the faults as one error, which is nil for none.
func Join(faults []Fault) error {
	var errs []error
	for _, fault := range faults {
		errs = append(errs, fault)
	}
	return errors.Join(errs...)
}
