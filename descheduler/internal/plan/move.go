package plan

import (
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"

	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	"headroom.dev/headroom/descheduler/internal/state"
)

const (
	noRoom      = "no node can take it and stay below its high thresholds"
	gangNeedsIt = "its gang has no running pod beyond its minimum, or its PodGroup cannot be read"
)

type move struct {
	pod *podOnNode
	// to is nil for a pod that has ended.
	from, to *node
	policy   policy
	reason   string
}

func (r *round) modeOf(pod *podOnNode) scheduling.MigrationMode {
	if pod.Ended {
		return scheduling.EvictDirectly
	}
	return r.config.Migration.DefaultJobMode
}

// immovable says why no policy may move a pod, or returns "".
func (r *round) immovable(pod *podOnNode) string {
	if protection := pod.Protection(&r.config.Migration, r.modeOf(pod)); protection != "" {
		return protection
	}
	switch {
	case pod.HasClaims && !pod.Ended:
		return "it has resourceClaims, and a plan cannot tell which node has a device for it"
	case pod.tried:
		return "its PodMigrationJob is paused, or lately failed or was aborted"
	case !r.budget.gangs.CanSpare(pod.Pod):
		return gangNeedsIt
	case r.budget.tooFewReplicas(pod.Pod):
		return "its workload has too few replicas to spare one (see skipCheckExpectedReplicas)"
	default:
		return ""
	}
}

// target returns the node that a pod should go to, or nil. avoid may be nil.
func (r *round) target(pod *podOnNode, among *targets, avoid func(*node) bool) *node {
	// A Reservation is scheduled while the pod still runs, so the pod's anti-affinity to its own replicas counts the pod too.
	var evictedFirst *state.Pod
	if r.modeOf(pod) == scheduling.EvictDirectly {
		evictedFirst = pod.Pod
	}
	satisfiesAntiAffinity := r.topology.filter(pod.Pod, evictedFirst)
	return among.find(pod, func(n *node) bool {
		if n.Name == pod.Node || r.unschedulable[workloadOnNode{pod.Workload, n.Name}] {
			return false
		}
		return n.admits(pod.Pod) && satisfiesAntiAffinity(n) && (avoid == nil || !avoid(n))
	})
}

func (r *round) apply(m *move) {
	m.pod.leaving = true
	if m.to != nil {
		m.to.incoming = append(m.to.incoming, m.pod.Pod)
		r.topology.add(m.pod.Pod, m.to.Node)
	}
	r.shift(m, 1)
}

func (r *round) undo(m *move) {
	m.pod.leaving = false
	m.to.incoming = slices.DeleteFunc(m.to.incoming, func(pod *state.Pod) bool { return pod == m.pod.Pod })
	r.topology.remove(m.pod.Pod, m.to.Node)
	r.shift(m, -1)
}

// shift moves a pod's load, or with -1 moves it back. Its old node has no more room until it has really gone.
func (r *round) shift(m *move, direction int64) {
	r.budget.spend(m.pod.Pod, int(direction))
	m.from.measured = m.from.measured.plus(m.pod.use.times(-direction))
	m.from.unmeasured = m.from.unmeasured.plus(m.pod.use.times(direction))
	if m.to == nil {
		return
	}
	m.to.arriving = m.to.arriving.plus(m.pod.expected.times(direction))
	m.to.addRequests(&m.pod.Requests, direction)
	m.to.updateRoom()
	r.targets.resort(m.to)
	if m.to.pool != nil {
		m.to.pool.lows.resort(m.to)
	}
}

// admits checks the pod count, extended resources, node affinity and taints, as the scheduler would.
func (n *node) admits(pod *state.Pod) bool {
	if n.freePods < 1 || !n.matchesAffinity(pod) {
		return false
	}
	for name, amount := range pod.Requests.Other {
		if amount > n.freeOther[name] {
			return false
		}
	}
	_, found := n.untolerated(pod, func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule })
	return !found
}

// hasPod reports whether a matching pod is on the node or on its way there.
func (n *node) hasPod(match func(*state.Pod) bool) bool {
	for i := range n.pods {
		if pod := n.pods[i].Pod; !pod.Ended && match(pod) {
			return true
		}
	}
	return slices.ContainsFunc(n.incoming, match)
}

// matchesAffinity reports whether the node meets a pod's node selector and required affinity.
func (n *node) matchesAffinity(pod *state.Pod) bool {
	if !labels.SelectorFromValidatedSet(pod.NodeSelector).Matches(labels.Set(n.Labels)) {
		return false
	}
	if pod.NodeAffinity == nil || pod.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return true
	}
	matches, _ := schedulinghelper.MatchNodeSelectorTerms(n.Node.Node, pod.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
	return matches
}

func (n *node) untolerated(pod *state.Pod, counts func(*corev1.Taint) bool) (corev1.Taint, bool) {
	return schedulinghelper.FindMatchingUntoleratedTaint(logr.Discard(), n.Spec.Taints, pod.Tolerations, counts, true)
}
