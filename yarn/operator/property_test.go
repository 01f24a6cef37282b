package operator

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"headroom.dev/headroom/apis/extension"
	rm "headroom.dev/headroom/internal/hadoop/resourcemanager"
	"headroom.dev/headroom/yarn/internal/share"
)

type amount = extension.Amount

// lent returns the annotations that the manager writes.
func lent(capacity, deducted amount) map[string]string {
	return map[string]string{
		extension.AnnotationOriginExtendedAllocatable: fmt.Sprintf(`{"resources": {"kubernetes.io/batch-cpu": "%d", "kubernetes.io/batch-memory": "%d"}}`, capacity.MilliCPU, capacity.Memory),
		extension.AnnotationLending:                   fmt.Sprintf(`{"state": "Lending", "cpu": {"thirdParty": %d}, "memory": {"thirdParty": %d}}`, deducted.MilliCPU, deducted.Memory),
	}
}

func less(a, b amount) amount {
	return amount{MilliCPU: max(a.MilliCPU-b.MilliCPU, 0), Memory: max(a.Memory-b.Memory, 0)}
}

func sum(parts []amount) (total amount) {
	for _, part := range parts {
		total = total.Add(part)
	}
	return total
}

// world is one node. The operator's decisions are real; the two schedulers and the manager are rules of a few lines.
// Each party acts on what it last heard, and they take turns in any order.
type world struct {
	now         time.Time
	capacity    amount
	pods, tasks []amount

	// Kubernetes: the annotations, and what the scheduler may hand out.
	node     corev1.Node
	claim    string
	lendable amount
	// YARN: its size, and when it kills what does not fit.
	size     rm.Size
	deadline time.Time

	options         options
	clusterSnapshot clusterSnapshot
	claimState      claimState
	sent            update
}

func (w *world) manager() {
	claims, _ := extension.ReadThirdPartyAllocations(map[string]string{extension.AnnotationThirdPartyAllocations: w.claim})
	w.node.Annotations, w.lendable = lent(w.capacity, claims.Batch()), less(w.capacity, claims.Batch())
}

func (w *world) plan() (*node, plan) {
	metav1.SetMetaDataAnnotation(&w.node.ObjectMeta, extension.AnnotationThirdPartyAllocations, w.claim)
	s := planInput{
		node: newNode(&w.node), snapshots: map[string]clusterSnapshot{"": w.clusterSnapshot},
		pods: []*pod{{batch: sum(w.pods)}, {manager: &nodeManager{names: []string{"worker"}}}},
	}
	return s.node, s.plan()
}

func (w *world) poll() {
	used := sum(w.tasks)
	report := rm.Node{
		ID: rm.NodeID{Host: "worker"}, Running: true, Size: w.size,
		Used: rm.Size{VCores: int32(used.MilliCPU / 1000), Mebibytes: used.Memory >> 20},
	}
	w.clusterSnapshot.byHost = indexByHost([]rm.Node{report})
	_, p := w.plan()
	if change, due := w.sent.next(p.targets[0], w.now, w.options); due {
		w.size = change.Size
		if change.OverCommit >= 0 {
			w.deadline = w.now.Add(change.OverCommit)
		}
	}
}

func (w *world) publish() {
	n, p := w.plan()
	var patch nodePatch
	if patch.setClaim(n, new(w.claimState.next(n, p.claim, w.now, w.options.SettleTime))) {
		w.claim = *patch.Metadata.Annotations[extension.AnnotationThirdPartyAllocations]
	}
}

func (w *world) wait(d time.Duration) {
	w.now = w.now.Add(d)
	for !w.deadline.IsZero() && !w.now.Before(w.deadline) && !covers(share.Amount(w.size), sum(w.tasks)) {
		w.tasks = w.tasks[:len(w.tasks)-1]
	}
}

func (w *world) settle() {
	for range 4 {
		w.manager()
		w.poll()
		w.publish()
		w.wait(time.Hour)
	}
	w.manager()
}

