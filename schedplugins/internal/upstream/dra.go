package upstream

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/features"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
)

// WatchesResourceClaims reports whether kube-scheduler has informers for ResourceClaims and DeviceClasses.
func WatchesResourceClaims() bool {
	return utilfeature.DefaultFeatureGate.Enabled(features.DynamicResourceAllocation)
}

// RunDynamicResourcesPostFilter runs the PostFilter of a profile's own DynamicResources plugin, if its PreFilter has run.
// The status is Unschedulable or an error.
func RunDynamicResourcesPostFilter(
	ctx context.Context, handle fwk.Handle, state fwk.CycleState, pod *corev1.Pod, statuses fwk.NodeToStatusReader,
) *fwk.Status {
	profile, isFramework := handle.(framework.Framework)
	if _, err := state.Read(names.DynamicResources); err == nil && isFramework {
		// This is the only list in which a framework shows its plugins themselves.
		for _, plugin := range profile.EnqueueExtensions() {
			if postFilter, ok := plugin.(fwk.PostFilterPlugin); ok && plugin.Name() == names.DynamicResources {
				_, status := postFilter.PostFilter(ctx, state, pod, statuses)
				return status
			}
		}
	}
	return fwk.NewStatus(fwk.Unschedulable)
}
