package webhook

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/manager/internal/gpus"
)

// checkGPUs refuses a binding that could put two pods on one GPU. It allows what it cannot check.
func (h handlers) checkGPUs(ctx context.Context, r review[corev1.Binding]) error {
	stored := h.Store.Pod(r.Namespace, r.Name)
	if stored != nil && !stored.RequestsVendorGPUs && !gpus.Allocated(r.object.Annotations) {
		return nil
	}
	node := &corev1.Node{}
	hasPlugin := h.Manager.GetClient().Get(ctx, client.ObjectKey{Name: r.object.Target.Name}, node) == nil && gpus.HasDevicePlugin(node)
	if !hasPlugin {
		return nil
	}
	pod := h.unboundPod(ctx, r)
	if pod == nil {
		return nil
	}
	// The Store may not have seen the other scheduler's binding yet.
	onNode, _ := h.podsOn(ctx, node.Name)
	return gpus.CheckBinding(r.object, pod, onNode)
}
