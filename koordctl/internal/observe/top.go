package observe

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"headroom.dev/headroom/apis/extension"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/apis/sloconfig"
	"headroom.dev/headroom/internal/kube"
	"headroom.dev/headroom/koordctl/internal/cli"
	"headroom.dev/headroom/koordctl/internal/host"
)

const pressureColumn = "PSI%(CPU/MEM/IO)"

// NewTopCommand returns koordctl top.
func NewTopCommand(h host.Host) *cobra.Command {
	s := &session{host: h}
	var namespace string
	cmd := &cobra.Command{
		Use:   "top [[node] NAME | pods]",
		Short: "Show what nodes, or the pods of a node or a namespace, request, use and lend",
		Long: `Shows every node, one node and its pods, or a namespace's pods. Amounts are
cores/memory. Use, pressure and cold memory are those of the node's last report, an
average over metricAggregateDurationSeconds; "-" means not measured.`,
		Example: "  koordctl top\n  koordctl top node worker-1 -o json\n  koordctl top -n spark",
		Args:    cobra.MaximumNArgs(2),
	}
	cmd.Flags().StringVarP(&namespace, "namespace", "n", "", "show this namespace's pods, on every node or on the one that is named")
	return s.bind(cmd, func(ctx context.Context, args []string) (report, error) {
		node, namespace, err := s.topSubject(args, namespace)
		if err != nil {
			return nil, err
		}
		api, err := s.api(ctx)
		switch {
		case err != nil:
			return nil, err
		case node != "":
			return topNode(ctx, api, node, true, namespace)
		case s.ownNode != "":
			return topNode(ctx, api, s.ownNode, namespace != "", namespace)
		case namespace != "":
			return topNamespace(ctx, api, namespace)
		}
		return topNodes(ctx, api)
	})
}

// topSubject reads the arguments and --namespace. A result that is empty means all.
func (s *session) topSubject(args []string, namespaceFlag string) (node, namespace string, err error) {
	namespace = namespaceFlag
	switch {
	case len(args) == 0:
	case cli.KindOf(args[0]) == cli.KindNode:
		args = args[1:]
	case cli.KindOf(args[0]) == cli.KindPod && len(args) == 1:
		args = nil
		namespace = cmp.Or(namespace, s.defaultNamespace())
	case cli.KindOf(args[0]) == cli.KindPod:
		return "", "", usage("pods are shown by namespace or by node: run koordctl top -n NAMESPACE, or koordctl top node NAME")
	}
	if len(args) > 1 {
		return "", "", usage("name one node, or none for all")
	}
	if len(args) == 1 {
		node = cli.TrimKind(cli.KindNode, args[0])
		err = checkName("node", node)
	}
	if namespace != "" {
		err = errors.Join(err, checkName("namespace", namespace))
	}
	return node, namespace, err
}

// Top is the output of koordctl top.
type Top struct {
	// Nodes is absent when a namespace was named and no node, since a node's figures cover all namespaces.
	Nodes []*NodeRow `json:"nodes,omitzero"`
	// Pods is there when a node or a namespace was named, the largest user of CPU first.
	Pods  []PodRow `json:"pods,omitzero"`
	Notes []string `json:"notes,omitempty"`
}

// NodeRow is one node.
type NodeRow struct {
	Name        string                 `json:"name"`
	State       extension.LendingState `json:"state"`
	Allocatable Amount                 `json:"allocatable"`
	Requested   Amount                 `json:"requested"`
	// Lent is the batch allocatable, and BatchUsed the use of the BE pods.
	Lent           Amount    `json:"lent"`
	BatchRequested Amount    `json:"batchRequested"`
	BatchUsed      *Amount   `json:"batchUsed"`
	Reported       time.Time `json:"reported,omitzero"`
	Measurements
}

// PodRow is one pod that has not ended.
type PodRow struct {
	Namespace string                  `json:"namespace"`
	Name      string                  `json:"name"`
	Node      string                  `json:"node,omitempty"`
	QoS       extension.QoSClass      `json:"qos"`
	Priority  extension.PriorityClass `json:"priority"`
	Requested Amount                  `json:"requested"`
	// Lent is the batch and mid resources that it requests.
	Lent             Amount   `json:"lent"`
	ThrottledPercent *float64 `json:"throttledPercent"`
	Measurements
}

