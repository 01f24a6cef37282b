package repoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"headroom.dev/headroom/koordctl/internal/host"
	"headroom.dev/headroom/koordctl/internal/kubelet"
	"headroom.dev/headroom/koordctl/internal/unitfile"
)

// Enable starts the proxy and the koordlet, and points the kubelet at the proxy.
func Enable(ctx context.Context, h host.Host, options Options, out io.Writer) error {
	return execute(ctx, h, options, out, (*run).enable)
}

// enablePlan is everything that one run of enable will do.
type enablePlan struct {
	// runtime is the endpoint behind the proxy, and runtimeName is what answers there.
	runtime, runtimeName string
	environment          []byte
	services             services
	changes              []change
	records              []kubelet.Record
	restart              bool
}

func (r *run) enable(ctx context.Context) error {
	if !r.kubelet.Found() {
		return fmt.Errorf("no kubelet was found: none is running, and %w", r.kubelet.Manual)
	}
	if errors.Is(r.kubelet.Manual, fs.ErrNotExist) && !r.kubelet.Unit.Active() {
		return fmt.Errorf("the kubelet is not set up: %w; join the node to its cluster first", r.kubelet.Manual)
	}
	if r.kubelet.Manual != nil {
		return r.manualEnable(ctx, r.kubelet.Manual)
	}
	pointed, edits, err := r.kubelet.Layout.PointAt(host.ProxyEndpoint)
	if err != nil {
		return r.manualEnable(ctx, err)
	}
	plan, err := r.planEnable(ctx, pointed, edits)
	if err != nil {
		return err
	}
	if r.DryRun {
		return r.showEnable(ctx, plan)
	}
	if plan.restart {
		if err := r.checkRestart(ctx, plan); err != nil {
			return err
		}
	}
	// A kubelet that was on the proxy before this run is not ours to take off it.
	undoable := r.journal.Phase == Enabling || !r.kubelet.Layout.NeedsProxy() && r.route() != kubelet.RouteProxy
	err = r.applyEnable(ctx, plan)
	if err == nil || !undoable {
		return err
	}
	r.printf("Rolling back")
	if undoErr := r.rollBack(context.WithoutCancel(ctx)); undoErr != nil {
		//nolint:errorlint // neither exit status applies
		return fmt.Errorf("%v\nRolling back failed too: %v\nRun koordctl disable to finish. The kubelet's original files are in %s",
			err, undoErr, backupDir)
	}
	return fmt.Errorf("%w\nRolled back: the kubelet's files are as they were", err)
}

func (r *run) planEnable(ctx context.Context, pointed *kubelet.Layout, edits []kubelet.Edit) (enablePlan, error) {
	layout := r.kubelet.Layout
	plan := enablePlan{runtime: layout.Endpoint(), changes: r.changes(pointed.Files())}
	for _, edit := range edits {
		plan.records = append(plan.records, pointed.Record(edit))
	}
	onProxy := r.host.Files().IsProxy(plan.runtime)
	if onProxy {
		plan.runtime = r.knownRuntime(ctx)
	}
	if err := supported(plan.runtime); err != nil {
		return plan, err
	}
	r.printf("The kubelet's runtime endpoint is %s, from %s", layout.Endpoint(), layout.Deciding())
	var err error
	if plan.runtimeName, err = r.runtimeAt(ctx, plan.runtime); err != nil {
		return plan, fmt.Errorf("the container runtime does not answer at %s: %w; start it, and run this again", plan.runtime, err)
	}
	if err := r.checkSameRuntime(ctx, plan.runtime, "enable"); err != nil {
		return plan, err
	}
	plan.environment = environment(plan.runtime, layout, cmp.Or(r.NodeName, layout.NodeName))
	if plan.services, err = r.planServices(ctx, plan.environment); err != nil {
		return plan, err
	}
	route := r.route()
	// Where the files already name the proxy and it is down, the kubelet is only waiting for it.
	waiting := onProxy && !r.journal.RestartPending &&
		(route == kubelet.RouteUnknown || slices.Contains(plan.services.start, host.ProxyServiceUnit))
	plan.restart = !r.kubelet.Unit.Stopped() && route != kubelet.RouteProxy && !waiting
	return plan, nil
}

// knownRuntime finds the runtime of a kubelet whose files name only the proxy.
func (r *run) knownRuntime(ctx context.Context) string {
	data, _ := r.host.Files().Read(environmentPath)
	runtime := cmp.Or(r.RuntimeEndpoint, r.journal.Runtime, r.proxyBackend(ctx),
		unitfile.ParseEnvironment(string(data))["RUNTIME_ENDPOINT"], kubelet.DefaultEndpoint)
	if filepath.IsAbs(runtime) {
		return "unix://" + runtime
	}
	return runtime
}

