// Package inventory keeps an immutable view of what is on the node: its objects from
// the API server, joined to their cgroups and to the machine.
//
// The view outlives the API server and the koordlet. It starts from a checkpoint, and a pod
// stays in it for as long as its cgroup exists, whatever has become of its object.
package inventory

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/apis/extension"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/hooks"
	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/internal/topology"
	"headroom.dev/headroom/koordlet/internal/collect/kubelet"
)

// Snapshot is the node at one moment. Nothing in it is changed afterwards.
type Snapshot struct {
	// Synced is false while pods or settings may be missing because the API server has never answered. What is absent
	// from such a snapshot must not be taken as removed.
	Synced bool

	// Node and Metric are nil until known. Metric has no status.
	Node   *corev1.Node
	Metric *slo.NodeMetric
	// SLO is the spec of the node's NodeSLO (its colocation settings), with its defaults filled in.
	SLO slo.NodeSLOSpec

	Machine
	// CgroupLayout is where the kubelet keeps kubepods and its QoS class cgroups.
	CgroupLayout cgroup.Layout
	// Pods is in order of namespace and name. It leaves out finished pods whose cgroups are gone.
	Pods     []*Pod
	HostApps []HostApp
	// FinishedPods are those that Pods leaves out, by the kubelet's UID.
	FinishedPods map[types.UID]*corev1.Pod
	// UnknownPods are the cgroups of pods that are not in Pods, such as a static pod that has no mirror pod yet.
	UnknownPods []cgroup.Path
	// Subgroups is those of all Pods.
	Subgroups map[cgroup.Path]cgroup.Path
	// NodeInfo is what the container runtime hooks need to know about the node, such as which CPUs each QoS class may
	// use.
	NodeInfo hooks.Node
	// Problems lists what was left out of the node's annotations and settings, and why.
	Problems []error

	byUID      map[types.UID]*Pod
	superseded chan struct{}
}

// Machine is the hardware, and what the kubelet does with it.
type Machine struct {
	Topology      *topology.Topology
	CPUState      kubelet.CPUState
	KubeletConfig kubelet.Config
}

// Pod is a pod's object, with only the fields that trimPod keeps, and its cgroups.
type Pod struct {
	*corev1.Pod
	// Info is what the container runtime hooks need to know about the pod. Its UID is the kubelet's, which for a static
	// pod is not the mirror pod's.
	Info *hooks.Pod
	// Cgroup is "" until the kubelet makes it.
	Cgroup cgroup.Path
	// Containers are those that have a cgroup, init containers and sidecars included.
	Containers []Container
	// OtherCgroups are the rest of Cgroup's children: the sandbox, and containers that the status does not name yet.
	OtherCgroups []cgroup.Path
	// Subgroups has the child cgroup in which crun runs a container, and repeats its limits, by the container's cgroup.
	Subgroups map[cgroup.Path]cgroup.Path
	// Sandboxed says that the containers run inside a virtual machine or a sandbox, as under Kata and gVisor. What is set
	// on their own cgroups, if they have any, has no effect.
	Sandboxed bool
}

// Container is a running container.
type Container struct {
	Name string
	// ID is the runtime's, without a scheme.
	ID     string
	Cgroup cgroup.Path
}

// LeafCgroups returns every cgroup that contains the pod's processes.
func (p *Pod) LeafCgroups() []cgroup.Path {
	leaves := make([]cgroup.Path, 0, len(p.Containers)+len(p.OtherCgroups))
	for _, container := range p.Containers {
		leaves = append(leaves, container.Cgroup)
	}
	return append(leaves, p.OtherCgroups...)
}

// HostApp is a host application: a process outside Kubernetes that the NodeSLO lists.
type HostApp struct {
	Spec     slo.HostApplicationSpec
	Name     string
	QoS      extension.QoSClass
	Priority extension.PriorityClass
	// Cgroup is "" while the application's unit is not running. One given by path may not exist.
	Cgroup cgroup.Path
}

// Pod finds a pod by the kubelet's UID for it, or returns nil.
func (s *Snapshot) Pod(uid types.UID) *Pod { return s.byUID[uid] }

// Superseded is closed once there is a newer snapshot.
func (s *Snapshot) Superseded() <-chan struct{} { return s.superseded }
