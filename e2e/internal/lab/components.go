package lab

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"headroom.dev/headroom/e2e/internal/sandbox"
	"headroom.dev/headroom/internal/testenv"
	"headroom.dev/headroom/internal/testenv/controlplane"
	"headroom.dev/headroom/internal/testenv/footprint"
	"headroom.dev/headroom/internal/testenv/programs"
)

// Component names one of the lab's daemons. Nothing restarts one that exits.
type Component string

const (
	Etcd              = Component(programs.Etcd)
	APIServer         = Component(programs.APIServer)
	ControllerManager = Component(programs.ControllerManager)
	Scheduler         = Component(programs.Scheduler)
	Containerd        = Component(programs.Containerd)
	Kubelet           = Component(programs.Kubelet)

	Proxy    Component = "koord-runtime-proxy"
	Koordlet Component = "koordlet"
	Manager  Component = "koord-manager"
	// KoordScheduler places the pods that name it, beside the stock Scheduler.
	KoordScheduler Component = "koord-scheduler"
	// Descheduler has no policy until DeschedulerConfigFile is written.
	Descheduler Component = "koord-descheduler"
)

// Flags of the koordlet that choose how its rules reach a container.
const (
	WithNRI      = "--enable-nri-runtime-hook=true"
	WithoutHooks = "--runtime-hooks-addr="
)

// KoordSchedulerURL is where koord-scheduler serves /metrics and /healthz.
const KoordSchedulerURL = "http://127.0.0.1:9319"

// Where the Descheduler serves /metrics and /healthz, and the file that it follows.
const (
	DeschedulerURL        = "http://127.0.0.1:9320"
	DeschedulerConfigFile = "/etc/headroom/koord-descheduler.yaml"
)

func headroom() []Component {
	return []Component{Proxy, Koordlet, Manager, KoordScheduler, Descheduler}
}

// Components lists them all.
func Components() []Component {
	return append([]Component{Etcd, APIServer, ControllerManager, Scheduler, Containerd, Kubelet}, headroom()...)
}

func (b *boot) args(c Component) []string {
	switch c {
	case APIServer:
		return append(b.plane.Args(programs.APIServer), "--bind-address=0.0.0.0")
	case Kubelet:
		return []string{"--config=" + kubeletConfigFile, "--config-dir=" + kubeletDropInDir, "--kubeconfig=" + KubeletKubeconfig, "--node-ip=" + NodeIP}
	case Proxy:
		return []string{"--koord-runtimeproxy-endpoint=" + ProxySocket, "--remote-runtime-service-endpoint=" + ContainerdSocket}
	case Koordlet:
		// It finds the kubelet's credentials by itself, as on a real node. Looking for cold memory would reach outside the lab.
		return []string{"--cold-memory-source=off", "--enable-nri-runtime-hook=" + strconv.FormatBool(b.options.NRI)}
	case Manager:
		return []string{"--kubeconfig=" + b.kubeconfigOf(Manager)}
	case KoordScheduler:
		return []string{"--kubeconfig=" + b.kubeconfigOf(KoordScheduler), "--leader-elect=false"}
	case Descheduler:
		return []string{"--kubeconfig=" + b.kubeconfigOf(Descheduler), "--leader-elect=false"}
	default:
		return b.plane.Args(programs.Program(c))
	}
}

func (l *Lab) kubeconfigOf(c Component) string {
	return filepath.Join(l.planeDir(), string(c)+".kubeconfig")
}

func (b *boot) defineComponents() (err error) {
	for _, c := range Components() {
		environment := []string{b.searchPath()}
		// Headroom's own programs run untuned, since benchmarks measure them.
		if !slices.Contains(headroom(), c) {
			environment = append(environment, controlplane.ThriftyGC)
		}
		err = errors.Join(err, b.box.Define(sandbox.Process{
			Name: string(c), Dir: b.planeDir(), Env: environment,
			Argv: slices.Concat([]string{filepath.Join(b.binDir(), string(c))}, b.args(c), b.options.Args[c]),
		}))
	}
	return err
}

// Answers reports why a running component does not answer yet.
func (l *Lab) Answers(ctx context.Context, c Component) (err error) {
	switch c {
	case APIServer:
		err = controlplane.Ready(ctx, l.Client)
	case Containerd:
		_, err = l.Exec(ctx, "crictl", "--runtime-endpoint=unix://"+ContainerdSocket, "--timeout=2s", "version")
	case Kubelet:
		_, err = l.Get(ctx, "http://127.0.0.1:10248/healthz")
	case Proxy:
		// Not its health check, which also asks after the runtime.
		connection, err := l.Dial(ctx, "unix", ProxySocket)
		if err != nil {
			return err
		}
		return connection.Close()
	case Koordlet:
		_, err = l.Get(ctx, KoordletURL+"/healthz")
	case Manager:
		_, err = l.Get(ctx, ManagerURL+"/readyz")
	case KoordScheduler:
		_, err = l.Get(ctx, KoordSchedulerURL+"/healthz")
	case Descheduler:
		_, err = l.Get(ctx, DeschedulerURL+"/healthz")
	}
	return err
}