// Measurements is what is measured of both nodes and pods.
type Measurements struct {
	Used            *Amount      `json:"used"`
	PressurePercent slo.Pressure `json:"pressurePercent"`
	ColdBytes       *int64       `json:"coldBytes"`
}

func measurementsOf(usage slo.ResourceMap, detail slo.Detail) Measurements {
	m := Measurements{Used: measured(usage.Resources), PressurePercent: ptr.Deref(detail.Pressure, slo.Pressure{})}
	if detail.Memory != nil && detail.Memory.Cold != nil {
		m.ColdBytes = new(detail.Memory.Cold.Value())
	}
	return m
}

func topNodes(ctx context.Context, api *cli.API) (report, error) {
	top, rows := &Top{Nodes: []*NodeRow{}}, map[string]*NodeRow{}
	if err := api.Nodes.Each(ctx, func(node *corev1.Node) {
		rows[node.Name] = newNodeRow(node)
		top.Nodes = append(top.Nodes, rows[node.Name])
	}); err != nil {
		return nil, err
	}
	if err := api.Pods.Where(kube.PodsNotEnded).Each(ctx, func(pod *corev1.Pod) {
		if row := rows[pod.Spec.NodeName]; row != nil {
			row.addPod(pod)
		}
	}); err != nil {
		return nil, err
	}
	if err := api.NodeMetrics.Each(ctx, func(metric *slo.NodeMetric) {
		if row := rows[metric.Name]; row != nil {
			row.addReport(&metric.Status)
		}
	}); err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	top.Notes = notInstalled(ctx, api)
	isEnabled := func(row *NodeRow) bool { return row.State != extension.LendingDisabled }
	if len(top.Notes) == 0 && !slices.ContainsFunc(top.Nodes, isEnabled) {
		top.Notes = []string{"No node lends. Switch lending on in the ConfigMap " + sloconfig.ConfigMapName +
			` or, if Headroom is not installed, run "koordctl install".`}
	}
	return top, nil
}

func topNamespace(ctx context.Context, api *cli.API, namespace string) (report, error) {
	podsOn := map[string][]*corev1.Pod{}
	err := api.Pods.In(namespace).Where(kube.PodsNotEnded).Each(ctx, func(pod *corev1.Pod) {
		podsOn[pod.Spec.NodeName] = append(podsOn[pod.Spec.NodeName], pod)
	})
	if err != nil {
		return nil, err
	}
	top := &Top{Pods: []PodRow{}, Notes: notInstalled(ctx, api)}
	addPodsOn := func(node string, status *slo.NodeMetricStatus) {
		for _, pod := range podsOn[node] {
			top.Pods = append(top.Pods, newPodRow(pod, status))
		}
		delete(podsOn, node)
	}
	err = api.NodeMetrics.Each(ctx, func(metric *slo.NodeMetric) { addPodsOn(metric.Name, &metric.Status) })
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	// The pods that are left have no node yet, or a node with no report.
	for node := range podsOn {
		addPodsOn(node, &slo.NodeMetricStatus{})
	}
	sortByCPU(top.Pods)
	if len(top.Pods) == 0 {
		top.Notes = append(top.Notes, "The namespace "+namespace+" has no pending or running pod.")
	}
	return top, nil
}

// topNode lists the pods of every namespace if namespace is empty. The node's row always counts them all.
func topNode(ctx context.Context, api *cli.API, name string, withPods bool, namespace string) (report, error) {
	objects, err := readNode(ctx, api, name)
	if err != nil {
		return nil, err
	}
	top := topOf(objects, withPods)
	if namespace != "" {
		top.Pods = slices.DeleteFunc(top.Pods, func(pod PodRow) bool { return pod.Namespace != namespace })
	}
	return top, nil
}

func topOf(o *nodeObjects, withPods bool) *Top {
	row, status := newNodeRow(o.node), &cmp.Or(o.metric, &slo.NodeMetric{}).Status
	row.addReport(status)
	pods := []PodRow{}
	for i := range o.pods {
		if pod := &o.pods[i]; !extension.Ended(pod) {
			row.addPod(pod)
			pods = append(pods, newPodRow(pod, status))
		}
	}
	top := &Top{Nodes: []*NodeRow{row}, Notes: o.notes}
	if withPods {
		sortByCPU(pods)
		top.Pods = pods
	}
	return top
}

