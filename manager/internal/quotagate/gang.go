package quotagate

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/manager/internal/quotas"
)

// podGroups returns the settings of a PodGroup, which are nil if they are invalid.
type podGroups func(types.NamespacedName) (settings *extension.GangSettings, exists bool)

// gangStart is the pods that a gang, and those that start with it, still need. They are released together or not at
// all: two gangs with half a ResourceQuota each would wait for ever.
type gangStart struct {
	pods []*entry
	// begun is true if some of the gang is past the gate already, as after a crash between two patches.
	begun bool
	// err says why the gang cannot start yet.
	err error
}

// incompleteGang is the error for a gang that lacks pods or its PodGroup.
type incompleteGang struct{ error }

// needsWholeGang is false under ElasticQuotas alone, for which koord-scheduler checks the gang as a whole.
func needsWholeGang(e *entry) bool {
	return e.gang != nil && slices.ContainsFunc(e.claims, func(claim quotas.Claim) bool { return claim.Kind == quotas.Hard })
}

// gangStartOf returns no pods and no error for a gang that has its minimum.
func (c *Cache) gangStartOf(e *entry, podGroup podGroups) (start gangStart) {
	own, err := gangSettings(e.gang.key, e, podGroup)
	if own == nil {
		return gangStart{err: err}
	}
	keys := []types.NamespacedName{e.gang.key}
	for _, gang := range own.Group {
		namespace, name, _ := strings.Cut(gang, "/")
		if key := (types.NamespacedName{Namespace: namespace, Name: name}); !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	for _, key := range keys {
		members := c.gangs[key].UnsortedList()
		if len(members) == 0 {
			return gangStart{err: incompleteGang{fmt.Errorf("gang %s has no pods yet", key)}}
		}
		slices.SortFunc(members, inReleaseOrder)
		settings, err := gangSettings(key, members[len(members)-1], podGroup)
		if settings == nil {
			return gangStart{err: err}
		}
		if hasStarted(members, settings) {
			continue
		}
		var past int
		var waiting []*entry
		for _, member := range members {
			switch {
			case member.gone || member.otherGates || (member.bound && settings.Match == extension.MatchOnlyWaiting):
			case member.waiting():
				waiting = append(waiting, member)
			default:
				past++
			}
		}
		if has := past + len(waiting); has < settings.Min {
			return gangStart{err: incompleteGang{fmt.Errorf("gang %s has %d of the %d pods that it needs", key, has, settings.Min)}}
		}
		start.pods = append(start.pods, waiting[:max(settings.Min-past, 0)]...)
		start.begun = start.begun || past > 0
	}
	return start
}

// gangSettings returns neither settings nor an error if they are invalid, which is for the scheduler to report.
func gangSettings(key types.NamespacedName, member *entry, podGroup podGroups) (*extension.GangSettings, error) {
	if settings, exists := podGroup(key); exists {
		return settings, nil
	}
	if member.gang.needsPodGroup {
		return nil, incompleteGang{fmt.Errorf("there is no PodGroup %s", key)}
	}
	return member.gang.settings, nil
}

// hasStarted reports whether a gang's pods now go alone. What an earlier Job of the same gang left does not count.
func hasStarted(members []*entry, settings *extension.GangSettings) bool {
	if settings.Match != "" && settings.Match != extension.MatchOnceSatisfied {
		return false
	}
	newest := slices.MaxFunc(members, byAge)
	return slices.ContainsFunc(members, func(member *entry) bool {
		return (member.bound && !member.gone) || (member.succeeded && member.gang.controller == newest.gang.controller)
	})
}
