package karpenter

import (
	"net"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/cluster"
)

// destinations is the nodes of a pool that stay, and the anti-affinity of the whole cluster's pods.
type destinations struct {
	nodes []*destination
	// replicas decodes and matches once what many pods share.
	replicas map[replicaKey]*replicas
}

type replicaKey struct {
	namespace   string
	constraints cluster.PackedConstraints
}

// replicas is the pods of a namespace that have the same constraints.
type replicas struct {
	cluster.Constraints
	// antiAffinity has an entry for each term of AntiAffinity.
	antiAffinity []*antiAffinity
}

// antiAffinity is a required term, with the topology domains that it keeps pods out of.
type antiAffinity struct {
	namespace   string
	selector    labels.Selector
	topologyKey string
	domains     sets.Set[string]
}

// destination is a node that stays, and could take another's pods.
type destination struct {
	*corev1.Node
	free, freeMid extension.Amount
	pods          []resident
}

// resident is a pod on a destination.
type resident struct {
	namespace   string
	labels      labels.Labels
	constraints *cluster.Constraints
}

func newDestinations() *destinations { return &destinations{replicas: map[replicaKey]*replicas{}} }

func (d *destinations) addNode(n *corev1.Node, pods []*cluster.Pod) {
	to := &destination{Node: n, free: extension.Native(n.Status.Allocatable), freeMid: extension.Mid(n.Status.Allocatable)}
	d.nodes = append(d.nodes, to)
	for _, pod := range pods {
		d.place(pod, to)
	}
}

func (d *destinations) place(pod *cluster.Pod, to *destination) {
	to.free, to.freeMid = minus(to.free, pod.Request), minus(to.freeMid, pod.Mid)
	to.pods = append(to.pods, resident{pod.Namespace, pod.Identity.Value().Labels, &d.replicasOf(pod).Constraints})
	d.addAntiAffinity(pod, to.Node)
}

// addAntiAffinity is for a pod on any node, since a zone has nodes of other pools too.
func (d *destinations) addAntiAffinity(pod *cluster.Pod, n *corev1.Node) {
	for _, term := range d.replicasOf(pod).antiAffinity {
		if domain, has := n.Labels[term.topologyKey]; has {
			term.domains.Insert(domain)
		}
	}
}

func (d *destinations) replicasOf(pod *cluster.Pod) *replicas {
	key := replicaKey{pod.Namespace, pod.Constraints}
	if d.replicas[key] == nil {
		r := &replicas{Constraints: pod.Constraints.Unpack()}
		for _, term := range r.AntiAffinity {
			r.antiAffinity = append(r.antiAffinity,
				&antiAffinity{namespaceOf(term, pod.Namespace), parse(term.LabelSelector), term.TopologyKey, sets.New[string]()})
		}
		d.replicas[key] = r
	}
	return d.replicas[key]
}

// namespaceOf returns the namespace that an anti-affinity term looks at. It takes any list or selector to mean all of them.
func namespaceOf(term corev1.PodAffinityTerm, own string) string {
	if len(term.Namespaces) > 0 || term.NamespaceSelector != nil {
		return metav1.NamespaceAll
	}
	return own
}

// find returns the first node that has room for a pod, that no other pod keeps it from, and that allows accepts. It may be nil.
func (d *destinations) find(pod *cluster.Pod, from *corev1.Node, allows func(*destination) bool) *destination {
	var against []*antiAffinity
	for _, r := range d.replicas {
		for _, term := range r.antiAffinity {
			if (term.namespace == metav1.NamespaceAll || term.namespace == pod.Namespace) && term.selector.Matches(pod.Identity.Value().Labels) {
				against = append(against, term)
			}
		}
	}
	own := d.replicasOf(pod)
	for _, to := range d.nodes {
		// The domain that the pod is in has the pod's own terms.
		keepsOut := func(term *antiAffinity) bool {
			domain := to.Labels[term.topologyKey]
			return domain != from.Labels[term.topologyKey] && term.domains.Has(domain)
		}
		if to.hasRoom(pod, own.Requests) && !slices.ContainsFunc(own.HostPorts, to.usesPort) && !slices.ContainsFunc(against, keepsOut) && allows(to) {
			return to
		}
	}
	return nil
}

func (d *destination) hasRoom(pod *cluster.Pod, others corev1.ResourceList) bool {
	fits := func(request, free extension.Amount) bool { return free.Max(request) == free }
	if !fits(pod.Request, d.free) || (pod.Mid != extension.Amount{} && !fits(pod.Mid, d.freeMid)) {
		return false
	}
	for name, request := range others {
		var total resource.Quantity
		total.Add(request)
		for _, resident := range d.pods {
			total.Add(resident.constraints.Requests[name])
		}
		if total.Cmp(d.Status.Allocatable[name]) > 0 {
			return false
		}
	}
	return int64(len(d.pods)) < d.Status.Allocatable.Pods().Value()
}

func (d *destination) usesPort(port corev1.ContainerPort) bool {
	address := net.ParseIP(port.HostIP)
	isEveryAddress := func(ip net.IP) bool { return ip == nil || ip.IsUnspecified() }
	conflicts := func(used corev1.ContainerPort) bool {
		if used.HostPort != port.HostPort || used.Protocol != port.Protocol {
			return false
		}
		other := net.ParseIP(used.HostIP)
		return isEveryAddress(address) || isEveryAddress(other) || address.Equal(other)
	}
	return slices.ContainsFunc(d.pods, func(pod resident) bool { return slices.ContainsFunc(pod.constraints.HostPorts, conflicts) })
}

func (d *destination) count(namespace string, selector *metav1.LabelSelector) (selected int) {
	parsed := parse(selector)
	for _, pod := range d.pods {
		if (namespace == metav1.NamespaceAll || namespace == pod.namespace) && parsed.Matches(pod.labels) {
			selected++
		}
	}
	return selected
}
