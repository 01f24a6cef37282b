// Package reservation decides which pods may use a Reservation, and what its status is. It does no I/O. A Reservation
// sets resources aside on a node for its owners: the pods that its spec.owners selects.
//
// A Reservation is not among its node's pods. What remains of it is what it reserved, less the requests of the pods
// allocated from it. So when an owner is assumed, an amount moves from the Reservation to the NodeInfo in one step.
package reservation

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"headroom.dev/headroom/schedplugins/internal/placement"
	"headroom.dev/headroom/schedplugins/internal/resources"
)

// podCount is the resource "pods", of which each pod takes one.
const podCount = corev1.ResourcePods

// amountsOf reads the list of one pod: cpu in millicores, and whole units of the rest. It leaves out zeros.
func amountsOf(list corev1.ResourceList) resources.Amounts {
	r := resources.Amounts{}
	for name, quantity := range list {
		amount := placement.WholeNumber(quantity)
		if known, ok := placement.ResourceNamed(name); ok {
			amount = known.Amount(quantity)
		}
		if amount > 0 {
			r[name] = amount
		}
	}
	r[podCount] = 1
	return r
}

// overlaps reports whether a request includes any resource in available. The resource "pods" counts only for a
// Reservation that reserves nothing else.
func overlaps(available, request, reserved resources.Amounts) bool {
	for name := range available {
		if request[name] > 0 && (name != podCount || len(reserved) == 1) {
			return true
		}
	}
	return false
}

// toPlacementAmounts keeps the resources that package placement counts.
func toPlacementAmounts(r resources.Amounts) (amounts placement.Amounts) {
	for name, amount := range r {
		if known, ok := placement.ResourceNamed(name); ok {
			amounts[known] = amount
		}
	}
	return amounts
}

func quantity(name corev1.ResourceName, amount int64) *resource.Quantity {
	if known, ok := placement.ResourceNamed(name); ok {
		return new(known.Quantity(amount))
	}
	return resource.NewQuantity(amount, resource.DecimalSI)
}
