package repoint

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"headroom.dev/headroom/koordctl/internal/host"
	"headroom.dev/headroom/koordctl/internal/kubelet"
)

// Disable points the kubelet back at its runtime, and stops what Enable started.
func Disable(ctx context.Context, h host.Host, options Options, out io.Writer) error {
	return execute(ctx, h, options, out, (*run).disable)
}

// disablePlan is what has to happen to the kubelet.
type disablePlan struct {
	runtime string
	changes []change
	restart bool
}

func (r *run) disable(ctx context.Context) error {
	plan, manual := r.planDisable(ctx)
	if manual != nil {
		err := r.manualDisable(ctx, manual)
		if !r.Force {
			return err
		}
		r.printf("Going on because of --force. The kubelet needs those steps before it can work without the proxy.")
	}
	if r.journal.Phase == "" && len(plan.changes) == 0 && !plan.restart && !r.host.Files().Exists(stateDir) {
		r.printf("Not enabled: nothing to do.")
		return nil
	}
	if r.DryRun {
		return r.showDisable(ctx, plan)
	}
	healthy, err := r.checkDisable(ctx, plan)
	if err != nil {
		return err
	}
	before := r.journal
	if err := r.leaveProxy(ctx, plan, healthy); err != nil {
		if healthy && !r.Force {
			return r.returnToProxy(context.WithoutCancel(ctx), plan, before, err)
		}
		// Only the wait may be skipped: until its files are edited and read, the kubelet needs the proxy.
		if !errors.Is(err, errUnhealthy) || ctx.Err() != nil {
			return err
		}
		r.printf("Going on because of --force: %v", err)
	}
	if err := r.cleanUp(ctx); err != nil {
		return err
	}
	r.printf("Disabled.")
	return nil
}

// planDisable also returns why the kubelet has to be changed by hand, if it does.
func (r *run) planDisable(ctx context.Context) (plan disablePlan, manual error) {
	k, files := r.kubelet, kubelet.Restore(r.host.Files(), r.journal.Edits)
	plan.runtime = r.knownRuntime(ctx)
	usesProxy := r.route() == kubelet.RouteProxy || k.Layout != nil && k.Layout.NeedsProxy() || r.distributionNamesProxy()
	layout, manual := (*kubelet.Layout)(nil), k.Manual
	if k.Unit.Loaded && k.Distribution == "" && k.PID == k.Unit.PID {
		layout, manual = kubelet.LoadUnit(files, k.Unit.Files)
		if manual == nil {
			layout, manual = layout.LeaveProxy(r.journal.Edits, plan.runtime)
		}
	}
	if manual == nil {
		files, plan.runtime = layout.Files(), layout.Endpoint()
		plan.restart = !k.Unit.Stopped() && (usesProxy || r.journal.RestartPending)
		plan.changes = r.changes(files)
		return plan, nil
	}
	plan.changes = r.changes(files)
	for _, edit := range r.journal.Edits {
		if namesProxy(files, edit.Path) {
			r.printf("Warning: %s has changed since it was edited, and still names the proxy.", edit.Path)
			usesProxy = usesProxy || k.Found()
		}
	}
	if !usesProxy {
		return plan, nil
	}
	return plan, manual
}

// checkDisable reports whether the kubelet works now. One that doesn't must not stand in the way of a rescue.
func (r *run) checkDisable(ctx context.Context, plan disablePlan) (healthy bool, err error) {
	if !plan.restart {
		return false, nil
	}
	_, unhealthy := r.kubeletHealth(ctx, kubelet.RouteUnknown)
	if _, err := r.runtimeAt(ctx, plan.runtime); err != nil {
		unhealthy = err
		r.printf("Warning: the container runtime does not answer at %s: %v", plan.runtime, err)
	}
	if err := r.checkSameRuntime(ctx, plan.runtime, "disable"); err != nil {
		return false, err
	}
	killed, unknown := r.victims(ctx)
	if unknown != nil {
		r.printf("Warning: %v", unknown)
	}
	if killed != nil {
		return unhealthy == nil, r.refuse(killed, victimAdvice("disable"))
	}
	return unhealthy == nil, nil
}

