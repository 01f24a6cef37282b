package plan

import (
	"time"

	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	"headroom.dev/headroom/descheduler/internal/config"
	"headroom.dev/headroom/descheduler/internal/state"
)

// budget counts moves against the limits of a round, each workload's rate and each gang's minimum.
type budget struct {
	config   *config.Config
	replicas func(state.Workload) int
	gangs    *state.Gangs

	total             int
	nodes, namespaces map[string]int
	workloads         map[state.Workload]int
}

func newBudget(c *config.Config, s *state.Snapshot) *budget {
	return &budget{
		config: c, replicas: s.Replicas(), gangs: s.Gangs(),
		nodes: map[string]int{}, namespaces: map[string]int{}, workloads: map[state.Workload]int{},
	}
}

func (b *budget) countJob(job *scheduling.PodMigrationJob, workload state.Workload, now time.Time) {
	_, period := b.config.Migration.WorkloadRate(b.replicas(workload))
	if !job.Status.Phase.Finished() || state.CountsSince(job, now.Add(-period)) {
		b.workloads[workload]++
	}
}

func (b *budget) spend(pod *state.Pod, moves int) {
	b.total += moves
	b.nodes[pod.Node] += moves
	b.namespaces[pod.Namespace] += moves
	b.workloads[pod.Workload] += moves
	b.gangs.SetLeaving(pod, moves > 0)
}

// exhausted says which limit leaves no room for a pod's move, or returns "".
func (b *budget) exhausted(pod *state.Pod) string {
	reached := func(count int, limit *uint32) bool { return limit != nil && count >= int(*limit) }
	rate, _ := b.config.Migration.WorkloadRate(b.replicas(pod.Workload))
	switch {
	case reached(b.total, b.config.MaxTotal):
		return "the round has reached maxNoOfPodsToEvictTotal"
	case reached(b.nodes[pod.Node], b.config.MaxPerNode):
		return "the round has reached maxNoOfPodsToEvictPerNode"
	case reached(b.namespaces[pod.Namespace], b.config.MaxPerNamespace):
		return "the round has reached maxNoOfPodsToEvictPerNamespace"
	case !pod.Ended && b.workloads[pod.Workload] >= rate:
		return "its workload has moved as many pods as it may for now (see objectLimiters)"
	case !b.gangs.CanSpare(pod):
		return gangNeedsIt
	default:
		return ""
	}
}

// tooFewReplicas reports whether the limits would let all of a pod's workload be down at once.
func (b *budget) tooFewReplicas(pod *state.Pod) bool {
	m, replicas := &b.config.Migration, b.replicas(pod.Workload)
	return !m.SkipCheckExpectedReplicas && !pod.Eviction.OptedIn && !pod.Ended && pod.OwnerKind != "" &&
		min(m.MaxMigratingPerWorkload.Of(replicas), m.MaxUnavailablePerWorkload.Of(replicas)) >= replicas
}
