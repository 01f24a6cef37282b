package reservation

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/apis/extension"
	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
)

// owner is one entry of a Reservation's spec.owners, which selects the pods that may use it. A blank field matches
// anything.
type owner struct {
	object     corev1.ObjectReference
	controller *scheduling.ReservationController
	selector   labels.Selector
	// indexKey is a label, name or UID that every matching pod has, by which Index finds the entry.
	indexKey indexKey
}

// indexKey is a label or, with an empty key, any name or UID in a pod's metadata. The zero indexKey matches every pod.
type indexKey struct{ key, value string }

func readOwners(written []scheduling.ReservationOwner, templateNamespace string) (owners []owner, err error) {
	for i, w := range written {
		o := owner{
			object:     *cmp.Or(w.Object, &corev1.ObjectReference{}),
			controller: w.Controller.DeepCopy(),
			selector:   labels.Everything(),
		}
		if !emptyOrEqual(o.object.Kind, "Pod") || !emptyOrEqual(o.object.APIVersion, "v1") {
			return nil, fmt.Errorf("spec.owners[%d].object: it can only be a v1 Pod; "+
				"name a pod's %.40s under controller", i, cmp.Or(o.object.Kind, "workload"))
		}
		o.indexKey.value = cmp.Or(string(o.object.UID), o.object.Name)
		if c := o.controller; c != nil {
			c.Namespace = cmp.Or(c.Namespace, templateNamespace)
			o.indexKey.value = cmp.Or(o.indexKey.value, c.Name, string(c.UID))
		}
		if w.LabelSelector != nil {
			if o.selector, err = metav1.LabelSelectorAsSelector(w.LabelSelector); err != nil {
				return nil, fmt.Errorf("spec.owners[%d].labelSelector: %w", i, err)
			}
			required, _ := o.selector.Requirements()
			for _, requirement := range required {
				if value, exact := o.selector.RequiresExactMatch(requirement.Key()); exact && o.indexKey == (indexKey{}) {
					o.indexKey = indexKey{requirement.Key(), value}
				}
			}
		}
		o.indexKey = cmp.Or(o.indexKey, indexKey{value: o.object.Namespace})
		owners = append(owners, o)
	}
	return owners, nil
}

func emptyOrEqual[T ~string](wanted, actual T) bool { return wanted == "" || wanted == actual }

func (o *owner) matches(pod *corev1.Pod) bool {
	return emptyOrEqual(o.object.Namespace, pod.Namespace) && emptyOrEqual(o.object.Name, pod.Name) &&
		emptyOrEqual(o.object.UID, pod.UID) &&
		o.selector.Matches(labels.Set(pod.Labels)) && (o.controller == nil || controls(o.controller, pod))
}

func controls(c *scheduling.ReservationController, pod *corev1.Pod) bool {
	if !emptyOrEqual(c.Namespace, pod.Namespace) {
		return false
	}
	for _, direct := range pod.OwnerReferences {
		isController := direct.Controller != nil && *direct.Controller
		if emptyOrEqual(c.APIVersion, direct.APIVersion) && emptyOrEqual(c.Kind, direct.Kind) &&
			emptyOrEqual(c.Name, direct.Name) && emptyOrEqual(c.UID, direct.UID) &&
			(c.Controller == nil || *c.Controller == isController) {
			return true
		}
	}
	// A pod does not record the UID of its controller's controller (a Deployment or CronJob), so that is matched by
	// name.
	workload := extension.WorkloadOf(pod)
	return (c.Kind == "Deployment" || c.Kind == "CronJob") && workload == extension.Workload{Kind: c.Kind, Name: c.Name}
}

// ownedBy reports whether spec.owners selects a pod. That has nothing to do with ownerReferences.
func (s *Spec) ownedBy(pod *corev1.Pod) bool {
	return slices.ContainsFunc(s.owners, func(o owner) bool { return o.matches(pod) })
}

// Index finds a pod's Reservations without looking at the others.
type Index map[indexKey]map[types.UID]*Info

// Add indexes a Reservation.
func (x Index) Add(info *Info) {
	for _, o := range info.owners {
		if x[o.indexKey] == nil {
			x[o.indexKey] = map[types.UID]*Info{}
		}
		x[o.indexKey][info.ID.UID] = info
	}
}

// Remove undoes Add.
func (x Index) Remove(info *Info) {
	for _, o := range info.owners {
		delete(x[o.indexKey], info.ID.UID)
		if len(x[o.indexKey]) == 0 {
			delete(x, o.indexKey)
		}
	}
}

// Nodes returns the nodes of the Reservations that a pod may use, each once.
func (x Index) Nodes(pod *corev1.Pod) (nodes []string) {
	look := func(key, value string) {
		for _, info := range x[indexKey{key, value}] {
			if info.ownedBy(pod) {
				nodes = append(nodes, info.Node)
			}
		}
	}
	for _, name := range []string{"", pod.Namespace, pod.Name, string(pod.UID), extension.WorkloadOf(pod).Name} {
		look("", name)
	}
	for _, direct := range pod.OwnerReferences {
		look("", direct.Name)
		look("", string(direct.UID))
	}
	for key, value := range pod.Labels {
		look(key, value)
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}