func (r *run) showDisable(ctx context.Context, plan disablePlan) error {
	if err := r.showDiff(plan.changes); err != nil {
		return err
	}
	if plan.restart {
		r.printf("Would restart %s", r.KubeletUnit)
	}
	if err := r.stopServices(ctx); err != nil {
		return err
	}
	if _, err := r.checkDisable(ctx, plan); err != nil {
		return err
	}
	r.printf("Dry run: nothing was changed.")
	return nil
}

// leaveProxy edits and restarts the kubelet. With await, it also waits for it to be healthy.
func (r *run) leaveProxy(ctx context.Context, plan disablePlan, await bool) error {
	j := &r.journal
	j.Phase, j.RestartPending = Disabling, plan.restart
	j.KubeletUnit, j.Runtime = r.KubeletUnit, plan.runtime
	// A full disk is a likely reason for a rescue, and the edits can be worked out again without this entry.
	if err := r.saveJournal(); err != nil {
		r.printf("Warning: %v", err)
	}
	if err := r.apply(plan.changes); err != nil {
		return err
	}
	if err := r.reload(ctx); err != nil || !plan.restart {
		return err
	}
	if err := r.restartKubelet(ctx); err != nil && !await && ctx.Err() == nil {
		r.printf("Warning: %v", err)
	} else if err != nil {
		return fmt.Errorf("%w: %w", errUnhealthy, err)
	}
	if !await {
		r.printf("The kubelet was not healthy before, so this does not wait for it. Check it with: systemctl status %s", r.KubeletUnit)
		return nil
	}
	return r.awaitKubelet(ctx, kubelet.RouteOther)
}

// returnToProxy undoes a disable that the kubelet did not survive.
func (r *run) returnToProxy(ctx context.Context, plan disablePlan, before Journal, cause error) error {
	files := r.host.Files()
	for _, c := range plan.changes {
		if now, _ := files.Read(c.path); bytes.Equal(now, c.after) {
			files = files.With(c.path, c.before)
		}
	}
	if _, err := r.runtimeAt(ctx, host.ProxyEndpoint); err != nil || len(plan.changes) == 0 || before.Phase == Disabling {
		return fmt.Errorf("%w\nPut that right, and run koordctl disable again", cause)
	}
	r.printf("Rolling back")
	err := errors.Join(r.apply(r.changes(files)), r.reload(ctx))
	if err == nil && errors.Is(cause, errUnhealthy) {
		if err = r.restartKubelet(ctx); err == nil {
			err = r.awaitKubelet(ctx, kubelet.RouteProxy)
		}
	}
	if err == nil {
		r.journal.Phase, r.journal.RestartPending = Enabled, false
		err = r.saveJournal()
	}
	if err != nil {
		return fmt.Errorf("%w\nRolling back failed too: %w\nPut that right, and run koordctl disable again", cause, err)
	}
	return fmt.Errorf("%w\nRolled back: the kubelet uses the proxy again. To leave it anyway, run: koordctl disable --force", cause)
}

// cleanUp runs once the kubelet no longer needs the proxy.
func (r *run) cleanUp(ctx context.Context) error {
	if r.journal.RestartPending {
		r.journal.RestartPending = false
		if err := r.saveJournal(); err != nil {
			r.printf("Warning: %v", err)
		}
	}
	if err := r.stopServices(ctx); err != nil {
		return err
	}
	return r.host.Remove(stateDir)
}

// rollBack undoes an enable that failed. It restarts the kubelet only if enable may have.
func (r *run) rollBack(ctx context.Context) error {
	// The restart that failed may have left the unit looking as if someone had stopped it.
	state := r.kubelet.Unit.State
	if err := r.find(ctx); err != nil {
		return err
	}
	r.kubelet.Unit.State = state
	plan, err := r.planDisable(ctx)
	if err != nil {
		return err
	}
	plan.restart = plan.restart && (len(plan.changes) > 0 || r.route() == kubelet.RouteProxy)
	if err := r.leaveProxy(ctx, plan, true); err != nil {
		return err
	}
	return r.cleanUp(ctx)
}
