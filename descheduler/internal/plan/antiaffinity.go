package plan

import (
	"slices"

	"headroom.dev/headroom/descheduler/internal/state"
)

// topology groups pods by their nodes' labels, for each topology key that some pod's anti-affinity names.
// It is indexed by the label's key and then by its value.
type topology map[string]map[string]*domain

// domain is the pods that are on, or on their way to, the nodes with one value of a topology key.
type domain struct {
	pods []*state.Pod
	// withAntiAffinity is those of pods that have any.
	withAntiAffinity []*state.Pod
}

// newTopology covers every node, since a pod on one that the plan leaves out still occupies its zone.
func newTopology(s *state.Snapshot) topology {
	t := topology{}
	for _, pod := range s.Pods {
		for _, term := range pod.AntiAffinity {
			if t[term.TopologyKey] == nil {
				t[term.TopologyKey] = map[string]*domain{}
			}
		}
	}
	if len(t) == 0 {
		return t
	}
	nodes := make(map[string]*state.Node, len(s.Nodes))
	for _, n := range s.Nodes {
		nodes[n.Name] = n
	}
	for _, pod := range s.Pods {
		if n := nodes[pod.Node]; n != nil && !pod.Ended {
			t.add(pod, n)
		}
	}
	return t
}

func (t topology) add(pod *state.Pod, n *state.Node) {
	for key, domains := range t {
		value, labelled := n.Labels[key]
		if !labelled {
			continue
		}
		if domains[value] == nil {
			domains[value] = &domain{}
		}
		d := domains[value]
		d.pods = append(d.pods, pod)
		if len(pod.AntiAffinity) > 0 {
			d.withAntiAffinity = append(d.withAntiAffinity, pod)
		}
	}
}

// remove undoes one add. A pod that moves within a domain is in it twice.
func (t topology) remove(pod *state.Pod, n *state.Node) {
	removeOnce := func(pods []*state.Pod) []*state.Pod {
		if i := slices.Index(pods, pod); i >= 0 {
			return slices.Delete(pods, i, i+1)
		}
		return pods
	}
	for key, domains := range t {
		if value, labelled := n.Labels[key]; labelled {
			d := domains[value]
			d.pods = removeOnce(d.pods)
			d.withAntiAffinity = removeOnce(d.withAntiAffinity)
		}
	}
}

// filter returns whether a node satisfies the pod's anti-affinity, and that of the pods near the node.
// ignore is a pod that will have gone by then, or nil. The filter is valid until the topology changes.
func (t topology) filter(pod, ignore *state.Pod) func(*node) bool {
	// A zone has many nodes, and is searched only once.
	conflicts := map[*domain]bool{}
	return func(n *node) bool {
		for key, domains := range t {
			value, labelled := n.Labels[key]
			d := domains[value]
			if !labelled || d == nil {
				continue
			}
			if _, known := conflicts[d]; !known {
				conflicts[d] = d.conflictsWith(pod, ignore, key)
			}
			if conflicts[d] {
				return false
			}
		}
		return true
	}
}

func (d *domain) conflictsWith(pod, ignore *state.Pod, key string) bool {
	// Without a term of its own for this key, only the other pods' terms matter.
	others := d.withAntiAffinity
	if slices.ContainsFunc(pod.AntiAffinity, func(term state.AntiAffinityTerm) bool { return term.TopologyKey == key }) {
		others = d.pods
	}
	return slices.ContainsFunc(others, func(other *state.Pod) bool {
		return other != ignore && (antiAffinityMatches(pod, other, key) || antiAffinityMatches(other, pod, key))
	})
}

// antiAffinityMatches reports whether one of owner's terms for a topology key selects a pod.
func antiAffinityMatches(owner, pod *state.Pod, key string) bool {
	return slices.ContainsFunc(owner.AntiAffinity, func(term state.AntiAffinityTerm) bool {
		return term.TopologyKey == key && term.Matches(pod)
	})
}