func supported(runtime string) error {
	switch {
	case host.SocketPath(runtime) == "":
		return fmt.Errorf("the runtime endpoint %q is not a Unix socket, and the proxy forwards to nothing else", runtime)
	case strings.HasSuffix(runtime, "run/crio/crio.sock"):
		return errors.New("the runtime is CRI-O, which the kubelet recognises by its socket's name: behind the proxy, " +
			"its container and image statistics would be wrong.\n" +
			"Use NRI instead: turn it on in CRI-O, and run systemctl enable --now " + host.KoordletUnit)
	}
	return nil
}

// checkRestart refuses to restart a kubelet where that would do harm or could not be judged.
func (r *run) checkRestart(ctx context.Context, plan enablePlan) error {
	if !r.kubelet.Layout.NeedsProxy() && !r.journal.RestartPending {
		_, problem := r.kubeletHealth(ctx, kubelet.RouteUnknown)
		if problem != nil {
			problem = fmt.Errorf("the kubelet is not healthy as it is: %w", problem)
		} else if connected, err := r.kubelet.ConnectedTo(r.host, plan.runtime); err == nil && !connected {
			problem = fmt.Errorf("the kubelet's files name %s, but it is not connected to that: they have changed since it started",
				plan.runtime)
		}
		if problem != nil {
			if err := r.refuse(problem, "Put that right first, or run: koordctl enable --force"); err != nil {
				return err
			}
		}
	}
	return r.checkPods(ctx)
}

func (r *run) checkPods(ctx context.Context) error {
	switch killed, unknown := r.victims(ctx); {
	case killed != nil:
		return r.refuse(killed, victimAdvice("enable"))
	case unknown != nil:
		return r.refuse(unknown, "Try again when the API server answers, or run: koordctl enable --force")
	}
	return nil
}

func (r *run) showEnable(ctx context.Context, plan enablePlan) error {
	all := append(r.changes(r.host.Files().With(environmentPath, plan.environment)), plan.changes...)
	if err := errors.Join(r.showDiff(all), r.runSteps(ctx, plan.services.steps()...)); err != nil {
		return err
	}
	if plan.restart {
		r.printf("Would restart %s", r.KubeletUnit)
		if err := r.checkRestart(ctx, plan); err != nil {
			return err
		}
	}
	r.printf("Dry run: nothing was changed.")
	return nil
}

func (r *run) applyEnable(ctx context.Context, plan enablePlan) error {
	j := &r.journal
	if j.Phase != Enabled || plan.restart {
		j.Phase = Enabling
	}
	j.KubeletUnit, j.Runtime = r.KubeletUnit, plan.runtime
	j.EnabledAtBoot, j.Started = union(j.EnabledAtBoot, plan.services.enable), union(j.Started, plan.services.start)
	if err := r.saveJournal(); err != nil {
		return err
	}
	if err := r.apply(r.changes(r.host.Files().With(environmentPath, plan.environment))); err != nil {
		return err
	}
	if err := r.runSteps(ctx, plan.services.steps()...); err != nil {
		return err
	}
	if err := r.checkProxy(ctx, plan.runtimeName); err != nil {
		return err
	}
	// Starting the services took time, and the koordlet's reports move the node's batch capacity.
	if plan.restart && !r.Force {
		if err := r.checkPods(ctx); err != nil {
			return err
		}
	}
	if err := r.editKubelet(ctx, plan); err != nil {
		return err
	}
	j.Phase, j.RestartPending = Enabled, false
	if err := r.saveJournal(); err != nil {
		return err
	}
	if r.kubelet.Unit.Stopped() {
		r.printf("Enabled. The kubelet is stopped, and will use the proxy when it starts.")
	} else {
		r.printf("Enabled: the kubelet reaches %s through the proxy. Next: koordctl doctor", plan.runtimeName)
	}
	return nil
}

func (r *run) editKubelet(ctx context.Context, plan enablePlan) error {
	j := &r.journal
	for _, record := range plan.records {
		j.Edits = append(slices.DeleteFunc(j.Edits, func(old kubelet.Record) bool { return old.Path == record.Path }), record)
	}
	for _, c := range plan.changes {
		if c.before == nil {
			continue
		}
		if err := r.host.WriteFile(filepath.Join(backupDir, c.path), c.before); err != nil {
			return err
		}
	}
	j.RestartPending = j.RestartPending || plan.restart
	if err := r.saveJournal(); err != nil {
		return err
	}
	if err := r.apply(plan.changes); err != nil {
		return err
	}
	if err := r.reload(ctx); err != nil {
		return err
	}
	if plan.restart {
		if err := r.restartKubelet(ctx); err != nil {
			return err
		}
	}
	if r.kubelet.Unit.Stopped() || !j.RestartPending && r.route() != kubelet.RouteOther {
		return nil
	}
	return r.awaitKubelet(ctx, kubelet.RouteProxy)
}
