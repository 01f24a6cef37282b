package plan

import (
	"cmp"
	"maps"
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

// node is a node as the plan so far would leave it. One that is not Ready has no report, and so no load.
type node struct {
	*state.Node
	report *state.Report
	pods   []podOnNode
	// incoming are the pods that are on their way to it.
	incoming []*state.Pod

	// measured is the reported usage of the pods that stay, and alone makes a node hot. before is measured before any move.
	before, measured load
	// A target must also have room for the pods that this plan sends it, and for usage that is
	// expected but not in measured: that of new pods, of pods that are leaving, and of earlier moves.
	arriving, unmeasured load
	capacity, low, high  load
	// free, freePods and freeOther are the allocatable that is not requested.
	free      extension.Amount
	freePods  int64
	freeOther extension.Amounts

	pool *pool
	room room
	// score is the least share of the node that is left below a high threshold. It is negative above one.
	score float64
}

// podOnNode is a pod and its load on its node.
type podOnNode struct {
	*state.Pod
	// use is its measured use, and expected what a target must have room for.
	use, expected load
	measured      bool
	// leaving is true if a job or this plan moves it, and tried if a job lately gave up on it or is paused.
	leaving, tried bool
	// rank is set once it is a candidate.
	rank state.Rank
}

func (n *node) hot(l load) bool { return n.pool != nil && !l.within(n.high) }

func (n *node) percent(l load, figure int) float64 {
	return math.Round(1000*float64(l[figure])/float64(n.capacity[figure])) / 10
}

func (n *node) percents(l load) Percents { return Percents{n.percent(l, cpu), n.percent(l, memory)} }

// addRequests counts so many pods with these requests against the node; a negative number gives them back.
func (n *node) addRequests(requests *state.Requests, pods int64) {
	n.free.MilliCPU -= pods * min(requests.Native.MilliCPU, maxAmount)
	n.free.Memory -= pods * min(requests.Native.Memory, maxAmount)
	n.freePods -= pods
	for name, amount := range requests.Other {
		n.freeOther[name] -= pods * min(amount, maxAmount)
	}
}

// loadSnapshot finds each node's pods and load.
func (r *round) loadSnapshot(s *state.Snapshot) {
	nodes := r.loadNodes(s)
	for _, pod := range s.Pods {
		if n := nodes[pod.Node]; n != nil {
			n.pods = append(n.pods, podOnNode{Pod: pod})
		}
	}
	r.topology = newTopology(s)
	r.budget = newBudget(r.config, s)
	moved := r.countJobs(s, nodes)
	for _, n := range r.nodes {
		n.measured = loadOf(n.report.NonPodUsage, false)
		for i := range n.pods {
			n.count(&n.pods[i], moved, r.now)
		}
		n.before = n.measured
	}
	for _, n := range r.notReady {
		for i := range n.pods {
			n.count(&n.pods[i], moved, r.now)
		}
	}
	for _, reservation := range s.Reservations {
		status := &reservation.Status
		if n := nodes[status.NodeName]; n != nil && status.Phase == scheduling.ReservationAvailable {
			reserved, allocated := state.RequestsOf(status.Allocatable), state.RequestsOf(status.Allocated)
			n.addRequests(&reserved, 1)
			n.addRequests(&allocated, -1)
		}
	}
}

// loadNodes returns, by name, the nodes that pods can leave.
func (r *round) loadNodes(s *state.Snapshot) map[string]*node {
	reports, expiry := make(map[string]*state.Report, len(s.Reports)), r.config.Expiry()
	for _, report := range s.Reports {
		reports[report.Node] = report
	}
	nodes := make(map[string]*node, len(s.Nodes))
	for _, record := range s.Nodes {
		if !r.config.NodeSelector.Matches(labels.Set(record.Labels)) {
			continue
		}
		if !record.Ready {
			n := &node{Node: record, freeOther: extension.Amounts{}}
			nodes[n.Name] = n
			r.notReady = append(r.notReady, n)
		}
		report := reports[record.Name]
		if !record.Ready || !report.Fresh(s.Now, expiry) || record.Capacity.MilliCPU == 0 || record.Capacity.Memory == 0 {
			r.plan.Unmeasured = append(r.plan.Unmeasured, record.Name)
			continue
		}
		n := &node{
			Node:      record,
			report:    report,
			pods:      make([]podOnNode, 0, report.Pods()),
			capacity:  loadOf(record.Capacity, true),
			free:      record.Allocatable,
			freePods:  record.Other[corev1.ResourcePods],
			freeOther: extension.Amounts{},
		}
		maps.Copy(n.freeOther, record.Other)
		nodes[n.Name] = n
		r.nodes = append(r.nodes, n)
	}
	slices.Sort(r.plan.Unmeasured)
	slices.SortFunc(r.nodes, func(a, b *node) int { return cmp.Compare(a.Name, b.Name) })
	return nodes
}

// count adds a pod to its node. The report's own total is not used, since it still includes the pods that have left.
func (n *node) count(pod *podOnNode, moved map[state.Workload]extension.Amount, now time.Time) {
	if pod.Ended {
		return
	}
	n.addRequests(&pod.Requests, 1)
	usage, measured := n.report.Usage(pod.Pod)
	expected := usage
	if !measured {
		expected = pod.Requests.Native.Max(pod.Requests.Lent)
	}
	if now.Sub(pod.Created) < warmUp {
		expected = expected.Max(moved[pod.Workload])
	}
	pod.use, pod.expected, pod.measured = loadOf(usage, pod.Prod), loadOf(expected, pod.Prod), measured
	if pod.leaving || pod.Terminating {
		n.unmeasured = n.unmeasured.plus(pod.expected)
	} else {
		n.measured = n.measured.plus(pod.use)
		n.unmeasured = n.unmeasured.plus(pod.expected.above(pod.use))
	}
}

// countJobs counts the jobs under way as done. It returns the most that a moved pod of each workload used.
func (r *round) countJobs(s *state.Snapshot, nodes map[string]*node) map[state.Workload]extension.Amount {
	moved := map[state.Workload]extension.Amount{}
	if len(s.Jobs) == 0 {
		return moved
	}
	jobPods := s.JobPods()
	for _, job := range s.Jobs {
		status, workload := &job.Status, state.WorkloadOf(job)
		var usage extension.Amount
		if source := status.Source; source != nil {
			usage = extension.Amount{MilliCPU: source.MilliCPU, Memory: source.MemoryBytes}
		}
		if status.Evicted() {
			moved[workload] = moved[workload].Max(usage)
		}
		pod, active := jobPods[state.PodOf(job)], !status.Phase.Finished()
		if !state.IsPodOf(job, pod) {
			pod = nil
		} else {
			workload = pod.Workload
		}
		leaving := status.Evicted() || (active && !job.Spec.Paused)
		if pod != nil && leaving {
			r.budget.gangs.SetLeaving(pod, true)
		}
		if pod != nil && nodes[pod.Node] != nil {
			source := nodes[pod.Node]
			measured, _ := source.report.Usage(pod)
			usage = usage.Max(measured)
			onNode := &source.pods[slices.IndexFunc(source.pods, func(p podOnNode) bool { return p.Pod == pod })]
			onNode.leaving = onNode.leaving || leaving
			onNode.tried = onNode.tried || status.Reason != scheduling.ReasonUnschedulable
		}
		if !active && status.Reason == scheduling.ReasonUnschedulable {
			r.unschedulable[workloadOnNode{workload, job.Spec.TargetNode}] = true
		}
		r.budget.countJob(job, workload, s.Now)
		if target := nodes[state.TargetOf(job)]; target != nil && active && status.PodRef == nil {
			target.unmeasured = target.unmeasured.plus(loadOf(usage, pod == nil || pod.Prod))
			if pod != nil && !status.Done(scheduling.StepReservationScheduled) {
				target.addRequests(&pod.Requests, 1)
				target.incoming = append(target.incoming, pod)
				r.topology.add(pod, target.Node)
			}
		}
	}
	return moved
}
