// Package coscheduling is the Coscheduling plugin, which binds a gang's pods together or not at all.
package coscheduling

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/schedplugins/internal/cluster"
	"headroom.dev/headroom/schedplugins/internal/cycle"
	"headroom.dev/headroom/schedplugins/internal/gang"
	"headroom.dev/headroom/schedplugins/internal/podstate"
	"headroom.dev/headroom/schedplugins/internal/preempt"
	"headroom.dev/headroom/schedplugins/internal/reservation"
	"headroom.dev/headroom/schedplugins/internal/resources"
	"headroom.dev/headroom/schedplugins/internal/upstream"
)

// Name is the plugin's name.
const Name = podstate.GangPlugin

// Plugin implements the framework's interfaces over package gang, for one profile.
type Plugin struct {
	cycle.Stateless
	handle     fwk.Handle
	pods       *podstate.Cache
	args       *Args
	preemption *preempt.Evaluator
}

// state is in the cycle of every pod that has a gang.
type state struct {
	// rejected means that PreFilter has rejected the pod, so that no later plugin's has run.
	rejected bool
	// minResources is set if the nodes have less than that free.
	minResources []corev1.ResourceList
	// waited means that Permit has made the pod wait.
	waited bool
}

func (s *state) Clone() fwk.StateData { return s }

// New builds the plugin.
func New(ctx context.Context, object runtime.Object, handle fwk.Handle, shared *cluster.Cluster) (*Plugin, error) {
	a, err := readArgs(object)
	if err != nil {
		return nil, err
	}
	for _, notice := range a.notices() {
		klog.FromContext(ctx).Info("notice: " + Name + ": " + notice)
	}
	c, err := cluster.Shared(shared, func() (*controller, error) { return newController(handle, shared) })
	if err != nil {
		return nil, err
	}
	if err := c.args.Set(a, object != nil); err != nil {
		return nil, err
	}
	p := &Plugin{handle: handle, pods: c.pods, args: &c.args.Value, preemption: preempt.NewEvaluator(handle, c.pods)}
	p.pods.WithGangs(func(gangs *gang.Cache) {
		gangs.Defaults = gang.Defaults{Wait: p.args.DefaultTimeout.Duration, Match: p.args.DefaultMatchPolicy}
	})
	return p, nil
}

// Name implements fwk.Plugin.
func (*Plugin) Name() string { return Name }

// PreFilter implements fwk.PreFilterPlugin. A gang that is not ready is rejected here rather than kept out of the
// queue, so that its pods say why.
func (p *Plugin) PreFilter(
	_ context.Context, cs fwk.CycleState, pod *corev1.Pod, nodes []fwk.NodeInfo,
) (*fwk.PreFilterResult, *fwk.Status) {
	if gang.NameOf(pod) == "" || cycle.SharedIn(cs).Kind != cycle.Scheduling {
		return nil, cycle.Skip()
	}
	decision, err := p.pods.CheckGang(pod)
	s := &state{rejected: err != nil}
	cs.Write(Name, s)
	if err != nil {
		return nil, cycle.Invalid(err)
	}
	cycle.SharedIn(cs).PodGroup = decision.PodGroup
	if short := shortage(decision.MinResources, nodes, nil); short != "" {
		s.minResources = decision.MinResources
		return nil, fwk.NewStatus(fwk.Unschedulable, fmt.Sprintf("the minResources of gang %s %s", gang.NameOf(pod), short))
	}
	return nil, cycle.Skip()
}

// shortage names a resource of which the nodes have too little free in all once victims are gone, or is "". One that no
// node advertises is not checked.
func shortage(lists []corev1.ResourceList, nodes []fwk.NodeInfo, victims []*corev1.Pod) string {
	wanted, freed := resources.Amounts{}, resources.Amounts{}
	for _, victim := range victims {
		freed.Add(extension.QuotaCharge(extension.PodRequests(victim)))
	}
	for _, list := range lists {
		wanted.Add(extension.QuotaLimits(list))
	}
	for _, name := range wanted.Names() {
		var largest, free int64
		for _, node := range nodes {
			allocatable, requested := reservation.Count(node, name)
			largest, free = max(largest, allocatable), free+max(allocatable-requested, 0)
		}
		if largest > 0 && wanted[name]-freed[name] > free {
			return fmt.Sprintf("come to %s %s, and the nodes have %s free",
				name, new(extension.QuotaQuantity(name, wanted[name])), new(extension.QuotaQuantity(name, free)))
		}
	}
	return ""
}

// PostFilter implements fwk.PostFilterPlugin. A gang preempts for all its pods at once or not at all, so
// DefaultPreemption never runs for it.
func (p *Plugin) PostFilter(
	ctx context.Context, cs fwk.CycleState, pod *corev1.Pod, statuses fwk.NodeToStatusReader,
) (*fwk.PostFilterResult, *fwk.Status) {
	s, shared := cycle.Read[*state](cs, Name), cycle.SharedIn(cs)
	if s != nil && s.rejected {
		return p.preemption.ClearNominations(pod), fwk.NewStatus(fwk.UnschedulableAndUnresolvable)
	}
	if shared.PodGroup == nil {
		return nil, fwk.NewStatus(fwk.Unschedulable) // the pod is on its own, and left to the next plugin
	}
	result, status := p.preempt(ctx, shared, s)
	if status.IsSuccess() {
		return result, status
	}
	p.pods.WithGangs(func(gangs *gang.Cache) {
		gangs.Fail(pod.UID, time.Now(), func() string { return p.commonestReason(statuses) })
	})
	status.AppendReason(fmt.Sprintf("gang %s starts when %d more of its pods have places",
		gang.NameOf(pod), len(shared.PodGroup)))
	return result, status
}

