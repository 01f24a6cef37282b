package quotas

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"headroom.dev/headroom/apis/extension"
	sigs "headroom.dev/headroom/apis/sigs/v1alpha1"
	"headroom.dev/headroom/internal/podquota"
)

// inForce holds, by name, the quotas that the scheduler goes by.
type inForce map[string]*quota

func (f inForce) add(q *sigs.ElasticQuota) {
	if rival := f[q.Name]; rival == nil || outranks(q, rival.ElasticQuota) {
		f[q.Name], _ = read(q)
	}
}

// outranks chooses the older of two with one name. A built-in one goes by its namespace, which only the scheduler's verdict shows.
func outranks(q, rival *sigs.ElasticQuota) bool {
	valid := func(q *sigs.ElasticQuota) bool {
		return meta.IsStatusConditionTrue(q.Status.Conditions, sigs.QuotaValid)
	}
	if extension.BuiltInQuota(q.Name) && valid(q) != valid(rival) {
		return valid(q)
	}
	return twin(q).Compare(twin(rival)) < 0
}

func twin(q *sigs.ElasticQuota) podquota.Twin {
	return podquota.Twin{Created: q.CreationTimestamp.Time, Namespace: q.Namespace}
}

func (f inForce) NamespaceOf(name string) (string, bool) {
	if q := f[name]; q != nil {
		return q.Namespace, true
	}
	return "", false
}

func (f inForce) Listing(namespace string) (names []string) {
	for name, q := range f {
		if slices.Contains(q.Namespaces, namespace) {
			names = append(names, name)
		}
	}
	return names
}

// branch returns a quota and its ancestors, however those are tangled.
func (f inForce) branch(name string) (branch []*quota) {
	for q := f[name]; q != nil && !slices.Contains(branch, q); q = f[q.Parent] {
		branch = append(branch, q)
	}
	return branch
}
