package gang

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/apis/extension"
	sigs "headroom.dev/headroom/apis/sigs/v1alpha1"
	"headroom.dev/headroom/schedplugins/internal/fixture"
)

func (w *world) finish(pod *corev1.Pod, phase corev1.PodPhase) {
	pod.Status.Phase = phase
	w.SetFinished(pod.UID, NewFinishedPod(pod))
}

func at(second int) metav1.Time { return metav1.NewTime(time.Unix(int64(1e9+second), 0)) }

type option func(*corev1.Pod)

// podOfThree is a member of gang g, whose minimum is 3.
func podOfThree(number int, options ...option) *corev1.Pod {
	pod := newMember("g", number, 3, nil)
	pod.CreationTimestamp = at(0)
	for _, apply := range options {
		apply(pod)
	}
	return pod
}

func ofJob(name string) option {
	return func(p *corev1.Pod) {
		p.OwnerReferences = []metav1.OwnerReference{{Kind: "Job", Name: name, UID: types.UID(name), Controller: new(true)}}
	}
}

func createdAt(second int) option { return func(p *corev1.Pod) { p.CreationTimestamp = at(second) } }

func boundAt(second int, node string) option {
	return func(p *corev1.Pod) {
		p.Spec.NodeName = node
		p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, LastTransitionTime: at(second)}}
	}
}

func succeededAt(second int) option {
	return func(p *corev1.Pod) {
		ended := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{FinishedAt: at(second)}}
		p.Status.Phase, p.Status.ContainerStatuses = corev1.PodSucceeded, []corev1.ContainerStatus{{State: ended}}
	}
}

func annotated(key, value string) option { return func(p *corev1.Pod) { p.Annotations[key] = value } }

func (w *world) putAll(pods ...*corev1.Pod) *world {
	for _, pod := range pods {
		if pod.Status.Phase == corev1.PodSucceeded {
			w.finish(pod, corev1.PodSucceeded)
		} else {
			w.put(pod)
		}
	}
	return w
}

func TestEachRunIsAGang(t *testing.T) {
	const monday, tuesday = "nightly-29000000", "nightly-29001440"
	for _, tc := range []struct {
		name          string
		earlier, next []option
		ownedPodGroup bool
		wantAlone     bool
	}{
		{name: "a CronJob's last run has succeeded",
			earlier: []option{ofJob(monday), succeededAt(50)}, next: []option{ofJob(tuesday), createdAt(100)}},
		{name: "a CronJob's last run is still running",
			earlier: []option{ofJob(monday), boundAt(1, "n")}, next: []option{ofJob(tuesday), createdAt(100)}},
		{name: "a CronJob's last run has succeeded since",
			earlier: []option{ofJob(monday), succeededAt(150)}, next: []option{ofJob(tuesday), createdAt(100)}},
		{name: "a CronJob's last run is still pending",
			earlier: []option{ofJob(monday)}, next: []option{ofJob(tuesday), createdAt(100)}},
		{name: "another Job has succeeded",
			earlier: []option{ofJob("first"), succeededAt(50)}, next: []option{ofJob("second"), createdAt(50)}},
		{name: "pods with no controller have succeeded", earlier: []option{succeededAt(50)}, next: []option{createdAt(100)}},
		{name: "a pod of the same Job has succeeded", wantAlone: true,
			earlier: []option{ofJob(monday), succeededAt(50)}, next: []option{ofJob(monday), createdAt(100)}},
		{name: "another Job's pod has succeeded beside them", wantAlone: true,
			earlier: []option{ofJob("leader"), succeededAt(50)}, next: []option{ofJob("workers"), createdAt(1)}},
		{name: "the PodGroup was made for one run", wantAlone: true, ownedPodGroup: true,
			earlier: []option{ofJob("leader"), succeededAt(50)}, next: []option{ofJob("workers"), createdAt(100)}},
		{name: "another CronJob's pod runs at the same time", wantAlone: true,
			earlier: []option{ofJob("leader-29000000"), boundAt(1, "n")}, next: []option{ofJob(monday)}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			w := newWorld(9).putAll(podOfThree(0, tc.earlier...), podOfThree(1, tc.next...), podOfThree(2, tc.next...))
			if tc.ownedPodGroup {
				owned := podOfThree(0, ofJob("owner")).ObjectMeta
				w.SetPodGroup("ns/g", &sigs.PodGroup{ObjectMeta: owned, Spec: sigs.PodGroupSpec{MinMember: 3}})
			}
			rejection := w.Check("g-1").Rejection
			if tc.wantAlone && rejection != "" || !tc.wantAlone && !strings.Contains(rejection, "has 2 of the 3 pods") {
				t.Errorf("the rejection is %q", rejection)
			}
		})
	}
}

