// Package plan decides which pods should move, and where. It is pure: one configuration, snapshot
// and history give one plan, whatever the order of the snapshot's lists.
package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	"headroom.dev/headroom/descheduler/internal/config"
	"headroom.dev/headroom/descheduler/internal/state"
)

// Plan is one round's decisions.
type Plan struct {
	Moves []Move `json:"moves"`
	// Nodes are those that are hot, or that a move leaves or reaches.
	Nodes   []NodeLoad `json:"nodes"`
	Skipped []Skip     `json:"holds,omitempty"`
	// Unmeasured names the nodes that are not Ready or have no fresh report. No pod reaches them.
	Unmeasured []string `json:"unmeasured,omitempty"`
	Notes      []string `json:"notes,omitempty"`
}

// Move is one pod's move.
type Move struct {
	Namespace string    `json:"namespace"`
	Pod       string    `json:"pod"`
	UID       types.UID `json:"uid"`
	From      string    `json:"from"`
	// To is empty for a pod that has ended.
	To     string                   `json:"to,omitempty"`
	Policy string                   `json:"policy"`
	Reason string                   `json:"reason"`
	Mode   scheduling.MigrationMode `json:"mode"`
	DryRun bool                     `json:"dryRun,omitempty"`
	// TTL ends with the time window at the latest.
	TTL time.Duration `json:"-"`
}

// NodeLoad is a node's load before and after the plan. Both count the jobs under way as done.
type NodeLoad struct {
	Name      string   `json:"name"`
	Before    Percents `json:"before"`
	After     Percents `json:"after"`
	HotBefore bool     `json:"hotBefore"`
	HotAfter  bool     `json:"hotAfter"`
}

// Percents are shares of a node.
type Percents struct {
	CPU    float64 `json:"cpu"`
	Memory float64 `json:"memory"`
}

// Skip says why a policy leaves some pods where they are.
type Skip struct {
	Policy string `json:"policy"`
	// Node is set for a node that stays hot.
	Node string `json:"node,omitempty"`
	Why  string `json:"why"`
	Pods int    `json:"pods,omitempty"`
	// Example is the first of the pods by name.
	Example string `json:"example,omitempty"`
}

// History is what earlier rounds saw. The zero value has seen nothing.
type History struct {
	streaks  map[string]streak
	findings map[types.UID][]time.Time
}

// round is the working state of one plan.
type round struct {
	config *config.Config
	now    time.Time
	// nodes have fresh reports, and are sorted by name.
	nodes []*node
	// notReady are the nodes that pods may only leave, and only for the policies that judge a pod by its own state.
	notReady []*node
	targets  *targets
	topology topology
	budget   *budget
	// unschedulable is the nodes on which the scheduler lately found no place for a workload.
	unschedulable map[workloadOnNode]bool
	// previous is nil if every condition is taken to be sustained.
	previous, next *History

	moves   []*move
	skipped map[Skip]Skip
	plan    Plan
}

type workloadOnNode struct {
	workload state.Workload
	node     string
}

// policy is one plugin of one profile, while its time window is open.
type policy struct {
	name   string
	dryRun bool
	ttl    time.Duration
}

// Make plans a round, and returns the history for the next. With a nil history it takes
// every hot node and every antagonist to have been so for long enough.
func Make(c *config.Config, s *state.Snapshot, history *History) (*Plan, *History) {
	r := &round{
		config: c, now: s.Now, previous: history, skipped: map[Skip]Skip{}, unschedulable: map[workloadOnNode]bool{},
		next: &History{streaks: map[string]streak{}, findings: map[types.UID][]time.Time{}},
		plan: Plan{Moves: []Move{}, Nodes: []NodeLoad{}},
	}
	r.loadSnapshot(s)
	pools := r.formPools()
	for _, n := range r.nodes {
		n.updateRoom()
	}
	r.targets = newTargets(r.nodes, func(*node) bool { return true })
	for _, pool := range pools {
		pool.lows = newTargets(pool.nodes, func(n *node) bool { return n.measured.plus(n.unmeasured).within(n.low) })
	}
	r.observe()

	ttls := make([]time.Duration, len(c.Profiles))
	for i := range c.Profiles {
		profile := &c.Profiles[i]
		ttls[i] = profile.TimeWindows.OpenFor(s.Now, c.Migration.DefaultJobTTL.Duration).Truncate(time.Second)
		if ttls[i] == 0 {
			r.plan.Notes = append(r.plan.Notes, fmt.Sprintf("profile %q is outside its time windows", profile.Name))
			continue
		}
		for _, rule := range r.rules(profile) {
			r.enforce(profile, rule, policy{rule.name, c.DryRun, ttls[i]})
		}
	}
	for _, pool := range pools {
		if ttl := ttls[pool.profile]; ttl > 0 && !pool.args.Paused {
			r.balance(pool, policy{config.NameLowNodeLoad, c.DryRun || pool.args.DryRun, ttl})
		}
	}
	return r.finish(), r.next
}

func (r *round) skip(policy policy, node string, pod *podOnNode, why string) {
	key := Skip{Policy: policy.name, Node: node, Why: why}
	skip := cmp.Or(r.skipped[key], key)
	if pod != nil {
		if name := pod.String(); skip.Pods == 0 || name < skip.Example {
			skip.Example = name
		}
		skip.Pods++
	}
	r.skipped[key] = skip
}

func (r *round) finish() *Plan {
	p, touched := &r.plan, map[*node]bool{}
	for _, m := range r.moves {
		move := Move{
			Namespace: m.pod.Namespace, Pod: m.pod.Name, UID: m.pod.UID, From: m.from.Name,
			Policy: m.policy.name, Reason: m.reason, Mode: r.modeOf(m.pod), DryRun: m.policy.dryRun, TTL: m.policy.ttl,
		}
		if m.to != nil {
			move.To = m.to.Name
		}
		p.Moves = append(p.Moves, move)
		touched[m.from], touched[m.to] = true, true
	}
	for _, n := range r.nodes {
		if touched[n] || n.hot(n.before) {
			after := n.measured.plus(n.arriving)
			p.Nodes = append(p.Nodes, NodeLoad{n.Name, n.percents(n.before), n.percents(after), n.hot(n.before), n.hot(after)})
		}
	}
	p.Skipped = slices.SortedFunc(maps.Values(r.skipped), func(a, b Skip) int {
		return cmp.Or(cmp.Compare(a.Policy, b.Policy), cmp.Compare(a.Node, b.Node), cmp.Compare(a.Why, b.Why))
	})
	return p
}
