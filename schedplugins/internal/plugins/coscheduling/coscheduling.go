// Package coscheduling is the Coscheduling plugin, which binds a gang's pods together or not at all.
package coscheduling

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/schedplugins/internal/cluster"
	"headroom.dev/headroom/schedplugins/internal/cycle"
	"headroom.dev/headroom/schedplugins/internal/gang"
	"headroom.dev/headroom/schedplugins/internal/preempt"
	"headroom.dev/headroom/schedplugins/internal/quota"
	"headroom.dev/headroom/schedplugins/internal/reservation"
)

// Name is the plugin's name.
const Name = "Coscheduling"

// Plugin is one profile's use of the keeper.
type Plugin struct {
	cycle.Stateless
	handle    fwk.Handle
	keeper    *keeper
	preemptor *preempt.Preemptor
}

// minResources is left in the cycle's state when the nodes have less than that free.
type minResources []corev1.ResourceList

func (m minResources) Clone() fwk.StateData { return m }

// barred is left in the cycle's state when PreFilter has refused the pod, so that no later plugin's has run.
type barred struct{}

const barredKey fwk.StateKey = Name + "/barred"

func (b *barred) Clone() fwk.StateData { return b }

// New builds the plugin.
func New(ctx context.Context, object runtime.Object, handle fwk.Handle, shared *cluster.Cluster) (*Plugin, error) {
	a, err := readArgs(object)
	if err != nil {
		return nil, err
	}
	for _, notice := range a.notices() {
		klog.FromContext(ctx).Info("notice: " + Name + ": " + notice)
	}
	k, err := cluster.Shared(shared, func() (*keeper, error) { return newKeeper(handle, shared) })
	if err != nil {
		return nil, err
	}
	if err := k.args.Set(a, object != nil); err != nil {
		return nil, err
	}
	k.book.Defaults = gang.Defaults{Wait: k.args.Value.DefaultTimeout.Duration, Match: k.args.Value.DefaultMatchPolicy}
	preemptor, err := preempt.Shared(shared, handle)
	return &Plugin{handle: handle, keeper: k, preemptor: preemptor}, err
}

// Name implements fwk.Plugin.
func (*Plugin) Name() string { return Name }

// PreFilter implements fwk.PreFilterPlugin. A gang that is not ready is refused here rather than kept out of the queue, so that its pods say why.
func (p *Plugin) PreFilter(_ context.Context, cs fwk.CycleState, pod *corev1.Pod, nodes []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	if gang.NameOf(pod) == "" || cycle.IsStandIn(cs) || preempt.InTrial(cs) {
		return nil, cycle.Skip()
	}
	turn, err := p.keeper.check(pod)
	if err == nil && turn.Refusal != "" {
		err = errors.New(turn.Refusal)
	}
	if err != nil {
		cs.Write(barredKey, &barred{})
		return nil, cycle.Invalid(err)
	}
	if turn.Party != nil {
		cs.Write(preempt.PartyKey, preempt.Party(turn.Party))
	}
	if short := shortage(turn.MinResources, nodes, nil); short != "" {
		cs.Write(Name, minResources(turn.MinResources))
		return nil, fwk.NewStatus(fwk.Unschedulable, fmt.Sprintf("the minResources of gang %s %s", gang.NameOf(pod), short))
	}
	return nil, cycle.Skip()
}

// shortage names a resource of which the nodes have too little free in all once victims are gone, or is "". One that no node advertises is not judged.
func shortage(lists []corev1.ResourceList, nodes []fwk.NodeInfo, victims []*corev1.Pod) string {
	wanted, freed := quota.Amounts{}, quota.Amounts{}
	for _, victim := range victims {
		freed.Add(extension.QuotaCharge(extension.PodRequests(victim)))
	}
	for _, list := range lists {
		wanted.Add(extension.QuotaLimits(list))
	}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		var offered, free int64
		for _, node := range nodes {
			allocatable, requested := reservation.Count(node, name)
			offered, free = max(offered, allocatable), free+max(allocatable-requested, 0)
		}
		if offered > 0 && wanted[name]-freed[name] > free {
			return fmt.Sprintf("come to %s %s, and the nodes have %s free", name, new(extension.QuotaQuantity(name, wanted[name])), new(extension.QuotaQuantity(name, free)))
		}
	}
	return ""
}

