package placeholder

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/schedplugins/internal/resources"
)

// otherBinding is for a pod that has come to a node without this scheduler. No placeholder keeps out one of higher
// priority, or one that was created with a nodeName.
func (c *Controller) otherBinding(node string) {
	c.mutex.Lock()
	c.rejectDisplaced(node)
	c.mutex.Unlock()
	for _, notify := range c.onOtherBinding {
		notify(node)
	}
}

// rejectDisplaced sends back to the queue the waiting pods that no longer fit on a node. If they were bound, the kubelet
// would fail them and leave their gang partial. The mutex must be locked.
func (c *Controller) rejectDisplaced(node string) {
	for uid, why := range c.displacedOn(node) {
		if waiting := c.handle.GetWaitingPod(uid); waiting != nil {
			waiting.Preempt("Placeholders", why.Error())
		}
	}
}

func (c *Controller) displacedOn(name string) map[types.UID]error {
	if len(c.assumed[name]) == 0 {
		return nil
	}
	node, err := c.nodes.Get(name)
	if err != nil {
		return nil // a binding to a node that is gone fails by itself
	}
	var assumed []*corev1.Pod
	for h := range c.assumed[name] {
		assumed = append(assumed, h.pod)
	}
	return displaced(node, c.PodsOn(name), assumed)
}

// displaced finds the assumed pods for which a node's bound pods leave no room, and says why. Those of higher priority,
// then the older ones, keep their places.
func displaced(node *corev1.Node, bound, assumed []*corev1.Pod) map[types.UID]error {
	allocatable, requested := amounts(node.Status.Allocatable), resources.Amounts{}
	counted := sets.New[types.UID]()
	for _, pod := range bound {
		requested.Add(podAmounts(pod))
		counted.Insert(pod.UID)
	}
	slices.SortFunc(assumed, func(a, b *corev1.Pod) int {
		return cmp.Or(cmp.Compare(corehelpers.PodPriority(b), corehelpers.PodPriority(a)),
			a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	found := map[types.UID]error{}
	for _, pod := range assumed {
		if counted.Has(pod.UID) {
			continue
		}
		need := podAmounts(pod)
		names := need.Names()
		// Like the kubelet, this ignores a resource that the node does not advertise.
		short := slices.IndexFunc(names, func(r corev1.ResourceName) bool {
			return need[r] > 0 && allocatable[r] > 0 && need[r] > allocatable[r]-requested[r]
		})
		if short >= 0 {
			found[pod.UID] = fmt.Errorf("another scheduler's pod has taken the %s that the pod was to have on %s", names[short], node.Name)
			continue
		}
		requested.Add(need)
	}
	return found
}

func amounts(list corev1.ResourceList) resources.Amounts {
	result := resources.Amounts{}
	for name, quantity := range list {
		result[name] = extension.QuotaUnits(name, quantity)
	}
	return result
}

func podAmounts(pod *corev1.Pod) resources.Amounts {
	result := amounts(extension.PodRequests(pod))
	result[corev1.ResourcePods] = 1
	return result
}
