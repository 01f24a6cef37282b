package main

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime/pprof"
	"sync"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/component-base/cli"
	stockapp "k8s.io/kubernetes/cmd/kube-scheduler/app"

	"headroom.dev/headroom/internal/testenv"
	"headroom.dev/headroom/internal/testenv/footprint"
	"headroom.dev/headroom/schedplugins/internal/app"
)

// The schedulers, by the names that their pods give. This program is both, so that they share a build.
const (
	stock = corev1.DefaultSchedulerName
	ours  = "koord-scheduler"

	roleVariable = "HEADROOM_BENCH_ROLE"
	// profileVariable names a folder for each scheduler's CPU profile.
	profileVariable = "HEADROOM_BENCH_PROFILES"
)

func becomeSchedulerIfAsked() {
	role := os.Getenv(roleVariable)
	if dir := os.Getenv(profileVariable); dir != "" && role != "" {
		must(0, pprof.StartCPUProfile(must(os.Create(filepath.Join(dir, role+".pprof")))))
	}
	if role != "" {
		done := make(chan os.Signal, 1)
		signal.Notify(done, syscall.SIGUSR1)
		go func() { <-done; pprof.StopCPUProfile(); os.Exit(0) }()
	}
	switch role {
	case stock:
		os.Exit(cli.Run(stockapp.NewSchedulerCommand()))
	case ours:
		os.Exit(app.Main(append(os.Args[1:], "--addr=")))
	}
}

// subject is one scheduler and its cluster.
type subject struct {
	*fakeAPI
	name    string
	server  *httptest.Server
	command *exec.Cmd
	log     *os.File

	mutex sync.Mutex
	pods  map[string]*corev1.Pod
	// undecided is the pods and Reservations that have been neither bound nor refused.
	undecided map[string]bool
	refusals  int
}

func newSubject(name string) (*subject, error) {
	fakeAPI, err := newFakeAPI()
	if err != nil {
		return nil, err
	}
	a := &subject{fakeAPI: fakeAPI, name: name, pods: map[string]*corev1.Pod{}, undecided: map[string]bool{}}
	a.decided = a.decide
	return a, nil
}

// start runs the scheduler with its defaults, less leader election and the client's rate limit.
func (a *subject) start(ctx context.Context) (err error) {
	a.server = httptest.NewServer(a.fakeAPI)
	if a.log, err = os.CreateTemp("", "headroom-bench-*.log"); err != nil {
		return err
	}
	a.command = exec.CommandContext(ctx, must(os.Executable()), "--master="+a.server.URL, "--kubeconfig=",
		"--leader-elect=false", "--secure-port=0", "--kube-api-qps=-1")
	a.command.Env, a.command.Stderr = append(os.Environ(), roleVariable+"="+a.name), a.log
	return a.command.Start()
}

func (a *subject) stop() {
	if a.command != nil && a.command.Process != nil {
		_ = a.command.Process.Signal(syscall.SIGUSR1)
		_ = a.command.Wait()
		a.server.Close()
		_ = errors.Join(a.log.Close(), os.Remove(a.log.Name()))
	}
}

// longAgo dates every binding, so that a pod counts by its estimate only until a report lists it.
func longAgo() []corev1.PodCondition {
	return []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionTrue,
		LastTransitionTime: metav1.NewTime(time.Now().Add(-time.Hour))}}
}

// add creates a pod, which may already have a node.
func (a *subject) add(pod *corev1.Pod) {
	pod.UID, pod.Spec.SchedulerName = types.UID(pod.Name), a.name
	if pod.Spec.NodeName != "" {
		pod.Status.Conditions = longAgo()
		a.send(watch.Added, pod)
		return
	}
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.pods[pod.Name], a.undecided[pod.Name] = pod, true
	a.send(watch.Added, pod)
}

func (a *subject) remove(name string) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.send(watch.Deleted, a.pods[name])
	delete(a.pods, name)
}

func (a *subject) nodeOf(name string) string {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	return a.pods[name].Spec.NodeName
}

func (a *subject) decide(name, node string, annotations map[string]string) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	delete(a.undecided, name)
	pod := a.pods[name]
	if node == "" {
		a.refusals++
	} else if pod != nil {
		pod.Spec.NodeName, pod.Status.Conditions = node, longAgo()
		for key, value := range annotations {
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, value)
		}
		a.send(watch.Modified, pod)
	}
}

// settle waits until every pod has been bound or refused.
func (a *subject) settle(ctx context.Context) error {
	progress, last := time.Now(), 0
	for ; ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
		a.mutex.Lock()
		left := len(a.undecided)
		a.mutex.Unlock()
		switch {
		case left == 0:
			return nil
		case left != last:
			progress, last = time.Now(), left
		case time.Since(progress) > testenv.Patience:
			return fmt.Errorf("%s is stuck with %d to place:\n%s", a.name, left, testenv.Tail(a.log.Name(), 15))
		}
	}
	return ctx.Err()
}

// spent returns the scheduler's CPU time, and its peak resident memory.
func (a *subject) spent() (cpuSeconds, peakMiB float64) {
	used := must(footprint.Of(a.command.Process.Pid).Usage())
	return used.CPU.Seconds(), used.PeakMiB
}
