package contention

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/apis/extension"
)

// putGangsLast reorders sorted candidates within each priority, so that evictions harm few gangs. One victim can idle the
// rest of its gang, on nodes that the koordlet does not see. So what is in no gang goes first, then the members of gangs
// that are losing one already, and then the others, a gang at a time.
func putGangsLast(eligible, all []candidate) {
	const noGang, losingAMember, whole = 0, 1, 2
	order := map[types.NamespacedName]int{{}: noGang}
	for _, c := range all {
		if gang := c.gang(); c.terminating && gang.Name != "" {
			order[gang] = losingAMember
		}
	}
	for i, c := range eligible {
		if _, placed := order[c.gang()]; !placed {
			order[c.gang()] = whole + i
		}
	}
	slices.SortStableFunc(eligible, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.settings.Priority, b.settings.Priority), cmp.Compare(a.priority, b.priority),
			cmp.Compare(a.subPriority, b.subPriority), cmp.Compare(order[a.gang()], order[b.gang()]))
	})
}

// gang is the zero value for a task, and for a pod that is in none.
func (c candidate) gang() types.NamespacedName {
	if c.pod == nil {
		return types.NamespacedName{}
	}
	name, _ := extension.GangOf(c.pod.Pod)
	if name == "" {
		return types.NamespacedName{}
	}
	return types.NamespacedName{Namespace: c.pod.Namespace, Name: name}
}