func (l *Lab) awaitReady(ctx context.Context, c Component) error {
	return testenv.Await(ctx, string(c), func() error {
		if _, err := l.PID(c); err != nil {
			return testenv.Hopeless(fmt.Errorf("%w\n%s", err, testenv.Tail(l.LogFile(c), 20)))
		}
		return l.Answers(ctx, c)
	})
}

// Define adds a component of the caller's own, such as a hook server, for Start to start.
// argv[0] is an absolute path.
func (l *Lab) Define(c Component, argv ...string) error {
	return l.box.Define(sandbox.Process{Name: string(c), Argv: argv, Dir: l.Dir(), Env: []string{l.searchPath(), "KUBECONFIG=" + l.Kubeconfig()}})
}

// Launch starts a component, with extraArgs for this run only, and does not wait for it to answer.
func (l *Lab) Launch(c Component, extraArgs ...string) error {
	return l.box.Run(string(c), extraArgs...)
}

// Start is Launch, and then waits until the component answers.
func (l *Lab) Start(ctx context.Context, c Component, extraArgs ...string) error {
	if err := l.Launch(c, extraArgs...); err != nil {
		return err
	}
	return l.awaitReady(ctx, c)
}

// Stop sends SIGTERM and waits for the exit. It is no error if the component is not running.
func (l *Lab) Stop(ctx context.Context, c Component) error { return l.end(ctx, c, syscall.SIGTERM) }

// Kill is Stop with SIGKILL.
func (l *Lab) Kill(ctx context.Context, c Component) error { return l.end(ctx, c, syscall.SIGKILL) }

// Restart is Stop and then Start.
func (l *Lab) Restart(ctx context.Context, c Component, extraArgs ...string) error {
	if err := l.Stop(ctx, c); err != nil {
		return err
	}
	return l.Start(ctx, c, extraArgs...)
}

// Signal signals a component, say with SIGSTOP to hang it.
func (l *Lab) Signal(c Component, signal syscall.Signal) error {
	return l.box.Signal(string(c), signal)
}

func (l *Lab) end(ctx context.Context, c Component, signal syscall.Signal) error {
	if err := l.Signal(c, signal); err != nil {
		return err
	}
	return testenv.Await(ctx, string(c)+" to exit", func() error {
		if pid, err := l.PID(c); err == nil {
			return fmt.Errorf("it still runs as PID %d", pid)
		}
		return nil
	})
}

// PID returns a component's process ID inside the lab, or why it has none. Its figures are under
// Path("/proc").
func (l *Lab) PID(c Component) (int, error) {
	all, err := l.box.Processes()
	if status := all[string(c)]; err == nil && status.PID == 0 {
		err = fmt.Errorf("%s is not running: %s", c, status.Exit)
	}
	return all[string(c)].PID, err
}

// Process returns a running component, for its figures.
func (l *Lab) Process(c Component) (footprint.Process, error) {
	pid, err := l.PID(c)
	return footprint.Process{Proc: l.Path("/proc"), PID: pid}, err
}

// Usage returns what a running component has used.
func (l *Lab) Usage(c Component) (footprint.Usage, error) {
	process, err := l.Process(c)
	if err != nil {
		return footprint.Usage{}, err
	}
	return process.Usage()
}

// LogFile is where a component's output goes, across restarts, as seen from outside.
func (l *Lab) LogFile(c Component) string { return l.box.LogFile(string(c)) }

// Logs returns the last lines of each component's log.
func (l *Lab) Logs(lines int) string {
	all, err := l.box.Processes()
	if err != nil {
		return fmt.Sprintf("the lab has ended: %v", err)
	}
	var report strings.Builder
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if _, err := os.Stat(l.box.LogFile(name)); err != nil {
			continue
		}
		state := "running"
		if all[name].PID == 0 {
			state = all[name].Exit
		}
		fmt.Fprintf(&report, "--- %s (%s)\n", name, state)
		for line := range strings.SplitSeq(testenv.Tail(l.box.LogFile(name), lines), "\n") {
			fmt.Fprintf(&report, "%.400s\n", line)
		}
	}
	return report.String()
}
