package history

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/koordctl/internal/prometheus"
)

// The series that a history is made from.
const (
	cpuMetric          = "container_cpu_usage_seconds_total"
	memoryMetric       = "container_memory_working_set_bytes"
	capacityMetric     = "kube_node_status_capacity"
	allocatableMetric  = "kube_node_status_allocatable"
	infoMetric         = "kube_pod_info"
	phaseMetric        = "kube_pod_status_phase"
	requestsMetric     = "kube_pod_container_resource_requests"
	initRequestsMetric = "kube_pod_init_container_resource_requests"
	initInfoMetric     = "kube_pod_init_container_info"
	// containers leaves out the cgroups of whole pods and above, which would count everything again, and pause containers.
	containers = `container!="",container!="POD",pod!=""`
)

// One round of queries covers at most this much.
const (
	batchNodes = 50
	batchSteps = 40_000
)

// Prometheus is a Source that asks for a few nodes at a time.
type Prometheus struct {
	client    *prometheus.Client
	inventory *Inventory
	header    Header
	// coarse is the step of the queries for what hardly changes.
	coarse time.Duration
	// nodeLabel is the label of cAdvisor's series that names the node.
	nodeLabel string
	// labelKeys maps kube-state-metrics' names of node labels back to their keys.
	labelKeys map[string]string
	// commonLabels caches Inventory.commonLabels by the taints.
	commonLabels map[string]map[string]string

	waiting []listedNode
	fetched []*Node
}

// listedNode is a node that Prometheus knows, and bounds on when it existed.
type listedNode struct {
	name string
	Interval
}

// OpenPrometheus finds the nodes that existed within wanted, whose ends are multiples of Step, and checks that their series are there.
// poolLabels are the node labels to look for even if no present node has them.
func OpenPrometheus(ctx context.Context, client *prometheus.Client, inventory *Inventory, wanted Interval, poolLabels []string) (*Prometheus, error) {
	p := &Prometheus{
		client:       client,
		inventory:    inventory,
		header:       Header{Kind: Kind, Version: Version, Interval: wanted, StepSeconds: int(Step.Seconds())},
		coarse:       Step,
		labelKeys:    labelKeys(inventory, poolLabels),
		commonLabels: map[string]map[string]string{},
	}
	if wanted.Start.Unix()%3600 == 0 && wanted.End.Unix()%3600 == 0 {
		p.coarse = time.Hour
	}
	for _, step := range []func(context.Context) error{p.listNodes, p.checkCluster, p.checkSeries} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	p.header.Nodes = len(p.waiting)
	p.header.Notes = append(p.header.Notes, "The history is from "+client.Address()+
		". Memory is the working set, which includes active page cache that a koordlet would lend.")
	return p, p.header.validate()
}

// Header implements Source.
func (p *Prometheus) Header() Header { return p.header }

// Next implements Source.
func (p *Prometheus) Next(ctx context.Context) (*Node, error) {
	if len(p.fetched) == 0 {
		if len(p.waiting) == 0 {
			return nil, io.EOF
		}
		if err := p.fetchNext(ctx); err != nil {
			return nil, err
		}
	}
	node := p.fetched[0]
	p.fetched = slices.Delete(p.fetched, 0, 1)
	// What the server said once may hold for every answer since.
	node.Warnings = append(node.Warnings, p.client.Notes()...)
	return node, nil
}

func (p *Prometheus) fetchNext(ctx context.Context) error {
	var names []string
	steps, during := 0, p.waiting[0].Interval
	for len(p.waiting) > 0 && len(names) < batchNodes && steps < batchSteps {
		node := p.waiting[0]
		p.waiting = p.waiting[1:]
		names = append(names, node.name)
		steps += node.Steps()
		if node.End.After(during.End) {
			during.End = node.End
		}
	}
	found, err := p.fetch(ctx, names, during)
	if err != nil {
		return err
	}
	for _, name := range names {
		p.fetched = append(p.fetched, p.node(name, found[name], during))
	}
	return nil
}

// node leaves out one whose series make no sense, since that is no reason to give up on the others.
func (p *Prometheus) node(name string, series *nodeSeries, during Interval) *Node {
	if len(series.usage) == 0 {
		return &Node{Name: name, LeftOut: "cAdvisor has no series of any container there, as on virtual and Windows nodes"}
	}
	node := series.assemble(name, during, p.inventory)
	p.describe(node, series)
	if err := node.complete(p.header.Interval); err != nil {
		return &Node{Name: name, LeftOut: "its series are implausible: " + err.Error()}
	}
	return node
}

