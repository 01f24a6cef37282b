// Package resources has the scheduler's one map from resource names to amounts.
package resources

import (
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Amounts maps resources to amounts that are not negative. Whoever makes one chooses its units.
type Amounts map[corev1.ResourceName]int64

// Names returns the resources in order.
func (a Amounts) Names() []corev1.ResourceName { return slices.Sorted(maps.Keys(a)) }

// Add adds other to a. A sum that would overflow stays at the largest int64.
func (a Amounts) Add(other Amounts) {
	for name, amount := range other {
		a[name] += min(amount, math.MaxInt64-a[name])
	}
}

// Sub subtracts other from a, and deletes the resources that are used up.
func (a Amounts) Sub(other Amounts) {
	for name, amount := range other {
		a[name] -= amount
		if a[name] <= 0 {
			delete(a, name)
		}
	}
}
