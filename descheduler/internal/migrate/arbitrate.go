package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/apis/extension"
	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	"headroom.dev/headroom/descheduler/internal/config"
	"headroom.dev/headroom/descheduler/internal/state"
)

// cacheLag is how long after a job's creation an object that it names may still be on its way to the snapshot.
const cacheLag = 5 * time.Second

// examine ties a job that has not started to its pod, and reports whether it may go to arbitration.
func (p *pass) examine(j *job) bool {
	ref := &j.Spec.PodRef
	err := check(j.PodMigrationJob)
	switch {
	case ref.Name == "" || ref.Namespace == "" || (ref.Kind != "" && ref.Kind != "Pod"):
		j.fail(scheduling.ReasonInvalidPodRef, "spec.podRef must give the namespace and name of a Pod")
	case err != nil:
		j.fail(scheduling.ReasonInvalidJob, "%v", err)
	case j.pod == nil && j.Status.Source == nil && p.now.Sub(j.CreationTimestamp.Time) < cacheLag:
	case j.pod == nil || j.pod.Terminating:
		j.fail(scheduling.ReasonMissingPod, "pod %s/%s is gone, is going, or has been replaced by another of its name",
			ref.Namespace, ref.Name)
	default:
		p.recordSource(j)
		j.next.Phase = scheduling.MigrationPending
		return p.permitted(j)
	}
	return false
}

func check(job *scheduling.PodMigrationJob) error {
	options := job.Spec.ReservationOptions
	switch {
	case options == nil || *options == scheduling.ReservationOptions{}:
	case options.PreemptionOptions != nil:
		return errors.New("spec.reservationOptions.preemptionOptions is not supported; remove it")
	case job.Spec.Mode == scheduling.EvictDirectly:
		return errors.New("spec.reservationOptions has no use in EvictDirectly; remove one of them")
	case options.ReservationRef != nil && (options.ReservationRef.Name == "" || options.Template != nil || job.Spec.TargetNode != ""):
		return errors.New("spec.reservationOptions.reservationRef needs a name, and goes with neither template nor targetNode")
	}
	_, err := givenReservation(job)
	return cmp.Or(err, extension.CheckEvictPolicy(job.Labels), config.CheckDeleteOptions("spec.deleteOptions", job.Spec.DeleteOptions))
}

// recordSource writes the pod into the status. The mode is fixed the first time, and the rest when the job starts.
func (p *pass) recordSource(j *job) {
	if j.next.Source == nil {
		j.next.Source = &scheduling.MigrationSource{
			UID:          j.pod.UID,
			Mode:         cmp.Or(j.Spec.Mode, p.config.Migration.DefaultJobMode),
			WorkloadKind: j.pod.Workload.Kind,
			WorkloadName: j.pod.Workload.Name,
		}
		if options := j.Spec.ReservationOptions; options != nil && *options != (scheduling.ReservationOptions{}) {
			j.next.Source.Mode = scheduling.ReservationFirst
		}
	}
	j.next.Source.NodeName = j.pod.Node
}

// permitted fails a job whose pod must stay.
func (p *pass) permitted(j *job) bool {
	why := j.pod.Protection(&p.config.Migration, j.next.Source.Mode)
	switch {
	case why != "":
	case j.reserves() && j.pod.Ended:
		why = "it has ended and needs no room (see EvictDirectly)"
	case j.Spec.TargetNode != "" && j.Spec.TargetNode == j.next.Source.NodeName:
		why = "it is on the target node already"
	default:
		return true
	}
	j.fail(scheduling.ReasonForbiddenMigratePod, "pod %s stays: %s", j.pod, why)
	return false
}

// arbiter counts the running jobs against the limits.
type arbiter struct {
	*pass
	total                  int
	leaving, arriving      map[string]int
	namespaces, recentlyIn map[string]int
	pods                   map[types.UID]bool
}

