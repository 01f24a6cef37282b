package placement

import (
	"cmp"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/schedplugins/internal/unschedulable"
)

// resolvedDemand is a Demand with the node's policies applied to it.
type resolvedDemand struct {
	*Demand
	options *Options
	// cpus is how many exclusive CPUs the pod gets. bind says whether they fill whole cores or are spread over them,
	// and required whether that is a requirement or a preference.
	cpus      int
	bind      extension.CPUBindPolicy
	required  bool
	exclusive extension.CPUExclusivePolicy // whether to avoid the cores or NUMA nodes of pods with the same policy
	numa      extension.NUMAPolicy
	strategy  extension.AllocateStrategy // whether to prefer full NUMA nodes or empty ones
	// byKubelet means that the kubelet picks the CPUs and NUMA nodes, and we only check that it can.
	byKubelet bool
}

const (
	reasonPolicy   = "node(s) had a CPU or NUMA policy that differs from the pod's"
	reasonTopology = "node(s) had no usable CPU topology"
	reasonKubelet  = "node(s) had a kubelet whose static CPU manager cannot give what the pod needs"
)

// resolve fills in t for a demand on this node.
func (n *Node) resolve(t *resolvedDemand, d *Demand, options *Options) *unschedulable.Reason {
	*t = resolvedDemand{
		Demand:    d,
		options:   options,
		exclusive: d.Spec.PreferredCPUExclusivePolicy,
		strategy:  cmp.Or(n.Policy.strategy, options.NUMAScoring.Strategy),
	}
	if n.Policy.Err != nil && (d.NeedsAllocation() || d.HasDevices()) {
		return unschedulable.Unresolvable("node(s) had a CPU or NUMA setting that cannot be read", "%v", n.Policy.Err)
	}
	kubelet := n.kubelet
	nodeNUMA, podNUMA := cmp.Or(n.Policy.numa, kubelet.numa), d.NUMA.NUMATopologyPolicy
	t.numa = cmp.Or(podNUMA, nodeNUMA)
	if nodeNUMA != extension.NUMANone && t.numa != nodeNUMA {
		return unschedulable.Unresolvable(reasonPolicy, "its NUMA policy is %s and the pod's is %s", nodeNUMA, podNUMA)
	}
	nodeBind, podBind := n.Policy.bind, d.Spec.RequiredCPUBindPolicy
	if kubelet.fullCores {
		nodeBind = extension.BindFullPCPUs
	}
	if d.WantsExclusiveCPUs || nodeBind != extension.BindDefault || kubelet.static && d.kubeletWouldPin {
		t.cpus = d.CPUs
	}
	if t.cpus > 0 {
		if nodeBind != extension.BindDefault && podBind != extension.BindDefault && nodeBind != podBind {
			return unschedulable.Unresolvable(reasonPolicy, "it requires %s and the pod requires %s", nodeBind, podBind)
		}
		t.required = cmp.Or(nodeBind, podBind) != extension.BindDefault
		t.bind = cmp.Or(nodeBind, podBind, d.Spec.PreferredCPUBindPolicy, options.DefaultBind, extension.BindFullPCPUs)
	}

	switch {
	case kubelet.static:
		return t.deferToKubelet(kubelet)
	case n.hasTopology():
		return nil
	case t.cpus == 0 && !t.mustAlign():
		t.numa = extension.NUMANone
		return nil
	case n.Topology == nil:
		return unschedulable.Unresolvable(reasonTopology, "it has no NodeResourceTopology; check that its koordlet runs")
	default:
		return unschedulable.Unresolvable(reasonTopology, "its NodeResourceTopology: %v", n.Topology.Err)
	}
}

// mustAlign reports whether the NUMA policy is one that can reject a pod: Restricted or SingleNUMANode.
func (t *resolvedDemand) mustAlign() bool {
	return t.numa == extension.NUMARestricted || t.numa == extension.NUMASingleNode
}

// deferToKubelet leaves the cpusets of a node to its kubelet, and rejects a pod that needs more than the kubelet
// guarantees.
func (t *resolvedDemand) deferToKubelet(kubelet kubeletPolicy) *unschedulable.Reason {
	t.byKubelet = true
	switch {
	case t.WantsExclusiveCPUs && !t.kubeletWouldPin:
		return unschedulable.Unresolvable(reasonKubelet,
			"it gives CPUs only to Guaranteed pods whose containers all request whole CPUs")
	case t.WantsExclusiveCPUs && t.required && !kubelet.fullCores:
		return unschedulable.Unresolvable(reasonKubelet, "it does not promise %s", t.bind)
	case t.mustAlign() && (t.WantsExclusiveCPUs && t.numa != kubelet.numa ||
		t.NUMA.NUMATopologyPolicy != extension.NUMANone && (t.numa != kubelet.numa || !t.kubeletWouldPin)):
		return unschedulable.Unresolvable(reasonKubelet, "it does not promise %s for this pod", t.numa)
	case !t.kubeletWouldPin:
		t.cpus, t.numa = 0, extension.NUMANone
	default:
		t.numa, t.required = kubelet.numa, kubelet.fullCores
	}
	return nil
}
