package karpenter

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/cluster"
)

// obstaclePeriod is how long an obstacle is believed. Looking for one costs calls to the API server.
const obstaclePeriod = 10 * time.Minute

// mayDepart reports whether a node has no obstacle to its removal. If evicting, its pods on lent resources count too:
// until then they may end.
func (r *reconciler) mayDepart(ctx context.Context, n *node, to func() *destinations, evicting bool, now time.Time) bool {
	d, err := r.readDeparture(ctx, n.object, evicting)
	if err != nil {
		r.Log.Warn("cannot tell whether Karpenter would remove a node; its batch pods stay", "node", n.name, "error", err)
		return false
	}
	if !n.mark.InForce(now) {
		d.lastTry = n.mark.Since.Time
	}
	if len(d.pods) > 0 {
		d.destinations = to()
	}
	obstacle := d.obstacle()
	if obstacle != "" {
		r.Events.Eventf(n.object, nil, corev1.EventTypeNormal, "NodeNeeded", "Keep", "Not emptied for Karpenter: %s", obstacle)
	}
	return obstacle == ""
}

// readDestinations looks at every pod in the store.
func (r *reconciler) readDestinations(nodes []corev1.Node, pool []*node, leaving []string) *destinations {
	d, staying := newDestinations(), sets.New[string]()
	for _, n := range pool {
		if slices.Contains(leaving, n.name) {
			continue
		}
		pods := r.Store.PodsOn(n.name)
		for _, placeholder := range n.placeholders {
			pods = append(pods, cluster.NewPod(placeholder))
		}
		d.addNode(n.object, pods)
		staying.Insert(n.name)
	}
	for i := range nodes {
		if staying.Has(nodes[i].Name) {
			continue
		}
		for _, pod := range r.Store.PodsOn(nodes[i].Name) {
			if pod.Constraints != (cluster.PackedConstraints{}) {
				d.addAntiAffinity(pod, &nodes[i])
			}
		}
	}
	return d
}

// readDeparture asks the API server, since the store has only some of a pod's constraints and few nodes get this far.
func (r *reconciler) readDeparture(ctx context.Context, n *corev1.Node, withLent bool) (departure, error) {
	d := departure{from: n}
	fromWatchCache := func() client.ListOption { return &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}} }
	var pods corev1.PodList
	if err := r.Manager.GetAPIReader().List(ctx, &pods, fromWatchCache(), client.MatchingFields{"spec.nodeName": n.Name}); err != nil {
		return d, fmt.Errorf("listing its pods: %w", err)
	}
	namespaces := sets.New[string]()
	for i := range pods.Items {
		pod := &pods.Items[i]
		record := cluster.NewPod(pod)
		if extension.Ended(pod) || pod.DeletionTimestamp != nil || !isMovable(record) || (!withLent && !needsRoom(record)) {
			continue
		}
		if isEvictable(record) {
			d.batch = append(d.batch, pod)
		} else {
			d.pods = append(d.pods, pod)
		}
		namespaces.Insert(pod.Namespace)
	}
	for _, namespace := range sets.List(namespaces) {
		var budgets policyv1.PodDisruptionBudgetList
		if err := r.Manager.GetAPIReader().List(ctx, &budgets, fromWatchCache(), client.InNamespace(namespace)); err != nil {
			return d, fmt.Errorf("listing PodDisruptionBudgets: %w", err)
		}
		d.budgets = append(d.budgets, budgets.Items...)
	}
	return d, nil
}
