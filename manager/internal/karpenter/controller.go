package karpenter

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/cluster"
	"headroom.dev/headroom/internal/kube"
	"headroom.dev/headroom/manager/internal/controller"
	"headroom.dev/headroom/manager/internal/workload"
)

// DefaultDrainDelay is how long Cluster Autoscaler, too, leaves an unneeded node's expendable pods alone.
const DefaultDrainDelay = 10 * time.Minute

// evictionPeriod is the time between two tries to evict a node's batch pods.
const evictionPeriod = 30 * time.Second

type reconciler struct {
	*controller.Env
	drainDelay time.Duration
	pools      *kube.Cache[*nodePool]
	// shown has the node of each placeholder that has its DaemonSet.
	shown map[types.UID]string
	// evicted has the last try on each node.
	evicted map[string]time.Time
	// obstructed has when each node was found to have an obstacle to its removal.
	obstructed map[string]time.Time

	mu sync.Mutex
	// undisruptable has the pods that keep Karpenter from removing their nodes, and until when.
	undisruptable map[cluster.Key]time.Time
}

// Add adds the controller, which waits for Karpenter to be installed. Batch pods have drainDelay to finish on an unneeded node.
func Add(env *controller.Env, drainDelay time.Duration) error {
	r := &reconciler{
		Env: env, drainDelay: drainDelay,
		evicted: map[string]time.Time{}, obstructed: map[string]time.Time{}, undisruptable: map[cluster.Key]time.Time{},
	}
	env.Store.ObservePods(r.observe)
	return env.WhenServed(groupVersion().WithKind("NodePool"), func(ctx context.Context) {
		r.pools = kube.For[nodePool](env.API, groupVersion().WithResource("nodepools")).StartCache(ctx, nil, func() {})
		env.Repeat(ctx, "karpenter", r.pass)
	})
}

// observe forgets a pod when its deletion begins, since the store does not announce the end of that.
func (r *reconciler) observe(pod *corev1.Pod) {
	until := undisruptableUntil(pod)
	r.mu.Lock()
	defer r.mu.Unlock()
	if until.IsZero() {
		delete(r.undisruptable, kube.Key(pod))
	} else {
		r.undisruptable[kube.Key(pod)] = until
	}
}

// undisruptableUntil returns when a pod stops keeping its node from Karpenter, or zero if it does not.
func undisruptableUntil(pod *corev1.Pod) time.Time {
	value := pod.Annotations[extension.AnnotationDoNotDisrupt]
	if value == "" || pod.Spec.NodeName == "" || pod.DeletionTimestamp != nil || extension.Ended(pod) {
		return time.Time{}
	}
	duration, err := time.ParseDuration(value)
	switch {
	case value == "true" || (err == nil && pod.Status.StartTime == nil):
		return pod.CreationTimestamp.Add(math.MaxInt64)
	case err != nil:
		return time.Time{}
	default:
		return pod.Status.StartTime.Add(duration)
	}
}

func (r *reconciler) pass(ctx context.Context, nodes []corev1.Node) error {
	pools, synced := r.pools.Objects()
	var placeholders corev1.PodList
	if err := r.Manager.GetClient().List(ctx, &placeholders, client.UnsafeDisableDeepCopy); err != nil || !synced {
		return err
	}
	now, reserved := time.Now(), reservedRoom(placeholders.Items)
	maps.DeleteFunc(r.evicted, func(_ string, at time.Time) bool { return now.Sub(at) >= evictionPeriod })
	maps.DeleteFunc(r.obstructed, func(_ string, at time.Time) bool { return now.Sub(at) >= obstaclePeriod })

	members := map[string][]*node{}
	for i := range nodes {
		if n := &nodes[i]; n.Labels[labelInitialized] == "true" && controller.Ready(n) && !isLeaving(n) {
			members[n.Labels[extension.LabelKarpenterNodePool]] = append(members[n.Labels[extension.LabelKarpenterNodePool]], r.read(n, reserved[n.Name], now))
		}
	}
	decisions := map[string]decision{}
	for _, pool := range pools {
		slices.SortFunc(members[pool.Name], func(a, b *node) int { return cmp.Compare(a.name, b.name) })
		maps.Copy(decisions, r.decide(ctx, nodes, members[pool.Name], pool.Spec.policy(r.drainDelay), now))
	}

	errs := []error{r.showReservations(ctx, nodes, reserved)}
	for i := range nodes {
		if n := &nodes[i]; n.Labels[extension.LabelKarpenterNodePool] != "" && !isLeaving(n) {
			d, isUnneeded := decisions[n.Name]
			if !isUnneeded {
				d.mark = readMark(n.Annotations).withdrawn(now)
			}
			errs = append(errs, r.update(ctx, n, len(reserved[n.Name]) > 0, d, now))
		}
	}
	return errors.Join(errs...)
}

// decision is a node's next mark, and whether to evict its batch pods.
type decision struct {
	mark  mark
	evict bool
}

