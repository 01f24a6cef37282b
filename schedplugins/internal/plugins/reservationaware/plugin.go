// Package reservationaware is the Reservation plugin. A Reservation sets resources aside on a node for its owners,
// which are the pods that its spec.owners selects. The plugin finds nodes for Reservations, keeps other pods from using
// those resources, and sends the owners to them.
package reservationaware

import (
	"context"
	"errors"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/schedplugins/internal/args"
	"headroom.dev/headroom/schedplugins/internal/cluster"
	"headroom.dev/headroom/schedplugins/internal/cycle"
	"headroom.dev/headroom/schedplugins/internal/plugins/allocate"
	"headroom.dev/headroom/schedplugins/internal/plugins/binder"
	"headroom.dev/headroom/schedplugins/internal/reservation"
)

// Name is the plugin's name.
const Name = "Reservation"

// Plugin implements the framework's interfaces over package reservation.
type Plugin struct {
	cycle.PluginDefaults
	handle       fwk.Handle
	clusterState *cluster.Cluster
	controller   *controller
	namespaces   corelisters.NamespaceLister
	allocator    *allocate.Allocator
	byNode       *cluster.Memo[reservation.Node]
	mayIgnore    bool // allowReservationIgnored
}

// settings are the plugin's arguments. The controller uses those of the first profile.
type settings struct {
	args.Meta
	// AllowReservationIgnored lets any pod's author use reserved resources, by setting
	// extension.LabelReservationIgnored.
	AllowReservationIgnored  bool  `json:"allowReservationIgnored"`
	ControllerWorkers        int32 `json:"controllerWorkers"`
	GCDurationSeconds        int32 `json:"gcDurationSeconds"`
	DisableGarbageCollection bool  `json:"disableGarbageCollection"`
	// GCIntervalSeconds and the fields after it are from Koordinator's configuration files. check says what happens if
	// they are set.
	GCIntervalSeconds int32 `json:"gcIntervalSeconds"`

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
		klog.Background().Info("notice: Reservation's gcIntervalSeconds and minCandidateNodes arguments have no " +
			"effect: each is deleted on time, and none preempts")
	}
	return nil
}

// New builds the plugin.
func New(_ context.Context, object runtime.Object, handle fwk.Handle, clusterState *cluster.Cluster) (p *Plugin, err error) {
	given := settings{ControllerWorkers: 1, GCDurationSeconds: 24 * 60 * 60}
	if err := args.Decode(Name, object, &given); err != nil {
		return nil, err
	}
	if err := given.check(); err != nil {
		return nil, err
	}
	p = &Plugin{
		handle:       handle,
		clusterState: clusterState,
		namespaces:   handle.SharedInformerFactory().Core().V1().Namespaces().Lister(),
		allocator:    allocate.For(handle, clusterState),
		mayIgnore:    given.AllowReservationIgnored,
	}
	p.byNode = cluster.NewMemo(clusterState, reservationsOn)
	p.controller, err = cluster.Singleton(clusterState, func() (*controller, error) { return newController(given, handle, clusterState) })
	if err != nil {
		return nil, err
	}
	p.controller.profiles[handle.ProfileName()] = p
	return p, nil
}

func reservationsOn(info fwk.NodeInfo, nodeState *cluster.NodeState, _ *reservation.Node) reservation.Node {
	return reservation.NewNode(nodeState.Reservations, info)
}

// namespaceLabels implements reservation.NamespaceLabels. A Reservation's template may name a namespace that does not
// exist yet, which is given the one label that every namespace has.
func (p *Plugin) namespaceLabels(name string) labels.Set {
	namespace, err := p.namespaces.Get(name)
	if err != nil {
		return labels.Set{corev1.LabelMetadataName: name}
	}
	return namespace.Labels
}

// Name implements fwk.Plugin.
func (*Plugin) Name() string { return Name }

type state struct {
	cycle.RejectionReporter
	byNode  *cluster.Memo[reservation.Node]
	request *reservation.PodRequest
	// upperBound, if set, is at least what any one node has reserved. A pod that fits beside that much passes Filter at
	// once.
	upperBound *reservation.UpperBound
	// usableNodes is set for a pod that may use a Reservation. If it returns a set that is not nil, Filter rejects all
	// other nodes.
	usableNodes func() sets.Set[string]
}

func (s *state) Clone() fwk.StateData { return s }

// On implements cycle.Reservations.
func (s *state) On(node fwk.NodeInfo) reservation.Reserved {
	return s.byNode.Of(node).ReservedFor(s.request)
}

