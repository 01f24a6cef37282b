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

const noRoom = "no node can take it and stay below its high thresholds"

type move struct {
	pod *resident
	// to is nil for a pod that has ended.
	from, to *node
	policy   policy
	reason   string
}

func (r *round) modeOf(pod *resident) scheduling.MigrationMode {
	if pod.Ended {
		return scheduling.EvictDirectly
	}
	return r.config.Migration.DefaultJobMode
}

// immovable says why no policy may move a pod, or returns "".
func (r *round) immovable(pod *resident) string {
	switch protection := pod.Protection(&r.config.Migration, r.modeOf(pod)); {
	case protection != "":
		return protection
	case pod.HasClaims && !pod.Ended:
		return "it has resourceClaims, and a plan cannot tell which node has a device for it"
	case pod.tried:
		return "its PodMigrationJob is paused, or lately failed or was aborted"
	case r.budget.indispensable(pod.Pod):
		return "its workload has too few replicas to spare one (see skipCheckExpectedReplicas)"
	default:
		return ""
	}
}

// target returns the node that a pod should go to, or nil. avoid may be nil.
func (r *round) target(pod *resident, among span, avoid func(*node) bool) *node {
	return r.targets.find(among, pod, func(n *node) bool {
		return n.Name != pod.Node && !r.shunned[placing{pod.Workload, n.Name}] && n.admits(pod.Pod) && (avoid == nil || !avoid(n))
	})
}

func (r *round) apply(m *move) {
	m.pod.leaving = true
	if m.to != nil {
		m.to.guests = append(m.to.guests, m.pod.Pod)
	}
	r.shift(m, 1)
}

func (r *round) undo(m *move) {
	m.pod.leaving = false
	m.to.guests = slices.DeleteFunc(m.to.guests, func(guest *state.Pod) bool { return guest == m.pod.Pod })
	r.shift(m, -1)
}

// shift moves a pod's load, or with -1 moves it back. Its old node has no more room until it has really gone.
func (r *round) shift(m *move, direction int64) {
	r.budget.spend(m.pod.Pod, int(direction))
	m.from.measured, m.from.unseen = m.from.measured.plus(m.pod.use.times(-direction)), m.from.unseen.plus(m.pod.use.times(direction))
	if m.to != nil {
		m.to.arriving = m.to.arriving.plus(m.pod.expected.times(direction))
		m.to.take(&m.pod.Demand, direction)
		r.targets.update(m.to)
	}
}

// admits checks what the scheduler would, as far as the records tell. A reservation settles the rest.
func (n *node) admits(pod *state.Pod) bool {
	if *n.other(corev1.ResourcePods) < 1 || !n.suits(pod) ||
		slices.ContainsFunc(pod.Other, func(wanted state.Quantity) bool { return wanted.Value > *n.other(wanted.Name) }) {
		return false
	}
	if _, found := n.untolerated(pod, func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }); found {
		return false
	}
	clashes := func(other *state.Pod) bool { return shuns(pod, other) || shuns(other, pod) }
	if pod.Choosy || n.choosy {
		return !n.hosts(clashes)
	}
	return !slices.ContainsFunc(n.guests, clashes)
}

func shuns(pod, other *state.Pod) bool {
	return pod.Choosy && pod.Namespace == other.Namespace &&
		slices.ContainsFunc(pod.Shuns, func(selector labels.Selector) bool { return selector.Matches(&other.Labels) })
}

// hosts reports whether such a pod is on the node or on its way there.
func (n *node) hosts(such func(*state.Pod) bool) bool {
	for i := range n.pods {
		if pod := n.pods[i].Pod; such(pod) && !pod.Ended {
			return true
		}
	}
	return slices.ContainsFunc(n.guests, such)
}

// suits reports whether the node meets a pod's node selector and required affinity.
func (n *node) suits(pod *state.Pod) bool {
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