func TestARunWaitsForTheSameRunOfItsGroup(t *testing.T) {
	member := func(gang string, number int, job string) *corev1.Pod {
		pod := newMember(gang, number, 1, map[string]string{extension.AnnotationGangGroups: `["a","b"]`})
		ofJob(job)(pod)
		return pod
	}
	w := newWorld(9).putAll(member("a", 0, "a-29000001"), member("b", 0, "b-29000000"))
	if got := w.Check("a-0").Rejection; got != "gang ns/b (run 29000001) has no pods yet" {
		t.Errorf("beside an earlier run, the rejection is %q", got)
	}
	w.put(member("b", 1, "b-29000001"))
	if got := names(w.Check("a-0").PodsToPlace); got != "a-0 b-1" {
		t.Errorf("%s are to be placed", got)
	}
}

func names(pods []*corev1.Pod) string {
	var list []string
	for _, pod := range pods {
		list = append(list, pod.Name)
	}
	return strings.Join(list, " ")
}

// describe lists the pending pods, and then the places as pod@node.
func describe(s Shortfalls) string {
	var places []string
	for node, onNode := range s.Places {
		for _, place := range onNode {
			places = append(places, fmt.Sprintf("%s@%s", place.Pod.Name, node))
		}
	}
	slices.Sort(places)
	return strings.TrimSpace(names(slices.Concat(s.Pending...)) + " " + strings.Join(places, " "))
}

func TestWhichPodsComeFirst(t *testing.T) {
	type pods = []*corev1.Pod
	bound := boundAt(5, "n")
	running := annotated(extension.AnnotationGangMatchPolicy, string(extension.MatchWaitingAndRunning))
	waiting := annotated(extension.AnnotationGangMatchPolicy, string(extension.MatchOnlyWaiting))
	grouped := annotated(extension.AnnotationGangGroups, `["g","h"]`)
	partner := newMember("h", 0, 1, nil)
	partner.Spec.NodeName = "n"
	for _, tc := range []struct {
		name string
		pods pods
		want string
	}{
		{"none of a gang that has not started", pods{podOfThree(0), podOfThree(1), podOfThree(2)}, ""},
		{"as many as the minimum lacks", pods{podOfThree(0, bound), podOfThree(1), podOfThree(2), podOfThree(3)}, "g-1 g-2"},
		{"none beyond it", pods{podOfThree(0, bound), podOfThree(1, bound), podOfThree(2, bound), podOfThree(3)}, ""},
		{"a pod that has succeeded is not lacking",
			pods{podOfThree(0, bound), podOfThree(1, bound), podOfThree(2, succeededAt(9)), podOfThree(3)}, ""},
		{"under waiting-and-running", pods{podOfThree(0, bound, running), podOfThree(1, running), podOfThree(2, running)}, "g-1 g-2"},
		{"under only-waiting, the rest of a binding",
			pods{podOfThree(0, bound, waiting), podOfThree(1, waiting), podOfThree(2, waiting)}, "g-1 g-2"},
		{"but not later pods", pods{podOfThree(0, bound, waiting), podOfThree(1, waiting, createdAt(9))}, ""},
		{"a gang whose group is running", pods{partner, podOfThree(0, grouped), podOfThree(1, grouped), podOfThree(2, grouped)},
			"g-0 g-1 g-2"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			w := newWorld(9).putAll(tc.pods...)
			if got := describe(w.Shortfalls()); got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
			if first, _, _ := strings.Cut(tc.want, " "); first != "" && w.Check(types.UID(first)).Rejection != "" {
				t.Errorf("%s is rejected: %s", first, w.Check(types.UID(first)).Rejection)
			}
		})
	}
}

