package savings

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	inspect "headroom.dev/headroom/apis/inspect/v1alpha1"
	"headroom.dev/headroom/koordctl/internal/observe"
)

// fromKoordlets adds up the nodes' answers. from is the start of an hour. fromGiven says that the user asked for it.
func fromKoordlets(replies []observe.Reply, from, to time.Time, fromGiven bool) (*history, error) {
	h := newHistory(from, to)
	records, err := h.usable(replies)
	if err != nil {
		return nil, err
	}
	began := to
	unmeasured := map[string]float64{}
	hours := map[int64]*inspect.NodeLending{}
	var withoutDelay []string
	for node, record := range records {
		if record.Began.Time.Before(began) {
			began = record.Began.Time
		}
		for _, hour := range record.Hours {
			h.total.Add(hour.NodeLending)
			entry(hours, hour.Start.Unix()).Add(hour.NodeLending)
			unmeasured[node] += hour.UnmeasuredSeconds
		}
		for _, workload := range record.Workloads {
			entry(h.workloads, workload.WorkloadName).Add(workload.Lending)
		}
		for _, service := range record.Services {
			entry(h.services, service.WorkloadName).Add(service.Delay)
		}
		if !record.DelayMeasured {
			withoutDelay = append(withoutDelay, node)
		}
	}
	h.note("The figures are from the koordlets of %s. A node that has left the cluster is missing; "+
		"Prometheus keeps its figures.", count(int64(len(records)), "node"))
	if began.After(from) {
		h.from = began.In(to.Location())
		say := h.note
		if fromGiven {
			say = h.warn
		}
		say("The period is cut short, since the koordlets' records begin at %s. They keep 2 days at most; for more, pass --prometheus-url.", h.clock(began))
	}
	h.reportLateNodes(records)
	h.reportUnmeasured(unmeasured)
	h.reportUnknownPods()
	h.delayMeasured = len(withoutDelay) < len(records) || len(h.services) > 0
	if len(withoutDelay) > 0 {
		h.warn("The services' delay is not measured on %s. The NodeMetric's BatchDelay condition says why.", someNodes(withoutDelay))
	}
	h.timeline = hourlyMeans(hours, h.from, to)
	return h, nil
}

// usable returns the records by node, and warns of the nodes that gave none.
func (h *history) usable(replies []observe.Reply) (map[string]*inspect.Savings, error) {
	const upgrade = "the koordlet or the NodeInquiry CRD is too old to report savings; upgrade both"
	records := map[string]*inspect.Savings{}
	var silent, old []string
	var firstErr error
	for _, reply := range replies {
		switch {
		case reply.Err != nil:
			silent = append(silent, reply.Node)
			firstErr = cmp.Or(firstErr, reply.Err)
		case reply.Answer.Savings == nil:
			old = append(old, reply.Node)
		default:
			records[reply.Node] = reply.Answer.Savings
		}
	}
	switch {
	case len(replies) == 0:
		return nil, errors.New("no koordlet has reported yet; see kubectl get nodemetrics")
	case len(records) == 0 && firstErr != nil:
		return nil, fmt.Errorf("no node answered: %w", firstErr)
	case len(records) == 0:
		return nil, errors.New(upgrade)
	}
	if len(silent) > 0 {
		h.warn("The figures leave out %s, with no answer: %v", someNodes(silent), firstErr)
	}
	if len(old) > 0 {
		h.warn("The figures leave out %s, where %s.", someNodes(old), upgrade)
	}
	return records, nil
}

// reportLateNodes warns of the only sign there is that nodes have been replaced.
func (h *history) reportLateNodes(records map[string]*inspect.Savings) {
	// An installation takes a while to reach every node.
	const rollout = 15 * time.Minute
	var late []string
	for node, record := range records {
		if record.Began.Sub(h.from) > rollout {
			late = append(late, node)
		}
	}
	if len(late) > 0 {
		h.warn("The record begins later on %s. If nodes were replaced or lost their state, what they lent before is missing.", someNodes(late))
	}
}

// hourlyMeans divides each hour by as much of it as is between from and to.
func hourlyMeans(hours map[int64]*inspect.NodeLending, from, to time.Time) timeline {
	t := timeline{start: from.Truncate(time.Hour), step: time.Hour}
	for start := t.start; start.Before(to); start = start.Add(time.Hour) {
		seconds := min(to.Sub(start), time.Hour).Seconds() - max(from.Sub(start), 0).Seconds()
		var mean *inspect.NodeLending
		// The nodes answer at different moments, so a mean over a few seconds would be far out.
		if sum := hours[start.Unix()]; sum != nil && seconds >= (5*time.Minute).Seconds() {
			mean = &inspect.NodeLending{
				Offered: sum.Offered.Times(1 / seconds),
				Lending: inspect.Lending{Lent: sum.Lent.Times(1 / seconds), Used: sum.Used.Times(1 / seconds)},
			}
		}
		t.means = append(t.means, mean)
	}
	return t
}
