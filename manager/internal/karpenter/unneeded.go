package karpenter

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
)

const (
	// patience is how long Karpenter has to remove a node, beyond its consolidateAfter.
	patience = 10 * time.Minute
	// A node that Karpenter kept is left alone for this long. If it has pods, their constraints are the likely cause.
	retryEmptyAfter, retryAfter = time.Hour, 24 * time.Hour
	// budgetPercent of a pool's nodes, rounded up, can be unneeded while they have pods. It is Karpenter's default budget.
	budgetPercent = 10
	// maxFailures ends the search in a pool. The emptiest nodes are tried first.
	maxFailures = 10
)

// node is one of a pool's ready nodes.
type node struct {
	name   string
	object *corev1.Node
	// pods is the requests of the pods that Karpenter would move, less those on lent resources.
	pods []extension.Amount
	// free is the cpu and memory that no pod requests.
	free extension.Amount
	// pinned means that Karpenter has been told to keep it, or would for its pods' constraints.
	pinned bool
	// hasBatch means that it has pods for the manager to evict.
	hasBatch bool
	// placeholders is those of its Reservations.
	placeholders []*corev1.Pod
	mark         mark
}

// reason is the one for which Karpenter would remove the node, once it has no pods on lent resources.
func (n *node) reason() reason {
	if len(n.pods) == 0 {
		return reasonEmpty
	}
	return reasonUnderutilized
}

// mayGo is false for a node that Karpenter would not remove, or has lately kept.
func (n *node) mayGo(p policy, now time.Time) bool {
	retry := retryAfter
	if len(n.pods) == 0 {
		retry = retryEmptyAfter
	}
	kept := !n.mark.InForce(now) && now.Before(n.mark.Until.Add(retry))
	if p.never || n.pinned || kept || (len(n.pods) > 0 && p.onlyEmpty) {
		return false
	}
	deadline := n.mark.deadline(p, now)
	return !p.forbids(n.reason(), deadline.Add(-patience), deadline)
}

func (n *node) requestedMilliCPU() (sum int64) {
	for _, pod := range n.pods {
		sum += pod.MilliCPU
	}
	return sum
}

// unneededNodes names the nodes of a pool whose pods, apart from those on lent resources, fit on the rest by their
// requests. departure.obstacle then weighs their constraints, and Karpenter decides.
func unneededNodes(nodes []*node, p policy, now time.Time) (names []string) {
	free := make(map[*node]extension.Amount, len(nodes))
	var candidates []*node
	for _, n := range nodes {
		free[n] = n.free
		if n.mayGo(p, now) {
			candidates = append(candidates, n)
		}
	}
	// A node that is being emptied stays the choice, however the others change.
	rank := func(n *node) int {
		switch {
		case len(n.pods) == 0:
			return 0
		case n.mark.InForce(now):
			return 1
		default:
			return 2
		}
	}
	slices.SortFunc(candidates, func(a, b *node) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.requestedMilliCPU(), b.requestedMilliCPU()), cmp.Compare(a.name, b.name))
	})

	budget, failures := (len(nodes)*budgetPercent+99)/100, 0
	for _, candidate := range candidates {
		if len(candidate.pods) > 0 && (budget == 0 || failures == maxFailures) {
			break
		}
		// One that has been given another's pods is needed for them.
		if free[candidate] != candidate.free || !move(candidate, nodes, free) {
			failures++
			continue
		}
		names = append(names, candidate.name)
		delete(free, candidate)
		if len(candidate.pods) > 0 {
			budget--
		}
	}
	return names
}

// move takes room for a node's pods out of the others' in free, the largest pod first. If any does not fit, free stays as it was.
func move(from *node, nodes []*node, free map[*node]extension.Amount) bool {
	left := map[*node]extension.Amount{}
	roomOn := func(n *node) (extension.Amount, bool) {
		if room, taken := left[n]; taken {
			return room, true
		}
		room, stays := free[n]
		return room, stays && n != from
	}
	for _, pod := range slices.SortedFunc(slices.Values(from.pods), largestFirst) {
		i := slices.IndexFunc(nodes, func(n *node) bool {
			room, usable := roomOn(n)
			return usable && room.Max(pod) == room
		})
		if i < 0 {
			return false
		}
		room, _ := roomOn(nodes[i])
		left[nodes[i]] = minus(room, pod)
	}
	maps.Copy(free, left)
	return true
}

func largestFirst(a, b extension.Amount) int {
	return cmp.Or(cmp.Compare(b.MilliCPU, a.MilliCPU), cmp.Compare(b.Memory, a.Memory))
}

func minus(a, b extension.Amount) extension.Amount {
	return extension.Amount{MilliCPU: a.MilliCPU - b.MilliCPU, Memory: a.Memory - b.Memory}
}
