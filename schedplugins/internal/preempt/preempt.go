// Package preempt makes room for a pod, or for a gang's pods all at once. It evicts nothing unless all
// of them then fit. Unlike the stock preemption it can take pods from several nodes, and whatever their priority.
package preempt

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	corelisters "k8s.io/client-go/listers/core/v1"
	policylisters "k8s.io/client-go/listers/policy/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"headroom.dev/headroom/schedplugins/internal/cluster"
	"headroom.dev/headroom/schedplugins/internal/cycle"
)

// Rules say whom a party may preempt.
type Rules interface {
	// Party returns the pods to place.
	Party() []*corev1.Pod
	// Takeable returns those of a node's pods that may all go, beside the ones chosen, in the order given.
	Takeable(chosen, pods []*corev1.Pod) []*corev1.Pod
	// Complete returns the pods that must go too, wherever they are, for reasons other than room on a node.
	Complete(chosen []*corev1.Pod, rank func([]*corev1.Pod) []*corev1.Pod) (more []*corev1.Pod, possible bool)
	// Widen allows more victims from now on, if it can. It is a last resort.
	Widen() bool
}

// RulesFor makes the rules for a party.
type RulesFor func(party []*corev1.Pod) Rules

// Clone implements fwk.StateData.
func (r RulesFor) Clone() fwk.StateData { return r }

// Party is pods that start together. The first is the one being scheduled.
type Party []*corev1.Pod

// Clone implements fwk.StateData.
func (p Party) Clone() fwk.StateData { return p }

// Where a PreFilter leaves a Party and a RulesFor for the cycle's other plugins.
const (
	PartyKey fwk.StateKey = "headroom.dev/party"
	RulesKey fwk.StateKey = "headroom.dev/preemption-rules"
	trialKey fwk.StateKey = "headroom.dev/preemption-trial"
)

// PartyOf returns the party of the pod being scheduled, which may be alone.
func PartyOf(state fwk.CycleState, pod *corev1.Pod) Party {
	if party := cycle.Read[Party](state, PartyKey); party != nil {
		return party
	}
	return Party{pod}
}

// InTrial reports whether a PreFilter is being run only to prepare the Filters for a plan.
func InTrial(state fwk.CycleState) bool { return cycle.Read[Party](state, trialKey) != nil }

// Preemptor remembers whom each pod waits for. Only the scheduling cycle may call it.
type Preemptor struct {
	// OnClaim, if set, is told the node that a pod waits for, or "" when it no longer does.
	OnClaim func(pod *corev1.Pod, node string)

	pods    corelisters.PodLister
	budgets policylisters.PodDisruptionBudgetLister
	claims  map[types.UID]claim
}

type claim struct {
	pod     *corev1.Pod
	node    string
	victims []*corev1.Pod
}

// Shared returns the process's one Preemptor.
func Shared(shared *cluster.Cluster, handle fwk.Handle) (*Preemptor, error) {
	return cluster.Shared(shared, func() (*Preemptor, error) {
		informers := handle.SharedInformerFactory()
		return &Preemptor{
			pods: informers.Core().V1().Pods().Lister(), budgets: informers.Policy().V1().PodDisruptionBudgets().Lister(), claims: map[types.UID]claim{},
		}, nil
	})
}

// Preempt is the whole of a PostFilter, and is the last to run: the stock preemption would take pods that the rules protect.
// enough, if set, says whether the party could start once some victims are gone.
func (p *Preemptor) Preempt(ctx context.Context, handle fwk.Handle, party Party, rulesFor RulesFor, enough func(victims []*corev1.Pod) bool) (*fwk.PostFilterResult, *fwk.Status) {
	pod := party[0]
	if held, ok := p.claims[pod.UID]; ok && stillLeaving(handle, held.victims) {
		p.claim(held)
		return nominate(held.node), fwk.NewStatus(fwk.Success, fmt.Sprintf("preemption: waiting for %d pod(s) to leave", len(held.victims)))
	}
	p.prune()
	// Their own claims would stand in their way.
	cleared := p.Abandon(handle, party...)
	if policy := pod.Spec.PreemptionPolicy; policy != nil && *policy == corev1.PreemptNever {
		return cleared, cycle.Invalid(errors.New("preemption: not eligible due to preemptionPolicy=Never"))
	}
	s := search{ctx, handle, rulesFor(party), newRanker(p.budgets)}
	found, err := s.plan()
	if found == nil && err == nil && s.rules.Widen() {
		found, err = s.plan()
	}
	if err != nil {
		return cleared, fwk.AsStatus(err)
	}
	if found == nil || len(found.victims) == 0 || enough != nil && !enough(found.victims) {
		return cleared, cycle.Invalid(errors.New("preemption: the pods that may be preempted would not make room"))
	}
	if err := evict(ctx, handle, found.victims, pod); err != nil {
		return cleared, fwk.AsStatus(err)
	}
	for _, place := range found.places {
		p.claim(claim{place.pod.GetPod(), place.node.Node().Name, found.victims})
		handle.AddNominatedPod(klog.FromContext(ctx), place.pod, nominate(place.node.Node().Name).NominatingInfo)
	}
	return nominate(p.claims[pod.UID].node), fwk.NewStatus(fwk.Success, fmt.Sprintf("preemption: waiting for %d pod(s) to leave", len(found.victims)))
}

// Abandon drops the pods' claims and nominations, and returns the result that does the same in the API for the one being scheduled.
func (p *Preemptor) Abandon(handle fwk.Handle, pods ...*corev1.Pod) *fwk.PostFilterResult {
	for _, pod := range pods {
		handle.DeleteNominatedPodIfExists(pod)
		p.Forget(pod)
	}
	return nominate("")
}

// Forget drops a pod's claim, and leaves its nomination to the stock preemption.
func (p *Preemptor) Forget(pod *corev1.Pod) {
	if _, held := p.claims[pod.UID]; held {
		p.claim(claim{pod: pod})
	}
}

func (p *Preemptor) claim(c claim) {
	if p.claims[c.pod.UID] = c; c.node == "" {
		delete(p.claims, c.pod.UID)
	}
	if p.OnClaim != nil {
		p.OnClaim(c.pod, c.node)
	}
}

// prune drops the claims of pods that have been bound or deleted.
func (p *Preemptor) prune() {
	maps.DeleteFunc(p.claims, func(_ types.UID, c claim) bool {
		now := cluster.Current(p.pods, c.pod)
		return now == nil || now.Spec.NodeName != ""
	})
}

func nominate(node string) *fwk.PostFilterResult {
	return framework.NewPostFilterResultWithNominatedNode(node)
}

// stillLeaving reports whether this cycle saw any of the victims on its node.
func stillLeaving(handle fwk.Handle, victims []*corev1.Pod) bool {
	return slices.ContainsFunc(victims, func(victim *corev1.Pod) bool {
		node, err := handle.SnapshotSharedLister().NodeInfos().Get(victim.Spec.NodeName)
		if err != nil {
			return false
		}
		info := find(node, victim.UID)
		return info != nil && !overdue(info.GetPod())
	})
}

// overdue reports whether a deleted pod has outstayed its grace, as on a dead node, and cannot be counted on to go.
func overdue(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil && time.Since(pod.DeletionTimestamp.Time) > time.Minute
}

func find(node fwk.NodeInfo, uid types.UID) fwk.PodInfo {
	for _, info := range node.GetPods() {
		if info.GetPod().UID == uid {
			return info
		}
	}
	return nil
}
