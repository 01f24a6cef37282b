package cycle

import (
	corev1 "k8s.io/api/core/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.dev/headroom/schedplugins/internal/reservation"
)

// Holds says how a node's Reservations bear on the cycle's pod. It is called from many goroutines.
type Holds interface {
	fwk.StateData
	On(node fwk.NodeInfo) reservation.Kept
}

const holdsKey fwk.StateKey = "headroom.dev/holds"

// SetHolds, called during PreFilter, makes the other plugins respect holds.
func SetHolds(state fwk.CycleState, holds Holds) { state.Write(holdsKey, holds) }

// Kept returns what a node's Reservations keep from the cycle's pod and for it.
func Kept(state fwk.CycleState, node fwk.NodeInfo) reservation.Kept {
	if holds := Read[Holds](state, holdsKey); holds != nil {
		return holds.On(node)
	}
	return reservation.Kept{}
}

// StandIn is in the state of a cycle whose pod stands for a Reservation.
type StandIn struct {
	// Pinned is the only node that will do, if there is one.
	Pinned string
}

// StandInKey finds a *StandIn.
const StandInKey fwk.StateKey = "headroom.dev/stand-in"

// Clone implements fwk.StateData.
func (s *StandIn) Clone() fwk.StateData { return s }

// IsStandIn reports whether the cycle's pod stands for a Reservation. No informer knows such
// a pod, and only PreFilter, Filter and the scores run for it.
func IsStandIn(state fwk.CycleState) bool { return Read[*StandIn](state, StandInKey) != nil }

// Chosen returns a node during Reserve as Filter saw it: with the pods that preemption has made room for.
func Chosen(handle fwk.Handle, pod *corev1.Pod, name string) (fwk.NodeInfo, error) {
	info, err := handle.SnapshotSharedLister().NodeInfos().Get(name)
	if err != nil {
		return nil, err
	}
	with := info
	for _, nominated := range handle.NominatedPodsForNode(name) {
		if other := nominated.GetPod(); other.UID != pod.UID && corehelpers.PodPriority(other) >= corehelpers.PodPriority(pod) {
			if with == info {
				with = info.Snapshot()
			}
			with.AddPodInfo(nominated)
		}
	}
	return with, nil
}
