package preempt

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"k8s.io/kubernetes/pkg/scheduler/metrics"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/schedplugins/internal/fixture"
	"headroom.dev/headroom/schedplugins/internal/upstream"
)

func TestMain(m *testing.M) {
	metrics.Register()
	goleak.VerifyTestMain(m)
}

type option func(*corev1.Pod)

func pod(name, node, cpu string, priority int32, options ...option) *corev1.Pod {
	p := fixture.Pod(name, "cpu="+cpu)
	p.UID, p.Spec.NodeName, p.Spec.Priority = types.UID(name), node, &priority
	for _, apply := range options {
		apply(p)
	}
	return p
}

func label(key, value string) option { return func(p *corev1.Pod) { p.Labels[key] = value } }

// deleted makes a pod whose grace period ends after some time, or with a negative one has ended.
func deleted(left time.Duration) option {
	return func(p *corev1.Pod) {
		p.DeletionTimestamp = new(metav1.NewTime(time.Now().Add(left)))
		p.DeletionGracePeriodSeconds = new(max(int64(left.Seconds()), 0))
	}
}

// nominations is both our record and the scheduling queue's, which counts no pod against a node here.
type nominations struct {
	fwk.PodNominator
	byPod      map[string]Nomination
	onHoldRoom func()
}

func (n nominations) Nomination(pod *corev1.Pod) Nomination                       { return n.byPod[pod.Name] }
func (n nominations) SetNomination(pod *corev1.Pod, to Nomination)                { n.byPod[pod.Name] = to }
func (n nominations) HoldRoom(context.Context, []*corev1.Pod)                     { n.onHoldRoom() }
func (nominations) AddNominatedPod(klog.Logger, fwk.PodInfo, *fwk.NominatingInfo) {}
func (nominations) DeleteNominatedPodIfExists(*corev1.Pod)                        {}
func (nominations) NominatedPodsForNode(string) []fwk.PodInfo                     { return nil }

// quotaLike is ByPriority with the two things that a quota adds.
type quotaLike struct {
	Policy
	extra         []*corev1.Pod
	needsRelaxing bool
	borrows       bool
}

func (q *quotaLike) Candidates(chosen, pods []*corev1.Pod) []*corev1.Pod {
	if q.needsRelaxing {
		return nil
	}
	return q.Policy.Candidates(chosen, pods)
}

func (q *quotaLike) WidenCandidates() bool {
	could := q.needsRelaxing
	q.needsRelaxing = false
	return could
}

func (q *quotaLike) ExtraVictims(chosen []*corev1.Pod, _ func([]*corev1.Pod) []*corev1.Pod) ([]*corev1.Pod, bool) {
	return without(q.extra, chosen), true
}

func (q *quotaLike) GangCandidates(pods []*corev1.Pod) ([]*corev1.Pod, bool) {
	return q.Policy.Candidates(nil, pods), q.borrows
}

// inGangOf makes a pod a member of the one gang, which has this minimum.
func inGangOf(least int) option {
	return func(p *corev1.Pod) {
		p.Labels[extension.LabelGangName], p.Labels[extension.LabelGangMin] = "g", strconv.Itoa(least)
	}
}

// runningGangs finds that gang among running pods.
type runningGangs []*corev1.Pod

func (runningGangs) Preempted([]*corev1.Pod) {}

func (r runningGangs) RunningGang(pod *corev1.Pod) ([]*corev1.Pod, int) {
	members := slices.DeleteFunc(slices.Clone(r), func(p *corev1.Pod) bool { return !inGang(p) })
	settings, _ := extension.ReadPodGangSettings(pod)
	return members, max(len(members)-settings.Min, 0)
}

