// Package elasticquota is the ElasticQuota plugin. It lets a pod in if its quota has room,
// keeps it on the nodes of its tree, and takes back what its quota has lent.
package elasticquota

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/schedplugins/internal/cluster"
	"headroom.dev/headroom/schedplugins/internal/cycle"
	"headroom.dev/headroom/schedplugins/internal/preempt"
	"headroom.dev/headroom/schedplugins/internal/quota"
)

// Name is the plugin's name.
const Name = "ElasticQuota"

// Plugin is one profile's use of the ledger.
type Plugin struct {
	cycle.Stateless
	handle    fwk.Handle
	ledger    *ledger
	preemptor *preempt.Preemptor
}

type territory struct{ quota.Territory }

func (t *territory) Clone() fwk.StateData { return t }

// New builds the plugin.
func New(ctx context.Context, object runtime.Object, handle fwk.Handle, shared *cluster.Cluster) (*Plugin, error) {
	books, err := cluster.Shared(shared, func() (*ledger, error) { return newLedger(handle, shared) })
	if err != nil {
		return nil, err
	}
	if err := books.configure(ctx, handle.ProfileName(), object, shared.Namespace); err != nil {
		return nil, err
	}
	preemptor, err := preempt.Shared(shared, handle)
	if err != nil {
		return nil, err
	}
	preemptor.OnClaim = books.promise
	return &Plugin{handle: handle, ledger: books, preemptor: preemptor}, nil
}

// Name implements fwk.Plugin.
func (*Plugin) Name() string { return Name }

// PreFilter implements fwk.PreFilterPlugin.
func (p *Plugin) PreFilter(_ context.Context, cs fwk.CycleState, pod *corev1.Pod, _ []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	if cycle.IsStandIn(cs) {
		return nil, cycle.Skip()
	}
	if _, err := extension.Preemptible(pod.Labels); err != nil {
		return nil, cycle.Invalid(err)
	}
	where, verdict, known := p.ledger.admit(preempt.PartyOf(cs, pod), preempt.InTrial(cs))
	if !known {
		return nil, cycle.Invalid(errors.New("the pod has been deleted"))
	}
	if verdict.Outcome != quota.Fits || !extension.BuiltInQuota(verdict.Quota) {
		cs.Write(preempt.RulesKey, preempt.RulesFor(p.ledger.rules))
	}
	switch {
	case verdict.Outcome != quota.Fits:
		return nil, fwk.NewStatus(fwk.Unschedulable, verdict.String())
	case where.Everywhere():
		return nil, cycle.Skip()
	}
	cs.Write(Name, &territory{where})
	return nil, nil
}

// Filter implements fwk.FilterPlugin.
func (*Plugin) Filter(_ context.Context, cs fwk.CycleState, _ *corev1.Pod, node fwk.NodeInfo) *fwk.Status {
	switch where := cycle.Read[*territory](cs, Name); {
	case where == nil || where.Allows(node.Node().Labels):
		return nil
	case where.Root == "":
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) belonged to another quota tree")
	default:
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) were outside the quota tree of "+where.Root)
	}
}

// PostFilter implements fwk.PostFilterPlugin. It leaves gangs to Coscheduling, and pods without a quota to the stock preemption.
func (p *Plugin) PostFilter(ctx context.Context, cs fwk.CycleState, pod *corev1.Pod, _ fwk.NodeToStatusReader) (*fwk.PostFilterResult, *fwk.Status) {
	switch rules := cycle.Read[preempt.RulesFor](cs, preempt.RulesKey); {
	case cycle.Read[preempt.Party](cs, preempt.PartyKey) != nil:
	case rules == nil:
		p.preemptor.Forget(pod)
	default:
		return p.preemptor.Preempt(ctx, p.handle, preempt.Party{pod}, rules, nil)
	}
	return nil, fwk.NewStatus(fwk.Unschedulable)
}

// Reserve implements fwk.ReservePlugin.
func (p *Plugin) Reserve(ctx context.Context, _ fwk.CycleState, assumed *corev1.Pod, _ string) *fwk.Status {
	if p.ledger.assume(assumed) {
		return nil
	}
	// The queue is not told of an edit to a pod that has a place.
	cycle.Activate(ctx, p.handle, []*corev1.Pod{assumed})
	return fwk.NewStatus(fwk.Unschedulable, termsChanged)
}

// Unreserve implements fwk.ReservePlugin.
func (p *Plugin) Unreserve(_ context.Context, _ fwk.CycleState, assumed *corev1.Pod, _ string) {
	p.ledger.forget(assumed)
}

// EventsToRegister implements fwk.EnqueueExtensions. The ledger itself wakes the pods for which a quota has room again, or has been edited.
func (*Plugin) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	return []fwk.ClusterEventWithHint{cycle.On(fwk.Node, fwk.Add|fwk.UpdateNodeLabel), cycle.OnEdit()}, nil
}