// PreFilter implements fwk.PreFilterPlugin.
func (p *Plugin) PreFilter(
	ctx context.Context, cs fwk.CycleState, pod *corev1.Pod, _ []fwk.NodeInfo,
) (*fwk.PreFilterResult, *fwk.Status) {
	common := cycle.CommonStateOf(cs)
	upperBound := p.controller.upperBound.Load()
	begin := func(request *reservation.PodRequest) *state {
		s := &state{byNode: p.byNode, request: request, upperBound: upperBound}
		cs.Write(Name, s)
		common.Reservations = s
		return s
	}
	if common.Kind == cycle.ReservePod {
		begin(reservation.NonOwnerRequest(pod, p.namespaceLabels))
		if common.PinnedNode == "" {
			return nil, nil
		}
		return &fwk.PreFilterResult{NodeNames: sets.New(common.PinnedNode)}, nil
	}

	affinity, err := extension.ReadReservationAffinity(pod.Annotations)
	ignores := extension.ReservationIgnored(pod.Labels)
	var nodes []string
	switch {
	case err != nil:
		return nil, cycle.Unresolvable(err)
	case ignores && affinity != nil:
		return nil, cycle.Unresolvable(fmt.Errorf("%s forbids what %s requires; remove one",
			extension.LabelReservationIgnored, extension.AnnotationReservationAffinity))
	case affinity == nil && upperBound == nil, ignores && p.mayIgnore:
		return nil, cycle.Skip()
	case !ignores:
		nodes = p.controller.nodesFor(pod)
	}
	if len(nodes) == 0 && affinity != nil {
		return nil, cycle.Unresolvable(errors.New(
			"the pod has a reservation affinity, and no Available Reservation lists it among its owners"))
	}
	if len(nodes) == 0 {
		begin(reservation.NonOwnerRequest(pod, p.namespaceLabels))
		return nil, nil
	}

	request, err := reservation.OwnerRequest(pod, affinity, p.namespaceLabels)
	if err != nil {
		return nil, cycle.Unresolvable(err)
	}
	begin(request).usableNodes = sync.OnceValue(func() sets.Set[string] {
		if common.Kind == cycle.PreemptionDryRun {
			return nil // the gang's preemption plan may already have given the Reservation to another pod of the gang
		}
		return p.usableNodes(ctx, cs, pod, request, nodes)
	})
	if affinity == nil {
		return nil, nil
	}
	return &fwk.PreFilterResult{NodeNames: sets.New(nodes...)}, nil
}

// Filter implements fwk.FilterPlugin.
func (p *Plugin) Filter(_ context.Context, cs fwk.CycleState, _ *corev1.Pod, node fwk.NodeInfo) *fwk.Status {
	s := cycle.Read[*state](cs, Name)
	if s.upperBound != nil && s.upperBound.SurelyFits(s.request, node) {
		return nil
	}
	if s.usableNodes != nil {
		if nodes := s.usableNodes(); nodes != nil && !nodes.Has(node.Node().Name) {
			return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) did not have the pod's Reservation")
		}
	}
	_, rejection := p.byNode.Of(node).Fit(s.request)
	return s.Status(node, rejection)
}

// Reserve implements fwk.ReservePlugin. It runs for every pod, to clear a reservation-allocated annotation that was
// copied from another pod.
func (p *Plugin) Reserve(_ context.Context, cs fwk.CycleState, pod *corev1.Pod, nodeName string) *fwk.Status {
	var allocated string
	if s := cycle.Read[*state](cs, Name); s != nil && s.usableNodes != nil {
		node, err := cycle.NodeWithNominatedPods(p.handle, pod, nodeName)
		if err != nil {
			return fwk.AsStatus(err)
		}
		chosen, rejection := p.byNode.Of(node).Fit(s.request)
		if rejection != nil {
			return new(cycle.RejectionReporter).Status(node, rejection)
		}
		if chosen != nil {
			allocated = chosen.ID.String()
		}
	}
	binder.Annotate(cs, pod, extension.AnnotationReservationAllocated, allocated)
	return nil
}

// Unreserve implements fwk.ReservePlugin. A pod's part of a Reservation is free again as soon as the scheduler's cache
// forgets the assumed pod.
func (*Plugin) Unreserve(context.Context, fwk.CycleState, *corev1.Pod, string) {}

// EventsToRegister implements fwk.EnqueueExtensions.
func (p *Plugin) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	return append(p.clusterState.ReservationEvents(),
		cycle.On(fwk.AssignedPod, fwk.Delete|fwk.UpdatePodScaleDown),
		cycle.OnPodEdit(),
		cycle.On(fwk.Node, fwk.Add|fwk.UpdateNodeAllocatable|fwk.UpdateNodeLabel),
	), nil
}
