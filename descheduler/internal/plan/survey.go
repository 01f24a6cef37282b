package plan

import (
	"cmp"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"headroom.dev/headroom/apis/extension"
	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	"headroom.dev/headroom/descheduler/internal/state"
)

// warmUp is how long a moved pod's replacement counts as using no less than the pod did.
const warmUp = 5 * time.Minute

// node is a node with a fresh report, as the plan so far would leave it.
type node struct {
	*state.Node
	report *state.Report
	pods   []resident
	// guests are the pods that are on their way to it.
	guests []*state.Pod
	// choosy is true if one of its pods shuns others.
	choosy bool

	// Only measured makes a node hot. As a target it also bears what is arriving, and what is expected but unseen.
	before, measured, arriving, unseen load
	capacity, low, high                load
	// free and freeOther are what is not requested.
	free      extension.Amount
	freeOther []state.Quantity

	pool *pool
	// slot is its place among the targets, or -1.
	slot int
}

// resident is a pod on its node.
type resident struct {
	*state.Pod
	// Gist is a copy, so that going through a node's pods reads memory in order.
	state.Gist
	// use is its measured use, and expected what a target must have room for.
	use, expected load
	measured      bool
	// rank is set once it is a candidate.
	rank state.Rank
	// leaving is true if a job or this plan moves it, and tried if a job lately gave up on it or is paused.
	leaving, tried bool
}

func (n *node) hot(l load) bool { return n.pool != nil && !l.within(n.high) }

func (n *node) percent(l load, figure int) float64 {
	return math.Round(1000*float64(l[figure])/float64(n.capacity[figure])) / 10
}

func (n *node) percents(l load) Percents { return Percents{n.percent(l, cpu), n.percent(l, memory)} }

// take counts so many pods of a demand against the node; a negative number gives them back.
func (n *node) take(demand *state.Demand, pods int64) {
	n.free.MilliCPU -= pods * min(demand.Request.MilliCPU, absurd)
	n.free.Memory -= pods * min(demand.Request.Memory, absurd)
	*n.other(corev1.ResourcePods) -= pods
	for _, wanted := range demand.Other {
		*n.other(wanted.Name) -= pods * min(wanted.Value, absurd)
	}
}

func (n *node) other(name corev1.ResourceName) *int64 {
	i := slices.IndexFunc(n.freeOther, func(q state.Quantity) bool { return q.Name == name })
	if i < 0 {
		i, n.freeOther = len(n.freeOther), append(n.freeOther, state.Quantity{Name: name})
	}
	return &n.freeOther[i].Value
}

// survey finds each node's pods and load.
func (r *round) survey(s *state.Snapshot) {
	nodes := r.measuredNodes(s)
	house(s.Pods, r.nodes)
	r.budget = newBudget(r.config, s.Replicas())
	moved := r.countJobs(s, nodes)
	for _, n := range r.nodes {
		n.measured = loadOf(n.report.Outside, false)
		for i := range n.pods {
			n.count(&n.pods[i], moved, r.now)
		}
		n.before = n.measured
	}
	for _, reservation := range s.Reservations {
		if n := nodes[reservation.Status.NodeName]; n != nil && reservation.Status.Phase == scheduling.ReservationAvailable {
			kept, taken := state.DemandOf(reservation.Status.Allocatable), state.DemandOf(reservation.Status.Allocated)
			n.take(&kept, 1)
			n.take(&taken, -1)
		}
	}
}

// house gives each node its pods. The pods lie all over memory and come in no order, which is most
// of a plan's cost, so each loop does little enough for the processor to fetch many of them at once.
func house(pods []*state.Pod, nodes []*node) {
	names, homes := make([]string, len(pods)), make([]int32, len(pods))
	for i, pod := range pods {
		names[i] = pod.Node
	}
	// Place 0 is for the pods that are on none of the nodes.
	places, ends := make(map[string]int32, len(nodes)), make([]int, len(nodes)+2)
	for i, n := range nodes {
		places[n.Name] = int32(i + 1)
	}
	for i, name := range names {
		homes[i] = places[name]
		ends[homes[i]+1]++
	}
	for i := 1; i < len(ends); i++ {
		ends[i] += ends[i-1]
	}
	sorted, residents := make([]*state.Pod, len(pods)), make([]resident, len(pods))
	for i, home := range homes {
		sorted[ends[home]] = pods[i]
		ends[home]++
	}
	for i, pod := range sorted {
		residents[i].Pod, residents[i].Gist = pod, pod.Gist
	}
	for i, n := range nodes {
		n.pods = residents[ends[i]:ends[i+1]]
	}
}

