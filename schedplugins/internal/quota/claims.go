package quota

import (
	"maps"
	"math"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/schedplugins/internal/resources"
)

// ExtendedResourceNames has each DeviceClass's spec.extendedResourceName, by the class's name. A pod can get such a
// class's devices through a claim or through that resource, so either way counts under both names.
type ExtendedResourceNames map[string]corev1.ResourceName

// classResource is the name under which a ResourceQuota, too, limits the devices of a class.
func classResource(class string) corev1.ResourceName {
	return corev1.ResourceName(class + corev1.ResourceClaimsPerClass)
}

// chargeFor is what some devices of a class count for.
func (n ExtendedResourceNames) chargeFor(class string, devices int64) resources.Amounts {
	list := corev1.ResourceList{classResource(class): extension.QuotaQuantity("", devices)}
	if name := n[class]; name != "" {
		list[name] = list[classResource(class)]
	}
	charge := extension.QuotaCharge(list)
	delete(charge, corev1.ResourcePods)
	return charge
}

// AddToCharge counts the extended resources in a pod's charge as devices of their classes.
func (n ExtendedResourceNames) AddToCharge(charge resources.Amounts) {
	var devices []resources.Amounts
	for name, units := range charge {
		if class, implicit := strings.CutPrefix(string(name), resourcev1.ResourceDeviceClassPrefix); implicit {
			devices = append(devices, n.chargeFor(class, units))
		}
	}
	for class, name := range n {
		if units := charge[name]; units > 0 {
			devices = append(devices, resources.Amounts{classResource(class): units})
		}
	}
	for _, amounts := range devices {
		charge.Add(amounts)
	}
}

// ClaimCharge is what a ResourceClaim counts for: the devices that it has or, until it is allocated, the most that it
// could get.
func (n ExtendedResourceNames) ClaimCharge(claim *resourcev1.ResourceClaim) resources.Amounts {
	devices := func(request string, mode resourcev1.DeviceAllocationMode, count int64) (found int64) {
		switch allocation := claim.Status.Allocation; {
		case allocation != nil:
			for _, result := range allocation.Devices.Results {
				if result.Request == request {
					found++
				}
			}
			return found
		case mode == resourcev1.DeviceAllocationModeAll:
			return resourcev1.AllocationResultsMaxSize
		default:
			return min(count, math.MaxInt32)
		}
	}
	total := resources.Amounts{}
	for _, request := range claim.Spec.Devices.Requests {
		if exactly := request.Exactly; exactly != nil {
			total.Add(n.chargeFor(exactly.DeviceClassName, devices(request.Name, exactly.AllocationMode, exactly.Count)))
		}
		// Only one of the alternatives is allocated.
		most := resources.Amounts{}
		for _, alternative := range request.FirstAvailable {
			count := devices(request.Name+"/"+alternative.Name, alternative.AllocationMode, alternative.Count)
			for name, units := range n.chargeFor(alternative.DeviceClassName, count) {
				most[name] = max(most[name], units)
			}
		}
		total.Add(most)
	}
	return total
}

// chargeBeside is a pod's Charge less the claims that are already counted. It adds the pod's other claims to those.
func (e *podEntry) chargeBeside(counted sets.Set[types.UID]) resources.Amounts {
	if len(e.Claims) == 0 {
		return e.Charge
	}
	charge := maps.Clone(e.Charge)
	for uid, devices := range e.Claims {
		if counted.Has(uid) {
			charge.Sub(devices)
		}
		counted.Insert(uid)
	}
	return charge
}
