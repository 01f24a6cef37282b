package preempt

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	policylisters "k8s.io/client-go/listers/policy/v1"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/kubernetes/pkg/apis/scheduling"

	"headroom.dev/headroom/apis/extension"
)

// ranker says which pods are the least loss. Like the stock preemption, it breaks a disruption budget only as a last resort.
type ranker struct {
	lister  policylisters.PodDisruptionBudgetLister
	budgets map[string][]*budget
}

type budget struct {
	selector labels.Selector
	allowed  int32
}

func newRanker(lister policylisters.PodDisruptionBudgetLister) *ranker {
	return &ranker{lister, map[string][]*budget{}}
}

func (r *ranker) budgetsIn(namespace string) []*budget {
	budgets, listed := r.budgets[namespace]
	if !listed {
		objects, _ := r.lister.PodDisruptionBudgets(namespace).List(labels.Everything())
		for _, object := range objects {
			if selector, err := metav1.LabelSelectorAsSelector(object.Spec.Selector); err == nil {
				budgets = append(budgets, &budget{selector, object.Status.DisruptionsAllowed})
			}
		}
		r.budgets[namespace] = budgets
	}
	return budgets
}

// split parts pods into those that their budgets allow to go, in this order, and the rest.
func (r *ranker) split(pods []*corev1.Pod) (allowed, guarded []*corev1.Pod) {
	spent := map[*budget]int32{}
	for _, pod := range pods {
		into := &allowed
		for _, b := range r.budgetsIn(pod.Namespace) {
			if !leaving(pod) && b.selector.Matches(labels.Set(pod.Labels)) {
				if spent[b]++; spent[b] > b.allowed {
					into = &guarded
				}
			}
		}
		*into = append(*into, pod)
	}
	return allowed, guarded
}

// rank orders pods from the least loss, and drops those that it is useless or unsafe to delete.
func (r *ranker) rank(pods []*corev1.Pod) []*corev1.Pod {
	pods = slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool {
		_, static := pod.Annotations[corev1.MirrorPodAnnotationKey]
		return overdue(pod) || priority(pod) >= scheduling.SystemCriticalPriority || static
	})
	slices.SortFunc(pods, func(a, b *corev1.Pod) int {
		return cmp.Or(firstIf(leaving(a), leaving(b)), cmp.Compare(priority(a), priority(b)), firstIf(!inGang(a), !inGang(b)),
			b.CreationTimestamp.Compare(a.CreationTimestamp.Time), cmp.Compare(b.Name, a.Name), cmp.Compare(b.UID, a.UID))
	})
	allowed, guarded := r.split(pods)
	return append(allowed, guarded...)
}

// cheaper compares two sets of victims by the budgets they break, then by their highest priority, then by number.
func (r *ranker) cheaper(a, b []*corev1.Pod) bool {
	cost := func(pods []*corev1.Pod) []int64 {
		pods = slices.DeleteFunc(slices.Clone(pods), leaving)
		_, guarded := r.split(pods)
		highest := int64(-1 << 32)
		for _, pod := range pods {
			highest = max(highest, int64(priority(pod)))
		}
		return []int64{int64(len(guarded)), highest, int64(len(pods))}
	}
	return slices.Compare(cost(a), cost(b)) < 0
}

func leaving(pod *corev1.Pod) bool   { return pod.DeletionTimestamp != nil }
func priority(pod *corev1.Pod) int32 { return schedulinghelpers.PodPriority(pod) }

func inGang(pod *corev1.Pod) bool {
	name, _ := extension.GangOf(pod)
	return name != ""
}

func firstIf(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}

// ByPriority is the RulesFor a party outside any quota: it may take preemptible pods of lower priority than all of its own.
func ByPriority(party []*corev1.Pod) Rules { return byPriority(party) }

type byPriority []*corev1.Pod

func (party byPriority) Party() []*corev1.Pod { return party }

func (party byPriority) Takeable(_, pods []*corev1.Pod) []*corev1.Pod {
	lowest := priority(slices.MinFunc(party, func(a, b *corev1.Pod) int { return cmp.Compare(priority(a), priority(b)) }))
	return slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool {
		preemptible, _ := extension.Preemptible(pod.Labels)
		return !LeavingSoon(pod) && (!preemptible || priority(pod) >= lowest || extension.WorkloadOf(pod).Kind == "DaemonSet")
	})
}

func (byPriority) Widen() bool { return false }

func (byPriority) Complete([]*corev1.Pod, func([]*corev1.Pod) []*corev1.Pod) ([]*corev1.Pod, bool) {
	return nil, true
}
