package savings

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/prometheus/common/model"

	inspect "headroom.dev/headroom/apis/inspect/v1alpha1"
	"headroom.dev/headroom/koordctl/internal/prometheus"
)

const (
	// nodesPerQuery bounds the work of one query. The client asks for fewer if the server needs that.
	nodesPerQuery = 200
	plotPoints    = 240
	// unknown is the name of what the nodes counted and no workload's series has.
	unknown = "(unknown)"
)

// reader fills in a history from Prometheus.
type reader struct {
	*history
	queries
	// nodes has, for each node with a sample in the period, when its earliest counters started.
	nodes map[string]time.Time
}

// fromPrometheus reads a period of whole seconds.
func fromPrometheus(ctx context.Context, client *prometheus.Client, from, to time.Time) (*history, error) {
	r := &reader{history: newHistory(from, to), queries: queries{client, to.Sub(from)}, nodes: map[string]time.Time{}}
	for _, step := range []func(context.Context) error{r.findNodes, r.readNodes, r.readWorkloads, r.readServices, r.readCoverage, r.readTimeline} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	r.note("The figures are from Prometheus at %s, and cover %s.", client.Address(), count(int64(len(r.nodes)), "node"))
	r.warnings = append(r.warnings, client.Notes()...)
	return r.history, nil
}

func (r *reader) findNodes(ctx context.Context) error {
	starts, err := r.client.Query(ctx, r.highest(r.client.Select(nodePrefix+startSuffix), "cluster, node, counted_since"), r.to)
	if err != nil {
		return err
	}
	clusters := map[model.LabelValue]bool{}
	for _, series := range starts {
		node, started := string(series.Metric["node"]), time.UnixMilli(int64(1000*series.Value))
		if earlier, found := r.nodes[node]; !found || started.Before(earlier) {
			r.nodes[node] = started
		}
		clusters[series.Metric["cluster"]] = true
	}
	if len(r.nodes) == 0 {
		return fmt.Errorf("%s has no %s from %s to %s; check that it scrapes the koordlets, and that they are of this release, "+
			"or leave out --prometheus-url to ask them directly", r.client.Address(), r.client.Select(nodePrefix+startSuffix), r.clock(r.from), r.clock(r.to))
	}
	if len(clusters) > 1 {
		r.warn("The figures add up %d clusters. To see one, pass --prometheus-selector 'cluster=\"NAME\"'.", len(clusters))
	}
	return nil
}

// each evaluates a query at the period's end, for some nodes at a time, and calls add for every result.
func (r *reader) each(ctx context.Context, query func(matcher string) string, add func(labels model.Metric, value float64)) error {
	end := prometheus.NewRange(r.to, r.to, time.Second)
	for nodes := range slices.Chunk(slices.Sorted(maps.Keys(r.nodes)), nodesPerQuery) {
		matrix, err := r.client.QueryRangeBy(ctx, "node", nodes, query, end)
		if err != nil {
			return err
		}
		for _, series := range matrix {
			for _, point := range series.Values {
				add(series.Metric, float64(point.Value))
			}
		}
	}
	return nil
}

// figure returns a lending that has one counter's value, and nothing else.
func figure(suffix string, labels model.Metric, value float64) (lending inspect.NodeLending) {
	amount := inspect.ResourceTime{CoreSeconds: value}
	if suffix == memorySuffix {
		amount = inspect.ResourceTime{ByteSeconds: value}
	}
	switch kind := labels["type"]; {
	case suffix == podsSuffix && kind == "started":
		lending.Pods = int64(math.Round(value))
	case suffix == podsSuffix && kind == "evicted":
		lending.Evictions = int64(math.Round(value))
	case suffix == podsSuffix && kind == "unknown":
		lending.UnknownPods = int64(math.Round(value))
	case kind == "offered":
		lending.Offered = amount
	case kind == "lent":
		lending.Lent = amount
	case kind == "used":
		lending.Used = amount
	case kind == "evicted":
		lending.Evicted = amount
	}
	return lending
}

