package quotas

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
	sigs "headroom.dev/headroom/apis/sigs/v1alpha1"
	"headroom.dev/headroom/internal/podquota"
)

// CheckResize says why a running pod cannot grow in place, which the scheduler has no say in.
// It goes by the use that the scheduler last published.
func CheckResize(old, pod *corev1.Pod, all []sigs.ElasticQuota) error {
	growth := growthOf(old, pod)
	if old.Spec.NodeName == "" || len(growth) == 0 {
		return nil
	}
	quotas := index{}
	for i := range all {
		if all[i].Name != extension.RootQuota {
			quotas.add(&all[i])
		}
	}
	branch := quotas.branch(podquota.Name(quotas, pod.Namespace, pod.Labels[extension.LabelQuotaName]))
	preemptible, _ := extension.Preemptible(pod.Labels)
	for _, r := range slices.Sorted(maps.Keys(growth)) {
		for _, b := range boundsOn(r, branch, preemptible) {
			if growth[r] > b.limit-b.used {
				more := extension.QuotaQuantity(r, growth[r])
				used, limit := extension.QuotaQuantity(r, b.used), extension.QuotaQuantity(r, b.limit)
				return fmt.Errorf("the resize needs %s more %s, and the %s of quota %s use %s of its %s of %s; "+
					"ask for less, or raise spec.%s.%s",
					&more, r, b.pods, b.quota, &used, b.field, &limit, b.field, r)
			}
		}
	}
	return nil
}

// growthOf compares the new spec with what the pod is charged now, which a resize that is still under way may have raised.
func growthOf(old, pod *corev1.Pod) extension.Amounts {
	charged := extension.QuotaCharge(extension.PodRequests(old))
	growth := extension.Amounts{}
	for r, units := range extension.QuotaCharge(extension.DesiredRequests(pod)) {
		if units > charged[r] {
			growth[r] = units - charged[r]
		}
	}
	return growth
}

// bound is a quota's min or max in one resource, and the use that counts against it.
type bound struct {
	quota, field, pods string
	limit, used        int64
}

func boundsOn(r corev1.ResourceName, branch []*quota, preemptible bool) (bounds []bound) {
	if len(branch) == 0 {
		return nil
	}
	_, limited := branch[len(branch)-1].max[r]
	shared := limited && !extension.BuiltInQuota(branch[0].Name)
	for _, q := range branch {
		used := extension.QuotaLimits(q.Status.Used)[r]
		if limit, has := q.max[r]; has {
			bounds = append(bounds, bound{q.Name, "max", "pods", limit, used})
		}
		// With a weight of 0 it does not borrow.
		if weight, has := extension.QuotaLimits(q.Weight)[r]; shared && has && weight == 0 {
			bounds = append(bounds, bound{q.Name, "min", "pods", q.min[r], used})
		}
	}
	if !shared || preemptible {
		return bounds
	}
	own := branch[0]
	nonPreemptible, _ := extension.ReadNonPreemptibleUsed(own.Annotations)
	return append(bounds, bound{own.Name, "min", "non-preemptible pods", own.min[r], extension.QuotaLimits(nonPreemptible)[r]})
}