func (p *Plugin) preempt(ctx context.Context, shared *cycle.Shared, s *state) (*fwk.PostFilterResult, *fwk.Status) {
	request := preempt.Request{Pods: shared.PodGroup, Enough: func(victims []*corev1.Pod) bool {
		nodes, _ := p.handle.SnapshotSharedLister().NodeInfos().List()
		return shortage(s.minResources, nodes, victims) == ""
	}}
	switch {
	case shared.PreemptByQuota:
		request.NewPolicy = p.pods.QuotaPolicy
	case p.args.EnablePreemption:
		request.NewPolicy = preempt.ByPriority
	default:
		return p.preemption.ClearNominations(shared.PodGroup[0]), fwk.NewStatus(fwk.UnschedulableAndUnresolvable)
	}
	return p.preemption.Preempt(ctx, request)
}

// commonestReason returns the reason that most nodes gave.
func (p *Plugin) commonestReason(statuses fwk.NodeToStatusReader) string {
	nodes, _ := p.handle.SnapshotSharedLister().NodeInfos().List()
	counts := map[string]int{"no node was found": 0}
	for _, node := range nodes {
		if status := statuses.Get(node.Node().Name); status != nil && len(status.Reasons()) > 0 {
			counts[status.Reasons()[0]]++
		}
	}
	return slices.MinFunc(slices.Collect(maps.Keys(counts)),
		func(a, b string) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) })
}

// Reserve implements fwk.ReservePlugin, for the sake of Unreserve.
func (*Plugin) Reserve(context.Context, fwk.CycleState, *corev1.Pod, string) *fwk.Status { return nil }

// Unreserve implements fwk.ReservePlugin.
func (p *Plugin) Unreserve(ctx context.Context, cs fwk.CycleState, pod *corev1.Pod, _ string) {
	s := cycle.Read[*state](cs, Name)
	if s == nil {
		return
	}
	if s.waited && upstream.NominatesWaitingPods() {
		if err := clearUnseenNomination(ctx, p.handle.ClientSet(), p.pods.Current(pod)); err != nil {
			klog.FromContext(ctx).Error(err, "Cannot withdraw a nomination", "pod", klog.KObj(pod))
		}
	}
	p.pods.WithGangs(func(gangs *gang.Cache) { gangs.Unreserve(pod.UID, time.Now()) })
}

// clearUnseenNomination clears the nominatedNodeName that a pod was given when it began to wait, if the informer's copy
// does not show it yet. kube-scheduler would then leave it, and it would keep other pods off the room that was freed.
func clearUnseenNomination(ctx context.Context, client kubernetes.Interface, seen *corev1.Pod) error {
	if seen == nil || seen.Spec.NodeName != "" || seen.Status.NominatedNodeName != "" {
		return nil
	}
	patch := []byte(`{"status":{"nominatedNodeName":null}}`)
	_, err := client.CoreV1().Pods(seen.Namespace).Patch(ctx, seen.Name, types.MergePatchType, patch,
		metav1.PatchOptions{}, "status")
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// Permit implements fwk.PermitPlugin.
func (p *Plugin) Permit(ctx context.Context, cs fwk.CycleState, pod *corev1.Pod, _ string) (*fwk.Status, time.Duration) {
	s := cycle.Read[*state](cs, Name)
	if s == nil {
		return nil, 0
	}
	wait, others, err := p.pods.Permit(pod)
	if err != nil {
		return cycle.Invalid(err), 0
	}
	if wait == 0 {
		return nil, 0
	}
	s.waited = true
	p.handle.EventRecorder().Eventf(pod, nil, corev1.EventTypeNormal, "WaitingForGang", "Scheduling",
		"The pod has a place, and waits for the rest of gang %.300s", gang.NameOf(pod))
	cycle.Activate(ctx, p.handle, others)
	// The gang's own timeout, whose message says more, must come before the framework's.
	return fwk.NewStatus(fwk.Wait), wait + 5*time.Second
}

// EventsToRegister implements fwk.EnqueueExtensions. More room matters only to a pod that was rejected for
// minResources. Package podstate requeues the others when their gang changes.
func (p *Plugin) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	events := []fwk.ClusterEventWithHint{cycle.On(fwk.AssignedPod, fwk.Delete),
		cycle.On(fwk.Node, fwk.Add|fwk.UpdateNodeAllocatable)}
	for i := range events {
		events[i].QueueingHintFn = p.afterMoreRoom
	}
	return append(events, cycle.OnPodEdit()), nil
}

func (p *Plugin) afterMoreRoom(_ klog.Logger, pod *corev1.Pod, _, _ any) (fwk.QueueingHint, error) {
	hint := fwk.QueueSkip
	p.pods.WithGangs(func(gangs *gang.Cache) {
		if gangs.Has(pod.UID) && !gangs.Rejected(pod.UID) {
			hint = fwk.Queue
		}
	})
	return hint, nil
}
