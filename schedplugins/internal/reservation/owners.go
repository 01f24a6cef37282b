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

// owner is one entry of a Reservation's owners. What it leaves blank matches anything.
type owner struct {
	object     corev1.ObjectReference
	controller *scheduling.ReservationController
	selector   labels.Selector
	// mark is something that every pod it matches has.
	mark mark
}

// mark is a label, or with no key any name or UID in a pod's metadata. Every pod has the blank one.
type mark struct{ key, value string }

func readOwners(written []scheduling.ReservationOwner, templateNamespace string) (owners []owner, err error) {
	for i, w := range written {
		o := owner{object: *cmp.Or(w.Object, &corev1.ObjectReference{}), controller: w.Controller.DeepCopy(), selector: labels.Everything()}
		if !agrees(o.object.Kind, "Pod") || !agrees(o.object.APIVersion, "v1") {
			return nil, fmt.Errorf("spec.owners[%d].object: it can only be a v1 Pod; name a pod's %.40s under controller", i, cmp.Or(o.object.Kind, "workload"))
		}
		o.mark.value = cmp.Or(string(o.object.UID), o.object.Name)
		if c := o.controller; c != nil {
			c.Namespace = cmp.Or(c.Namespace, templateNamespace)
			o.mark.value = cmp.Or(o.mark.value, c.Name, string(c.UID))
		}
		if w.LabelSelector != nil {
			if o.selector, err = metav1.LabelSelectorAsSelector(w.LabelSelector); err != nil {
				return nil, fmt.Errorf("spec.owners[%d].labelSelector: %w", i, err)
			}
			required, _ := o.selector.Requirements()
			for _, requirement := range required {
				if value, exact := o.selector.RequiresExactMatch(requirement.Key()); exact && o.mark == (mark{}) {
					o.mark = mark{requirement.Key(), value}
				}
			}
		}
		o.mark = cmp.Or(o.mark, mark{value: o.object.Namespace})
		owners = append(owners, o)
	}
	return owners, nil
}

func agrees[T ~string](wanted, actual T) bool { return wanted == "" || wanted == actual }

func (o *owner) matches(pod *corev1.Pod) bool {
	return agrees(o.object.Namespace, pod.Namespace) && agrees(o.object.Name, pod.Name) && agrees(o.object.UID, pod.UID) &&
		o.selector.Matches(labels.Set(pod.Labels)) && (o.controller == nil || controls(o.controller, pod))
}

func controls(c *scheduling.ReservationController, pod *corev1.Pod) bool {
	if !agrees(c.Namespace, pod.Namespace) {
		return false
	}
	for _, direct := range pod.OwnerReferences {
		isController := direct.Controller != nil && *direct.Controller
		if agrees(c.APIVersion, direct.APIVersion) && agrees(c.Kind, direct.Kind) && agrees(c.Name, direct.Name) && agrees(c.UID, direct.UID) &&
			(c.Controller == nil || *c.Controller == isController) {
			return true
		}
	}
	// A pod does not record the UID of its controller's controller, so that one is known by name.
	workload := extension.WorkloadOf(pod)
	return (c.Kind == "Deployment" || c.Kind == "CronJob") && workload == extension.Workload{Kind: c.Kind, Name: c.Name}
}

func (t *Terms) ownedBy(pod *corev1.Pod) bool {
	return slices.ContainsFunc(t.owners, func(o owner) bool { return o.matches(pod) })
}

// Index finds a pod's Reservations without looking at the others.
type Index map[mark]map[types.UID]*Hold

// Add files a hold.
func (x Index) Add(hold *Hold) {
	for _, o := range hold.owners {
		if x[o.mark] == nil {
			x[o.mark] = map[types.UID]*Hold{}
		}
		x[o.mark][hold.ID.UID] = hold
	}
}

// Remove undoes Add.
func (x Index) Remove(hold *Hold) {
	for _, o := range hold.owners {
		if delete(x[o.mark], hold.ID.UID); len(x[o.mark]) == 0 {
			delete(x, o.mark)
		}
	}
}

// Nodes returns the nodes of the Reservations that a pod owns, each once.
func (x Index) Nodes(pod *corev1.Pod) (nodes []string) {
	look := func(key, value string) {
		for _, hold := range x[mark{key, value}] {
			if hold.ownedBy(pod) {
				nodes = append(nodes, hold.Node)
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
