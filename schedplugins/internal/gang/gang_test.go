package gang

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"pgregory.net/rapid"

	"headroom.dev/headroom/apis/extension"
	sigs "headroom.dev/headroom/apis/sigs/v1alpha1"
)

// world is a scheduler with room for some number of pods. A pod is retried only if the Cache, or freed room, requeues
// it.
type world struct {
	*Cache
	now  time.Time
	room int
	pods map[types.UID]*corev1.Pod

	queued, noRoom, assumed sets.Set[types.UID]
}

func newWorld(room int) *world {
	w := &world{room: room, pods: map[types.UID]*corev1.Pod{}}
	w.restart()
	return w
}

func (w *world) restart() {
	w.room += len(w.assumed)
	w.Cache, w.queued, w.noRoom, w.assumed = New(), sets.New[types.UID](), sets.New[types.UID](), sets.New[types.UID]()
	w.Defaults = Defaults{Wait: MaxWait, Match: extension.MatchOnceSatisfied}
	for _, pod := range w.pods {
		w.put(pod)
	}
}

func (w *world) put(pod *corev1.Pod) {
	w.pods[pod.UID] = pod
	if w.SetPod(pod, w.now) == nil && pod.Spec.NodeName == "" {
		w.queued.Insert(pod.UID)
	}
}

func newMember(gang string, number, least int, annotations map[string]string) *corev1.Pod {
	name := fmt.Sprint(gang, "-", number)
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name, UID: types.UID(name), Annotations: map[string]string{
		extension.AnnotationGangName: gang, extension.AnnotationGangMin: fmt.Sprint(least),
	}}}
	maps.Copy(pod.Annotations, annotations)
	return pod
}

func (w *world) try(uid types.UID) {
	w.queued.Delete(uid)
	w.noRoom.Delete(uid)
	switch {
	case w.assumed.Has(uid) || w.pods[uid].Spec.NodeName != "" || w.Check(uid).Rejection != "":
	case w.room == 0:
		w.noRoom.Insert(uid)
		w.Fail(uid, w.now, func() string { return "no room" })
	default:
		w.room--
		w.assumed.Insert(uid)
		_, others := w.Permit(uid, w.now)
		w.requeue(others)
		for _, allowed := range w.allowed() {
			pod := w.pods[allowed].DeepCopy()
			pod.Spec.NodeName = "n"
			w.assumed.Delete(allowed)
			w.put(pod)
		}
	}
}

func (w *world) allowed() (uids []types.UID) {
	for uid, m := range w.members {
		if m.state == allowed {
			uids = append(uids, uid)
		}
	}
	return uids
}

func (w *world) rejected() map[types.UID]string {
	reasons := map[types.UID]string{}
	w.SendDecisions(func(uid types.UID, rejection string) bool {
		if rejection != "" {
			reasons[uid] = rejection
		}
		return true
	})
	return reasons
}

func (w *world) requeue(pods []*corev1.Pod) {
	for _, pod := range pods {
		w.queued.Insert(pod.UID)
	}
}

// tick lets rejections take effect.
func (w *world) tick() {
	w.now = w.now.Add(time.Second)
	w.requeue(w.Sync(w.now))
	for _, uid := range slices.Sorted(maps.Keys(w.rejected())) {
		w.room++
		w.assumed.Delete(uid)
		w.Unreserve(uid, w.now)
		w.queued = w.queued.Union(w.noRoom)
	}
}

func (w *world) bound(gang string) (count int) {
	for _, pod := range w.pods {
		if pod.Annotations[extension.AnnotationGangName] == gang && pod.Spec.NodeName != "" {
			count++
		}
	}
	return count
}

