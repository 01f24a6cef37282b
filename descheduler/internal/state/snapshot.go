package state

import (
	"cmp"
	"sync"
	"time"

	"headroom.dev/headroom/apis/extension"
	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	"headroom.dev/headroom/internal/cluster"
)

// Snapshot is the cluster at one moment. Its lists are in no order, and nothing in them may be changed.
type Snapshot struct {
	Now          time.Time
	Nodes        []*Node
	Reports      []*Report
	Pods         []*Pod
	Scales       []Scale
	PodGroups    []PodGroup
	Jobs         []*scheduling.PodMigrationJob
	Reservations []*scheduling.Reservation
}

// Scale is how many replicas a Deployment, ReplicaSet or StatefulSet should have.
type Scale struct {
	Workload Workload
	Replicas int
}

// PodOf names a job's pod.
func PodOf(job *scheduling.PodMigrationJob) cluster.Key {
	return cluster.Key{Namespace: job.Spec.PodRef.Namespace, Name: job.Spec.PodRef.Name}
}

// WorkloadOf returns the workload of a job's pod, which is known once the job has a source.
func WorkloadOf(job *scheduling.PodMigrationJob) (w Workload) {
	if source := job.Status.Source; source != nil {
		w = Workload{job.Spec.PodRef.Namespace, extension.Workload{Kind: source.WorkloadKind, Name: source.WorkloadName}}
	}
	return w
}

// TargetOf returns the node that a job's pod is bound for, if one is known.
func TargetOf(job *scheduling.PodMigrationJob) string {
	return cmp.Or(job.Status.NodeName, job.Spec.TargetNode)
}

// Replicas returns a function that says how many pods a workload should have. Without a Scale, that is how many it has.
func (s *Snapshot) Replicas() func(Workload) int {
	scales, counted := make(map[Workload]int, len(s.Scales)), sync.OnceValue(s.countPods)
	for _, scale := range s.Scales {
		scales[scale.Workload] = scale.Replicas
	}
	return func(w Workload) int {
		if replicas, scaled := scales[w]; scaled || w == (Workload{}) {
			return replicas
		}
		return counted()[w]
	}
}

func (s *Snapshot) countPods() map[Workload]int {
	counted := map[Workload]int{}
	for _, pod := range s.Pods {
		if pod.Live() {
			counted[pod.Workload]++
		}
	}
	// An evicted pod still counts, though its replacement may not exist yet.
	for _, job := range s.Jobs {
		if job.Status.Source != nil && job.Status.Evicted() && !job.Status.Phase.Finished() {
			w := WorkloadOf(job)
			counted[w] = max(counted[w], int(job.Status.Source.Replicas))
		}
	}
	return counted
}

// JobPods returns the pods that jobs name, by name. Use IsPodOf to tell such a pod from a later one of the same name.
func (s *Snapshot) JobPods() map[cluster.Key]*Pod {
	jobPods := make(map[cluster.Key]*Pod, len(s.Jobs))
	for _, job := range s.Jobs {
		jobPods[PodOf(job)] = nil
	}
	for _, pod := range s.Pods {
		if _, named := jobPods[pod.Key]; named {
			jobPods[pod.Key] = pod
		}
	}
	return jobPods
}

// IsPodOf reports whether a pod of the name that a job gives is the very pod that the job is about.
func IsPodOf(job *scheduling.PodMigrationJob, pod *Pod) bool {
	switch {
	case pod == nil:
		return false
	case job.Status.Source != nil:
		return pod.UID == job.Status.Source.UID
	case job.Spec.PodRef.UID != "":
		return pod.UID == job.Spec.PodRef.UID
	default:
		return !pod.Created.After(job.CreationTimestamp.Time)
	}
}

// CountsSince reports whether a job started after a time, and has disturbed its workload or still may.
func CountsSince(job *scheduling.PodMigrationJob, since time.Time) bool {
	status := &job.Status
	return status.Done(scheduling.StepArbitration) && status.Condition(scheduling.StepArbitration).LastTransitionTime.After(since) &&
		(status.Evicted() || !status.Phase.Finished())
}
