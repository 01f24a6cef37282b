// Package state is what the descheduler knows of the cluster: a small record of each object, and snapshots of them all.
package state

import (
	"slices"
	"time"
	"unique"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/cluster"
)

// Workload is a workload in a namespace.
type Workload struct {
	Namespace string
	extension.Workload
}

func (w Workload) String() string { return w.Kind + " " + w.Namespace + "/" + w.Name }

// Pod is the record of a pod. It never changes.
type Pod struct {
	Gist
	Node string
	cluster.Key
	UID      types.UID
	Workload Workload
	// OwnerKind is the kind of its controller, and empty for a bare pod.
	OwnerKind string
	Labels    cluster.Labels
	Scheduler string
	// Reservation is the UID of the one that the scheduler placed it in.
	Reservation types.UID

	Phase corev1.PodPhase
	// Reason is the status's, such as Evicted.
	Reason string
	// Troubled lists the containers that have restarted or are not running.
	Troubled []Container

	Class         extension.PriorityClass
	Priority      int32
	QoS           extension.QoSClass
	KubernetesQoS corev1.PodQOSClass
	Terms         extension.MigrationTerms
	// TermsErr says which of its terms cannot be read or met.
	TermsErr                     error
	Static, LocalStorage, HasPVC bool
	// HasClaims is true if it has resourceClaims, for which no plan checks and no reservation holds a device.
	HasClaims bool

	Placement
}

// Gist is what a plan reads of every pod, and not only of those that might move.
type Gist struct {
	Created            time.Time
	key                unique.Handle[cluster.Key]
	Ready, Terminating bool
	// Ended is true if it has run to its end, and so holds nothing.
	Ended, Prod bool
	// Choosy is true if it shuns some pods.
	Choosy bool
	Demand
}

// Demand is what a pod requests.
type Demand struct {
	// Request is its cpu and memory, Lent its batch and mid resources, and Other everything but cpu and memory.
	Request, Lent extension.Amount
	Other         []Quantity
}

// DemandOf reads requests. The older spelling of batch resources draws on the newer.
func DemandOf(requests corev1.ResourceList) Demand {
	d := Demand{extension.Native(requests), extension.Lent(requests), others(requests)}
	for i := range d.Other {
		switch name := &d.Other[i].Name; *name {
		case extension.LegacyBatchCPU:
			*name = extension.BatchCPU
		case extension.LegacyBatchMemory:
			*name = extension.BatchMemory
		}
	}
	return d
}

// Quantity is a whole amount of a resource.
type Quantity struct {
	Name  corev1.ResourceName
	Value int64
}

// Container is the state of a container.
type Container struct {
	Init     bool
	Restarts int32
	// Reason says why it waits or has ended.
	Reason   string
	ExitCode *int32
}

// Placement is what a pod asks of a node, besides resources.
type Placement struct {
	NodeSelector map[string]string
	NodeAffinity *corev1.NodeAffinity
	Tolerations  []corev1.Toleration
	// Shuns selects the pods of its namespace that it must not share a node with.
	Shuns []labels.Selector
}

// NewPod keeps what the descheduler needs of a pod.
func NewPod(pod *corev1.Pod) *Pod {
	namespace, workload := intern(pod.Namespace), extension.WorkloadOf(pod)
	p := &Pod{
		Key: cluster.Key{Namespace: namespace, Name: pod.Name}, UID: pod.UID, Node: intern(pod.Spec.NodeName),
		Workload: Workload{namespace, extension.Workload{Kind: intern(workload.Kind), Name: intern(workload.Name)}},
		Labels:   intern(cluster.Labels(labels.Set(pod.Labels).String())), Scheduler: intern(pod.Spec.SchedulerName),
		Phase: intern(pod.Status.Phase), Reason: pod.Status.Reason,
		Troubled: slices.Concat(troubled(pod.Status.InitContainerStatuses, true), troubled(pod.Status.ContainerStatuses, false)),
		Class:    extension.Priority(pod), QoS: extension.QoS(pod), KubernetesQoS: intern(extension.KubernetesQoS(pod)),
		HasClaims: len(pod.Spec.ResourceClaims) > 0, Placement: placementOf(pod),
	}
	p.Gist = Gist{
		Created: pod.CreationTimestamp.Time, key: unique.Make(p.Key), Terminating: pod.DeletionTimestamp != nil,
		Ready: slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		}),
		Ended: p.Phase == corev1.PodSucceeded || p.Phase == corev1.PodFailed, Prod: p.Class == extension.PriorityProd, Choosy: len(p.Shuns) > 0,
		Demand: DemandOf(extension.PodRequests(pod)),
	}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		p.OwnerKind = intern(owner.Kind)
	}
	if pod.Spec.Priority != nil {
		p.Priority = *pod.Spec.Priority
	}
	// Only the scheduler may write it, so one that cannot be read is as good as none.
	taken, _ := extension.ReadReservationAllocated(pod)
	p.Reservation = taken.UID
	p.Terms, p.TermsErr = extension.ReadMigrationTerms(pod.Labels, pod.Annotations)
	_, p.Static = pod.Annotations[corev1.MirrorPodAnnotationKey]
	for i := range pod.Spec.Volumes {
		volume := &pod.Spec.Volumes[i]
		p.LocalStorage = p.LocalStorage || volume.EmptyDir != nil || volume.HostPath != nil
		p.HasPVC = p.HasPVC || volume.PersistentVolumeClaim != nil || volume.Ephemeral != nil
	}
	return p
}

// Live reports whether the pod counts as one of its workload's replicas.
func (g *Gist) Live() bool { return !g.Terminating && !g.Ended }

func (p *Pod) String() string { return p.Namespace + "/" + p.Name }

func others(list corev1.ResourceList) (quantities []Quantity) {
	for name, quantity := range list {
		if name != corev1.ResourceCPU && name != corev1.ResourceMemory && quantity.Sign() > 0 {
			quantities = append(quantities, Quantity{intern(name), quantity.Value()})
		}
	}
	return quantities
}

func troubled(statuses []corev1.ContainerStatus, init bool) (containers []Container) {
	for i := range statuses {
		c := Container{Init: init, Restarts: statuses[i].RestartCount}
		if waiting := statuses[i].State.Waiting; waiting != nil {
			c.Reason = waiting.Reason
		} else if ended := statuses[i].State.Terminated; ended != nil {
			c.Reason, c.ExitCode = ended.Reason, new(ended.ExitCode)
		}
		if c != (Container{Init: init}) {
			containers = append(containers, c)
		}
	}
	return containers
}

func placementOf(pod *corev1.Pod) Placement {
	p := Placement{NodeSelector: pod.Spec.NodeSelector, Tolerations: pod.Spec.Tolerations}
	affinity := pod.Spec.Affinity
	if affinity == nil {
		return p
	}
	p.NodeAffinity = affinity.NodeAffinity
	if affinity.PodAntiAffinity != nil {
		for _, term := range affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
			if selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector); err == nil && len(term.Namespaces) == 0 {
				p.Shuns = append(p.Shuns, selector)
			}
		}
	}
	return p
}

// intern shares one copy of a string that many records hold.
func intern[S ~string](text S) S { return unique.Make(text).Value() }
