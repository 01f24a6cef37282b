package history

import (
	"context"
	"fmt"
	"slices"

	"github.com/prometheus/common/model"

	"headroom.dev/headroom/koordctl/internal/prometheus"
)

// podsPerQuery keeps a matcher on pods' names short.
const podsPerQuery = 500

type samples = []model.SamplePair

// nodeSeries is what Prometheus has of one node, in cores and bytes.
type nodeSeries struct {
	present               samples
	capacity, allocatable resourceValues
	labels                model.Metric
	taints                []string
	// cpu and memory are of the whole machine.
	cpu, memory samples
	pods        map[podID]*podSeries
	// usage is by name, since cAdvisor has no label for a pod's UID.
	usage map[podName]*usageSeries
}

// resourceValues is by the resource's name in kube-state-metrics.
type resourceValues map[string]float64

type podID struct {
	podName
	uid string
}

type podSeries struct {
	info     model.Metric
	requests resourceValues
	// bound is when the pod was on this node, in coarse steps. running is when it had not ended.
	bound, running samples
}

type usageSeries struct{ cpu, memory samples }

func nameOf(labels model.Metric) podName {
	return podName{string(labels["namespace"]), string(labels["pod"])}
}

func idOf(labels model.Metric) podID { return podID{nameOf(labels), string(labels["uid"])} }

func (n *nodeSeries) usageOf(labels model.Metric) *usageSeries {
	name := nameOf(labels)
	if n.usage[name] == nil {
		n.usage[name] = &usageSeries{}
	}
	return n.usage[name]
}

// fetcher runs the queries for some nodes. It keeps the first error, so that they read as a list.
//
// Every query takes the highest of the series that describe one thing. That counts it once where
// there are replicas of Prometheus or of kube-state-metrics, or where a kubelet is scraped twice.
type fetcher struct {
	*Prometheus
	ctx                      context.Context
	names                    []string
	nodes                    map[string]*nodeSeries
	finePoints, coarsePoints prometheus.Range
	err                      error
}

func (p *Prometheus) fetch(ctx context.Context, names []string, during Interval) (map[string]*nodeSeries, error) {
	f := fetcher{Prometheus: p, ctx: ctx, names: names, nodes: map[string]*nodeSeries{}, finePoints: points(during, Step), coarsePoints: points(during, p.coarse)}
	for _, name := range names {
		f.nodes[name] = &nodeSeries{
			capacity:    resourceValues{},
			allocatable: resourceValues{},
			labels:      model.Metric{},
			pods:        map[podID]*podSeries{},
			usage:       map[podName]*usageSeries{},
		}
	}
	f.fetchNodes()
	f.fetchPods()
	f.fetchUsage()
	f.fetchMachines()
	return f.nodes, f.err
}

// each visits the series of a query, in which label has one of the values.
func (f *fetcher) each(label string, values []string, r prometheus.Range, query func(matcher string) string, visit func(*model.SampleStream)) {
	for chunk := range slices.Chunk(values, podsPerQuery) {
		if f.err != nil {
			return
		}
		var matrix model.Matrix
		matrix, f.err = f.client.QueryRangeBy(f.ctx, label, chunk, query, r)
		for _, series := range matrix {
			if len(series.Values) > 0 {
				visit(series)
			}
		}
	}
}

// byNode is each for a query in which label names the node.
func (f *fetcher) byNode(label string, r prometheus.Range, query func(matcher string) string, visit func(*nodeSeries, *model.SampleStream)) {
	f.each(label, f.names, r, query, func(series *model.SampleStream) {
		if node := f.nodes[string(series.Metric[model.LabelName(label)])]; node != nil {
			visit(node, series)
		}
	})
}

func (f *fetcher) fetchNodes() {
	f.byNode("node", f.finePoints, func(nodes string) string {
		return "max by (node) (max_over_time(" + f.client.Select(capacityMetric, nodes, `resource="cpu"`) + "[5m]))"
	}, func(n *nodeSeries, s *model.SampleStream) { n.present = s.Values })

	size := func(metric string) func(string) string {
		return func(nodes string) string {
			return "max by (node,resource) (" + f.seen(metric, nodes, `resource=~"cpu|memory|pods"`) + ")"
		}
	}
	f.byNode("node", f.coarsePoints, size(capacityMetric), func(n *nodeSeries, s *model.SampleStream) { n.capacity.set(s) })
	f.byNode("node", f.coarsePoints, size(allocatableMetric), func(n *nodeSeries, s *model.SampleStream) { n.allocatable.set(s) })

	if !slices.ContainsFunc(f.names, func(name string) bool { return f.inventory.nodes[name].labels == nil }) {
		return
	}
	f.byNode("node", f.coarsePoints, func(nodes string) string { return f.seen("kube_node_labels", nodes) },
		func(n *nodeSeries, s *model.SampleStream) {
			n.labels = model.Metric(model.LabelSet(n.labels).Merge(model.LabelSet(s.Metric)))
		})
	f.byNode("node", f.coarsePoints, func(nodes string) string {
		return "max by (node,key,effect) (" + f.seen("kube_node_spec_taint", nodes) + ")"
	}, func(n *nodeSeries, s *model.SampleStream) {
		if key := string(s.Metric["key"]); dedicates(key, string(s.Metric["effect"])) {
			n.taints = append(n.taints, key)
		}
	})
}

