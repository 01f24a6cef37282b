// Package batchfit is the BatchResourceFit plugin. Batch and mid resources are extended resources that stand for CPU
// and memory which other pods have requested and leave idle. The plugin fits requests for them to what a node can lend,
// that is, spare, now (extension.Lending.Lendable). That can be less than the node's allocatable, which is not lowered
// below what running pods request.
package batchfit

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/schedplugins/internal/args"
	"headroom.dev/headroom/schedplugins/internal/cluster"
	"headroom.dev/headroom/schedplugins/internal/cycle"
	"headroom.dev/headroom/schedplugins/internal/placement"
	"headroom.dev/headroom/schedplugins/internal/unschedulable"
)

// Name is the plugin's name.
const Name = "BatchResourceFit"

// Plugin is a filter.
type Plugin struct {
	cycle.PluginDefaults
	clusterState *cluster.Cluster
	views        *cluster.Memo[view]
}

// view is what the plugin derives from a node, and caches until the node changes.
type view struct {
	node                *corev1.Node
	lendable, requested placement.Amounts
}

type state struct {
	cycle.RejectionReporter
	request placement.Amounts
}

func (s *state) Clone() fwk.StateData { return s }

// New builds the plugin, which takes no arguments.
func New(_ context.Context, object runtime.Object, _ fwk.Handle, clusterState *cluster.Cluster) (*Plugin, error) {
	return &Plugin{clusterState: clusterState, views: cluster.NewMemo(clusterState, derive)}, args.Decode(Name, object, &args.Meta{})
}

// Name implements fwk.Plugin.
func (*Plugin) Name() string { return Name }

func derive(info fwk.NodeInfo, _ *cluster.NodeState, previous *view) view {
	v := view{node: info.Node(), lendable: previous.lendable, requested: cycle.Amounts(info.GetRequested())}
	if v.node == previous.node {
		return v
	}
	if lending, _ := extension.ReadLending(v.node.Annotations); lending != nil {
		v.lendable = placement.AmountsOf(lending.Schedulable())
		return v
	}
	v.lendable = cycle.Amounts(info.GetAllocatable())
	return v
}

// PreFilter implements fwk.PreFilterPlugin.
func (*Plugin) PreFilter(
	_ context.Context, cs fwk.CycleState, pod *corev1.Pod, _ []fwk.NodeInfo,
) (*fwk.PreFilterResult, *fwk.Status) {
	if extension.Tier(pod) == extension.PriorityNone {
		return nil, cycle.Skip()
	}
	requests := extension.PodRequests(pod)
	batch, mid := extension.Batch(requests), extension.Mid(requests)
	cs.Write(Name, &state{request: placement.Amounts{
		placement.BatchCPU: batch.MilliCPU, placement.BatchMemory: batch.Memory, placement.MidCPU: mid.MilliCPU,
		placement.MidMemory: mid.Memory,
	}})
	return nil, nil
}

// Filter implements fwk.FilterPlugin.
func (p *Plugin) Filter(_ context.Context, cs fwk.CycleState, _ *corev1.Pod, node fwk.NodeInfo) *fwk.Status {
	s, v := cycle.Read[*state](cs, Name), p.views.Of(node)
	reserved := cycle.Reserved(cs, node).Amounts
	for r := placement.BatchCPU; r <= placement.MidMemory; r++ {
		if s.request[r] > max(v.lendable[r]-v.requested[r]-reserved[r], 0) {
			return s.Status(node, unschedulable.New("Insufficient "+string(r.Name()),
				"the pod needs %d and the node can spare %d of which its pods hold %d and Reservations %d",
				s.request[r], v.lendable[r], v.requested[r], reserved[r]))
		}
	}
	return nil
}

// EventsToRegister implements fwk.EnqueueExtensions.
func (p *Plugin) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	return append(p.clusterState.ReservationEvents(),
		cycle.On(fwk.AssignedPod, fwk.Delete),
		cycle.On(fwk.Node, fwk.Add|fwk.UpdateNodeAllocatable|fwk.UpdateNodeAnnotation),
	), nil
}