// newHandle returns a framework with NodeResourcesFit, over nodes x and y of 2 CPUs each.
// A budget allows no disruption of the pods labelled budget=none, and lists "evicted" among its disruptedPods.
func newHandle(t *testing.T, client *fake.Clientset, nominator fwk.PodNominator, running []*corev1.Pod) fwk.Handle {
	var nodes []*corev1.Node
	for _, name := range []string{"x", "y"} {
		status := corev1.NodeStatus{Allocatable: fixture.Resources("cpu=2 pods=10")}
		nodes = append(nodes, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: status})
	}
	onNodes := slices.DeleteFunc(slices.Clone(running), func(p *corev1.Pod) bool { return p.Spec.NodeName == "elsewhere" })
	factory := informers.NewSharedInformerFactory(client, 0)
	err := factory.Policy().V1().PodDisruptionBudgets().Informer().GetStore().Add(&policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "none"},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: metav1.SetAsLabelSelector(map[string]string{"budget": "none"})},
		Status:     policyv1.PodDisruptionBudgetStatus{DisruptedPods: map[string]metav1.Time{"evicted": metav1.Now()}},
	})
	if err != nil {
		t.Fatal(err)
	}
	profile := &config.KubeSchedulerProfile{
		Plugins: &config.Plugins{MultiPoint: config.PluginSet{Enabled: []config.Plugin{
			{Name: "PrioritySort"}, {Name: "NodeResourcesFit"}, {Name: "DefaultBinder"},
		}}},
		PluginConfig: []config.PluginConfig{{
			Name: "NodeResourcesFit",
			Args: &config.NodeResourcesFitArgs{ScoringStrategy: &config.ScoringStrategy{Type: config.LeastAllocated}},
		}},
	}
	handle, err := frameworkruntime.NewFramework(t.Context(), plugins.NewInTreeRegistry(), profile,
		frameworkruntime.WithClientSet(client),
		frameworkruntime.WithInformerFactory(factory),
		frameworkruntime.WithSnapshotSharedLister(cache.NewSnapshot(onNodes, nodes)),
		frameworkruntime.WithPodNominator(nominator),
		frameworkruntime.WithEventRecorder(&events.FakeRecorder{}),
		frameworkruntime.WithWaitingPods(frameworkruntime.NewWaitingPodsMap()))
	if err != nil {
		t.Fatal(err)
	}
	return handle
}