func TestALostMembersPlaceIsKept(t *testing.T) {
	job := ofJob("job")
	for _, tc := range []struct {
		name string
		then func(w *world)
		want string
	}{
		{"while nothing happens", func(*world) {}, "g-2@c"},
		{"while its replacement is pending", func(w *world) { w.put(podOfThree(3, job)) }, "g-3 g-2@c"},
		{"not once that is bound", func(w *world) { w.put(podOfThree(3, job, boundAt(9, "d"))) }, ""},
		{"not if it has succeeded", func(w *world) { w.putAll(podOfThree(2, job, succeededAt(9))) }, ""},
		{"not for ever", func(w *world) { w.now, _ = w.NextDeadline() }, ""},
		{"not if the others go too", func(w *world) {
			w.RemovePod("g-0", w.now)
			w.RemovePod("g-1", w.now)
		}, ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			w := newWorld(9).putAll(
				podOfThree(0, job, boundAt(1, "a")), podOfThree(1, job, boundAt(1, "b")), podOfThree(2, job, boundAt(1, "c")))
			w.RemovePod("g-2", w.now)
			w.KeepOut(fixture.Pod("newer", ""), w.Shortfalls())
			tc.then(w)
			requeued := names(w.Sync(w.now))
			if got := describe(w.Shortfalls()); got != tc.want || (requeued == "newer") != (tc.want == "") {
				t.Errorf("got %q, want %q; requeued %q", got, tc.want, requeued)
			}
		})
	}
}

func TestFromWhomAPlaceIsKept(t *testing.T) {
	withPriority := func(priority int32) *corev1.Pod { return &corev1.Pod{Spec: corev1.PodSpec{Priority: &priority}} }
	for _, tc := range []struct {
		name          string
		pod           *corev1.Pod
		fromAll, want bool
	}{
		{"a pod of equal priority", withPriority(0), false, true},
		{"not one of higher priority", withPriority(1), false, false},
		{"unless a binding is being finished", withPriority(1), true, true},
		{"never the gang's own", podOfThree(1), true, false},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if got := (Place{Pod: podOfThree(0), FromAll: tc.fromAll}).KeptFrom(tc.pod); got != tc.want {
				t.Errorf("got %t", got)
			}
		})
	}
}

func TestVictimsStopCountingAtOnce(t *testing.T) {
	w := newWorld(9)
	for number := range 4 {
		w.put(podOfThree(number, ofJob("job"), boundAt(1, "n")))
	}
	w.put(podOfThree(4, ofJob("job")))
	for _, wantSpare := range []int{1, 0, 0, 0} {
		pods, spare := w.Running("g-3")
		if spare != wantSpare {
			t.Errorf("of %s, %d can be spared, want %d", names(pods), spare, wantSpare)
		}
		w.Preempted(pods[0].UID)
	}
	if got := w.Check("g-4").Rejection; !strings.Contains(got, "has 1 of the 3 pods") {
		t.Errorf("the first replacement's rejection is %q", got)
	}
}

