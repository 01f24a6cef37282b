package workload

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/manager/internal/controller"
	"headroom.dev/headroom/manager/internal/profile"
)

const lendsIndex = "lends"

// IndexNodes must be called once before the cache starts.
func IndexNodes(env *controller.Env) error {
	return env.Manager.GetFieldIndexer().IndexField(context.Background(), &corev1.Node{}, lendsIndex, func(node client.Object) []string {
		if Lends(node) {
			return []string{"true"}
		}
		return nil
	})
}

// Lends reports whether lending is switched on for a node, even if it has nothing to lend now.
func Lends(node client.Object) bool {
	lending, _ := extension.ReadLending(node.GetAnnotations())
	return lending != nil && lending.State != extension.LendingDisabled
}

// LendingNodes returns the nodes that lend. They are the cache's own, and must not be changed.
func (r *Reader) LendingNodes(ctx context.Context, options ...client.ListOption) ([]corev1.Node, error) {
	var nodes corev1.NodeList
	options = append(options, client.MatchingFields{lendsIndex: "true"}, client.UnsafeDisableDeepCopy)
	if err := r.env.Manager.GetCache().List(ctx, &nodes, options...); err != nil {
		return nil, fmt.Errorf("listing nodes: %w", err)
	}
	return nodes.Items, nil
}

// Eligible reports whether a pod's node selector and required affinity allow any of the nodes that accept does.
func Eligible(pod *corev1.Pod, nodes []corev1.Node, accept func(*corev1.Node) bool) bool {
	required := nodeaffinity.GetRequiredNodeAffinity(pod)
	for i := range nodes {
		if matches, _ := required.Match(&nodes[i]); matches && accept(&nodes[i]) {
			return true
		}
	}
	return false
}

// AnyNode is for Eligible.
func AnyNode(*corev1.Node) bool { return true }

// NotLending is why a pod would wait for ever.
const NotLending = "lending is off on every node that it may run on"

// LendingObstacle keeps a converted pod from waiting for resources that no node offers.
func (r *Reader) LendingObstacle(ctx context.Context, pod *corev1.Pod) (*profile.Obstacle, error) {
	options := []client.ListOption{client.MatchingLabels(pod.Spec.NodeSelector)}
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.NodeAffinity == nil {
		options = append(options, client.Limit(1))
	}
	nodes, err := r.LendingNodes(ctx, options...)
	if err != nil || Eligible(pod, nodes, AnyNode) {
		return nil, err
	}
	return profile.Obstaclef("Node", NotLending), nil
}

// RoomObstacle is for a converted pod that may not wait at all.
func (r *Reader) RoomObstacle(ctx context.Context, pod *corev1.Pod) (*profile.Obstacle, error) {
	requests := extension.DesiredRequests(pod)
	hasRoom := func(node *corev1.Node) bool {
		batch, mid := extension.Batch(requests), extension.Mid(requests)
		for _, other := range r.env.Store.PodsOn(node.Name) {
			batch, mid = batch.Add(other.Batch), mid.Add(other.Mid)
		}
		allocatable := node.Status.Allocatable
		return !node.Spec.Unschedulable && extension.Batch(allocatable).Max(batch) == extension.Batch(allocatable) &&
			extension.Mid(allocatable).Max(mid) == extension.Mid(allocatable)
	}
	nodes, err := r.LendingNodes(ctx)
	if err != nil || Eligible(pod, nodes, hasRoom) {
		return nil, err
	}
	return profile.Obstaclef("Node", "no node has the lent resources for it now, and the profile's fallbackAfterSeconds is 0"), nil
}