// PostFilter implements fwk.PostFilterPlugin. A gang preempts for all its pods at once or not at all, so the stock preemption never runs for it.
func (p *Plugin) PostFilter(ctx context.Context, cs fwk.CycleState, pod *corev1.Pod, statuses fwk.NodeToStatusReader) (*fwk.PostFilterResult, *fwk.Status) {
	party := cycle.Read[preempt.Party](cs, preempt.PartyKey)
	if party == nil {
		// The pod stands alone, or was refused before any node was looked at.
		if cycle.Read[*barred](cs, barredKey) != nil {
			return p.preemptor.Abandon(p.handle, pod), fwk.NewStatus(fwk.UnschedulableAndUnresolvable)
		}
		return nil, fwk.NewStatus(fwk.Unschedulable)
	}
	rules := cycle.Read[preempt.RulesFor](cs, preempt.RulesKey)
	if rules == nil && p.keeper.args.Value.EnablePreemption {
		rules = preempt.ByPriority
	}
	enough := func(victims []*corev1.Pod) bool {
		nodes, _ := p.handle.SnapshotSharedLister().NodeInfos().List()
		return shortage(cycle.Read[minResources](cs, Name), nodes, victims) == ""
	}
	var result *fwk.PostFilterResult
	status := fwk.NewStatus(fwk.UnschedulableAndUnresolvable)
	if rules == nil {
		result = p.preemptor.Abandon(p.handle, pod)
	} else if result, status = p.preemptor.Preempt(ctx, p.handle, party, rules, enough); status.IsSuccess() {
		return result, status
	}
	p.keeper.act(func(book *gang.Book) { book.Fail(pod.UID, time.Now(), func() string { return p.commonest(statuses) }) })
	status.AppendReason(fmt.Sprintf("gang %s starts when %d more of its pods have places", gang.NameOf(pod), len(party)))
	return result, status
}

// commonest returns the reason that most nodes gave.
func (p *Plugin) commonest(statuses fwk.NodeToStatusReader) string {
	nodes, _ := p.handle.SnapshotSharedLister().NodeInfos().List()
	counts := map[string]int{"no node was found": 0}
	for _, node := range nodes {
		if status := statuses.Get(node.Node().Name); status != nil && len(status.Reasons()) > 0 {
			counts[status.Reasons()[0]]++
		}
	}
	return slices.MinFunc(slices.Collect(maps.Keys(counts)), func(a, b string) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) })
}

// Reserve implements fwk.ReservePlugin, for the sake of Unreserve.
func (*Plugin) Reserve(context.Context, fwk.CycleState, *corev1.Pod, string) *fwk.Status { return nil }

// Unreserve implements fwk.ReservePlugin.
func (p *Plugin) Unreserve(ctx context.Context, _ fwk.CycleState, pod *corev1.Pod, _ string) {
	if gang.NameOf(pod) == "" {
		return
	}
	var left bool
	p.keeper.act(func(book *gang.Book) {
		_ = p.keeper.reread(book, pod)
		if left = book.HasLeft(pod); !left {
			book.Unhold(pod.UID, time.Now())
		}
	})
	// The queue is not told of an edit to a pod that has a place.
	if left {
		cycle.Activate(ctx, p.handle, []*corev1.Pod{pod})
	}
}

// Permit implements fwk.PermitPlugin.
func (p *Plugin) Permit(ctx context.Context, _ fwk.CycleState, pod *corev1.Pod, _ string) (status *fwk.Status, wait time.Duration) {
	if gang.NameOf(pod) == "" {
		return nil, 0
	}
	var others []*corev1.Pod
	p.keeper.act(func(book *gang.Book) {
		if book.HasLeft(pod) {
			status = cycle.Invalid(errLeft)
		} else if wait, others = book.Hold(pod.UID, time.Now()); wait > 0 {
			// The keeper's own timeout, which says more, comes first.
			status, wait = fwk.NewStatus(fwk.Wait), wait+5*time.Second
			p.handle.EventRecorder().Eventf(pod, nil, corev1.EventTypeNormal, "WaitingForGang", "Scheduling", "The pod has a place, and waits for the rest of gang %.300s", gang.NameOf(pod))
		}
	})
	cycle.Activate(ctx, p.handle, others)
	return status, wait
}

// EventsToRegister implements fwk.EnqueueExtensions. More room matters only to minResources: the keeper wakes the pods that it has refused, and those whose PodGroup changes.
func (p *Plugin) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	room := []fwk.ClusterEventWithHint{cycle.On(fwk.AssignedPod, fwk.Delete), cycle.On(fwk.Node, fwk.Add|fwk.UpdateNodeAllocatable)}
	for i := range room {
		room[i].QueueingHintFn = p.keeper.hint
	}
	return append(room, cycle.OnEdit()), nil
}