// set takes the median, so that a resize or a moment's wrong value does not stand for the whole time.
func (r resourceValues) set(series *model.SampleStream) {
	values := make([]float64, len(series.Values))
	for i, point := range series.Values {
		values[i] = float64(point.Value)
	}
	slices.Sort(values)
	if median := values[len(values)/2]; median >= 0 {
		r[string(series.Metric["resource"])] = median
	}
}

func (f *fetcher) fetchPods() {
	var names []string
	byID := map[podID][]*podSeries{}
	f.byNode("node", f.coarsePoints, func(nodes string) string {
		return "max by (node,namespace,pod,uid,created_by_kind,created_by_name,priority_class) (" + f.seen(infoMetric, nodes) + ")"
	}, func(n *nodeSeries, s *model.SampleStream) {
		id := idOf(s.Metric)
		if n.pods[id] == nil { // a pod that is adopted has two series
			n.pods[id] = &podSeries{info: s.Metric, requests: resourceValues{}}
			byID[id] = append(byID[id], n.pods[id])
			names = append(names, id.name)
		}
		n.pods[id].bound = append(n.pods[id].bound, s.Values...)
	})
	f.byNode("node", f.coarsePoints, func(nodes string) string {
		return "sum by (node,namespace,pod,uid,resource) (max by (node,namespace,pod,uid,container,resource) (" + f.seen(requestsMetric, nodes) + "))"
	}, func(n *nodeSeries, s *model.SampleStream) {
		if pod := n.pods[idOf(s.Metric)]; pod != nil {
			pod.requests.set(s)
		}
	})
	f.fetchInitContainers()
	// A pod that has ended keeps its other series until it is deleted. The phase has no label for the node.
	f.each("pod", sortedSet(names), f.finePoints, func(pods string) string {
		return "max by (namespace,pod,uid) (" + f.client.Select(phaseMetric, pods, `phase=~"Pending|Running|Unknown"`) + ") == 1"
	}, func(s *model.SampleStream) {
		for _, pod := range byID[idOf(s.Metric)] {
			pod.running = s.Values
		}
	})
}

func (f *fetcher) fetchUsage() {
	ofPods := func(function, metric string) func(string) string {
		return func(nodes string) string {
			return fmt.Sprintf("sum by (%[1]s,namespace,pod) (max by (%[1]s,namespace,pod,container) (%s(%s[5m])))",
				f.nodeLabel, function, f.client.Select(metric, nodes, containers))
		}
	}
	f.byNode(f.nodeLabel, f.finePoints, ofPods("rate", cpuMetric), func(n *nodeSeries, s *model.SampleStream) { n.usageOf(s.Metric).cpu = s.Values })
	f.byNode(f.nodeLabel, f.finePoints, ofPods("max_over_time", memoryMetric), func(n *nodeSeries, s *model.SampleStream) { n.usageOf(s.Metric).memory = s.Values })
}

// fetchMachines asks for the root cgroup. kube-prometheus-stack drops that, and has node-exporter, whose series name its pod.
func (f *fetcher) fetchMachines() {
	ofRoot := func(function, metric string) func(string) string {
		return func(nodes string) string {
			return fmt.Sprintf("max by (%s) (%s(%s[5m]))", f.nodeLabel, function, f.client.Select(metric, nodes, `id="/"`))
		}
	}
	f.byNode(f.nodeLabel, f.finePoints, ofRoot("rate", cpuMetric), func(n *nodeSeries, s *model.SampleStream) { n.cpu = s.Values })
	f.byNode(f.nodeLabel, f.finePoints, ofRoot("max_over_time", memoryMetric), func(n *nodeSeries, s *model.SampleStream) { n.memory = s.Values })

	var names []string
	daemons := map[podName]*nodeSeries{}
	for _, node := range f.nodes {
		for id, pod := range node.pods {
			if (node.cpu == nil || node.memory == nil) && pod.info["created_by_kind"] == "DaemonSet" {
				daemons[id.podName] = node
				names = append(names, id.name)
			}
		}
	}
	names = sortedSet(names)
	f.each("pod", names, f.finePoints, func(pods string) string {
		idle := f.client.Select("node_cpu_seconds_total", pods, `mode="idle"`)
		return "sum by (namespace,pod) (1 - min by (namespace,pod,cpu) (rate(" + idle + "[5m])))"
	}, func(s *model.SampleStream) {
		if node := daemons[nameOf(s.Metric)]; node != nil {
			node.cpu = append(node.cpu, s.Values...)
		}
	})
	f.each("pod", names, f.finePoints, func(pods string) string {
		return fmt.Sprintf("max by (namespace,pod) (max_over_time(%s[5m]) - min_over_time(%s[5m]))",
			f.client.Select("node_memory_MemTotal_bytes", pods), f.client.Select("node_memory_MemAvailable_bytes", pods))
	}, func(s *model.SampleStream) {
		if node := daemons[nameOf(s.Metric)]; node != nil {
			node.memory = append(node.memory, s.Values...)
		}
	})
}
