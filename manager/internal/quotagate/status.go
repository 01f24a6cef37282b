package quotagate

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/manager/internal/quotas"
)

// writeUsage puts the use of lent resources in each ResourceQuota's status.used.
// Kubernetes' quota controller and admission both keep the entries that they do not count.
func (g *gateController) writeUsage(ctx context.Context) {
	api := g.Manager.GetClient()
	var all corev1.ResourceQuotaList
	if api.List(ctx, &all, client.UnsafeDisableDeepCopy) != nil {
		return
	}
	for i := range all.Items {
		stored := &all.Items[i]
		changes := g.usageChanges(stored)
		if len(changes) == 0 {
			continue
		}
		// The patch has only these entries, so it cannot undo what Kubernetes has charged since.
		before := stored.DeepCopy()
		before.Status.Used = nil
		after := before.DeepCopy()
		after.Status.Used = changes
		err := api.Status().Patch(ctx, after, client.MergeFrom(before))
		if client.IgnoreNotFound(err) != nil && ctx.Err() == nil {
			g.Log.Warn("cannot write a ResourceQuota's use", "quota", client.ObjectKeyFromObject(stored), "error", err)
		}
	}
}

func (g *gateController) usageChanges(stored *corev1.ResourceQuota) corev1.ResourceList {
	changes := corev1.ResourceList{}
	for _, limit := range quotas.HardLimits(stored) {
		units, known := g.cache.used(limit.LimitID)
		used := extension.QuotaQuantity(limit.Resource, units)
		if written, has := stored.Status.Used[limit.Resource]; known && (!has || written.Cmp(used) != 0) {
			changes[limit.Resource] = used
		}
	}
	return changes
}