// The run is far shorter than the timeout, so no deadlock is ended by waiting it out.
func TestGangsStartWholeAndNoneThatFitsIsLeftWaiting(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		capacity := rapid.IntRange(2, 8).Draw(t, "room")
		w, least, partner := newWorld(capacity), map[string]int{}, map[string]string{}
		for i := range rapid.IntRange(2, 4).Draw(t, "groups") {
			names, annotations := []string{fmt.Sprint("g", i)},
				map[string]string{extension.AnnotationGangMode: rapid.SampledFrom([]string{"NonStrict", "Strict"}).Draw(t, "mode")}
			if rapid.Bool().Draw(t, "pair") {
				names = append(names, fmt.Sprint("h", i))
				partner[names[0]], partner[names[1]] = names[1], names[0]
				annotations[extension.AnnotationGangGroups] = fmt.Sprintf("[%q,%q]", names[0], names[1])
			}
			for _, name := range names {
				least[name] = rapid.IntRange(1, capacity/len(names)).Draw(t, "min")
				for number := range least[name] + rapid.IntRange(0, 1).Draw(t, "extra") {
					w.put(newMember(name, number, least[name], annotations))
				}
			}
		}

		started, restarts := sets.New[string](), rapid.IntRange(0, 2).Draw(t, "restarts")
		for seconds := 0; len(started) < len(least); {
			switch step := rapid.IntRange(0, 9).Draw(t, "step"); {
			case step == 9 && restarts > 0:
				restarts--
				w.restart()
			case len(w.queued) > 0 && (step < 8 || seconds > 20):
				w.try(rapid.SampledFrom(sets.List(w.queued)).Draw(t, "pod"))
			case seconds > 600:
				t.Fatalf("only %v of %v started; %v are assumed", sets.List(started), least, sets.List(w.assumed))
			default:
				seconds++
				w.tick()
			}
			for name := range least {
				if bound := w.bound(name); bound > 0 && (bound < least[name] || w.bound(partner[name]) < least[partner[name]]) {
					t.Fatalf("%s has %d of %d pods bound, and its partner %d", name, bound, least[name], w.bound(partner[name]))
				} else if bound > 0 {
					started.Insert(name)
				}
			}
			// A gang that has started is done at once.
			for uid, pod := range w.pods {
				if !started.Has(pod.Annotations[extension.AnnotationGangName]) {
					continue
				}
				if pod.Spec.NodeName != "" || w.assumed.Has(uid) {
					w.room++
					w.queued = w.queued.Union(w.noRoom)
				}
				w.RemovePod(uid, w.now)
				delete(w.pods, uid)
				w.queued, w.noRoom, w.assumed = w.queued.Delete(uid), w.noRoom.Delete(uid), w.assumed.Delete(uid)
			}
		}
	})
}

func TestWhichPodsCountTowardsTheMinimum(t *testing.T) {
	for policy, want := range map[extension.GangMatchPolicy]int{extension.MatchOnceSatisfied: 0,
		extension.MatchWaitingAndRunning: 2, extension.MatchOnlyWaiting: 3} {
		w := newWorld(9)
		for number := range 4 {
			pod := newMember("g", number, 3, map[string]string{extension.AnnotationGangMatchPolicy: string(policy)})
			if number == 0 {
				pod.Spec.NodeName = "n"
			}
			w.put(pod)
		}
		if decision := w.Check("g-1"); len(decision.PodsToPlace) != want || decision.Rejection != "" {
			t.Errorf("%s: %d more pods need places, want %d; %s", policy, len(decision.PodsToPlace), want, decision.Rejection)
		}
	}
}

func TestAStrictGangGivesUpWhenAWaitingPodIsDeleted(t *testing.T) {
	w := newWorld(9)
	for number := range 3 {
		w.put(newMember("g", number, 3, nil))
	}
	w.try("g-0")
	w.try("g-1")
	w.RemovePod("g-0", w.now)
	if rejected := w.rejected(); len(rejected) != 1 || rejected["g-1"] == "" {
		t.Errorf("rejected %v", rejected)
	}
}

func TestAPodGroupWithAFailedPodHasFailed(t *testing.T) {
	w, podGroup := newWorld(9),
		&sigs.PodGroup{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "g"}, Spec: sigs.PodGroupSpec{MinMember: 2}}
	w.SetPodGroup("ns/g", podGroup)
	running := newMember("g", 0, 2, nil)
	running.Spec.NodeName, running.Status.Phase = "n", corev1.PodRunning
	w.put(running)
	w.finish(newMember("g", 1, 2, nil), corev1.PodFailed)
	if status := w.Status(podGroup, w.now); status.Phase != sigs.PodGroupFailed || status.Scheduled != 2 || status.OccupiedBy != "ns/g-0" {
		t.Errorf("the status is %+v", status)
	}
}

func TestAFinishedPodThatIsRelabelledLeavesItsGang(t *testing.T) {
	for _, next := range []string{"", "other"} {
		w := newWorld(9)
		w.put(newMember("g", 0, 2, nil))
		old := newMember("g", 9, 2, nil)
		w.finish(old, corev1.PodSucceeded)
		before := w.Check("g-0").Rejection
		old.Annotations[extension.AnnotationGangName] = next
		w.finish(old, corev1.PodSucceeded)
		if after := w.Check("g-0").Rejection; before != "" || after == "" {
			t.Errorf("moved to %q: the refusal was %q and is %q", next, before, after)
		}
	}
}
