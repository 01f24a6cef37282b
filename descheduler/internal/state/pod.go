// Package state is what the descheduler knows of the cluster: a small record of each object, and snapshots of them all.
package state

import (
	"slices"
	"time"
	"unique"

	"k8s.io/utils/ptr"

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
	Node               string
	Created            time.Time
	Ready, Terminating bool
	// Ended is true if it has succeeded or failed, and so takes no resources.
	Ended, Prod bool
	// key is Key, interned, for looking the pod up in a Report.
	key      unique.Handle[cluster.Key]
	Requests Requests
	// Gang is nil for a pod that is in none.
	Gang *Membership
	Placement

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
	// Containers lists only those that have restarted or are not running.
	Containers []Container

	Class         extension.PriorityClass
	Priority      int32
	QoS           extension.QoSClass
	KubernetesQoS corev1.PodQOSClass
	// Eviction is what its labels and annotations say about evicting it, and EvictionErr which of them is unusable.
	Eviction                     extension.MigrationSettings
	EvictionErr                  error
	Static, LocalStorage, HasPVC bool
	// HasClaims is true if it has resourceClaims. No plan checks those, and no Reservation reserves a device for them.
	HasClaims bool
}

// Requests is what a pod requests.
type Requests struct {
	// Native is its cpu and memory, and Lent its batch and mid resources.
	Native, Lent extension.Amount
	// Other is everything but cpu and memory, in whole units.
	Other extension.Amounts
}

// RequestsOf converts a list of requests.
func RequestsOf(list corev1.ResourceList) Requests {
	return Requests{extension.Native(list), extension.Lent(list), otherResources(list)}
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
	// AntiAffinity is its required pod anti-affinity.
	AntiAffinity []AntiAffinityTerm
}

// AntiAffinityTerm selects the pods that may not share a value of a node label with the term's own pod.
type AntiAffinityTerm struct {
	TopologyKey string
	selector    labels.Selector
	// namespaces is nil for all namespaces.
	namespaces []string
}

// Matches reports whether the term selects a pod.
func (t *AntiAffinityTerm) Matches(pod *Pod) bool {
	return (t.namespaces == nil || slices.Contains(t.namespaces, pod.Namespace)) && t.selector.Matches(&pod.Labels)
}

// NewPod keeps what the descheduler needs of a pod.
func NewPod(pod *corev1.Pod) *Pod {
	key := cluster.Key{Namespace: intern(pod.Namespace), Name: pod.Name}
	workload, class := extension.WorkloadOf(pod), extension.Priority(pod)
	p := &Pod{
		Node:    intern(pod.Spec.NodeName),
		Created: pod.CreationTimestamp.Time,
		Ready: slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		}),
		Terminating: pod.DeletionTimestamp != nil,
		Ended:       extension.Ended(pod),
		Prod:        class == extension.PriorityProd,
		key:         unique.Make(key),
		Requests:    RequestsOf(extension.PodRequests(pod)),
		Gang:        membershipOf(pod),
		Placement:   placementOf(pod),

		Key:       key,
		UID:       pod.UID,
		Workload:  Workload{key.Namespace, extension.Workload{Kind: intern(workload.Kind), Name: intern(workload.Name)}},
		Labels:    intern(cluster.Labels(labels.Set(pod.Labels).String())),
		Scheduler: intern(pod.Spec.SchedulerName),
		Phase:     intern(pod.Status.Phase),
		Reason:    pod.Status.Reason,
		Containers: slices.Concat(
			restartedOrStopped(pod.Status.InitContainerStatuses, true),
			restartedOrStopped(pod.Status.ContainerStatuses, false)),

		Class:         class,
		Priority:      ptr.Deref(pod.Spec.Priority, 0),
		QoS:           extension.QoS(pod),
		KubernetesQoS: intern(extension.KubernetesQoS(pod)),
		HasClaims:     len(pod.Spec.ResourceClaims) > 0,
	}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		p.OwnerKind = intern(owner.Kind)
	}
	// Only the scheduler may write it, so one that cannot be read is as good as none.
	taken, _ := extension.ReadReservationAllocated(pod)
	p.Reservation = taken.UID
	p.Eviction, p.EvictionErr = extension.ReadMigrationSettings(pod.Labels, pod.Annotations)
	_, p.Static = pod.Annotations[corev1.MirrorPodAnnotationKey]
	for i := range pod.Spec.Volumes {
		volume := &pod.Spec.Volumes[i]
		p.LocalStorage = p.LocalStorage || volume.EmptyDir != nil || volume.HostPath != nil
		p.HasPVC = p.HasPVC || volume.PersistentVolumeClaim != nil || volume.Ephemeral != nil
	}
	return p
}

// Live reports whether the pod counts as one of its workload's replicas.
func (p *Pod) Live() bool { return !p.Terminating && !p.Ended }

// otherResources returns nil for the many pods that request only cpu and memory.
func otherResources(list corev1.ResourceList) (other extension.Amounts) {
	for name, quantity := range list {
		if name == corev1.ResourceCPU || name == corev1.ResourceMemory || quantity.Sign() <= 0 {
			continue
		}
		if other == nil {
			other = extension.Amounts{}
		}
		other[intern(name)] = quantity.Value()
	}
	return other
}

func restartedOrStopped(statuses []corev1.ContainerStatus, init bool) (containers []Container) {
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
	if affinity.PodAntiAffinity == nil {
		return p
	}
	for _, term := range affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
		selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
		if err != nil {
			continue
		}
		namespaces := term.Namespaces
		if term.NamespaceSelector != nil {
			// Namespaces' labels are not cached. Taking all to match can cost a move, but never strands a pod.
			namespaces = nil
		} else if len(namespaces) == 0 {
			namespaces = []string{intern(pod.Namespace)}
		}
		p.AntiAffinity = append(p.AntiAffinity, AntiAffinityTerm{intern(term.TopologyKey), selector, namespaces})
	}
	return p
}

// intern shares one copy of a string between many records.
func intern[S ~string](text S) S { return unique.Make(text).Value() }
