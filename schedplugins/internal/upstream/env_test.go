package upstream

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/events"
	"k8s.io/component-base/configz"
	fwk "k8s.io/kube-scheduler/framework"
	serverconfig "k8s.io/kubernetes/cmd/kube-scheduler/app/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/latest"

	"headroom.dev/headroom/internal/testenv"
	"headroom.dev/headroom/schedplugins/internal/fixture"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// probe is a plugin that calls whichever functions a test sets.
type probe struct {
	name      string
	handle    fwk.Handle
	preFilter func(*corev1.Pod) *fwk.Status
	filter    func(context.Context, fwk.CycleState, *corev1.Pod, fwk.NodeInfo) *fwk.Status
	reserve   func(*corev1.Pod)
	// waits makes every pod wait at Permit.
	waits  bool
	events []fwk.ClusterEventWithHint
}

func (p *probe) Name() string                               { return p.name }
func (*probe) PreFilterExtensions() fwk.PreFilterExtensions { return nil }

func (p *probe) PreFilter(_ context.Context, _ fwk.CycleState, pod *corev1.Pod, _ []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	if p.preFilter == nil {
		return nil, nil
	}
	return nil, p.preFilter(pod)
}

func (p *probe) Filter(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node fwk.NodeInfo) *fwk.Status {
	if p.filter == nil {
		return nil
	}
	return p.filter(ctx, state, pod, node)
}

func (p *probe) Reserve(_ context.Context, _ fwk.CycleState, pod *corev1.Pod, _ string) *fwk.Status {
	if p.reserve != nil {
		p.reserve(pod)
	}
	return nil
}

func (*probe) Unreserve(context.Context, fwk.CycleState, *corev1.Pod, string) {}

func (p *probe) Permit(context.Context, fwk.CycleState, *corev1.Pod, string) (*fwk.Status, time.Duration) {
	if p.waits {
		return fwk.NewStatus(fwk.Wait), time.Minute
	}
	return nil, 0
}

func (p *probe) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	return p.events, nil
}

// env is kube-scheduler on a fake client, with nodes of 2 CPUs called small and of 8 called large.
// Bindings and status patches are accepted but not stored, so the informer never shows them.
type env struct {
	*Scheduler
	t       *testing.T
	client  *fake.Clientset
	custom  Informers
	file    *config.KubeSchedulerConfiguration
	bound   chan string
	patches chan string
}

func newEnv(t *testing.T) *env {
	e := &env{t: t, bound: make(chan string, 100), patches: make(chan string, 100)}
	e.client = fake.NewClientset(newNode("small", "cpu=2"), newNode("large", "cpu=8"))
	e.client.PrependReactor("create", "pods", func(action clienttesting.Action) (bool, runtime.Object, error) {
		binding, isBinding := action.(clienttesting.CreateAction).GetObject().(*corev1.Binding)
		if isBinding {
			e.bound <- binding.Name + " on " + binding.Target.Name
		}
		return isBinding, nil, nil
	})
	e.client.PrependReactor("patch", "pods", func(action clienttesting.Action) (bool, runtime.Object, error) {
		e.patches <- string(action.(clienttesting.PatchAction).GetPatch())
		return true, &corev1.Pod{}, nil
	})
	var err error
	e.file, err = latest.Default()
	e.must(err)
	e.file.LeaderElection.LeaderElect = false
	return e
}

func newNode(name, allocatable string) *corev1.Node {
	status := corev1.NodeStatus{Allocatable: fixture.Resources("pods=10 " + allocatable)}
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: status}
}

func newPod(name, requests string) *corev1.Pod {
	pod := fixture.Pod(name, requests)
	pod.UID, pod.Spec.SchedulerName = types.UID(name), corev1.DefaultSchedulerName
	return pod
}

func (e *env) must(err error) {
	e.t.Helper()
	if err != nil {
		e.t.Fatal(err)
	}
}

// build makes the scheduler, with pods that exist from the start.
func (e *env) build(probes []*probe, pods ...*corev1.Pod) {
	for _, pod := range pods {
		e.must(e.client.Tracker().Add(pod))
	}
	registry, enabled := Registry{}, &e.file.Profiles[0].Plugins.MultiPoint.Enabled
	for i, p := range probes {
		p.name = fmt.Sprint("Probe", i)
		*enabled = append(*enabled, config.Plugin{Name: p.name})
		registry[p.name] = func(_ context.Context, _ runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
			p.handle = handle
			return p, nil
		}
	}
	c := &serverconfig.Config{
		ComponentConfig:                   *e.file,
		ComponentGlobalsRegistry:          NewOptions().ComponentGlobalsRegistry,
		Client:                            e.client,
		InformerFactory:                   newInformerFactory(e.client),
		EventBroadcaster:                  events.NewEventBroadcasterAdapterWithContext(e.t.Context(), e.client),
		PodMaxInUnschedulablePodsDuration: time.Hour,
	}
	var err error
	e.Scheduler, err = NewScheduler(e.t.Context(), new(c.Complete()), registry, &e.custom)
	e.must(err)
}

// start builds the scheduler and runs it until the test ends.
func (e *env) start(probes []*probe, pods ...*corev1.Pod) {
	e.build(probes, pods...)
	done := make(chan struct{})
	go func() {
		defer close(done)
		err := e.Run(e.t.Context())
		if e.t.Context().Err() == nil {
			e.t.Errorf("the scheduler stopped: %v", err)
		}
	}()
	e.t.Cleanup(func() {
		<-done
		configz.Delete("componentconfig")
	})
}

func receive[T any](t *testing.T, what string, from <-chan T) (value T) {
	t.Helper()
	err := testenv.Await(t.Context(), what, func() error {
		select {
		case value = <-from:
			return nil
		default:
			return errors.New("nothing has come")
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
