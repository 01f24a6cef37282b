package overcommit

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/cluster"
)

// CheckBinding refuses a pod that fits the node's allocatable but not what it can spare.
//
// The two differ while running pods hold allocatable up. When one of them ends, the scheduler sees
// its room before the manager can withdraw it, and a queue of waiting pods would refill it for ever.
// They also differ while both spellings of the batch resources are in use.
func CheckBinding(node *corev1.Node, bound []*cluster.Pod, pod *cluster.Pod) error {
	lending, _ := extension.ReadLending(node.Annotations)
	if lending == nil {
		return nil
	}
	bothSpellings := pod.LegacyBatch.Add(total(bound, legacyOf)) != amount{}
	check := func(p pool, of func(*cluster.Pod) amount, always bool) error {
		lendable, allocatable, held, asked := p.get(lending.Lendable), p.get(node.Status.Allocatable), total(bound, of), of(pod)
		refuse := func(name corev1.ResourceName, lendable, allocatable, held, asked int64) error {
			if (always || allocatable > lendable) && asked > max(lendable-held, 0) {
				return fmt.Errorf("node %s can spare %d of %s and its pods hold %d, so there is no room for %d more", node.Name, lendable, name, held, asked)
			}
			return nil
		}
		if err := refuse(p.cpu, lendable.MilliCPU, allocatable.MilliCPU, held.MilliCPU, asked.MilliCPU); err != nil {
			return err
		}
		return refuse(p.memory, lendable.Memory, allocatable.Memory, held.Memory, asked.Memory)
	}
	if err := check(batchPool, func(p *cluster.Pod) amount { return p.Batch.Add(p.LegacyBatch) }, bothSpellings); err != nil {
		return err
	}
	return check(midPool, midOf, false)
}