func TestPreempt(t *testing.T) {
	type pods = []*corev1.Pod
	type nodes = map[string]string
	const noRoom = "would not make room"
	lowX, highY := pod("low", "x", "2", 1), pod("high", "y", "2", 100)
	alone := pods{pod("p", "", "2", 10)}
	pair := pods{pod("p", "", "2", 10), pod("q", "", "1", 10)}
	for _, tc := range []struct {
		name             string
		running, pending pods
		policy           quotaLike
		before           Nomination
		notEnough        bool

		wantDeleted []string
		// wantShortened is the victim, if any, whose grace period is cut.
		wantShortened string
		wantNominated nodes
		wantMessage   string
	}{{
		name:    "the node whose victims have the lowest priority",
		running: pods{pod("five", "x", "2", 5), pod("one", "y", "1", 1), pod("two", "y", "1", 2)}, pending: alone,
		wantDeleted: []string{"one", "two"}, wantNominated: nodes{"p": "y"},
	}, {
		name:    "then the node with the fewest victims",
		running: pods{lowX, pod("a", "y", "1", 1), pod("b", "y", "1", 1)}, pending: alone,
		wantDeleted: []string{"low"}, wantNominated: nodes{"p": "x"},
	}, {
		name:    "a pod that can stay is reprieved",
		running: pods{pod("one", "x", "1", 1), pod("two", "x", "1", 2), highY}, pending: pods{pod("p", "", "1", 10)},
		wantDeleted: []string{"one"}, wantNominated: nodes{"p": "x"},
	}, {
		name:    "a disruption budget outweighs priority",
		running: pods{pod("covered", "x", "2", 1, label("budget", "none")), pod("five", "y", "2", 5)}, pending: alone,
		wantDeleted: []string{"five"}, wantNominated: nodes{"p": "y"},
	}, {
		name:    "a disruption budget is violated as a last resort",
		running: pods{pod("covered", "x", "2", 1, label("budget", "none")), highY}, pending: alone,
		wantDeleted: []string{"covered"}, wantNominated: nodes{"p": "x"},
	}, {
		name:    "a pod that its budget already counts as disrupted does not violate it",
		running: pods{pod("evicted", "x", "2", 1, label("budget", "none")), pod("five", "y", "2", 5)}, pending: alone,
		wantDeleted: []string{"evicted"}, wantNominated: nodes{"p": "x"},
	}, {
		name:    "not a pod of equal priority",
		running: pods{pod("equal", "x", "2", 10), highY}, pending: alone, wantMessage: noRoom,
	}, {
		name:    "not a non-preemptible pod",
		running: pods{pod("low", "x", "2", 1, label(extension.LabelPreemptible, "false")), highY}, pending: alone,
		wantMessage: noRoom,
	}, {
		name:    "not a system-critical pod",
		running: pods{pod("a", "x", "2", upstream.SystemCriticalPriority), pod("b", "y", "2", upstream.SystemCriticalPriority)},
		pending: pods{pod("p", "", "2", upstream.SystemCriticalPriority+1000)}, wantMessage: noRoom,
	}, {
		name:        "not with preemptionPolicy Never",
		running:     pods{lowX, highY},
		pending:     pods{pod("p", "", "2", 10, func(p *corev1.Pod) { p.Spec.PreemptionPolicy = new(corev1.PreemptNever) })},
		wantMessage: "preemptionPolicy=Never",
	}, {
		name:    "a pod that is terminating anyway is waited for",
		running: pods{lowX, pod("going", "y", "2", 100, deleted(30*time.Second))}, pending: alone,
		wantNominated: nodes{"p": "y"},
	}, {
		name:    "a long grace period is cut short",
		running: pods{pod("slow", "x", "2", 1, deleted(time.Hour)), highY}, pending: alone,
		wantDeleted: []string{"slow"}, wantShortened: "slow", wantNominated: nodes{"p": "x"},
	}, {
		name:    "a pod with a long grace period is not free when nodes are compared",
		running: pods{pod("slow", "x", "2", 5, deleted(time.Hour)), pod("one", "y", "2", 1)}, pending: alone,
		wantDeleted: []string{"one"}, wantNominated: nodes{"p": "y"},
	}, {
		name:    "nor among the pods of one node",
		running: pods{pod("slow", "x", "1", 5, deleted(time.Hour)), pod("one", "x", "1", 1), highY},
		pending: pods{pod("p", "", "1", 10)}, wantDeleted: []string{"one"}, wantNominated: nodes{"p": "x"},
	}, {
		name:        "but it goes before a running pod of its priority",
		running:     pods{pod("slow", "x", "1", 1, deleted(time.Hour)), pod("steady", "x", "1", 1), highY},
		pending:     pods{pod("p", "", "1", 10)},
		wantDeleted: []string{"slow"}, wantShortened: "slow", wantNominated: nodes{"p": "x"},
	}, {
		name:    "a pod that has outlasted its grace period is not counted on",
		running: pods{pod("stuck", "x", "2", 1, deleted(-time.Hour)), highY}, pending: alone, wantMessage: noRoom,
	}, {
		name:    "nothing more is evicted while the last victims are there",
		running: pods{lowX, pod("earlier", "y", "2", 5)}, pending: alone,
		before: Nomination{"y", pods{pod("earlier", "y", "2", 5)}}, wantNominated: nodes{"p": "y"},
	}, {
		name:    "a nomination is dropped once its victims are gone and the room is taken",
		running: pods{pod("other", "x", "2", 100), highY}, pending: alone,
		before: Nomination{"x", pods{lowX}}, wantMessage: noRoom,
	}, {
		name:    "a gang takes victims from several nodes",
		running: pods{lowX, pod("two", "y", "2", 2)}, pending: pair,
		wantDeleted: []string{"low", "two"}, wantNominated: nodes{"p": "x", "q": "y"},
	}, {
		name:    "a gang evicts nothing unless all of it fits",
		running: pods{lowX, highY}, pending: pair, wantMessage: noRoom,
	}, {
		name:    "a running gang goes whole, from every node",
		running: pods{pod("g0", "x", "2", 1, inGangOf(2)), pod("g1", "y", "1", 1, inGangOf(2)), pod("rest", "y", "1", 100)},
		pending: alone, wantDeleted: []string{"g0", "g1"}, wantNominated: nodes{"p": "x"},
	}, {
		name:    "a running gang loses only what it can spare",
		running: pods{pod("g0", "x", "2", 1, inGangOf(1)), pod("g1", "y", "1", 1, inGangOf(1)), pod("rest", "y", "1", 100)},
		pending: alone, wantDeleted: []string{"g0"}, wantNominated: nodes{"p": "x"},
	}, {
		name: "what it can spare is counted over all the preemptors",
		running: pods{pod("g0", "x", "2", 1, inGangOf(2)), pod("g1", "y", "2", 1, inGangOf(2)),
			pod("g2", "elsewhere", "2", 1, inGangOf(2))},
		pending: pair, wantDeleted: []string{"g0", "g1", "g2"}, wantNominated: nodes{"p": "x", "q": "y"},
	}, {
		name: "the whole gang counts when nodes are compared",
		running: pods{pod("g0", "x", "2", 1, inGangOf(3)), pod("g1", "elsewhere", "1", 1, inGangOf(3)),
			pod("g2", "elsewhere", "1", 1, inGangOf(3)), pod("a", "y", "1", 1), pod("b", "y", "1", 1)},
		pending: alone, wantDeleted: []string{"a", "b"}, wantNominated: nodes{"p": "y"},
	}, {
		name: "a pod is reprieved if the rest of the gang makes up for it",
		running: pods{pod("g0", "x", "700m", 2, inGangOf(2)), pod("g1", "x", "700m", 2, inGangOf(2)),
			pod("small", "x", "600m", 1), highY},
		pending: pods{pod("p", "", "1", 10)}, wantDeleted: []string{"g0", "g1"}, wantNominated: nodes{"p": "x"},
	}, {
		name:    "a gang with a pod that must stay keeps its minimum",
		running: pods{pod("g0", "x", "2", 1, inGangOf(2)), pod("g1", "y", "2", 100, inGangOf(2))},
		pending: alone, wantMessage: noRoom,
	}, {
		name: "and other victims on its node are found",
		running: pods{pod("g0", "x", "1", 1, inGangOf(2)), pod("five", "x", "1", 5),
			pod("g1", "y", "2", 100, inGangOf(2))},
		pending: pods{pod("p", "", "1", 10)}, wantDeleted: []string{"five"}, wantNominated: nodes{"p": "x"},
	}, {
		name: "but such a pod does not keep borrowed room from its lender",
		running: pods{pod("g0", "x", "2", 1, inGangOf(3)), pod("g1", "elsewhere", "2", 1, inGangOf(3)),
			pod("g2", "y", "2", 1, inGangOf(3), label(extension.LabelPreemptible, "false"))},
		pending: alone, policy: quotaLike{borrows: true}, wantDeleted: []string{"g0", "g1"}, wantNominated: nodes{"p": "x"},
	}, {
		name:        "the policy's own victims bring their gang",
		running:     pods{pod("g0", "y", "1", 1, inGangOf(2)), pod("g1", "y", "500m", 1, inGangOf(2)), pod("rest", "y", "500m", 100)},
		pending:     alone,
		policy:      quotaLike{extra: pods{pod("g0", "y", "1", 1, inGangOf(2))}},
		wantDeleted: []string{"g0", "g1"}, wantNominated: nodes{"p": "x"},
	}, {
		name:    "nothing is evicted unless the caller finds it enough",
		running: pods{lowX, highY}, pending: alone, notEnough: true, wantMessage: noRoom,
	}, {
		name:    "the policy's own victims are taken from any node",
		running: pods{pod("sibling", "y", "1", 1), pod("rest", "y", "1", 100)}, pending: alone,
		policy:      quotaLike{extra: pods{pod("sibling", "y", "1", 1)}},
		wantDeleted: []string{"sibling"}, wantNominated: nodes{"p": "x"},
	}, {
		name:    "the policy is relaxed if it must be",
		running: pods{lowX, highY}, pending: alone, policy: quotaLike{needsRelaxing: true},
		wantDeleted: []string{"low"}, wantNominated: nodes{"p": "x"},
	}} {
		t.Run(tc.name, func(t *testing.T) {
			client := fake.NewClientset()
			for _, pod := range tc.running {
				if err := client.Tracker().Add(pod); err != nil {
					t.Fatal(err)
				}
			}
			record := nominations{byPod: map[string]Nomination{"p": tc.before}}
			heldFirst := false
			record.onHoldRoom = func() { heldFirst = len(client.Actions()) == 0 && record.byPod["p"].Node != "" }
			result, status := NewEvaluator(newHandle(t, client, record, tc.running), record, runningGangs(tc.running)).Preempt(t.Context(), Request{
				Pods: tc.pending,
				NewPolicy: func(pods pods) Policy {
					tc.policy.Policy = ByPriority(pods)
					return &tc.policy
				},
				Enough: func(pods) bool { return !tc.notEnough },
			})

			if status.IsSuccess() != (tc.wantMessage == "") || !strings.Contains(status.Message(), tc.wantMessage) {
				t.Errorf("the status is %v, want %q", status, tc.wantMessage)
			}
			nominated := nodes{}
			for name, nomination := range record.byPod {
				if nomination.Node != "" {
					nominated[name] = nomination.Node
				}
			}
			if diff := cmp.Diff(tc.wantNominated, nominated, cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("nominations (-want +got):\n%s", diff)
			}
			if result.Mode() != fwk.ModeOverride || result.NominatedNodeName != tc.wantNominated["p"] {
				t.Errorf("the result is %+v, want node %q", result.NominatingInfo, tc.wantNominated["p"])
			}

			var marked, deleted []string
			var shortened string
			for _, action := range client.Actions() {
				switch action := action.(type) {
				case clienttesting.PatchAction:
					if strings.Contains(string(action.GetPatch()), corev1.PodReasonPreemptionByScheduler) {
						marked = append(marked, action.GetName())
					}
				case clienttesting.DeleteAction:
					deleted = append(deleted, action.GetName())
					if action.GetDeleteOptions().GracePeriodSeconds != nil {
						shortened = action.GetName()
					}
				}
			}
			if len(deleted) > 0 && !heldFirst {
				t.Error("the room was not held before it was freed")
			}
			slices.Sort(marked)
			slices.Sort(deleted)
			if !slices.Equal(deleted, tc.wantDeleted) || !slices.Equal(marked, deleted) || shortened != tc.wantShortened {
				t.Errorf("marked %v, deleted %v and shortened %q; want %v and %q",
					marked, deleted, shortened, tc.wantDeleted, tc.wantShortened)
			}
		})
	}
}