// readLending calls add with each figure of the nodes or of the workloads.
func (r *reader) readLending(ctx context.Context, prefix, by string, add func(model.Metric, inspect.NodeLending)) error {
	for _, suffix := range []string{cpuSuffix, memorySuffix, podsSuffix} {
		query := func(matcher string) string { return r.lending(prefix, suffix, by, matcher) + " > 0" }
		err := r.each(ctx, query, func(labels model.Metric, value float64) { add(labels, figure(suffix, labels, value)) })
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) readNodes(ctx context.Context) error {
	err := r.readLending(ctx, nodePrefix, "type", func(_ model.Metric, added inspect.NodeLending) { r.total.Add(added) })
	if err != nil {
		return err
	}
	unmeasured := map[string]float64{}
	query := func(matcher string) string { return r.lending(nodePrefix, unmeasuredSuffix, "node", matcher) }
	err = r.each(ctx, query, func(labels model.Metric, value float64) { unmeasured[string(labels["node"])] = value })
	r.reportUnmeasured(unmeasured)
	r.reportUnknownPods()
	return err
}

func workloadOf(labels model.Metric) inspect.WorkloadName {
	return inspect.WorkloadName{
		Namespace: string(labels["workload_namespace"]), Kind: string(labels["workload_kind"]), Name: string(labels["workload_name"]),
	}
}

func (r *reader) readWorkloads(ctx context.Context) error {
	var named inspect.Lending
	err := r.readLending(ctx, workloadPrefix, workloadLabels+", type", func(labels model.Metric, added inspect.NodeLending) {
		entry(r.workloads, workloadOf(labels)).Add(added.Lending)
		named.Add(added.Lending)
	})
	if err != nil {
		return err
	}
	// One scrape can find a node's series and its workloads' a second apart.
	differs := func(whole, part float64) bool { return whole > 0 && part == 0 || whole-part > max(0.01*whole, 60) }
	if differs(r.total.Used.CoreSeconds, named.Used.CoreSeconds) || differs(r.total.Lent.CoreSeconds, named.Lent.CoreSeconds) {
		r.workloads[inspect.WorkloadName{Namespace: unknown, Kind: unknown, Name: unknown}] = remainder(r.total.Lending, named)
		r.warn("The totals include work that Prometheus has no workload's series for, which is listed as %s. "+
			"The koordlets serve those series only at --secure-addr, and for 1 hour after a workload's last pod.", unknown)
	}
	return nil
}

func remainder(whole, part inspect.Lending) *inspect.Lending {
	less := func(a, b inspect.ResourceTime) inspect.ResourceTime {
		return inspect.ResourceTime{CoreSeconds: max(a.CoreSeconds-b.CoreSeconds, 0), ByteSeconds: max(a.ByteSeconds-b.ByteSeconds, 0)}
	}
	return &inspect.Lending{
		Lent: less(whole.Lent, part.Lent), Used: less(whole.Used, part.Used), Evicted: less(whole.Evicted, part.Evicted),
		Pods: max(whole.Pods-part.Pods, 0), Evictions: max(whole.Evictions-part.Evictions, 0),
	}
}

func (r *reader) readServices(ctx context.Context) error {
	for _, metric := range []string{delayMetric, overBudgetMetric} {
		query := func(matcher string) string { return r.delay(metric, matcher) }
		err := r.each(ctx, query, func(labels model.Metric, value float64) {
			delay := entry(r.services, workloadOf(labels))
			switch labels["resource"] {
			case "cpu":
				delay.CPUSeconds += value
			case "memory":
				delay.MemorySeconds += value
			case "io":
				delay.IOSeconds += value
			case "":
				delay.OverBudgetSeconds += value
			}
		})
		if err != nil {
			return err
		}
	}
	without, err := r.nodesWithout(ctx, func(matcher string) string {
		return r.highest(r.client.Select(delayMetric, matcher, `resource="cpu"`), "node")
	})
	r.delayMeasured = len(without) < len(r.nodes)
	if len(without) > 0 {
		r.warn("Prometheus has no figures for the services' delay on %s. They are served only at --secure-addr, "+
			"and only where the NodeMetric's BatchDelay condition is true.", someNodes(without))
	}
	return err
}

// nodesWithout returns the nodes for which a query has no result.
func (r *reader) nodesWithout(ctx context.Context, query func(matcher string) string) ([]string, error) {
	without := maps.Clone(r.nodes)
	err := r.each(ctx, query, func(labels model.Metric, _ float64) { delete(without, string(labels["node"])) })
	return slices.Collect(maps.Keys(without)), err
}

// steps divides the period as it now stands. Each point stands for the step before it.
func (r *reader) steps() prometheus.Range {
	step := (r.to.Sub(r.from) / plotPoints).Truncate(time.Minute) + time.Minute
	return prometheus.NewRange(r.from.Add(step), r.to, step)
}

func (r *reader) readTimeline(ctx context.Context) error {
	steps := r.steps()
	if steps.Start.After(steps.End) {
		return nil
	}
	r.timeline = timeline{
		start: steps.Start.Add(-steps.Step), step: steps.Step,
		means: make([]*inspect.NodeLending, steps.End.Sub(steps.Start)/steps.Step+1),
	}
	for _, suffix := range []string{cpuSuffix, memorySuffix} {
		matrix, err := r.client.QueryRange(ctx, r.mean(suffix, max(steps.Step, lookback)), steps)
		if err != nil {
			return err
		}
		for _, series := range matrix {
			for _, point := range series.Values {
				i := point.Timestamp.Time().Sub(steps.Start) / steps.Step
				if r.timeline.means[i] == nil {
					r.timeline.means[i] = &inspect.NodeLending{}
				}
				r.timeline.means[i].Add(figure(suffix, series.Metric, float64(point.Value)))
			}
		}
	}
	return nil
}
