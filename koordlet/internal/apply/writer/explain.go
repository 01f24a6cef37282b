package writer

import (
	"slices"

	inspect "headroom.dev/headroom/apis/inspect/v1alpha1"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

// Explain returns, for each setting that Apply would keep after Merge, the wanted value and the kernel's current one.
func (w *Writer) Explain(settings []setting.Setting) (values []inspect.Value) {
	merged := Merge(settings)
	slices.SortFunc(merged, func(a, b setting.Setting) int { return compareKeys(a.Key, b.Key) })
	for _, s := range merged {
		if s.Control == setting.JournalOnly {
			continue
		}
		v := inspect.Value{
			Target: targetOf(s.Key), Wanted: s.Value, Before: w.journal[s.Key].Original,
			Feature: string(s.Feature), Reason: s.Reason,
		}
		current, texts, err := w.readAndEncode(s)
		if err == nil {
			v.Kernel, v.Wanted, v.InForce = current, texts[0], slices.Contains(texts, current)
			err = w.failures[s.Key].Err
		}
		if err != nil {
			v.Error = err.Error()
		}
		for _, other := range settings {
			if other.Key == s.Key && other.Feature != s.Feature && other.Value != s.Value &&
				!slices.Contains(v.Overrides, string(other.Feature)) {
				v.Overrides = append(v.Overrides, string(other.Feature))
			}
		}
		values = append(values, v)
	}
	return values
}

func (w *Writer) audit(c change, outcome string, err error) {
	if w.config.Audit == nil || c.Control == setting.JournalOnly {
		return
	}
	r := inspect.Record{
		Kind: inspect.KindSetting, Outcome: outcome, Target: targetOf(c.Key),
		From: c.from, To: c.to, Feature: string(c.Feature), Reason: c.Reason,
	}
	if c.ChangesOften {
		r.Kind = inspect.KindAdjustment
	}
	if err != nil {
		r.Error = err.Error()
	}
	w.config.Audit(r)
}

func targetOf(key setting.Key) inspect.Target {
	return inspect.Target{Cgroup: string(key.Cgroup), Control: string(key.Control), Item: key.Item}
}