func (w *world) arrivals() map[string]func(*rapid.T) {
	admit := func(allocated *[]amount, room, asked amount) {
		if covers(room, sum(*allocated).Add(asked)) {
			*allocated = append(*allocated, asked)
		}
	}
	return map[string]func(*rapid.T){
		"a pod arrives": func(t *rapid.T) {
			admit(&w.pods, w.lendable, amount{
				MilliCPU: rapid.Int64Range(1, 9000).Draw(t, "CPU"), Memory: rapid.Int64Range(1, 9<<30).Draw(t, "memory"),
			})
		},
		"a task arrives": func(t *rapid.T) {
			admit(&w.tasks, share.Amount(w.size),
				share.Amount(rm.Size{
					VCores: rapid.Int32Range(1, 9).Draw(t, "vcores"), Mebibytes: rapid.Int64Range(1, 9<<10).Draw(t, "MiB"),
				}))
		},
		"the manager runs":       func(*rapid.T) { w.manager() },
		"the operator polls":     func(*rapid.T) { w.poll() },
		"the operator publishes": func(*rapid.T) { w.publish() },
	}
}

func newWorld(t *rapid.T) *world {
	w := &world{
		now: time.Unix(1e9, 0),
		options: options{
			SettleTime:        10 * time.Second,
			OverCommitTimeout: rapid.SampledFrom([]time.Duration{10 * time.Minute, -time.Second}).Draw(t, "timeout"),
		},
	}
	w.changeCapacity(t)
	w.settle()
	return w
}

func (w *world) changeCapacity(t *rapid.T) {
	n := int64(rapid.SampledFrom([]int{16, 24, 8, 4, 0}).Draw(t, "capacity"))
	w.capacity = amount{
		MilliCPU: n*1000 + rapid.Int64Range(0, 999).Draw(t, "millicores"), Memory: n<<30 + rapid.Int64Range(0, 1<<30).Draw(t, "bytes"),
	}
}

func (w *world) String() string {
	text, _ := json.Marshal(map[string]amount{
		"capacity": w.capacity, "pods": sum(w.pods), "tasks": sum(w.tasks), "lendable": w.lendable, "size": share.Amount(w.size),
	})
	return string(text)
}

func TestSettledTotalsNeverExceedCapacity(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t)
		actions := w.arrivals()
		actions["capacity changes"] = w.changeCapacity
		actions["a pod ends"] = func(*rapid.T) { w.pods = w.pods[min(1, len(w.pods)):] }
		actions["a task ends"] = func(*rapid.T) { w.tasks = w.tasks[min(1, len(w.tasks)):] }
		actions["time passes"] = func(t *rapid.T) { w.wait(time.Duration(rapid.IntRange(1, 900).Draw(t, "seconds")) * time.Second) }
		actions["the ResourceManager restarts"] = func(*rapid.T) { w.size, w.deadline = rm.Size{VCores: 1, Mebibytes: 1024}, time.Time{} }
		actions["the operator restarts"] = func(*rapid.T) { w.clusterSnapshot, w.claimState, w.sent = clusterSnapshot{}, claimState{}, update{} }
		// After every step, a copy of the world is left to settle.
		actions[""] = func(t *rapid.T) {
			s := *w
			s.node, s.tasks = *w.node.DeepCopy(), slices.Clone(w.tasks)
			s.settle()
			pods, tasks, size := sum(s.pods), sum(s.tasks), share.Amount(s.size)
			room := less(s.capacity, pods)
			switch {
			case !covers(room, size):
				t.Fatalf("YARN is promised what pods use: %s", &s)
			case s.lendable != less(s.capacity, tasks):
				t.Fatalf("pods are not promised exactly what YARN leaves: %s", &s)
			case room.MilliCPU >= 1000 && !covers(size.Add(amount{MilliCPU: 999, Memory: 1<<20 - 1}), room):
				t.Fatalf("YARN is denied more than rounding: %s", &s)
			case s.options.OverCommitTimeout > 0 && !s.deadline.IsZero() && !covers(room, tasks):
				t.Fatalf("tasks and pods use more than there is: %s", &s)
			}
		}
		t.Repeat(actions)
	})
}

func TestARaceOverdrawsByNoMoreThanWasFree(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t)
		free := w.capacity
		actions := w.arrivals()
		actions["all settles"] = func(*rapid.T) {
			w.settle()
			free = less(w.capacity, sum(w.pods).Add(sum(w.tasks))).Max(less(sum(w.pods).Add(sum(w.tasks)), w.capacity))
		}
		actions[""] = func(t *rapid.T) {
			if !covers(w.capacity.Add(free), sum(w.pods).Add(sum(w.tasks))) {
				t.Fatalf("%v was free: %s", free, w)
			}
		}
		t.Repeat(actions)
	})
}
