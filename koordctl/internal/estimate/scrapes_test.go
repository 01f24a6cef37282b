package estimate

import (
	"fmt"
	"strings"
)

// The recorded clusters run for 4 hours from at(0), and are scraped once a minute.
const minutes = 240

// scrapes writes what cAdvisor, kube-state-metrics and node-exporter expose, with the labels that kube-prometheus-stack adds.
type scrapes struct {
	text *strings.Builder
	// external are the labels of one Prometheus, such as its cluster and replica.
	external string
	// scraped says which samples it has. If nil, it has all.
	scraped func(metric string, minute int) bool
	// rootCgroup replaces node-exporter.
	rootCgroup bool
	// nodeLabel is what names the node in cAdvisor's series.
	nodeLabel string
}

func (s scrapes) add(metric, labels string, from, to int, value func(minute int) float64) {
	for minute := from; minute <= to; minute++ {
		if s.scraped == nil || s.scraped(metric, minute) {
			// A little before the minute, since versions of Prometheus differ on a sample at the very edge of a window.
			fmt.Fprintf(s.text, "%s{%s,%s} %f %d\n", metric, s.external, labels, value(minute), at(0).Unix()+int64(60*minute)-10)
		}
	}
}

func constant(value float64) func(int) float64 { return func(int) float64 { return value } }

func rising(perSecond float64) func(int) float64 {
	return func(minute int) float64 { return 1e5 + 60*perSecond*float64(minute) }
}

const gib = 1 << 30

func (s scrapes) cgroup(node, labels string, from, to int, used amount) {
	labels = fmt.Sprintf(`%s=%q,%s`, s.nodeLabel, node, labels)
	s.add("container_cpu_usage_seconds_total", labels+`,cpu="total"`, from, to, rising(used.cores))
	s.add("container_memory_working_set_bytes", labels, from, to, constant(used.gib*gib))
}

// pod has a container, a sidecar and an init container that needs less than they do. It ends at minute to. Its object stays until the end.
func (s scrapes) pod(node, namespace, name, kind, owner string, from, to int, requested, used amount) {
	pod := fmt.Sprintf(`namespace=%q,pod=%q`, namespace, name)
	object := fmt.Sprintf(`%s,uid="%s-%d"`, pod, name, from)
	s.add("kube_pod_info", fmt.Sprintf(`%s,node=%q,created_by_kind=%q,created_by_name=%q`, object, node, kind, owner), from, minutes, constant(1))
	s.add("kube_pod_status_phase", object+`,phase="Running"`, from, minutes, func(minute int) float64 { return float64(min(max(to+1-minute, 0), 1)) })
	for container, metric := range map[string]string{"a": "container", "b": "init_container", "setup": "init_container"} {
		metric = "kube_pod_" + metric + "_resource_requests"
		requests := fmt.Sprintf(`%s,node=%q,container=%q`, object, node, container)
		s.add(metric, requests+`,resource="cpu",unit="core"`, from, minutes, constant(requested.cores/2))
		s.add(metric, requests+`,resource="memory",unit="byte"`, from, minutes, constant(requested.gib*gib/2))
	}
	s.add("kube_pod_init_container_info", object+`,container="b",restart_policy="Always"`, from, minutes, constant(1))
	s.add("kube_pod_init_container_info", object+`,container="setup"`, from, minutes, constant(1))
	for _, container := range []string{"a", "b"} {
		s.cgroup(node, fmt.Sprintf(`%s,container=%q,id="/kubepods/%s/%[2]s"`, pod, container, name), from, to, used.times(0.5))
	}
	s.cgroup(node, fmt.Sprintf(`%s,id="/kubepods/%s"`, pod, name), from, to, used)
	s.cgroup(node, fmt.Sprintf(`%s,container="POD",id="/kubepods/%s/pause"`, pod, name), from, to, amount{0.25, 0.25})
}

// node has 10 cores and 100 GiB, and uses so much in all.
func (s scrapes) node(name string, to int, used amount) {
	for _, metric := range []string{"kube_node_status_capacity", "kube_node_status_allocatable"} {
		for resource, value := range map[string]float64{"cpu": 10, "memory": 100 * gib, "pods": 110} {
			s.add(metric, fmt.Sprintf(`node=%q,resource=%q`, name, resource), -5, to, constant(value))
		}
	}
	s.pod(name, "monitoring", "exporter-"+name, "DaemonSet", "exporter", -5, to, amount{}, amount{})
	if s.rootCgroup {
		s.cgroup(name, `id="/"`, -5, to, used)
		return
	}
	exporter := fmt.Sprintf(`namespace="monitoring",pod="exporter-%s"`, name)
	for cpu := range 10 {
		s.add("node_cpu_seconds_total", fmt.Sprintf(`%s,cpu="%d",mode="idle"`, exporter, cpu), -5, to, rising(1-used.cores/10))
	}
	s.add("node_memory_MemTotal_bytes", exporter, -5, to, constant(100*gib))
	s.add("node_memory_MemAvailable_bytes", exporter, -5, to, constant((100-used.gib)*gib))
}

// record writes a cluster in which the node ip-1.internal lends 3 cores and 43 GiB throughout. The node "gone"
// lends 5.5 cores and 64 GiB, and has jobs, until it goes after 3 hours.
func (s scrapes) record(created int64) {
	s.add("kube_namespace_created", `namespace="kube-system"`, -5, minutes, constant(float64(created)))
	s.node("ip-1.internal", minutes, amount{3, 22})
	s.pod("ip-1.internal", "shop", "web-5d8f7-x", "ReplicaSet", "web-5d8f7", -5, minutes, amount{10, 50}, amount{2, 20})
	s.pod("ip-1.internal", "shop", "migrate-x", "Job", "migrate", -5, 20, amount{4, 4}, amount{})

	s.add("kube_node_status_capacity", `node="virtual",resource="cpu"`, -5, minutes, constant(10000))

	s.node("gone", 180, amount{1.5, 4})
	s.add("kube_node_labels", `node="gone",label_eks_amazonaws_com_nodegroup="spot"`, -5, 180, constant(1))
	s.pod("gone", "data", "etl-29459520-x", "Job", "etl-29459520", -5, 180, amount{3, 3}, amount{1, 3})
	s.pod("gone", "data", "backup-29459520-x", "Job", "backup-29459520", -5, 180, amount{1, 1}, amount{})
	s.pod("gone", "data", "pi-exec-1", "Pod", "pi-driver", -5, 180, amount{1.5, 1}, amount{})
	s.pod("gone", "strict", "import-29459520-x", "Job", "import-29459520", -5, 180, amount{1, 1}, amount{})
}
