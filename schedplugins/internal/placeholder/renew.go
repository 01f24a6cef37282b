package placeholder

import (
	"context"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
)

// Before Kubernetes 1.37, kube-scheduler notices the nomination of a gated pod only in an update of that pod, and not
// in its first list. So every placeholder is updated when kube-scheduler's Lease changes hands.
const (
	leasePeriod = 2 * time.Second
	// listTime allows for a kube-scheduler that lists pods only once it has the Lease.
	listTime = 30 * time.Second
	// blindPeriod is how often placeholders are updated for a scheduler whose Lease is unknown.
	blindPeriod = time.Minute
)

// renewalFor returns a value that changes whenever placeholders must be updated. lease is nil if there is none.
func renewalFor(lease *coordinationv1.Lease, now time.Time) string {
	if lease == nil || lease.Spec.AcquireTime == nil || lease.Spec.RenewTime == nil {
		return now.Truncate(blindPeriod).UTC().Format(time.RFC3339)
	}
	hasListed := lease.Spec.RenewTime.Sub(lease.Spec.AcquireTime.Time) > listTime
	return fmt.Sprintf("%s/%t", ptr.Deref(lease.Spec.HolderIdentity, ""), hasListed)
}

func (c *Controller) keepRenewing(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if len(c.pods.ListIndexFuncValues(byHolder)) > 0 {
			c.renew(ctx)
		}
	}, leasePeriod)
}

func (c *Controller) renew(ctx context.Context) {
	lease, err := c.client.CoordinationV1().Leases(metav1.NamespaceSystem).Get(ctx, "kube-scheduler", metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err), apierrors.IsForbidden(err), len(c.schedulers) > 1:
		lease = nil
	case err != nil:
		return // it is asked again soon
	}
	renewal := renewalFor(lease, time.Now())

	c.mutex.Lock()
	defer c.mutex.Unlock()
	if renewal != c.renewal {
		c.renewal = renewal
		for uid := range c.holds {
			c.queue.Add(uid)
		}
	}
}
