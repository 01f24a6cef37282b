// Package reserve is the Reservation plugin. It places Reservations, keeps other pods out of them, and leads their owners in.
package reserve

import (
	"context"
	"errors"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/schedplugins/internal/args"
	"headroom.dev/headroom/schedplugins/internal/cluster"
	"headroom.dev/headroom/schedplugins/internal/cycle"
	"headroom.dev/headroom/schedplugins/internal/plugins/allocate"
	"headroom.dev/headroom/schedplugins/internal/plugins/binder"
	"headroom.dev/headroom/schedplugins/internal/preempt"
	"headroom.dev/headroom/schedplugins/internal/reservation"
)

// Name is the plugin's name.
const Name = "Reservation"

// Plugin implements the framework's interfaces over package reservation.
type Plugin struct {
	cycle.Stateless
	handle    fwk.Handle
	shared    *cluster.Cluster
	keeper    *keeper
	allocator *allocate.Allocator
	views     *cluster.Memo[reservation.Node]
	mayIgnore bool
}

// settings are the plugin's arguments. Those of the keeper are taken from the first profile.
type settings struct {
	args.Meta
	// AllowReservationIgnored lets any pod's author use reserved room by setting a label.
	AllowReservationIgnored  bool  `json:"allowReservationIgnored"`
	ControllerWorkers        int32 `json:"controllerWorkers"`
	GCDurationSeconds        int32 `json:"gcDurationSeconds"`
	DisableGarbageCollection bool  `json:"disableGarbageCollection"`
	GCIntervalSeconds        int32 `json:"gcIntervalSeconds"`

	EnablePreemption            bool  `json:"enablePreemption"`
	MinCandidateNodesPercentage int32 `json:"minCandidateNodesPercentage"`
	MinCandidateNodesAbsolute   int32 `json:"minCandidateNodesAbsolute"`
}

func (s *settings) check() error {
	switch {
	case s.EnablePreemption:
		return errors.New("enablePreemption: it is not supported, and a Reservation waits for free room; remove the field")
	case s.ControllerWorkers < 1 || s.ControllerWorkers > 100:
		return fmt.Errorf("controllerWorkers: %d is not from 1 to 100", s.ControllerWorkers)
	case s.GCDurationSeconds < 0:
		return fmt.Errorf("gcDurationSeconds: %d is negative", s.GCDurationSeconds)
	case s.GCIntervalSeconds != 0 || s.MinCandidateNodesPercentage != 0 || s.MinCandidateNodesAbsolute != 0:
		klog.Background().Info("notice: Reservation's gcIntervalSeconds and minCandidateNodes arguments have no effect: each is deleted on time, and none preempts")
	}
	return nil
}

// New builds the plugin.
func New(_ context.Context, object runtime.Object, handle fwk.Handle, shared *cluster.Cluster) (p *Plugin, err error) {
	written := settings{ControllerWorkers: 1, GCDurationSeconds: 24 * 60 * 60}
	if err := args.Decode(Name, object, &written); err != nil {
		return nil, err
	}
	if err := written.check(); err != nil {
		return nil, err
	}
	p = &Plugin{handle: handle, shared: shared, allocator: allocate.For(handle, shared), mayIgnore: written.AllowReservationIgnored}
	p.views = cluster.NewMemo(shared, func(info fwk.NodeInfo, facts *cluster.Facts, _ *reservation.Node) reservation.Node {
		return reservation.NewNode(facts.Holds, info)
	})
	if p.keeper, err = cluster.Shared(shared, func() (*keeper, error) { return newKeeper(written, handle, shared) }); err != nil {
		return nil, err
	}
	p.keeper.profiles[handle.ProfileName()] = p
	return p, nil
}

// Name implements fwk.Plugin.
func (*Plugin) Name() string { return Name }

type state struct {
	cycle.Explainer
	views *cluster.Memo[reservation.Node]
	claim *reservation.Claim
	// ceiling, if set, spares most nodes a closer look.
	ceiling *reservation.Ceiling
	// destinations is steer, for an owner.
	destinations func() sets.Set[string]
}

func (s *state) Clone() fwk.StateData { return s }

// On implements cycle.Holds.
func (s *state) On(node fwk.NodeInfo) reservation.Kept { return s.views.Of(node).Kept(s.claim) }

