package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/utils/ptr"
)

// balance relieves a pool's hot nodes, the hottest first.
func (r *round) balance(p *pool, policy policy) {
	var hot []*node
	for _, n := range p.nodes {
		streak := r.next.streaks[n.Name]
		switch {
		case !n.hot(n.measured):
		case r.previous != nil && !streak.sustained:
			r.skip(policy, n.Name, nil, fmt.Sprintf("it has been hot for %d of %d reports", streak.hot, p.Anomaly.ConsecutiveAbnormalities))
		case len(p.lows.nodes) == 0:
			r.skip(policy, n.Name, nil, fmt.Sprintf("no node of pool %s is below the low thresholds", p.Name))
		case len(p.lows.nodes) <= int(p.args.NumberOfNodes):
			r.skip(policy, n.Name, nil, fmt.Sprintf("pool %s has no more low nodes than numberOfNodes", p.Name))
		default:
			hot = append(hot, n)
		}
	}
	slices.SortStableFunc(hot, func(a, b *node) int {
		return cmp.Compare(p.weigh(b.measured, b.capacity), p.weigh(a.measured, a.capacity))
	})
	for _, n := range hot {
		r.relieve(n, policy)
	}
}

// weigh returns the weighted mean share that a load is of a whole, over the figures that the whole has. No share is above 1.
func (p *pool) weigh(part, whole load) float64 {
	// A weight of zero must not hide a figure that is above its threshold.
	const least = 1e-6
	weights := [2]float64{max(ptr.Deref(p.ResourceWeights.CPU, 1), least), max(ptr.Deref(p.ResourceWeights.Memory, 1), least)}
	var sum, total float64
	for figure := range whole {
		if whole[figure] > 0 {
			weight := weights[figure%2]
			// The conversion keeps processors that fuse the two operations from rounding otherwise.
			sum += float64(weight * min(float64(part[figure])/float64(whole[figure]), 1))
			total += weight
		}
	}
	return sum / total
}

// relief is the search for the pods that take one node below its high thresholds.
type relief struct {
	node  *node
	moves []*move
	// postponed is the use of the pods that only a limit keeps from moving in this round.
	postponed load
	stays     []stay
}

type stay struct {
	pod *podOnNode
	why string
}

func (r *round) relieve(n *node, policy policy) {
	excess, heat := n.measured.above(n.high), n.describeHeat()
	search := &relief{node: n}
	candidates := r.candidates(search)
	for len(candidates) > 0 && n.hot(n.measured) {
		i := n.nextToMove(candidates)
		pod := candidates[i]
		candidates = slices.Delete(candidates, i, i+1)
		if n.pool.weigh(pod.use, n.measured.above(n.high)) == 0 {
			continue
		}
		to := r.target(pod, n.pool.lows, nil)
		limit := r.budget.exhausted(pod.Pod)
		switch {
		case to == nil:
			search.stays = append(search.stays, stay{pod, noRoom})
		case limit != "":
			search.stays = append(search.stays, stay{pod, limit})
			search.postponed = search.postponed.plus(pod.use)
		default:
			m := &move{pod: pod, from: n, to: to, policy: policy, reason: heat + "; " + describeUse(pod)}
			r.apply(m)
			search.moves = append(search.moves, m)
		}
	}
	r.trim(search, excess)
	r.moves = append(r.moves, search.moves...)
	if n.hot(n.measured) {
		for _, stay := range search.stays {
			r.skip(policy, n.Name, stay.pod, stay.why)
		}
	}
}

// candidates returns the pods that may leave a node, the least important first, and then the newest.
func (r *round) candidates(search *relief) (candidates []*podOnNode) {
	n := search.node
	for i := range n.pods {
		pod := &n.pods[i]
		if pod.leaving || !pod.Live() {
			continue
		}
		why := r.immovable(pod)
		switch {
		case why != "":
			search.stays = append(search.stays, stay{pod, why})
		case !n.pool.args.Selects(pod.Namespace, &pod.Labels):
			search.stays = append(search.stays, stay{pod, "evictableNamespaces or podSelectors leave it out"})
		case !pod.measured:
			search.stays = append(search.stays, stay{pod, "its use has not been measured"})
		default:
			pod.rank = pod.Rank()
			candidates = append(candidates, pod)
		}
	}
	slices.SortFunc(candidates, func(a, b *podOnNode) int {
		return cmp.Or(a.rank.Compare(b.rank), b.Created.Compare(a.Created), a.CompareNames(b.Pod))
	})
	return candidates
}

// nextToMove chooses among the least important candidates: the smallest that is enough, or else the one that helps most.
func (n *node) nextToMove(candidates []*podOnNode) (best int) {
	excess, bestScore := n.measured.above(n.high), 0.0
	for i := 0; i < len(candidates) && candidates[i].rank == candidates[0].rank; i++ {
		score := n.pool.weigh(candidates[i].use, excess)
		if excess.within(candidates[i].use) {
			score = 3 - n.pool.weigh(candidates[i].use, n.capacity)
		}
		if score > bestScore {
			best, bestScore = i, score
		}
	}
	return best
}

// trim takes back each move that later ones made needless, and all of them if most of the excess is in pods that cannot move.
func (r *round) trim(search *relief, excess load) {
	n := search.node
	futile := n.pool.weigh(n.measured.above(n.high).above(search.postponed), excess) > 0.5
	for i, m := range slices.Backward(search.moves) {
		if futile {
			search.stays = append(search.stays, stay{m.pod, "all that can move would not remove half of the excess"})
		} else if n.measured.plus(m.pod.use).above(n.high) != n.measured.above(n.high) {
			continue
		}
		r.undo(m)
		search.moves = slices.Delete(search.moves, i, i+1)
	}
}

func (n *node) describeHeat() string {
	var parts []string
	for figure, name := range [4]string{"cpu", "memory", "prod cpu", "prod memory"} {
		if n.measured[figure] > n.high[figure] {
			parts = append(parts, fmt.Sprintf("%s is %g%%, above %g%%", name, n.percent(n.measured, figure), n.percent(n.high, figure)))
		}
	}
	return "the node's " + strings.Join(parts, " and its ")
}

func describeUse(pod *podOnNode) string {
	return fmt.Sprintf("the pod uses %dm and %dMi", pod.use[cpu], pod.use[memory]>>20)
}
