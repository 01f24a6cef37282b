package state

import (
	"slices"
	"time"
	"unique"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/internal/cluster"
)

// Node is the record of a node. It never changes.
type Node struct {
	// Node has only the name, labels and spec.
	*corev1.Node
	Ready bool
	// Capacity is what usage is set against: the allocatable before any amplification.
	Capacity    extension.Amount
	Allocatable extension.Amount
	// Other is the allocatable of everything but cpu and memory.
	Other extension.Amounts
}

// NewNode keeps what the descheduler needs of a node.
func NewNode(node *corev1.Node) *Node {
	// The manager writes the annotation, and reports one that cannot be read.
	capacity, _ := extension.KubeletAllocatable(node)
	return &Node{
		Node: &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: intern(node.Name), Labels: node.Labels}, Spec: node.Spec},
		Ready: slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		}),
		Capacity:    capacity,
		Allocatable: extension.Native(node.Status.Allocatable),
		Other:       otherResources(node.Status.Allocatable),
	}
}

// Report is the record of a NodeMetric. It never changes.
type Report struct {
	Node string
	// Updated is zero if the report lacks a figure that the node's load is made of.
	Updated time.Time
	// NonPodUsage is that of the system and of host applications.
	NonPodUsage  extension.Amount
	Interference []slo.Interference

	pods []podUsage
}

type podUsage struct {
	key unique.Handle[cluster.Key]
	extension.Amount
}

// NewReport keeps what the descheduler needs of a NodeMetric.
func NewReport(metric *slo.NodeMetric) *Report {
	full := cluster.NewReport(metric, time.Time{})
	r := &Report{
		Node:         intern(metric.Name),
		NonPodUsage:  full.System.Amount,
		Interference: metric.Status.Interference,
		pods:         make([]podUsage, 0, len(full.Pods)),
	}
	if full.System.Complete {
		r.Updated = full.Updated
	}
	for _, application := range full.Applications {
		r.NonPodUsage = r.NonPodUsage.Add(application.Amount)
	}
	for _, pod := range full.Pods {
		if pod.Complete {
			r.pods = append(r.pods, podUsage{unique.Make(pod.Key), pod.Amount})
		}
	}
	return r
}

// Fresh reports whether a report exists and is recent. One from far in the future never ages, so it is not.
func (r *Report) Fresh(now time.Time, expiry time.Duration) bool {
	return r != nil && !r.Updated.IsZero() && now.Sub(r.Updated).Abs() <= expiry
}

// Pods returns how many pods were measured.
func (r *Report) Pods() int { return len(r.pods) }

// Usage returns a pod's measured use. A pod made after the report only shares a name with the one measured.
func (r *Report) Usage(pod *Pod) (usage extension.Amount, measured bool) {
	if r == nil || pod.Created.After(r.Updated) {
		return usage, false
	}
	i := slices.IndexFunc(r.pods, func(p podUsage) bool { return p.key == pod.key })
	if i < 0 {
		return usage, false
	}
	return r.pods[i].Amount, true
}
