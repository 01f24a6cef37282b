// Package repoint puts the proxy between a kubelet and its runtime, and takes it out again.
//
// One rule orders every step: whatever the kubelet's files name, or the running kubelet uses, is up now and
// starts at boot. So a kill or a power cut at any point leaves a working node. Both commands work from
// what they find, so running either one afterwards finishes the job.
package repoint

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"time"

	"github.com/pmezard/go-difflib/difflib"

	"headroom.dev/headroom/koordctl/internal/cli"
	"headroom.dev/headroom/koordctl/internal/host"
	"headroom.dev/headroom/koordctl/internal/kubelet"
	"headroom.dev/headroom/koordctl/internal/localnode"
)

// Exit statuses of enable and disable, beside cli's.
const (
	ExitRefused = 3
	ExitManual  = 4
)

// Options are the flags of both commands.
type Options struct {
	localnode.Flags
	DryRun bool
	Force  bool
	// Timeout bounds each wait.
	Timeout time.Duration
	// Settle is how long a restarted kubelet must stay healthy.
	Settle time.Duration
	// RuntimeEndpoint names the runtime where nothing else does.
	RuntimeEndpoint string
}

// run is one execution of enable or disable.
type run struct {
	Options
	host    host.Host
	out     io.Writer
	journal Journal
	kubelet kubelet.Kubelet
	// wasReady means that the node was Ready before the restart, and so must be after it.
	wasReady bool
	client   *localnode.Client
}

func execute(ctx context.Context, h host.Host, options Options, out io.Writer, command func(*run, context.Context) error) error {
	r := &run{Options: options, host: h, out: out}
	if !r.DryRun {
		unlock, err := h.Lock()
		if err != nil {
			return err
		}
		defer unlock()
	}
	var err error
	if r.journal, err = ReadJournal(h.Files()); err != nil {
		return err
	}
	r.KubeletUnit = r.journal.Unit(r.KubeletUnit)
	if err := r.find(ctx); err != nil {
		return err
	}
	if errors.Is(r.kubelet.Manual, fs.ErrPermission) {
		return fmt.Errorf("%w: run this as root", r.kubelet.Manual)
	}
	if r.kubelet.Unit.Stale && r.DryRun {
		r.printf("Note: %s has changed on disk. A real run reloads systemd first, and may find more.", r.KubeletUnit)
	} else if r.kubelet.Unit.Stale {
		if err := r.systemctl(ctx, "daemon-reload"); err != nil {
			return err
		}
		if err := r.find(ctx); err != nil {
			return err
		}
	}
	return command(r, ctx)
}

// Unit returns the kubelet's unit: the one asked for, or in place of the default, the one that was enabled.
func (j Journal) Unit(asked string) string {
	if asked == kubelet.DefaultUnit && j.KubeletUnit != "" {
		return j.KubeletUnit
	}
	return asked
}

func (r *run) printf(format string, args ...any) { fmt.Fprintf(r.out, format+"\n", args...) }

func (r *run) find(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	r.kubelet, err = kubelet.Find(ctx, r.host, r.KubeletUnit)
	return err
}

func (r *run) unit(ctx context.Context, name string) (host.Unit, error) {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	return r.host.Unit(ctx, name)
}

func (r *run) systemctl(ctx context.Context, args ...string) error {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	return r.host.Systemctl(ctx, args...)
}

func (r *run) runtimeAt(ctx context.Context, endpoint string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, min(r.Timeout, r.Cluster.RequestTimeout))
	defer cancel()
	return r.host.Runtime(ctx, endpoint)
}

func (r *run) route() kubelet.Route {
	route, _ := r.kubelet.Route(r.host)
	return route
}

// refuse stops the command for a reason that --force overrides.
func (r *run) refuse(problem error, advice string) error {
	if r.Force {
		r.printf("Going on because of --force: %v", problem)
		return nil
	}
	return cli.WithStatus(ExitRefused, fmt.Errorf("%w\n%s", problem, advice))
}

// change is a file's content before and after. Nil means that there is no file.
type change struct {
	path          string
	before, after []byte
}

// changes compares planned files with those on disk.
func (r *run) changes(planned host.Files) []change {
	var changes []change
	for _, path := range planned.Edited() {
		before, _ := r.host.Files().Read(path)
		after, _ := planned.Read(path)
		if !bytes.Equal(before, after) {
			changes = append(changes, change{path, before, after})
		}
	}
	return changes
}

func (r *run) apply(changes []change) error {
	for _, c := range changes {
		if now, _ := r.host.Files().Read(c.path); !bytes.Equal(now, c.before) {
			return fmt.Errorf("something else changed %s just now: run this again", c.path)
		}
		var err error
		if c.after == nil {
			r.printf("Removing %s", c.path)
			err = r.host.Remove(c.path)
		} else {
			r.printf("Writing %s", c.path)
			err = r.host.WriteFile(c.path, c.after)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *run) showDiff(changes []change) error {
	var errs []error
	for _, c := range changes {
		diff := difflib.UnifiedDiff{Context: 2}
		diff.FromFile, diff.A = diffSide(c.path, c.before)
		diff.ToFile, diff.B = diffSide(c.path, c.after)
		errs = append(errs, difflib.WriteUnifiedDiff(r.out, diff))
	}
	return errors.Join(errs...)
}

func diffSide(path string, data []byte) (name string, lines []string) {
	if data == nil {
		return "/dev/null", nil
	}
	for line := range strings.Lines(string(data)) {
		if !strings.HasSuffix(line, "\n") {
			line += "\n\\ No newline at end of file\n"
		}
		lines = append(lines, line)
	}
	return path, lines
}
