package webhook

import (
	"context"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"headroom.dev/headroom/manager/internal/controller"
	"headroom.dev/headroom/manager/internal/placeholders"
)

// byNominatedNode indexes the placeholder pods, which are the only pods in the manager's cache.
const byNominatedNode = "nominatedNodeName"

func indexPlaceholders(env *controller.Env) error {
	nodeOf := func(pod client.Object) []string { return []string{pod.(*corev1.Pod).Status.NominatedNodeName} }
	return env.Manager.GetFieldIndexer().IndexField(context.Background(), &corev1.Pod{}, byNominatedNode, nodeOf)
}

// firstPlaceholder sets seen, and passes only the event that does so. It is never unset: placeholders come and go
// faster than a registration takes effect.
func firstPlaceholder(seen *atomic.Bool) predicate.Funcs {
	funcs := predicate.NewPredicateFuncs(func(client.Object) bool { return false })
	funcs.CreateFunc = func(event.CreateEvent) bool { return !seen.Swap(true) }
	return funcs
}

// checkHeldRoom refuses a binding that would take room which koord-scheduler holds. It allows what it cannot check.
func (h handlers) checkHeldRoom(ctx context.Context, r review[corev1.Binding]) error {
	cached, nodeName := h.Manager.GetClient(), r.object.Target.Name
	var nominated corev1.PodList
	_ = cached.List(ctx, &nominated, client.MatchingFields{byNominatedNode: nodeName}, client.UnsafeDisableDeepCopy)
	if len(nominated.Items) == 0 {
		return nil
	}

	// The Store has neither all of a pod's resources, nor its Reservation.
	pod := h.unboundPod(ctx, r)
	if pod == nil {
		return nil
	}
	holds := placeholders.Against(pod, nominated.Items)
	if len(holds) == 0 {
		return nil
	}
	onNode, err := h.podsOn(ctx, nodeName)
	node := &corev1.Node{}
	checkable := err == nil && cached.Get(ctx, client.ObjectKey{Name: nodeName}, node) == nil
	if !checkable {
		return nil
	}
	return placeholders.CheckBinding(node, onNode, holds, pod)
}
