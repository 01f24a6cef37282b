// Package reservation decides who may use what Reservations keep, and what their status is. It is pure.
//
// A Reservation is not among its node's pods. What it keeps is what it reserved less what the pods bound
// into it request, so an owner's arrival moves an amount from one to the other in a single step.
package reservation

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/schedplugins/internal/placement"
)

// resources holds positive amounts: millicores of cpu, and whole units of the rest.
type resources map[corev1.ResourceName]int64

// slot is the place that each pod takes among its node's allocatable pods.
const slot = corev1.ResourcePods

// resourcesOf reads a list for one pod.
func resourcesOf(list corev1.ResourceList) resources {
	r := resources{}
	for name, quantity := range list {
		amount := placement.WholeNumber(quantity)
		if known, ok := placement.ResourceNamed(name); ok {
			amount = known.Amount(quantity)
		}
		if amount > 0 {
			r[name] = amount
		}
	}
	r[slot] = 1
	return r
}

// Requests returns what a pod requests, as the stock scheduler counts it.
func Requests(pod *corev1.Pod) corev1.ResourceList {
	return extension.PodRequests(pod)
}

func (r resources) names() []corev1.ResourceName { return slices.Sorted(maps.Keys(r)) }

func (r resources) take(request resources) {
	for name, amount := range request {
		if r[name] -= amount; r[name] <= 0 {
			delete(r, name)
		}
	}
}

// meets reports whether a request has a use for any of r. A slot alone counts only where nothing else is reserved.
func (r resources) meets(request, reserved resources) bool {
	for name := range r {
		if request[name] > 0 && (name != slot || len(reserved) == 1) {
			return true
		}
	}
	return false
}

func (r resources) amounts() (amounts placement.Amounts) {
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