// decide returns a decision for each unneeded node of a pool. It looks for obstacles before a node is marked, and again
// before the first of its pods is evicted.
func (r *reconciler) decide(ctx context.Context, nodes []corev1.Node, pool []*node, p policy, now time.Time) map[string]decision {
	names := unneededNodes(pool, p, now)
	to := sync.OnceValue(func() *destinations { return r.readDestinations(nodes, pool, names) })
	decisions := map[string]decision{}
	for _, n := range pool {
		if !slices.Contains(names, n.name) || !workload.Lends(n.object) {
			continue
		}
		if len(n.pods) > 0 && !n.mark.InForce(now) && !r.mayDepart(ctx, n, to, false, now) {
			r.obstructed[n.name] = now
			continue
		}
		next, evict := n.next(p, now, func() bool {
			if _, lately := r.evicted[n.name]; lately {
				return false
			}
			mayDepart := r.mayDepart(ctx, n, to, true, now)
			if !mayDepart {
				r.evicted[n.name] = now
			}
			return mayDepart
		})
		decisions[n.name] = decision{next, evict}
	}
	return decisions
}

// isLeaving reports whether Karpenter has begun to remove a node.
func isLeaving(n *corev1.Node) bool {
	return n.DeletionTimestamp != nil || slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == taintDisrupted })
}

func (r *reconciler) read(n *corev1.Node, placeholders []*corev1.Pod, now time.Time) *node {
	read := &node{
		name: n.Name, object: n, free: extension.Native(n.Status.Allocatable), placeholders: placeholders, mark: readMark(n.Annotations),
		pinned: len(placeholders) > 0 || n.Annotations[extension.AnnotationDoNotDisrupt] == "true",
	}
	for _, placeholder := range placeholders {
		read.free = minus(read.free, extension.Native(extension.PodRequests(placeholder)))
	}
	pods := r.Store.PodsOn(n.Name)
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, pod := range pods {
		read.free = minus(read.free, pod.Request)
		read.pinned = read.pinned || now.Before(r.undisruptable[pod.Key])
		read.hasBatch = read.hasBatch || isEvictable(pod)
		if needsRoom(pod) {
			read.pods = append(read.pods, pod.Request)
		}
	}
	_, obstructed := r.obstructed[n.Name]
	read.pinned = read.pinned || (obstructed && len(read.pods) > 0)
	return read
}

// needsRoom is true for a pod that must have ordinary capacity on another node before its own can go.
func needsRoom(pod *cluster.Pod) bool {
	return isMovable(pod) && pod.Batch.Add(pod.Mid) == (extension.Amount{})
}

// isEvictable leaves mid pods to finish, since nothing may run them again.
func isEvictable(pod *cluster.Pod) bool { return isMovable(pod) && pod.Batch != (extension.Amount{}) }

// isMovable is false for a pod that goes with its node.
func isMovable(pod *cluster.Pod) bool {
	kind := pod.Identity.Value().Controller.Kind
	return kind != "DaemonSet" && kind != "Node"
}

// update writes a node's annotations, and only then evicts, so that no eviction goes unrecorded.
func (r *reconciler) update(ctx context.Context, n *corev1.Node, holdsReservation bool, d decision, now time.Time) error {
	wanted := *n
	wanted.Annotations = maps.Clone(n.Annotations)
	keepForReservation(&wanted.ObjectMeta, holdsReservation)
	d.mark.writeTo(&wanted.ObjectMeta)
	if !maps.Equal(n.Annotations, wanted.Annotations) {
		patch := client.MergeFromWithOptions(n, client.MergeFromWithOptimisticLock{})
		if err := r.Manager.GetClient().Status().Patch(ctx, wanted.DeepCopy(), patch); err != nil {
			return err
		}
	}
	if !d.evict {
		return nil
	}
	return r.evictBatch(ctx, n, now)
}

// evictBatch obeys disruption budgets, as Karpenter would.
func (r *reconciler) evictBatch(ctx context.Context, n *corev1.Node, now time.Time) error {
	if _, lately := r.evicted[n.Name]; lately {
		return nil
	}
	r.evicted[n.Name] = now
	var errs []error
	for _, record := range r.Store.PodsOn(n.Name) {
		if !isEvictable(record) {
			continue
		}
		pod := &corev1.Pod{}
		err := r.Manager.GetAPIReader().Get(ctx, record.Key, pod)
		if err == nil && pod.Spec.NodeName == n.Name && pod.DeletionTimestamp == nil {
			err = r.Manager.GetClient().SubResource("eviction").Create(ctx, pod, &policyv1.Eviction{
				DeleteOptions: metav1.NewPreconditionDeleteOptions(string(pod.UID)),
			})
			if err == nil {
				r.Events.Eventf(pod, nil, corev1.EventTypeNormal, "NodeUnneeded", "Evict",
					"Evicted so that Karpenter can remove node %s, which only pods on lent resources need", n.Name)
			}
		}
		if !apierrors.IsTooManyRequests(err) {
			errs = append(errs, client.IgnoreNotFound(err))
		}
	}
	return errors.Join(errs...)
}