// arbitrate starts each waiting job that no limit blocks.
func (p *pass) arbitrate(waiting []*job) {
	a := &arbiter{
		pass:       p,
		leaving:    map[string]int{},
		arriving:   map[string]int{},
		namespaces: map[string]int{},
		recentlyIn: map[string]int{},
		pods:       map[types.UID]bool{},
	}
	rates := &p.config.Migration.ObjectLimiters
	for _, j := range p.jobs {
		if j.running() {
			a.count(j)
		}
		if state.CountsSince(j.PodMigrationJob, p.now.Add(-rates.Workload.Duration.Duration)) {
			j.workload.recent++
		}
		if state.CountsSince(j.PodMigrationJob, p.now.Add(-rates.Namespace.Duration.Duration)) {
			a.recentlyIn[j.workload.Namespace]++
		}
	}
	order(waiting)
	for _, j := range waiting {
		if reason, message := a.blockedBy(j); reason != "" {
			j.wait(scheduling.StepArbitration, reason, "%s", message)
			continue
		}
		usage, _ := p.reports[j.pod.Node].Usage(j.pod)
		source := j.next.Source
		source.Replicas, source.MilliCPU, source.MemoryBytes = int32(j.workload.replicas), usage.MilliCPU, usage.Memory
		j.next.Phase = scheduling.MigrationRunning
		j.done(scheduling.StepArbitration, "Passed", "no limit blocks it")
		a.count(j)
		j.workload.recent++
		a.recentlyIn[j.workload.Namespace]++
		j.action = p.advance(j)
	}
}

// order applies the four rules, of which the later ones dominate: the newest job; the least important pod;
// a workload's jobs together; the workloads with more jobs running.
func order(waiting []*job) {
	slices.SortStableFunc(waiting, func(a, b *job) int {
		return cmp.Or(a.pod.Rank().Compare(b.pod.Rank()), b.CreationTimestamp.Compare(a.CreationTimestamp.Time))
	})
	first := map[*workload]int{}
	for i, j := range slices.Backward(waiting) {
		first[j.workload] = i
	}
	slices.SortStableFunc(waiting, func(a, b *job) int {
		return cmp.Or(cmp.Compare(len(b.workload.running), len(a.workload.running)), cmp.Compare(first[a.workload], first[b.workload]))
	})
}

func (a *arbiter) count(j *job) {
	a.total++
	a.leaving[j.next.Source.NodeName]++
	a.arriving[state.TargetOf(j.PodMigrationJob)]++
	a.namespaces[j.workload.Namespace]++
	a.pods[j.next.Source.UID] = true
	j.workload.running = append(j.workload.running, j)
}

