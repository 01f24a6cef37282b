package overcommit

import (
	"encoding/json"
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/cluster"
)

// Publish returns the node as it should be after a decision, which equals in.Node if no write is due.
// If it postpones a small change, due is when that should be written after all.
func Publish(in Input, d Decision) (node *corev1.Node, due time.Time) {
	node = in.Node.DeepCopy()
	// An annotation that cannot be read is replaced.
	lending, _ := extension.ReadLending(node.Annotations)
	origin, _ := extension.ReadOriginExtendedAllocatable(node.Annotations)
	write := lending == nil || origin == nil || lending.State != d.State || lending.Reason != d.Reason ||
		lending.Evicting != d.Evicting || thirdPartyGrew(lending.CPU, d.CPU) || thirdPartyGrew(lending.Memory, d.Memory)
	if !write {
		write, due = worthWriting(in, lending.Updated.Time,
			[]amount{batchPool.get(origin.Resources), batchPool.get(lending.Lendable), midPool.get(lending.Lendable)},
			[]amount{d.Origin, d.Batch, d.Mid})
	}
	if write {
		lending = d.lending(in.Now)
		annotate(node, extension.AnnotationLending, lending)
		annotate(node, extension.AnnotationOriginExtendedAllocatable,
			extension.OriginExtendedAllocatable{Resources: batchPool.set(corev1.ResourceList{}, d.Origin)})
	}

	lent := lentAllocatable(in, lending)
	if len(lent) == 0 {
		delete(node.Annotations, extension.AnnotationLending)
		delete(node.Annotations, extension.AnnotationOriginExtendedAllocatable)
	}
	// The kubelet derives allocatable from capacity, so the two must agree.
	node.Status.Capacity = withLent(node.Status.Capacity, lent)
	node.Status.Allocatable = withLent(node.Status.Allocatable, lent)
	return node, due
}

// thirdPartyGrew never waits, however small the change: until it is written, the same room is promised twice.
func thirdPartyGrew(old, wanted *extension.LendingTerms) bool {
	return wanted != nil && (old == nil || wanted.ThirdParty > old.ThirdParty)
}

func (d Decision) lending(now time.Time) *extension.Lending {
	return &extension.Lending{State: d.State, Reason: d.Reason, CPU: d.CPU, Memory: d.Memory, Updated: metav1.NewTime(now),
		Evicting: d.Evicting, Lendable: midPool.set(batchPool.set(corev1.ResourceList{}, d.Batch), d.Mid)}
}

// worthWriting is true for a change beyond resourceDiffThreshold, and for any change once the last write is old.
func worthWriting(in Input, written time.Time, old, wanted []amount) (write bool, due time.Time) {
	large := func(old, wanted int64) bool {
		return math.Abs(float64(wanted-old)) > float64(old)**in.Strategy.ResourceDiffThreshold
	}
	for i := range old {
		if large(old[i].MilliCPU, wanted[i].MilliCPU) || large(old[i].Memory, wanted[i].Memory) {
			return true, time.Time{}
		}
		if old[i] != wanted[i] {
			due = written.Add(time.Duration(*in.Strategy.UpdateTimeThresholdSeconds) * time.Second)
		}
	}
	if !due.IsZero() && !in.Now.Before(due) {
		return true, time.Time{}
	}
	return false, due
}

// lentAllocatable returns the lent resources that belong in the node's allocatable.
//
// A kubelet that restarts admits its pods again and kills those that no longer fit. So allocatable
// never falls below what they request; at that floor nothing is free, and nothing new is placed.
//
// It stays as it is while the node is evicting. That changes within seconds, and a kubelet whose copy of the Node is
// behind the scheduler's would reject pods that were just bound.
func lentAllocatable(in Input, lending *extension.Lending) corev1.ResourceList {
	floor := func(p pool, of func(*cluster.Pod) amount) amount {
		admitted := total(in.Pods, func(pod *cluster.Pod) amount {
			if pod.Admitted {
				return of(pod)
			}
			return amount{}
		})
		// A pod that is only bound can keep allocatable up but not raise it, or naming a node would make room there.
		return admitted.Max(least(total(in.Pods, of), p.get(in.Node.Status.Allocatable)))
	}
	batchFloor, midFloor := floor(batchPool, batchOf), floor(midPool, midOf)

	lent := corev1.ResourceList{}
	if lending.State == extension.LendingDisabled {
		if batchFloor != (amount{}) {
			batchPool.set(lent, batchFloor)
		}
		if midFloor != (amount{}) {
			midPool.set(lent, midFloor)
		}
		return lent
	}
	batchPool.set(lent, batchPool.get(lending.Lendable).Max(batchFloor))
	midPool.set(lent, midPool.get(lending.Lendable).Max(midFloor))
	return lent
}

func withLent(list, lent corev1.ResourceList) corev1.ResourceList {
	for _, p := range []pool{batchPool, midPool} {
		delete(list, p.cpu)
		delete(list, p.memory)
	}
	for name, quantity := range lent {
		if list == nil {
			list = corev1.ResourceList{}
		}
		list[name] = quantity
	}
	return list
}

func annotate(node *corev1.Node, key string, value any) {
	text, _ := json.Marshal(value) // plain structs, which cannot fail
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, key, string(text))
}

func batchOf(pod *cluster.Pod) amount { return pod.Batch }
func midOf(pod *cluster.Pod) amount   { return pod.Mid }

func total(pods []*cluster.Pod, of func(*cluster.Pod) amount) (sum amount) {
	for _, pod := range pods {
		sum = sum.Add(of(pod))
	}
	return sum
}
