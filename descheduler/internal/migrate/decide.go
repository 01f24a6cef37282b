// Package migrate takes PodMigrationJobs through arbitration, reservation and eviction. It is pure, and keeps
// nothing between calls: a job's status contains all that is needed to resume it.
package migrate

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"

	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	"headroom.dev/headroom/descheduler/internal/config"
	"headroom.dev/headroom/descheduler/internal/state"
)

const (
	// defaultTTL is for a job that states none.
	defaultTTL = 30 * time.Minute
	// minTTLAfterEviction is for a job whose TTL is short, as the end of a time window makes it.
	minTTLAfterEviction = 5 * time.Minute
	// retention is how long a job is kept beyond its deadline.
	retention = 5 * time.Minute
	// A job that waits for arbitration changes its reason at most every explainEvery, and only maxExplained
	// do in a pass. Otherwise each step of a running job would cost a write for every waiting one.
	explainEvery = 10 * time.Second
	maxExplained = 25
)

// Action is what is done once a step's status is written.
type Action int

// The actions.
const (
	None Action = iota
	Reserve
	Evict
)

// Step is one job's next status and action. The write must come first and must be conditional on
// the job's version: it records the intent, and proves that the job was not paused or aborted.
type Step struct {
	Job    *scheduling.PodMigrationJob
	Status scheduling.PodMigrationJobStatus
	Action Action
}

// Decisions is one pass over all jobs.
type Decisions struct {
	Steps []Step
	// These are to be deleted.
	Expired  []*scheduling.PodMigrationJob
	Unneeded []*scheduling.Reservation
}

// Due reports whether Decide could find anything to do. It spares an idle descheduler the look at every pod.
func Due(c *config.Config, jobs []*scheduling.PodMigrationJob, reservations []*scheduling.Reservation, now time.Time) bool {
	return slices.ContainsFunc(reservations, isOurs) || slices.ContainsFunc(jobs, func(job *scheduling.PodMigrationJob) bool {
		return !job.Status.Phase.Finished() || newlyAborted(job) || expired(&c.Migration, job, now)
	})
}

// Decide works out each job's next step.
func Decide(c *config.Config, s *state.Snapshot) (d Decisions) {
	p := newPass(c, s)
	live := map[types.UID]bool{}
	var waiting []*job
	for _, j := range p.jobs {
		live[j.UID] = !j.Status.Phase.Finished()
		switch {
		case expired(&c.Migration, j.PodMigrationJob, s.Now):
			d.Expired = append(d.Expired, j.PodMigrationJob)
		case newlyAborted(j.PodMigrationJob):
			j.end(scheduling.MigrationAborted, string(scheduling.MigrationAborted), "it was aborted by hand")
		case j.Status.Phase.Finished():
		case !s.Now.Before(deadline(j.PodMigrationJob, j.evicted())):
			j.fail(scheduling.ReasonTimeout, "its ttl of %v ran out; until then: %s",
				ttlOf(j.PodMigrationJob), cmp.Or(j.Status.Message, "not seen"))
		case j.running():
			j.action = p.advance(j)
		case p.examine(j):
			waiting = append(waiting, j)
		}
	}
	p.arbitrate(waiting)

	explained := 0
	for _, j := range p.jobs {
		if j.action == None && equality.Semantic.DeepEqual(&j.Status, &j.next) {
			continue
		}
		if j.next.Phase == scheduling.MigrationPending {
			lastExplained := j.Status.Condition(scheduling.StepArbitration).LastProbeTime.Time
			if explained == maxExplained || s.Now.Sub(lastExplained) < explainEvery {
				continue
			}
			explained++
		}
		d.Steps = append(d.Steps, Step{j.PodMigrationJob, j.next, j.action})
	}
	// Evictions go first, while the snapshot is fresh.
	slices.SortStableFunc(d.Steps, func(a, b Step) int { return cmp.Compare(b.Action, a.Action) })
	for _, reservation := range s.Reservations {
		if isOurs(reservation) && !live[types.UID(reservation.Name)] {
			d.Unneeded = append(d.Unneeded, reservation)
		}
	}
	return d
}

func ttlOf(job *scheduling.PodMigrationJob) time.Duration {
	return cmp.Or(ptr.Deref(job.Spec.TTL, metav1.Duration{}).Duration, defaultTTL)
}

func ttlAfterEviction(job *scheduling.PodMigrationJob) time.Duration {
	return max(ttlOf(job), minTTLAfterEviction)
}

// deadline is when a job fails. An eviction cannot be taken back, so the replacement gets time of its own.
func deadline(job *scheduling.PodMigrationJob, evicted bool) time.Time {
	end := job.CreationTimestamp.Add(ttlOf(job))
	if !evicted {
		return end
	}
	// This is when the pod was evicted or, later, went. An eviction that is not on record may have come at the last moment.
	if at := job.Status.Condition(scheduling.StepEviction).LastProbeTime.Time; job.Status.Evicted() && at.Before(end) {
		end = at
	}
	return end.Add(ttlAfterEviction(job))
}

func newlyAborted(job *scheduling.PodMigrationJob) bool {
	return job.Status.Phase == scheduling.MigrationAborted && job.Status.Reason != string(scheduling.MigrationAborted)
}

// expired reports whether a job can go. The rates are counted from the jobs, so it outlasts them.
func expired(m *config.Migration, job *scheduling.PodMigrationJob, now time.Time) bool {
	rates := max(m.ObjectLimiters.Workload.Duration.Duration, m.ObjectLimiters.Namespace.Duration.Duration)
	return job.Status.Phase.Finished() && now.Sub(deadline(job, job.Status.Evicted())) > retention &&
		!state.CountsSince(job, now.Add(-rates))
}
