// Package deallocate is the ClaimDeallocation plugin. DynamicResources' PostFilter frees a ResourceClaim that ties its
// pod to a node which the pod cannot use. Coscheduling and ElasticQuota can end that extension point before it is reached,
// so this plugin calls it first.
//
// Listing DynamicResources first would not do: its PostFilter fails if another plugin has rejected the pod before its
// PreFilter, and that would keep those two from running.
package deallocate

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.dev/headroom/schedplugins/internal/args"
	"headroom.dev/headroom/schedplugins/internal/cluster"
	"headroom.dev/headroom/schedplugins/internal/cycle"
	"headroom.dev/headroom/schedplugins/internal/upstream"
)

// Name is the plugin's name.
const Name = "ClaimDeallocation"

// Plugin runs at PostFilter.
type Plugin struct{ handle fwk.Handle }

// New builds the plugin, which takes no arguments.
func New(_ context.Context, object runtime.Object, handle fwk.Handle, _ *cluster.Cluster) (*Plugin, error) {
	return &Plugin{handle}, args.Decode(Name, object, &args.Meta{})
}

// Name implements fwk.Plugin.
func (*Plugin) Name() string { return Name }

// PostFilter implements fwk.PostFilterPlugin.
func (p *Plugin) PostFilter(
	ctx context.Context, cs fwk.CycleState, pod *corev1.Pod, statuses fwk.NodeToStatusReader,
) (*fwk.PostFilterResult, *fwk.Status) {
	status := upstream.RunDynamicResourcesPostFilter(ctx, p.handle, cs, pod, statuses)
	freedClaim := status.Code() == fwk.Unschedulable && len(status.Reasons()) > 0
	if common := cycle.CommonStateOf(cs); freedClaim && common.PodsToPlace == nil && !common.PreemptByQuota {
		// DynamicResources would be reached, and fail to free the claim again. The claim's update requeues the pod.
		return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable, status.Reasons()...)
	}
	return nil, status
}
