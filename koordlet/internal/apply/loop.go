// Package apply runs the policies on each snapshot and sample, and hands their decisions to the writer.
package apply

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/apply/writer"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/policy"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

// stallAllowance is how far past its interval a pass may be before the loop counts as stuck.
const stallAllowance = time.Minute

// Options are a Loop's parts.
type Options struct {
	Mount     cgroup.Mount
	Inventory *inventory.Inventory
	Samples   *sample.Feed
	Writer    *writer.Writer
	// Policies is in rising order of precedence.
	Policies []policy.Policy
	// Probe finds the optional controls that the kernel has.
	Probe func(*inventory.Snapshot) setting.Kernel
	// Interval is how often every value is read back from the kernel.
	Interval time.Duration
	DryRun   bool
}

// Loop keeps the policies' decisions in force.
type Loop struct {
	log     *slog.Logger
	options Options
	events  *events
	// conditions and lastPass are read without waiting for a pass.
	conditions atomic.Pointer[[]sample.Capability]
	lastPass   atomic.Pointer[time.Time]

	mu        sync.Mutex
	stopped   bool
	snapshot  *inventory.Snapshot
	decisions []policy.Decision
	kernel    setting.Kernel
	verified  time.Time
}

// New returns a Loop that has made no pass yet.
func New(log *slog.Logger, options Options) *Loop {
	l := &Loop{log: log, options: options, events: &events{log: log}, decisions: make([]policy.Decision, len(options.Policies))}
	l.conditions.Store(new([]sample.Capability))
	l.lastPass.Store(new(time.Now()))
	return l
}

// Run makes a pass at each new snapshot and sample until ctx ends. Then it takes back
// the transient settings and leaves the rest, so that a restart disturbs no pod.
func (l *Loop) Run(ctx context.Context) {
	for ctx.Err() == nil {
		snapshot := l.options.Inventory.Current()
		_, sampled := l.options.Samples.Watch()
		l.Pass()
		select {
		case <-ctx.Done():
		case <-snapshot.Superseded():
		case <-sampled:
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stopped = true
	if l.snapshot != nil {
		lasting := slices.DeleteFunc(l.settings(), func(s setting.Setting) bool { return s.Transient })
		l.options.Writer.Apply(lasting, writer.Pass{Release: l.snapshot.Complete})
		l.options.Writer.ReleaseTransient()
	}
}

// Pass brings the kernel up to date with the current snapshot and sample, and returns when it is.
func (l *Loop) Pass() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stopped {
		return
	}
	now := time.Now()
	defer l.lastPass.Store(&now)
	snapshot := l.options.Inventory.Current()
	fresh := snapshot != l.snapshot
	// Snapshots come at this interval too. The margin keeps one that is a little early from being missed.
	verify := now.Sub(l.verified) >= l.options.Interval*9/10 && fresh
	if verify || (fresh && snapshot.Layout != l.snapshot.Layout) {
		l.kernel, l.verified, verify = l.options.Probe(snapshot), now, true
	}
	pass := writer.Pass{Verify: verify, Suspects: suspects(l.snapshot, snapshot), Release: snapshot.Complete}
	l.snapshot = snapshot

	in := policy.Input{Now: now, Snapshot: snapshot, Sample: l.options.Samples.Latest(), Kernel: l.kernel, Holds: l.options.Writer.Holds}
	due := false
	for i, decide := range l.options.Policies {
		if fresh || l.decisions[i].Live {
			l.decisions[i], due = decide(in), true
		}
		due = due || slices.ContainsFunc(l.decisions[i].Settings, func(s setting.Setting) bool { return pass.Suspects.Has(s.Key) })
	}
	if !due {
		return
	}
	settings := l.settings()
	faults := l.options.Writer.Apply(settings, pass)
	l.conditions.Store(new(conditionsOf(snapshot, l.decisions, settings, faults, l.options.DryRun)))
	l.events.report(snapshot, l.decisions)
}

func (l *Loop) settings() (settings []setting.Setting) {
	for _, decision := range l.decisions {
		settings = append(settings, decision.Settings...)
	}
	return settings
}

// Conditions says which features are in force, and why the others are not.
func (l *Loop) Conditions() []sample.Capability { return *l.conditions.Load() }

// Alive fails when passes have stopped, as they would behind a write that never returns.
func (l *Loop) Alive() error {
	if idle := time.Since(*l.lastPass.Load()); idle > l.options.Interval+stallAllowance {
		return fmt.Errorf("no settings have been applied for %s", idle.Round(time.Second))
	}
	return nil
}

// Restore puts back every value in the writer's journal.
func Restore(w *writer.Writer) error {
	return writer.Join(w.Apply(nil, writer.Pass{Verify: true, Release: true}))
}
