package preempt

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	policylisters "k8s.io/client-go/listers/policy/v1"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/schedplugins/internal/upstream"
)

// ranker says which pods are the best victims. Like DefaultPreemption, it violates a PodDisruptionBudget only as a last
// resort.
type ranker struct {
	lister  policylisters.PodDisruptionBudgetLister
	budgets map[string][]*budget // by namespace
}

// budget is a PodDisruptionBudget. allowed is its disruptionsAllowed.
type budget struct {
	selector labels.Selector
	allowed  int32
	// disrupted is its disruptedPods: those whose eviction the API server has already subtracted from allowed.
	disrupted map[string]metav1.Time
}

// isSpentBy reports whether deleting a pod uses one of the allowed disruptions. A terminating pod does not, since the
// budget no longer counts it as healthy.
func (b *budget) isSpentBy(pod *corev1.Pod) bool {
	_, disrupted := b.disrupted[pod.Name]
	return !disrupted && !terminating(pod) && b.selector.Matches(labels.Set(pod.Labels))
}

func (r *ranker) budgetsIn(namespace string) []*budget {
	budgets, listed := r.budgets[namespace]
	if !listed {
		objects, _ := r.lister.PodDisruptionBudgets(namespace).List(labels.Everything())
		for _, object := range objects {
			if selector, err := metav1.LabelSelectorAsSelector(object.Spec.Selector); err == nil {
				budgets = append(budgets, &budget{selector, object.Status.DisruptionsAllowed, object.Status.DisruptedPods})
			}
		}
		r.budgets[namespace] = budgets
	}
	return budgets
}

// split divides pods into those that their budgets allow to be evicted, in this order, and the rest.
func (r *ranker) split(pods []*corev1.Pod) (allowed, violating []*corev1.Pod) {
	spent := map[*budget]int32{}
	for _, pod := range pods {
		into := &allowed
		for _, b := range r.budgetsIn(pod.Namespace) {
			if b.isSpentBy(pod) {
				spent[b]++
				if spent[b] > b.allowed {
					into = &violating
				}
			}
		}
		*into = append(*into, pod)
	}
	return allowed, violating
}

// rank sorts pods from the best victim to the worst. It drops those that are stuck terminating, system-critical or
// static.
func (r *ranker) rank(pods []*corev1.Pod) []*corev1.Pod {
	pods = slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool {
		_, static := pod.Annotations[corev1.MirrorPodAnnotationKey]
		return stuckTerminating(pod) || priority(pod) >= upstream.SystemCriticalPriority || static
	})
	slices.SortFunc(pods, func(a, b *corev1.Pod) int {
		return cmp.Or(trueFirst(TerminatingSoon(a), TerminatingSoon(b)), cmp.Compare(priority(a), priority(b)),
			trueFirst(terminating(a), terminating(b)), trueFirst(!inGang(a), !inGang(b)),
			b.CreationTimestamp.Compare(a.CreationTimestamp.Time), cmp.Compare(b.Name, a.Name), cmp.Compare(b.UID, a.UID))
	})
	allowed, violating := r.split(pods)
	return append(allowed, violating...)
}

// cheaper compares two sets of victims by the budgets they break, then by their highest priority, then by number.
// Pods that are TerminatingSoon cost nothing. Any other terminating pod would have its grace period cut short.
func (r *ranker) cheaper(a, b []*corev1.Pod) bool {
	cost := func(pods []*corev1.Pod) []int64 {
		pods = slices.DeleteFunc(slices.Clone(pods), TerminatingSoon)
		_, violating := r.split(pods)
		// With no victims, highest stays below every int32 priority.
		highest := int64(-1 << 32)
		for _, pod := range pods {
			highest = max(highest, int64(priority(pod)))
		}
		return []int64{int64(len(violating)), highest, int64(len(pods))}
	}
	return slices.Compare(cost(a), cost(b)) < 0
}

func terminating(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil }
func priority(pod *corev1.Pod) int32   { return schedulinghelpers.PodPriority(pod) }

// inGang reports whether a pod is one of several that must start together.
func inGang(pod *corev1.Pod) bool {
	name, _ := extension.GangOf(pod)
	return name != ""
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}

// ByPriority is the Policy for a gang outside any quota: it may preempt pods of lower priority than all of its own.
func ByPriority(preemptors []*corev1.Pod) Policy { return byPriority{preemptors, true} }

// LikeDefaultPreemption is ByPriority without its exceptions, for a pod that would otherwise be left to DefaultPreemption.
func LikeDefaultPreemption(preemptors []*corev1.Pod) Policy { return byPriority{preemptors, false} }

type byPriority struct {
	preemptors []*corev1.Pod
	// protects means that non-preemptible pods and those of DaemonSets stay.
	protects bool
}

func (b byPriority) Preemptors() []*corev1.Pod { return b.preemptors }

func (b byPriority) Candidates(_, pods []*corev1.Pod) []*corev1.Pod {
	lowest := priority(slices.MinFunc(b.preemptors, func(a, b *corev1.Pod) int { return cmp.Compare(priority(a), priority(b)) }))
	return slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool {
		preemptible, _ := extension.Preemptible(pod.Labels)
		return !TerminatingSoon(pod) &&
			(priority(pod) >= lowest || b.protects && (!preemptible || extension.WorkloadOf(pod).Kind == "DaemonSet"))
	})
}

func (b byPriority) GangCandidates(pods []*corev1.Pod) ([]*corev1.Pod, bool) {
	return b.Candidates(nil, pods), false
}

// WidenCandidates implements Policy. Priority alone allows no further candidates.
func (byPriority) WidenCandidates() bool { return false }

// ExtraVictims implements Policy. Without a quota, no victims are needed beyond those that make room on the node.
func (byPriority) ExtraVictims([]*corev1.Pod, func([]*corev1.Pod) []*corev1.Pod) ([]*corev1.Pod, bool) {
	return nil, true
}