// blockedBy returns the limit that blocks a job, or nothing. A message has no running counts, so that it seldom changes.
func (a *arbiter) blockedBy(j *job) (reason, message string) {
	m, w, from, to := &a.config.Migration, j.workload, j.pod.Node, j.Spec.TargetNode
	reached := func(count int, limit uint32) bool { return limit > 0 && count >= int(limit) }
	rate, period := m.WorkloadRate(w.replicas)
	namespaceRate := &m.ObjectLimiters.Namespace
	if reason, message := a.suspended(j); reason != "" {
		return reason, message
	}
	switch {
	case a.pods[j.pod.UID]:
		return "PodMigrating", "another job is moving the pod"
	case !a.gangs.CanSpare(j.pod):
		return reasonGangMinimum, gangMinimum
	case reached(a.total, m.MaxMigratingGlobally):
		return "MaxMigratingGlobally", fmt.Sprintf("the cluster is at its limit of %d running jobs", m.MaxMigratingGlobally)
	case reached(a.namespaces[w.Namespace], m.MaxMigratingPerNamespace):
		return "MaxMigratingPerNamespace",
			fmt.Sprintf("namespace %s is at its limit of %d running jobs", w.Namespace, m.MaxMigratingPerNamespace)
	case len(w.running) >= m.MaxMigratingPerWorkload.Of(w.replicas):
		return "MaxMigratingPerWorkload", fmt.Sprintf("%s is at its limit of %d running jobs", w, m.MaxMigratingPerWorkload.Of(w.replicas))
	case j.costsAReplica() && !a.canSpare(w, 1+w.pendingEvictions()):
		return reasonUnavailable, a.describeUnavailable(w)
	case from != "" && reached(a.leaving[from], m.MaxMigratingPerNode):
		return "MaxMigratingPerNode", fmt.Sprintf("node %s is at its limit of %d pods leaving", from, m.MaxMigratingPerNode)
	case to != "" && reached(a.arriving[to], m.MaxMigratingPerNode):
		return "MaxMigratingPerNode", fmt.Sprintf("node %s is at its limit of %d pods arriving", to, m.MaxMigratingPerNode)
	case m.ObjectLimiters.Workload != config.Rate{} && w.recent >= rate:
		return "WorkloadRate", fmt.Sprintf("%s is at its limit of %d jobs in %v (objectLimiters.workload)", w, rate, period)
	case reached(a.recentlyIn[w.Namespace], uint32(namespaceRate.MaxMigrating.IntVal)):
		return "NamespaceRate", fmt.Sprintf("namespace %s is at its limit of %d jobs in %v (objectLimiters.namespace)",
			w.Namespace, namespaceRate.MaxMigrating.IntVal, namespaceRate.Duration.Duration)
	case slices.ContainsFunc(w.running, j.contendsWith) || (j.reserves() && from != "" && w.placed() < w.replicas):
		return "WaitForReplacement",
			fmt.Sprintf("%s has a pod yet to be placed, and one pod could take the reservation meant for another", w)
	default:
		return "", ""
	}
}

// contendsWith reports whether one job's replacement could take the other's reservation. A reservation
// is for any new pod of the controller, since a replacement's name is not known beforehand.
func (j *job) contendsWith(other *job) bool {
	return (j.reserves() || other.reserves()) && other.next.PodRef == nil
}

// suspended says why a job may neither start nor evict, whatever the other jobs do.
func (p *pass) suspended(j *job) (reason, message string) {
	from, to := j.next.Source.NodeName, j.Spec.TargetNode
	needsSourceReport := !p.notReady(from) || !config.ActsOnNotReadyNodes(j.Annotations[extension.AnnotationEvictTrigger])
	switch {
	case j.Spec.Paused:
		return reasonPaused, paused
	case p.config.DryRun:
		return "DryRun", "the descheduler is configured with dryRun"
	case j.byPolicy() && ((needsSourceReport && !p.fresh(from)) || (to != "" && !p.fresh(to))):
		return "StaleMetrics", "a policy planned it, and the report of one of its nodes has since expired"
	default:
		return "", ""
	}
}

const (
	reasonUnavailable = "MaxUnavailablePerWorkload"
	reasonGangMinimum = "GangMinimum"
	gangMinimum       = "the pod's gang has no running pod beyond its minimum, or its PodGroup cannot be read"
	reasonPaused      = "Paused"
	paused            = "spec.paused is true"
)

// pendingEvictions counts the ready pods that running jobs are still to evict. Those evicted in this pass are no longer in ready.
func (w *workload) pendingEvictions() (pods int) {
	for _, j := range w.running {
		if j.costsAReplica() && j.action != Evict {
			pods++
		}
	}
	return pods
}

func (p *pass) canSpare(w *workload, pods int) bool {
	return w.replicas-w.ready+pods <= p.config.Migration.MaxUnavailablePerWorkload.Of(w.replicas)
}

func (p *pass) describeUnavailable(w *workload) string {
	return fmt.Sprintf("%s is at its limit of %d unready or migrating pods of %d",
		w, p.config.Migration.MaxUnavailablePerWorkload.Of(w.replicas), w.replicas)
}
