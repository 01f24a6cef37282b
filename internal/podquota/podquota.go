// Package podquota says which ElasticQuota a pod is charged to, for the scheduler and the manager alike.
package podquota

import (
	"cmp"
	"slices"
	"time"

	"headroom.dev/headroom/apis/extension"
)

// Quotas is those that are in force.
type Quotas interface {
	// NamespaceOf returns where the quota of this name is, if there is one.
	NamespaceOf(name string) (namespace string, exists bool)
	// Listing names the quotas that list a namespace, in any order.
	Listing(namespace string) []string
}

// Name returns the quota of a pod in this namespace, with this value of extension.LabelQuotaName.
func Name(quotas Quotas, namespace, label string) string {
	if _, exists := quotas.NamespaceOf(label); exists {
		return label
	}
	if home, exists := quotas.NamespaceOf(namespace); exists && home == namespace {
		return namespace
	}
	if names := quotas.Listing(namespace); len(names) > 0 {
		return slices.Min(names)
	}
	return extension.DefaultQuota
}

// Twin is one of the quotas that share a name.
type Twin struct {
	Created   time.Time
	Namespace string
}

// Compare puts the twin that is in force first: the oldest.
func (t Twin) Compare(other Twin) int {
	return cmp.Or(t.Created.Compare(other.Created), cmp.Compare(t.Namespace, other.Namespace))
}
