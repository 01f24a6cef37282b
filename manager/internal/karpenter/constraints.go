package karpenter

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/cluster"
	"headroom.dev/headroom/manager/internal/workload"
)

// departure is a node whose pods fit elsewhere by their requests, with all else that decides whether Karpenter removes it.
type departure struct {
	from *corev1.Node
	// pods is those that Karpenter would move, and batch those that the manager would evict first.
	pods, batch []*corev1.Pod
	// lastTry is when the node was marked before, or zero.
	lastTry      time.Time
	budgets      []policyv1.PodDisruptionBudget
	destinations *destinations
}

// obstacle says why Karpenter would keep the node, or is empty. It uses up the destinations' room.
// In doubt it finds one: a node that stays can go later, and an evicted pod's work is lost.
func (d departure) obstacle() string {
	// A node is tried again only when its pods have changed, since what kept it is not known.
	if len(d.pods) > 0 && !slices.ContainsFunc(d.pods, func(pod *corev1.Pod) bool { return pod.CreationTimestamp.After(d.lastTry) }) {
		return "Karpenter has kept it before with these pods"
	}
	for _, pod := range slices.Concat(d.pods, d.batch) {
		if refusal := d.evictionRefusal(pod); refusal != "" {
			return refusal
		}
	}
	requestOf := func(pod *corev1.Pod) extension.Amount { return extension.Native(extension.PodRequests(pod)) }
	for _, pod := range slices.SortedFunc(slices.Values(d.pods), func(a, b *corev1.Pod) int {
		return cmp.Or(largestFirst(requestOf(a), requestOf(b)), cmp.Compare(a.Name, b.Name))
	}) {
		if len(pod.Spec.ResourceClaims) > 0 {
			return fmt.Sprintf("pod %s/%s has resourceClaims, and by default Karpenter moves no such pod", pod.Namespace, pod.Name)
		}
		record := cluster.NewPod(pod)
		to := d.destinations.find(record, d.from, func(to *destination) bool { return d.allows(pod, to) })
		if to == nil {
			return fmt.Sprintf("no other node with room meets the constraints of pod %s/%s", pod.Namespace, pod.Name)
		}
		d.destinations.place(record, to)
	}
	return ""
}

// evictionRefusal says why the API server would refuse to evict a pod, or is empty.
func (d departure) evictionRefusal(pod *corev1.Pod) string {
	var selected bool
	for _, budget := range d.budgets {
		switch {
		case budget.Namespace != pod.Namespace || !parse(budget.Spec.Selector).Matches(labels.Set(pod.Labels)):
		case budget.Status.DisruptionsAllowed == 0:
			return fmt.Sprintf("PodDisruptionBudget %s/%s allows no disruption", budget.Namespace, budget.Name)
		case selected:
			return fmt.Sprintf("pod %s/%s has more than 1 PodDisruptionBudget, and so cannot be evicted", pod.Namespace, pod.Name)
		default:
			selected = true
		}
	}
	return ""
}

// allows reports whether a pod's constraints would hold on another node. A move within a topology domain changes nothing
// for the rules of that domain, so no other is considered. Preferences count, since Karpenter would add a node to meet them.
func (d departure) allows(pod *corev1.Pod, to *destination) bool {
	if matches, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(to.Node); !matches || !workload.Takes(to.Node, pod) {
		return false
	}
	sameDomain := func(key string) bool { return d.from.Labels[key] == to.Labels[key] }
	hasClaim := func(volume corev1.Volume) bool { return volume.PersistentVolumeClaim != nil || volume.Ephemeral != nil }
	if slices.ContainsFunc(pod.Spec.Volumes, hasClaim) && !sameDomain(corev1.LabelTopologyZone) {
		return false
	}
	for _, spread := range pod.Spec.TopologySpreadConstraints {
		// Karpenter can always add a node, so it takes the emptiest to have no pod.
		hasRoom := spread.TopologyKey == corev1.LabelHostname && to.count(pod.Namespace, spread.LabelSelector) < int(spread.MaxSkew)
		if !hasRoom && !sameDomain(spread.TopologyKey) {
			return false
		}
	}
	affinity := cmp.Or(pod.Spec.Affinity, &corev1.Affinity{})
	near := cmp.Or(affinity.PodAffinity, &corev1.PodAffinity{})
	for _, term := range near.RequiredDuringSchedulingIgnoredDuringExecution {
		isBeside := term.TopologyKey == corev1.LabelHostname && to.count(pod.Namespace, term.LabelSelector) > 0
		if !isBeside && !sameDomain(term.TopologyKey) {
			return false
		}
	}
	for _, term := range antiAffinityTerms(affinity) {
		isApart := term.TopologyKey == corev1.LabelHostname && to.count(namespaceOf(term, pod.Namespace), term.LabelSelector) == 0
		if !isApart && !sameDomain(term.TopologyKey) {
			return false
		}
	}
	return true
}

func antiAffinityTerms(affinity *corev1.Affinity) []corev1.PodAffinityTerm {
	apart := cmp.Or(affinity.PodAntiAffinity, &corev1.PodAntiAffinity{})
	terms := slices.Clone(apart.RequiredDuringSchedulingIgnoredDuringExecution)
	for _, preferred := range apart.PreferredDuringSchedulingIgnoredDuringExecution {
		terms = append(terms, preferred.PodAffinityTerm)
	}
	return terms
}

// parse takes an invalid selector, which the API server refuses, to select everything.
func parse(selector *metav1.LabelSelector) labels.Selector {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return labels.Everything()
	}
	return parsed
}
