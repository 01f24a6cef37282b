package savings

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	inspect "headroom.dev/headroom/apis/inspect/v1alpha1"
	"headroom.dev/headroom/koordctl/internal/report"
)

// history is what a source knows of a period.
type history struct {
	from, to time.Time
	// namespace is set if the figures are those of one namespace, apart from what was offered.
	namespace string
	total     inspect.NodeLending
	workloads map[inspect.WorkloadName]*inspect.Lending
	services  map[inspect.WorkloadName]*inspect.Delay
	// delayMeasured says that at least one node measures the services' delay.
	delayMeasured bool
	timeline      timeline
	// A warning says what is missing from the figures.
	warnings, notes []string
}

// timeline has the whole cluster's means, per second, over consecutive steps. A step with no figures is nil.
type timeline struct {
	start time.Time
	step  time.Duration
	means []*inspect.NodeLending
}

func newHistory(from, to time.Time) *history {
	return &history{
		from: from, to: to,
		workloads: map[inspect.WorkloadName]*inspect.Lending{},
		services:  map[inspect.WorkloadName]*inspect.Delay{},
	}
}

// keepNamespace drops the other namespaces' figures, and the timeline, which is the whole cluster's.
func (h *history) keepNamespace(namespace string) {
	hasNoNamespace := func(name inspect.WorkloadName) bool {
		return name.Namespace == inspect.Other || name.Namespace == unknown
	}
	names := slices.Concat(slices.Collect(maps.Keys(h.workloads)), slices.Collect(maps.Keys(h.services)))
	if slices.ContainsFunc(names, hasNoNamespace) {
		h.warn("Some figures have no namespace and are left out, though they may be of %s. To see them, leave out --namespace.", namespace)
	}
	maps.DeleteFunc(h.workloads, func(name inspect.WorkloadName, _ *inspect.Lending) bool { return name.Namespace != namespace })
	maps.DeleteFunc(h.services, func(name inspect.WorkloadName, _ *inspect.Delay) bool { return name.Namespace != namespace })
	h.namespace = namespace
	h.timeline = timeline{}
	h.total.Lending = inspect.Lending{}
	for _, lending := range h.workloads {
		h.total.Lending.Add(*lending)
	}
	h.note("Offered is for the whole cluster. The delay is what the batch work of all namespaces added to the services of %s.", namespace)
}

// entry returns a map's value for a key, and makes it if need be.
func entry[K comparable, V any](values map[K]*V, key K) *V {
	if values[key] == nil {
		values[key] = new(V)
	}
	return values[key]
}

func (h *history) warn(format string, args ...any) {
	h.warnings = append(h.warnings, fmt.Sprintf(format, args...))
}

func (h *history) note(format string, args ...any) {
	h.notes = append(h.notes, fmt.Sprintf(format, args...))
}

// clock writes a time in the report's time zone.
func (h *history) clock(at time.Time) string {
	return at.In(h.to.Location()).Format("2006-01-02 15:04")
}

// reportUnknownPods warns however short the gap was, since an eviction loses a pod's whole run.
func (h *history) reportUnknownPods() {
	if h.total.UnknownPods > 0 {
		h.warn("The saving may be too high. It is not known how %s in the cluster ended, since a koordlet was down. "+
			"Their work counts as kept, though they may have been evicted or preempted.", count(h.total.UnknownPods, "pod"))
	}
}

// reportUnmeasured takes the seconds for which each node's koordlet was not measuring. An upgrade takes less than a minute,
// and gets only a note.
func (h *history) reportUnmeasured(seconds map[string]float64) {
	var nodes []string
	var longest float64
	for node, gap := range seconds {
		if gap > 0 {
			nodes = append(nodes, node)
		}
		longest = max(longest, gap)
	}
	say := h.warn
	if longest < time.Minute.Seconds() {
		say = h.note
	}
	if len(nodes) > 0 {
		say("The koordlet was not measuring for up to %s on %s. The services' delay in that time is missing, and so is the usage in it of pods that ended then.",
			time.Duration(longest*float64(time.Second)).Round(time.Second), someNodes(nodes))
	}
}

// someNodes counts nodes, and names the first few.
func someNodes(nodes []string) string {
	const named = 3
	nodes = slices.Sorted(slices.Values(nodes))
	switch {
	case len(nodes) == 1:
		return "node " + nodes[0]
	case len(nodes) <= named:
		return "nodes " + strings.Join(nodes, ", ")
	}
	return fmt.Sprintf("%d nodes (%s and others)", len(nodes), strings.Join(nodes[:named], ", "))
}

func count(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%s %ss", new(report.Report).Format(float64(n), report.Count), noun)
}