func sortByCPU(pods []PodRow) {
	unknown := &Amount{MilliCPU: -1}
	slices.SortFunc(pods, func(a, b PodRow) int {
		return cmp.Or(cmp.Compare(cmp.Or(b.Used, unknown).MilliCPU, cmp.Or(a.Used, unknown).MilliCPU),
			cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
}

func newNodeRow(node *corev1.Node) *NodeRow {
	return &NodeRow{
		Name: node.Name, State: lendingOf(node).State,
		Allocatable: amountOf(extension.Native(node.Status.Allocatable)), Lent: amountOf(extension.Batch(node.Status.Allocatable)),
	}
}

func (r *NodeRow) addPod(pod *corev1.Pod) {
	add := func(to *Amount, kind func(corev1.ResourceList) extension.Amount) {
		*to = amountOf(extension.PodRequest(pod, kind).Add(extension.Amount{MilliCPU: to.MilliCPU, Memory: to.MemoryBytes}))
	}
	add(&r.Requested, extension.Native)
	add(&r.BatchRequested, extension.Batch)
}

func (r *NodeRow) addReport(status *slo.NodeMetricStatus) {
	if status.UpdateTime == nil || status.NodeMetric == nil {
		return
	}
	r.Reported, r.Measurements = status.UpdateTime.Time, measurementsOf(status.NodeMetric.NodeUsage, status.NodeMetric.Detail)
	if r.Used != nil {
		r.BatchUsed = &Amount{} // a class with no pods is left out
	}
	for _, class := range status.QoSMetric {
		if class.QoS == string(extension.QoSBE) {
			r.BatchUsed = measured(class.Usage.Resources)
		}
	}
}

func newPodRow(pod *corev1.Pod, status *slo.NodeMetricStatus) PodRow {
	row := PodRow{
		Namespace: pod.Namespace, Name: pod.Name, Node: pod.Spec.NodeName, QoS: extension.QoS(pod), Priority: extension.Priority(pod),
		Requested: amountOf(extension.PodRequest(pod, extension.Native)), Lent: amountOf(extension.PodRequest(pod, extension.Lent)),
	}
	for _, m := range status.PodsMetric {
		if m.Namespace == pod.Namespace && m.Name == pod.Name {
			row.Measurements, row.ThrottledPercent = measurementsOf(m.PodUsage, m.Detail), m.Throttled
		}
	}
	return row
}

func (t *Top) write(p *page) {
	if t.Nodes != nil {
		t.writeNodes(p)
	}
	if t.Nodes != nil && t.Pods != nil {
		p.row()
	}
	if t.Pods != nil {
		t.writePods(p)
	}
	p.list("Notes:", t.Notes)
}

func (t *Top) writeNodes(p *page) {
	p.row("NODE", "STATE", "ALLOCATABLE", "REQUESTED", "USED", "LENT", "BATCH-REQUESTED", "BATCH-USED", pressureColumn, "COLD", "REPORTED")
	for _, n := range t.Nodes {
		p.row(n.Name, string(n.State), n.Allocatable.String(), n.Requested.String(), n.Used.String(),
			n.Lent.String(), n.BatchRequested.String(), n.BatchUsed.String(), n.pressure(), n.cold(), p.age(n.Reported))
	}
}

func (t *Top) writePods(p *page) {
	row := func(node string, cells ...string) {
		// Under a node's row, each pod's node goes without saying.
		if t.Nodes == nil {
			cells = append(cells, node)
		}
		p.row(cells...)
	}
	row("NODE", "POD", "QOS", "PRIORITY", "REQUESTED", "LENT", "USED", "THROTTLED%", pressureColumn, "COLD")
	for _, r := range t.Pods {
		row(orAbsent(r.Node), r.Namespace+"/"+r.Name, string(r.QoS), string(r.Priority), r.Requested.String(), r.Lent.String(),
			r.Used.String(), percent(r.ThrottledPercent), r.pressure(), r.cold())
	}
}

func (m Measurements) pressure() string {
	return percent(m.PressurePercent.CPU) + "/" + percent(m.PressurePercent.Memory) + "/" + percent(m.PressurePercent.IO)
}

func (m Measurements) cold() string {
	if m.ColdBytes == nil {
		return absent
	}
	return cli.Size(*m.ColdBytes)
}