func (r *round) measuredNodes(s *state.Snapshot) map[string]*node {
	reports, expiry := make(map[string]*state.Report, len(s.Reports)), r.config.Expiry()
	for _, report := range s.Reports {
		reports[report.Node] = report
	}
	nodes := make(map[string]*node, len(s.Nodes))
	for _, record := range s.Nodes {
		switch report := reports[record.Name]; {
		case !r.config.NodeSelector.Matches(labels.Set(record.Labels)):
		case !record.Ready || !report.Fresh(s.Now, expiry) || record.Capacity.MilliCPU == 0 || record.Capacity.Memory == 0:
			r.plan.Unmeasured = append(r.plan.Unmeasured, record.Name)
		default:
			n := &node{Node: record, report: report, capacity: loadOf(record.Capacity, true), free: record.Allocatable, freeOther: slices.Clone(record.Other), slot: -1}
			nodes[n.Name], r.nodes = n, append(r.nodes, n)
		}
	}
	slices.Sort(r.plan.Unmeasured)
	slices.SortFunc(r.nodes, func(a, b *node) int { return cmp.Compare(a.Name, b.Name) })
	return nodes
}

// count adds a pod to its node. The report's own total is not used, since it still holds the pods that have left.
func (n *node) count(pod *resident, moved map[state.Workload]extension.Amount, now time.Time) {
	if pod.Ended {
		return
	}
	n.take(&pod.Demand, 1)
	n.choosy = n.choosy || pod.Choosy
	usage, measured := n.report.Usage(&pod.Gist)
	expected := usage
	if !measured {
		expected = pod.Request.Max(pod.Lent)
	}
	if now.Sub(pod.Created) < warmUp {
		expected = expected.Max(moved[pod.Workload])
	}
	pod.use, pod.expected, pod.measured = loadOf(usage, pod.Prod), loadOf(expected, pod.Prod), measured
	if pod.leaving || pod.Terminating {
		n.unseen = n.unseen.plus(pod.expected)
	} else {
		n.measured, n.unseen = n.measured.plus(pod.use), n.unseen.plus(pod.expected.above(pod.use))
	}
}

// countJobs counts the jobs under way as done. It returns the most that a moved pod of each workload used.
func (r *round) countJobs(s *state.Snapshot, nodes map[string]*node) map[state.Workload]extension.Amount {
	moved := map[state.Workload]extension.Amount{}
	if len(s.Jobs) == 0 {
		return moved
	}
	subjects := s.Subjects()
	for _, job := range s.Jobs {
		status, workload := &job.Status, state.WorkloadOf(job)
		var usage extension.Amount
		if source := status.Source; source != nil {
			usage = extension.Amount{MilliCPU: source.MilliCPU, Memory: source.MemoryBytes}
		}
		if status.Evicted() {
			moved[workload] = moved[workload].Max(usage)
		}
		pod, active := subjects[state.PodOf(job)], !status.Phase.Finished()
		if !state.IsSubject(job, pod) {
			pod = nil
		} else if workload = pod.Workload; nodes[pod.Node] != nil {
			home := nodes[pod.Node]
			measured, _ := home.report.Usage(&pod.Gist)
			usage = usage.Max(measured)
			resident := &home.pods[slices.IndexFunc(home.pods, func(p resident) bool { return p.Pod == pod })]
			resident.leaving = resident.leaving || status.Evicted() || (active && !job.Spec.Paused)
			resident.tried = resident.tried || status.Reason != scheduling.ReasonUnschedulable
		}
		if !active && status.Reason == scheduling.ReasonUnschedulable {
			r.shunned[placing{workload, job.Spec.TargetNode}] = true
		}
		r.budget.countJob(job, workload, s.Now)
		if target := nodes[state.TargetOf(job)]; target != nil && active && status.PodRef == nil {
			target.unseen = target.unseen.plus(loadOf(usage, pod == nil || pod.Prod))
			if pod != nil && !status.Done(scheduling.StepReservationScheduled) {
				target.take(&pod.Demand, 1)
				target.guests = append(target.guests, pod)
			}
		}
	}
	return moved
}