func TestPodGroupsOfOtherAPIs(t *testing.T) {
	labelled := func(p *corev1.Pod) {
		p.Annotations, p.Labels = nil, map[string]string{extension.LabelSchedulerPluginsPodGroup: "g"}
	}
	native := func(p *corev1.Pod) {
		p.Annotations, p.Spec.SchedulingGroup = nil, &corev1.PodSchedulingGroup{PodGroupName: new("g")}
	}
	ofTwo := &sigs.PodGroup{Spec: sigs.PodGroupSpec{MinMember: 2}}
	kubernetes := func(spec schedulingv1beta1.PodGroupSpec) func(*world) {
		return func(w *world) { w.SetKubernetesPodGroup("ns/g", &schedulingv1beta1.PodGroup{Spec: spec}) }
	}
	for _, tc := range []struct {
		name  string
		names option
		set   func(*world)
		want  string
	}{
		{"that of scheduler-plugins", labelled, func(w *world) { w.SetSchedulerPluginsPodGroup("ns/g", ofTwo) }, "has 1 of the 2 pods"},
		{"Headroom's stands in for it", labelled, func(w *world) { w.SetPodGroup("ns/g", ofTwo) }, "has 1 of the 2 pods"},
		{"its CRD is missing", labelled, func(w *world) { w.SetUnreadable(extension.PodGroupAPISchedulerPlugins, "no CRD") },
			"PodGroup ns/g of scheduling.x-k8s.io cannot be read: no CRD"},
		{"Headroom's does not stand in for Kubernetes'", native, func(w *world) { w.SetPodGroup("ns/g", ofTwo) },
			"PodGroup ns/g of scheduling.k8s.io does not exist"},
		{"the policy gang", native, kubernetes(schedulingv1beta1.PodGroupSpec{
			SchedulingPolicy: schedulingv1beta1.PodGroupSchedulingPolicy{Gang: &schedulingv1beta1.GangSchedulingPolicy{MinCount: 2}},
		}), "has 1 of the 2 pods"},
		{"the policy basic", native, kubernetes(schedulingv1beta1.PodGroupSpec{}), ""},
		{"claims", native, kubernetes(schedulingv1beta1.PodGroupSpec{ResourceClaims: make([]schedulingv1beta1.PodGroupResourceClaim, 1)}),
			"spec.resourceClaims is not supported"},
		{"a parent", native, kubernetes(schedulingv1beta1.PodGroupSpec{ParentCompositePodGroupName: new("p")}),
			"spec.parentCompositePodGroupName is not supported"},
		{"a topology", native, kubernetes(schedulingv1beta1.PodGroupSpec{
			SchedulingConstraints: &schedulingv1beta1.PodGroupSchedulingConstraints{Topology: make([]schedulingv1beta1.TopologyConstraint, 1)},
		}), "spec.schedulingConstraints is not supported"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			w := newWorld(9).putAll(podOfThree(0, tc.names))
			tc.set(w)
			if got := w.Check("g-0").Rejection; !strings.Contains(got, tc.want) || tc.want == "" && got != "" {
				t.Errorf("the rejection is %q, want %q", got, tc.want)
			}
		})
	}

	t.Run("disruptionMode all spares no pod", func(t *testing.T) {
		w := newWorld(9).putAll(podOfThree(0, native, boundAt(1, "n")), podOfThree(1, native, boundAt(1, "n")))
		kubernetes(schedulingv1beta1.PodGroupSpec{
			DisruptionMode: &schedulingv1beta1.DisruptionMode{All: &schedulingv1beta1.AllDisruptionMode{}},
		})(w)
		if pods, spare := w.Running("g-0"); len(pods) != 2 || spare != 0 {
			t.Errorf("of %q, %d can be spared", names(pods), spare)
		}
	})

	t.Run("batch pods need none of an operator's cpu", func(t *testing.T) {
		pod := podOfThree(0, labelled)
		pod.Labels[extension.LabelQoSClass] = string(extension.QoSBE)
		w := newWorld(9).putAll(pod)
		w.SetSchedulerPluginsPodGroup("ns/g",
			&sigs.PodGroup{Spec: sigs.PodGroupSpec{MinMember: 1, MinResources: fixture.Resources("cpu=8 nvidia.com/gpu=1")}})
		if got := w.Check("g-0").MinResources; len(got) != 1 || len(got[0]) != 1 || !got[0].Cpu().IsZero() {
			t.Errorf("minResources is %v", got)
		}
	})
}
