package writer

import (
	"errors"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	inspect "headroom.dev/headroom/apis/inspect/v1alpha1"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

func TestTheWriterExplainsAndAuditsAValueThroughItsLife(t *testing.T) {
	kernel, refusal := "2", error(nil)
	var audited []string
	w, err := New(slog.New(slog.DiscardHandler), Options{
		Journals: []string{filepath.Join(t.TempDir(), "journal.json")},
		Accessors: Accessors{setting.CPUQuota: {
			Read: func(setting.Key) (string, error) { return kernel, nil },
			Write: func(_ setting.Key, text string) error {
				if refusal == nil {
					kernel = text
				}
				return refusal
			},
		}},
		Audit: func(r inspect.Record) {
			audited = append(audited,
				strings.TrimSpace(strings.Join([]string{string(r.Kind), r.Outcome, r.From, r.To, r.Feature, r.Error}, " ")))
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	key, options := setting.Key{Control: setting.CPUQuota, Cgroup: "/pod"}, ApplyOptions{Resync: true, RestoreUnlisted: true}
	limit := setting.Setting{Key: key, Value: "2", RestoreTo: "max", Feature: "Limit"}
	both := []setting.Setting{limit, {Key: key, Value: "1", Feature: "Cut", Reason: "why", ChangesOften: true}}
	want := inspect.Value{
		Target: inspect.Target{Cgroup: "/pod", Control: "cpu.quota"}, Wanted: "1", Before: "max",
		Feature: "Cut", Reason: "why", Overrides: []string{"Limit"},
	}
	expect := func(kernel string, inForce bool, failure string) {
		t.Helper()
		want.Kernel, want.InForce, want.Error = kernel, inForce, failure
		if diff := cmp.Diff([]inspect.Value{want}, w.Explain(both)); diff != "" {
			t.Error(diff)
		}
	}

	w.Apply(both[:1], options)
	w.Apply(both[:1], options)
	refusal = errors.New("refused")
	w.Apply(both, options)
	w.Apply(both, options)
	expect("2", false, "refused")
	refusal = nil
	w.Apply(both, options)
	expect("1", true, "")
	kernel = "2"
	expect("2", false, "")
	w.Apply(both, options)
	w.Apply(nil, options)
	if diff := cmp.Diff([]string{
		"setting preset max 2 Limit", "adjustment failed 2 1 Cut refused", "adjustment written 2 1 Cut",
		"adjustment written 2 1 Cut", "adjustment restored 1 max Cut",
	}, audited); diff != "" {
		t.Error(diff)
	}
}
