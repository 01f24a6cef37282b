package karpenter

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"headroom.dev/headroom/internal/cluster"
	"headroom.dev/headroom/internal/testenv"
)

func TestObstacles(t *testing.T) {
	const (
		web         = "labelSelector: {matchLabels: {app: web}}"
		byHost      = web + ", topologyKey: kubernetes.io/hostname"
		byZone      = web + ", topologyKey: topology.kubernetes.io/zone"
		ratherApart = "affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{podAffinityTerm: {" + byHost + "}}]}}"
		beside      = "affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{" + byHost + "}]}}"
		claim       = "volumes: [{persistentVolumeClaim: {claimName: data}}]"
		budget      = "{metadata: {namespace: shop, name: web}, spec: {selector: {matchLabels: {app: web}}}"
		constrained = "constraints of pod shop/web"
		allowing    = budget + ", status: {disruptionsAllowed: 1}}"
		port80      = "ports: [{hostPort: 80, protocol: TCP}]"
		oneGPU      = "resources: {requests: {nvidia.com/gpu: 1}}"
		twoGPUs     = "resources: {requests: {nvidia.com/gpu: 2}}"
		midCore     = "resources: {requests: {kubernetes.io/mid-cpu: 1000}}"
	)
	shuns := func(term string) string {
		return "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{" + term + "}]}}"
	}
	apart := shuns(byHost)
	container := func(fields string) string { return "initContainers: [{restartPolicy: Always, " + fields + "}]" }
	for _, test := range []struct {
		name, spec, budgets string
		// neighbourSpec is that of the destination's pod. outsider is that of a pod of namespace bank, in its zone and in no pool.
		neighbourSpec, outsider string
		lastTry                 time.Time
		isBatch                 bool
		// zone, taint and neighbour describe the only destination. The neighbour is a pod's label app.
		zone, taint, neighbour string
		replicas               int
		want                   string
	}{
		{name: "no constraints", zone: "other", neighbour: "web"},
		{name: "a node selector", spec: "nodeSelector: {disk: ssd}", want: constrained},
		{name: "a taint", taint: "dedicated", want: constrained},
		{name: "anti-affinity", spec: apart, neighbour: "web", want: constrained},
		{name: "anti-affinity that is met", spec: apart, neighbour: "db"},
		{name: "preferred anti-affinity", spec: ratherApart, neighbour: "web", want: constrained},
		{name: "affinity", spec: beside, neighbour: "db", want: constrained},
		{name: "affinity that is met", spec: beside, neighbour: "web"},
		{name: "spread over zones", spec: "topologySpreadConstraints: [{maxSkew: 1, " + byZone + "}]", zone: "other", want: constrained},
		{name: "spread, within a zone", spec: "topologySpreadConstraints: [{maxSkew: 1, " + byZone + "}]", neighbour: "web"},
		{name: "spread over nodes", spec: "topologySpreadConstraints: [{maxSkew: 2, " + byHost + "}]", neighbour: "web"},
		{name: "moved pods count for the spread", spec: "topologySpreadConstraints: [{maxSkew: 2, " + byHost + "}]",
			neighbour: "web", replicas: 2, want: constrained},
		{name: "the room is used once", replicas: 3, want: constrained},
		{name: "a volume's zone", spec: claim, zone: "other", want: constrained},
		{name: "a volume, within its zone", spec: claim},
		{name: "a budget with nothing left", budgets: budget + "}", want: "PodDisruptionBudget shop/web"},
		{name: "a budget with some left", budgets: allowing},
		{name: "two budgets", budgets: allowing + ", " + allowing, want: "more than 1 PodDisruptionBudget"},
		{name: "a batch pod's budget", isBatch: true, budgets: budget + "}", want: "PodDisruptionBudget shop/web"},
		{name: "a batch pod needs no node", isBatch: true, taint: "dedicated"},
		{name: "kept before with these pods", lastTry: time.Date(2030, 3, 1, 9, 0, 0, 0, time.UTC), want: "kept it before"},
		{name: "kept before with other pods", lastTry: time.Date(2029, 3, 1, 9, 0, 0, 0, time.UTC)},
		{name: "a free host port", spec: container(port80), neighbourSpec: container("ports: [{containerPort: 80, protocol: TCP}]")},
		{name: "a host port in use", spec: container(port80), neighbourSpec: "containers: [{" + port80 + "}]", want: constrained},
		{name: "a host port of another protocol", spec: container(port80), neighbourSpec: container("ports: [{hostPort: 80, protocol: UDP}]")},
		{name: "a host port in use on one address", spec: container(port80),
			neighbourSpec: container("ports: [{hostPort: 80, protocol: TCP, hostIP: 10.0.0.1}]"), want: constrained},
		{name: "host ports on different addresses", spec: container("ports: [{hostPort: 80, hostIP: 10.0.0.2}]"),
			neighbourSpec: container("ports: [{hostPort: 80, hostIP: 10.0.0.1}]")},
		{name: "a host port is used once", spec: container(port80), replicas: 2, want: constrained},
		{name: "a free device", spec: container(oneGPU), neighbourSpec: container(oneGPU)},
		{name: "devices in use", spec: container(oneGPU), neighbourSpec: container(twoGPUs), want: constrained},
		{name: "devices are used once", spec: container(twoGPUs), replicas: 2, want: constrained},
		{name: "a resource that the node lacks", spec: container("resources: {requests: {hugepages-2Mi: 2Mi}}"), want: constrained},
		{name: "a resource claim", spec: "resourceClaims: [{name: gpu}]", want: "has resourceClaims"},
		{name: "mid resources", spec: container(midCore)},
		{name: "mid resources in use", spec: container(midCore), neighbourSpec: container(midCore), want: constrained},
		{name: "the last pod slots", spec: "resources: {requests: {cpu: 1m}}", replicas: 3},
		{name: "too few pod slots", spec: "resources: {requests: {cpu: 1m}}", replicas: 4, want: constrained},
		{name: "a neighbour's anti-affinity", neighbourSpec: apart, want: constrained},
		{name: "a neighbour's anti-affinity to others", neighbourSpec: shuns("labelSelector: {matchLabels: {app: db}}, topologyKey: kubernetes.io/hostname")},
		{name: "a neighbour's preferred anti-affinity", neighbourSpec: ratherApart},
		{name: "anti-affinity in the zone", zone: "other", outsider: shuns(byZone + ", namespaces: [shop]"), want: constrained},
		{name: "anti-affinity in the zone, within another namespace", zone: "other", outsider: shuns(byZone)},
		{name: "anti-affinity on another node", outsider: shuns(byHost + ", namespaceSelector: {}")},
		{name: "its own anti-affinity, within its zone", spec: shuns(byZone)},
	} {
		t.Run(test.name, func(t *testing.T) {
			newPod := func(namespace, app, spec string) *corev1.Pod {
				return testenv.Decode[corev1.Pod](t, `{metadata: {namespace: `+namespace+`, name: web, labels: {app: "`+app+`"},
creationTimestamp: "2030-01-01T00:00:00Z"}, spec: {`+spec+"}}")
			}
			newNode := func(name, zone string) *corev1.Node {
				n := testenv.Decode[corev1.Node](t, "status: {allocatable: {cpu: 2, pods: 5, nvidia.com/gpu: 2, kubernetes.io/mid-cpu: 1000}}")
				n.Labels = map[string]string{corev1.LabelHostname: name, corev1.LabelTopologyZone: cmp.Or(zone, "same")}
				return n
			}
			pod, to := newPod("shop", "web", "containers: [{resources: {requests: {cpu: 1}}}], "+test.spec), newNode("to", test.zone)
			if test.taint != "" {
				to.Spec.Taints = []corev1.Taint{{Key: test.taint, Effect: corev1.TaintEffectNoSchedule}}
			}
			d := departure{from: newNode("from", ""), lastTry: test.lastTry, destinations: newDestinations()}
			d.destinations.addNode(to, []*cluster.Pod{
				cluster.NewPod(newPod("shop", test.neighbour, test.neighbourSpec)), cluster.NewPod(newPod("bank", "web", "")),
			})
			d.destinations.addAntiAffinity(cluster.NewPod(newPod("bank", "db", test.outsider)), newNode("outside", test.zone))
			d.destinations.addAntiAffinity(cluster.NewPod(pod), d.from)
			d.pods = slices.Repeat([]*corev1.Pod{pod}, max(test.replicas, 1))
			if test.isBatch {
				d.pods, d.batch = nil, d.pods
			}
			d.budgets = *testenv.Decode[[]policyv1.PodDisruptionBudget](t, "["+test.budgets+"]")
			if got := d.obstacle(); (got == "") != (test.want == "") || !strings.Contains(got, test.want) {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

// BenchmarkObstacleAt5000Nodes is the worst check: every pod has constraints, and the one that moves finds no node.
func BenchmarkObstacleAt5000Nodes(b *testing.B) {
	newPod := func(app string) *corev1.Pod {
		return testenv.Decode[corev1.Pod](b, `{metadata: {labels: {app: `+app+`}}, spec: {containers: [{resources: {requests: {ephemeral-storage: 1Gi}}}],
affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: {matchLabels: {app: `+app+`}}, topologyKey: host}]}}}}`)
	}
	var apps []*cluster.Pod
	for i := range 3000 {
		apps = append(apps, cluster.NewPod(newPod(fmt.Sprint("app-", i))))
	}
	var nodes []*corev1.Node
	for i := range 5000 {
		nodes = append(nodes, testenv.Decode[corev1.Node](b, fmt.Sprintf("{metadata: {labels: {host: n%d}}, status: {allocatable: {ephemeral-storage: 30Gi, pods: 110}}}", i)))
	}
	moving := newPod("web")
	moving.CreationTimestamp.Time = time.Now()
	for b.Loop() {
		d := departure{from: &corev1.Node{}, pods: []*corev1.Pod{moving}, destinations: newDestinations()}
		for i, n := range nodes {
			d.destinations.addNode(n, apps[i%100*30:][:30])
		}
		if obstacle := d.obstacle(); !strings.Contains(obstacle, "no other node") {
			b.Fatalf("the obstacle is %q", obstacle)
		}
	}
}
