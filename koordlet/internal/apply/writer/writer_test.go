package writer

import (
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

// fakeKernel has one value for each cgroup.
type fakeKernel struct {
	values map[cgroup.Path]string
	// writeErr is the result of every write.
	writeErr error
	// writes lists the attempts, as "cgroup=text".
	writes []string
}

func (k *fakeKernel) accessor() Accessor {
	return Accessor{
		Read: func(key setting.Key) (string, error) {
			text, ok := k.values[key.Cgroup]
			if !ok {
				return "", fs.ErrNotExist
			}
			return text, nil
		},
		Write: func(key setting.Key, text string) error {
			k.writes = append(k.writes, string(key.Cgroup)+"="+text)
			if k.writeErr == nil {
				k.values[key.Cgroup] = text
			}
			return k.writeErr
		},
		Stage: func(from, to string) Stage {
			if to > from {
				return StageLoosen
			}
			return StageTighten
		},
	}
}

func quota(p cgroup.Path, value string, edits ...func(*setting.Setting)) setting.Setting {
	s := setting.Setting{Key: setting.Key{Control: setting.CPUQuota, Cgroup: p}, Value: value, Feature: "Test"}
	for _, edit := range edits {
		edit(&s)
	}
	return s
}

func TestApply(t *testing.T) {
	type settings = []setting.Setting
	// step is what happens to the kernel and the process, and then one Apply.
	type step struct {
		othersWrite     map[cgroup.Path]string
		writeErr        error
		restart, reboot bool

		settings settings
		options  ApplyOptions
		// restoreTransient calls RestoreTransient in place of Apply.
		restoreTransient bool

		wantWrites []string
		wantErr    error
	}
	var (
		resync, restore = ApplyOptions{Resync: true}, ApplyOptions{RestoreUnlisted: true}
		refused         = errors.New("refused")
		overwrite       = map[cgroup.Path]string{"/pod": "7"}
		set             = step{settings: settings{quota("/pod", "1")}, wantWrites: []string{"/pod=1"}}
		restoreTo9      = func(s *setting.Setting) { s.RestoreTo = "9" }
	)
	// Both cgroups start at 5.
	for _, test := range []struct {
		name              string
		exclusive, dryRun bool
		steps             []step
	}{
		{name: "a value that is up to date is not written", steps: []step{{settings: settings{quota("/pod", "5")}}}},
		{name: "the later of two settings wins", steps: []step{
			{settings: settings{quota("/pod", "1"), quota("/pod", "2")}, wantWrites: []string{"/pod=2"}},
		}},
		{name: "limits are raised from the top", steps: []step{
			{settings: settings{quota("/pod/c", "8"), quota("/pod", "8")}, wantWrites: []string{"/pod=8", "/pod/c=8"}},
		}},
		{name: "limits are lowered from the bottom", steps: []step{
			{settings: settings{quota("/pod", "1"), quota("/pod/c", "1")}, wantWrites: []string{"/pod/c=1", "/pod=1"}},
		}},
		{name: "drift is repaired at a resync", steps: []step{
			set,
			{othersWrite: overwrite, settings: set.settings},
			{settings: set.settings, options: resync, wantWrites: set.wantWrites},
		}},
		{name: "drift in a dirty cgroup is repaired at once", steps: []step{
			set,
			{
				othersWrite: overwrite, settings: set.settings, options: ApplyOptions{Dirty: Dirty{"/pod": true}},
				wantWrites: set.wantWrites,
			},
		}},
		{name: "a setting that is gone is restored only on request", steps: []step{
			set, {}, {options: restore, wantWrites: []string{"/pod=5"}}, {options: restore},
		}},
		{name: "the original outlives later values and a restart", steps: []step{
			set,
			{settings: settings{quota("/pod", "2")}, wantWrites: []string{"/pod=2"}},
			{restart: true, options: restore, wantWrites: []string{"/pod=5"}},
		}},
		{name: "a reboot voids the journal", steps: []step{set, {reboot: true, options: restore}}},
		{name: "a value that a hook set is restored to RestoreTo", steps: []step{
			{settings: settings{quota("/pod", "5", restoreTo9)}},
			{options: restore, wantWrites: []string{"/pod=9"}},
		}},
		{name: "somebody else's value is not restored", steps: []step{set, {othersWrite: overwrite, options: restore}}},
		{name: "unless the control is exclusive", exclusive: true, steps: []step{
			set, {othersWrite: overwrite, options: restore, wantWrites: []string{"/pod=5"}},
		}},
		{name: "somebody else's value becomes the original", steps: []step{
			set,
			{othersWrite: overwrite, settings: set.settings, options: resync, wantWrites: set.wantWrites},
			{options: restore, wantWrites: []string{"/pod=7"}},
		}},
		{name: "a failed write is reported until a resync retries it", steps: []step{
			{writeErr: refused, settings: set.settings, wantWrites: set.wantWrites, wantErr: refused},
			{settings: set.settings, options: ApplyOptions{Dirty: Dirty{"/pod": true}}, wantErr: refused},
			{settings: set.settings, options: resync, wantWrites: set.wantWrites},
		}},
		{name: "a failed write does not lose the original", steps: []step{
			set,
			{writeErr: refused, settings: settings{quota("/pod", "2")}, wantWrites: []string{"/pod=2"}, wantErr: refused},
			{restart: true, options: restore, wantWrites: []string{"/pod=5"}},
		}},
		{name: "a missing cgroup is no failure, and is set once it exists", steps: []step{
			{settings: settings{quota("/new", "1")}},
			{othersWrite: map[cgroup.Path]string{"/new": "5"}, settings: settings{quota("/new", "1")}, wantWrites: []string{"/new=1"}},
		}},
		{name: "a missing cgroup that must exist", steps: []step{
			{settings: settings{quota("/new", "1", func(s *setting.Setting) { s.MustExist = true })}, wantErr: fs.ErrNotExist},
		}},
		{name: "a control without an accessor", steps: []step{
			{
				settings: settings{
					quota("/pod", "1", func(s *setting.Setting) { s.Control = setting.CPUBurst }),
				}, wantErr: ErrUnsupported,
			},
		}},
		{name: "only transient settings are restored after a crash", steps: []step{
			{
				settings:   settings{quota("/pod", "1"), quota("/pod/c", "1", func(s *setting.Setting) { s.Transient = true })},
				wantWrites: []string{"/pod/c=1", "/pod=1"},
			},
			{restart: true, restoreTransient: true, wantWrites: []string{"/pod/c=5"}},
		}},
		{name: "a dry run writes nothing", dryRun: true, steps: []step{{settings: set.settings}, {options: restore}}},
	} {
		t.Run(test.name, func(t *testing.T) {
			kernel := &fakeKernel{values: map[cgroup.Path]string{"/pod": "5", "/pod/c": "5"}}
			accessor := kernel.accessor()
			accessor.SoleWriter = test.exclusive
			config := Options{
				Accessors: Accessors{setting.CPUQuota: accessor}, DryRun: test.dryRun,
				Journals: []string{filepath.Join(t.TempDir(), "journal.json")}, BootID: "first",
			}
			var w *Writer
			for i, step := range test.steps {
				if step.reboot {
					config.BootID = "second"
				}
				if i == 0 || step.restart || step.reboot {
					var err error
					if w, err = New(slog.New(slog.DiscardHandler), config); err != nil {
						t.Fatal(err)
					}
				}
				maps.Copy(kernel.values, step.othersWrite)
				kernel.writes, kernel.writeErr = nil, step.writeErr

				var failures []Failure
				if step.restoreTransient {
					failures = w.RestoreTransient()
				} else {
					failures = w.Apply(step.settings, step.options)
				}

				if diff := cmp.Diff(step.wantWrites, kernel.writes); diff != "" {
					t.Errorf("step %d: writes (-want +got):\n%s", i, diff)
				}
				var err error
				if len(failures) > 0 {
					err = failures[0].Err
				}
				if !errors.Is(err, step.wantErr) {
					t.Errorf("step %d: failures are %v, want %v", i, failures, step.wantErr)
				}
			}
		})
	}
}

func TestTheOriginalIsSavedBeforeTheWrite(t *testing.T) {
	kernel := &fakeKernel{values: map[cgroup.Path]string{"/pod": "5"}}
	journals, accessor := []string{filepath.Join(t.TempDir(), "journal.json")}, kernel.accessor()
	var saved string
	accessor.Write = func(key setting.Key, _ string) error {
		entries, err := loadJournal(journals, "boot")
		saved = entries[key].Original
		return err
	}
	w, err := New(slog.New(slog.DiscardHandler), Options{
		Accessors: Accessors{setting.CPUQuota: accessor}, Journals: journals, BootID: "boot",
	})
	if err != nil {
		t.Fatal(err)
	}
	if failures := w.Apply([]setting.Setting{quota("/pod", "1")}, ApplyOptions{}); saved != "5" || len(failures) > 0 {
		t.Errorf("during the write the journal had %q as the original; failures: %v", saved, failures)
	}
}

func TestLoadJournal(t *testing.T) {
	const good = `{"version": 1, "bootID": "boot", "entries": [{"control": "cpu.quota", "cgroup": "/pod"}]}`
	for _, test := range []struct {
		name        string
		copies      []string
		wantEntries int
		wantErr     bool
	}{
		{name: "the first copy is torn", copies: []string{good[:40], good}, wantEntries: 1},
		{name: "both are torn", copies: []string{good[:40], ""}, wantErr: true},
		{name: "a later version", copies: []string{`{"version": 2, "bootID": "boot"}`}, wantErr: true},
		{name: "a later version from an earlier boot", copies: []string{`{"version": 2, "bootID": "earlier"}`}},
	} {
		t.Run(test.name, func(t *testing.T) {
			var paths []string
			for _, text := range test.copies {
				path := filepath.Join(t.TempDir(), "journal.json")
				if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
					t.Fatal(err)
				}
				paths = append(paths, path)
			}
			entries, err := loadJournal(paths, "boot")
			if len(entries) != test.wantEntries || (err != nil) != test.wantErr {
				t.Errorf("got %v and %v, want %d entries and an error: %v", entries, err, test.wantEntries, test.wantErr)
			}
		})
	}
}

func TestMerge(t *testing.T) {
	of := func(control setting.Control, value, restoreTo string) setting.Setting {
		return setting.Setting{Key: setting.Key{Control: control, Cgroup: "/pod"}, Value: value, RestoreTo: restoreTo}
	}
	shares := of(setting.CPUShares, "512", "")
	idle := of(setting.CPUIdle, setting.Idle, "")
	notIdle := of(setting.CPUIdle, setting.NotIdle(2), "")
	for _, test := range []struct {
		name           string
		settings, want []setting.Setting
	}{
		{
			name:     "a later setting inherits RestoreTo",
			settings: []setting.Setting{of(setting.CPUQuota, "1", "max"), of(setting.CPUQuota, "2", "")},
			want:     []setting.Setting{of(setting.CPUQuota, "2", "max")},
		},
		{name: "an idle cgroup gets no shares", settings: []setting.Setting{shares, idle}, want: []setting.Setting{idle}},
		{name: "any other does", settings: []setting.Setting{shares, notIdle}, want: []setting.Setting{shares, notIdle}},
	} {
		t.Run(test.name, func(t *testing.T) {
			if diff := cmp.Diff(test.want, Merge(test.settings)); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
