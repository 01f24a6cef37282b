package quotas

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"headroom.dev/headroom/apis/extension"
	sigs "headroom.dev/headroom/apis/sigs/v1alpha1"
	"headroom.dev/headroom/internal/podquota"
)

// index is the quotas that the scheduler uses, by name. Of several with one name, it uses only one.
type index map[string]*quota

func (x index) add(q *sigs.ElasticQuota) {
	if other := x[q.Name]; other == nil || takesPrecedence(q, other.ElasticQuota) {
		x[q.Name], _ = read(q)
	}
}

// takesPrecedence chooses the older of two with one name. Of a built-in quota the scheduler uses the one in its
// own namespace, which shows only in the condition Valid.
func takesPrecedence(q, other *sigs.ElasticQuota) bool {
	valid := func(q *sigs.ElasticQuota) bool {
		return meta.IsStatusConditionTrue(q.Status.Conditions, sigs.QuotaValid)
	}
	if extension.BuiltInQuota(q.Name) && valid(q) != valid(other) {
		return valid(q)
	}
	return precedenceOf(q).Compare(precedenceOf(other)) < 0
}

func precedenceOf(q *sigs.ElasticQuota) podquota.Precedence {
	return podquota.Precedence{Created: q.CreationTimestamp.Time, Namespace: q.Namespace}
}

// branch returns a quota and its ancestors, and stops at a cycle.
func (x index) branch(name string) (branch []*quota) {
	for q := x[name]; q != nil && !slices.Contains(branch, q); q = x[q.Parent] {
		branch = append(branch, q)
	}
	return branch
}