// PreFilter implements fwk.PreFilterPlugin.
func (p *Plugin) PreFilter(ctx context.Context, cs fwk.CycleState, pod *corev1.Pod, _ []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	ceiling := p.keeper.ceiling.Load()
	begin := func(claim *reservation.Claim) *state {
		s := &state{views: p.views, claim: claim, ceiling: ceiling}
		cs.Write(Name, s)
		cycle.SetHolds(cs, s)
		return s
	}
	if placing := cycle.Read[*cycle.StandIn](cs, cycle.StandInKey); placing != nil {
		if begin(reservation.StrangersClaim(pod)); placing.Pinned == "" {
			return nil, nil
		}
		return &fwk.PreFilterResult{NodeNames: sets.New(placing.Pinned)}, nil
	}

	affinity, err := extension.ReadReservationAffinity(pod.Annotations)
	ignores := extension.ReservationIgnored(pod.Labels)
	var nodes []string
	switch {
	case err != nil:
		return nil, cycle.Invalid(err)
	case ignores && affinity != nil:
		return nil, cycle.Invalid(fmt.Errorf("%s forbids what %s requires; remove one", extension.LabelReservationIgnored, extension.AnnotationReservationAffinity))
	case affinity == nil && ceiling == nil, ignores && p.mayIgnore:
		return nil, cycle.Skip()
	case !ignores:
		nodes = p.keeper.nodesFor(pod)
	}
	if len(nodes) == 0 && affinity != nil {
		return nil, cycle.Invalid(errors.New("the pod has a reservation affinity, and no Available Reservation lists it among its owners"))
	}
	if len(nodes) == 0 {
		begin(reservation.StrangersClaim(pod))
		return nil, nil
	}

	claim, err := reservation.OwnersClaim(pod, affinity)
	if err != nil {
		return nil, cycle.Invalid(err)
	}
	begin(claim).destinations = sync.OnceValue(func() sets.Set[string] {
		if preempt.InTrial(cs) {
			return nil // in a plan, the room may already have gone to another of the gang
		}
		return p.steer(ctx, cs, pod, claim, nodes)
	})
	if affinity == nil {
		return nil, nil
	}
	return &fwk.PreFilterResult{NodeNames: sets.New(nodes...)}, nil
}

// Filter implements fwk.FilterPlugin.
func (p *Plugin) Filter(_ context.Context, cs fwk.CycleState, _ *corev1.Pod, node fwk.NodeInfo) *fwk.Status {
	s := cycle.Read[*state](cs, Name)
	if s.ceiling != nil && s.ceiling.Clears(s.claim, node) {
		return nil
	}
	if s.destinations != nil {
		if nodes := s.destinations(); nodes != nil && !nodes.Has(node.Node().Name) {
			return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) did not have the pod's Reservation")
		}
	}
	_, refused := p.views.Of(node).Fit(s.claim)
	return s.Status(node, refused)
}

// Reserve implements fwk.ReservePlugin. It runs for every pod, since one may carry an annotation copied from another.
func (p *Plugin) Reserve(_ context.Context, cs fwk.CycleState, pod *corev1.Pod, nodeName string) *fwk.Status {
	var given string
	if s := cycle.Read[*state](cs, Name); s != nil && s.destinations != nil {
		node, err := cycle.Chosen(p.handle, pod, nodeName)
		if err != nil {
			return fwk.AsStatus(err)
		}
		room, refused := p.views.Of(node).Fit(s.claim)
		if refused != nil {
			return new(cycle.Explainer).Status(node, refused)
		}
		if room != nil {
			given = room.ID.String()
		}
	}
	binder.Annotate(cs, pod, extension.AnnotationReservationAllocated, given)
	return nil
}

// Unreserve implements fwk.ReservePlugin. A pod's part of a Reservation is back as soon as the assumed pod is forgotten.
func (*Plugin) Unreserve(context.Context, fwk.CycleState, *corev1.Pod, string) {}

// EventsToRegister implements fwk.EnqueueExtensions.
func (p *Plugin) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	return append(p.shared.AfterHolds(),
		cycle.On(fwk.AssignedPod, fwk.Delete|fwk.UpdatePodScaleDown),
		cycle.OnEdit(),
		cycle.On(fwk.Node, fwk.Add|fwk.UpdateNodeAllocatable|fwk.UpdateNodeLabel),
	), nil
}
