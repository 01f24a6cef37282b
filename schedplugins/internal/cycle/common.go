package cycle

import (
	corev1 "k8s.io/api/core/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.dev/headroom/schedplugins/internal/reservation"
)

// Kind says why plugins are being run. Only a scheduling cycle may change what a plugin remembers.
type Kind uint8

const (
	// Scheduling is kube-scheduler's own cycle, for a pod from its queue.
	Scheduling Kind = iota
	// ReservePod looks for a node for a Reservation (an object that sets resources aside for future pods), with a
	// reserve pod: one made in memory from its template. No informer knows that pod, and only PreFilter, Filter and
	// Score run.
	ReservePod
	// PreemptionDryRun checks whether a pod would fit without some victims. Only PreFilter and Filter run.
	PreemptionDryRun
)

// CommonState is the part of a CycleState that Headroom's plugins use to tell each other things. It does not change
// after PreFilter.
type CommonState struct {
	// Kind and PinnedNode are set by whoever starts the cycle. PinnedNode is the nodeName in a Reservation's template.
	Kind       Kind
	PinnedNode string
	// PodsToPlace is set by Coscheduling for a gang (pods of which a minimum number must start together) that is short
	// of its minimum: the cycle's pod, then the others that need nodes. ElasticQuota checks them together, and
	// preemption makes room for all or none.
	PodsToPlace []*corev1.Pod
	// PreemptByQuota is set by ElasticQuota if the pod's quota decides which pods it may preempt.
	PreemptByQuota bool
	// Reservations is set by the Reservation plugin, for the plugins that must count reserved resources as used.
	Reservations Reservations
}

// Reservations says what a node's Reservations mean for the cycle's pod. It is called from many goroutines.
type Reservations interface {
	On(node fwk.NodeInfo) reservation.Reserved
}

const commonKey fwk.StateKey = "headroom.dev/shared"

// Clone implements fwk.StateData.
func (s *CommonState) Clone() fwk.StateData { return s }

// CommonStateOf returns a cycle's CommonState, and adds it on the first call.
func CommonStateOf(state fwk.CycleState) *CommonState {
	common := Read[*CommonState](state, commonKey)
	if common == nil {
		common = &CommonState{}
		state.Write(commonKey, common)
	}
	return common
}

// Reserved returns what a node's Reservations set aside for the cycle's pod, and for others. Filter may call it.
func Reserved(state fwk.CycleState, node fwk.NodeInfo) reservation.Reserved {
	if common := Read[*CommonState](state, commonKey); common != nil && common.Reservations != nil {
		return common.Reservations.On(node)
	}
	return reservation.Reserved{}
}

// NodeWithNominatedPods returns a node during Reserve as Filter saw it: with the pods of equal or higher priority that
// are nominated to it.
func NodeWithNominatedPods(handle fwk.Handle, pod *corev1.Pod, name string) (fwk.NodeInfo, error) {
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