// describe gives a node its labels and taints.
func (p *Prometheus) describe(node *Node, series *nodeSeries) {
	if present, ok := p.inventory.nodes[node.Name]; ok {
		node.Labels, node.Taints = present.labels, sortedSet(present.taints)
		return
	}
	node.Taints = sortedSet(series.taints)
	taints := strings.Join(node.Taints, ",")
	if _, ok := p.commonLabels[taints]; !ok {
		p.commonLabels[taints] = p.inventory.commonLabels(node.Taints)
	}
	node.Labels = map[string]string{}
	maps.Copy(node.Labels, p.commonLabels[taints])
	for name, value := range series.labels {
		if key := p.labelKeys[string(name)]; key != "" {
			node.Labels[key] = string(value)
		}
	}
}

func labelKeys(inventory *Inventory, poolLabels []string) map[string]string {
	keys := append(slices.Clone(poolLabels), corev1.LabelOSStable)
	for _, node := range inventory.nodes {
		keys = slices.AppendSeq(keys, maps.Keys(node.labels))
	}
	names := map[string]string{}
	underscores := strings.NewReplacer(".", "_", "/", "_", "-", "_")
	for _, key := range sortedSet(keys) {
		names["label_"+underscores.Replace(key)] = key
	}
	return names
}

// points returns the ends of an interval's steps: a value describes the step before it.
func points(during Interval, step time.Duration) prometheus.Range {
	return prometheus.Range{Start: during.Start.Add(step), End: during.End, Step: step}
}

// seen selects every series that had a sample within a coarse step.
func (p *Prometheus) seen(metric string, matchers ...string) string {
	return fmt.Sprintf("max_over_time(%s[%s])", p.client.Select(metric, matchers...), model.Duration(p.coarse))
}

// listNodes also narrows the history to the time for which there are any.
func (p *Prometheus) listNodes(ctx context.Context) error {
	const clusterLabels = "cluster,cluster_name,cluster_id,k8s_cluster_name,kubernetes_cluster"
	wanted := p.header.Interval
	query := "max by (node," + clusterLabels + ") (" + p.seen(capacityMetric, `resource="cpu",node!=""`) + ")"
	matrix, err := p.client.QueryRange(ctx, query, points(wanted, p.coarse))
	if err != nil {
		return err
	}
	clusters := map[string]model.Metric{}
	for _, series := range matrix {
		if len(series.Values) == 0 {
			continue
		}
		first, last := series.Values[0].Timestamp.Time().UTC(), series.Values[len(series.Values)-1].Timestamp.Time().UTC()
		p.waiting = append(p.waiting, listedNode{string(series.Metric["node"]), Interval{first.Add(-p.coarse), last}})
		delete(series.Metric, "node")
		clusters[series.Metric.String()] = series.Metric
	}
	if len(p.waiting) == 0 {
		return fmt.Errorf("%s has no %s between %s and %s; it comes from kube-state-metrics 2, so check that this is scraped, and the tenant and --prometheus-selector",
			p.client.Address(), p.client.Select(capacityMetric, `resource="cpu"`), wanted.Start.Format(time.RFC3339), wanted.End.Format(time.RFC3339))
	}
	if len(clusters) > 1 {
		return severalClusters(slices.Collect(maps.Values(clusters)))
	}
	slices.SortFunc(p.waiting, func(a, b listedNode) int { return cmp.Or(a.Start.Compare(b.Start), cmp.Compare(a.name, b.name)) })
	p.header.Start = p.waiting[0].Start
	p.header.End = slices.MaxFunc(p.waiting, func(a, b listedNode) int { return a.End.Compare(b.End) }).End
	if p.header.Start.After(wanted.Start) {
		p.warn("Prometheus has nothing before %s, though %s was asked for. Its retention is shorter, or the cluster is newer.",
			p.header.Start.Format(time.RFC3339), wanted.Start.Format(time.RFC3339))
	}
	if p.header.End.Before(wanted.End) {
		p.warn("Prometheus has nothing after %s. Check that it still scrapes kube-state-metrics.", p.header.End.Format(time.RFC3339))
	}
	return nil
}

func (p *Prometheus) warn(format string, args ...any) {
	p.header.Warnings = append(p.header.Warnings, fmt.Sprintf(format, args...))
}
