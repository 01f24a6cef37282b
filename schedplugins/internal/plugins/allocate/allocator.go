// Package allocate has the NodeNUMAResource and DeviceShare plugins. They share one Allocator, because a pod's CPUs,
// memory and devices must be chosen together; either can be disabled.
package allocate

import (
	"cmp"
	"context"
	"encoding/json"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/schedplugins/internal/cluster"
	"headroom.dev/headroom/schedplugins/internal/cycle"
	"headroom.dev/headroom/schedplugins/internal/placement"
	"headroom.dev/headroom/schedplugins/internal/plugins/binder"
	"headroom.dev/headroom/schedplugins/internal/unschedulable"
)

// Allocator chooses exclusive CPUs, NUMA nodes and devices, for one profile.
type Allocator struct {
	cycle.PluginDefaults
	handle       fwk.Handle
	clusterState *cluster.Cluster
	// views caches each node with the CPUs and devices that its pods have.
	views   *cluster.Memo[view]
	options placement.Options
	// topologies and devices name the events of NodeResourceTopology and Device objects. The first is "" while
	// NodeNUMAResource is disabled, and the second while DeviceShare is.
	topologies, devices fwk.EventResource
}

// For returns the allocator of the profile that handle belongs to. It must first be called by a plugin's constructor.
func For(handle fwk.Handle, clusterState *cluster.Cluster) *Allocator {
	type byProfile map[fwk.Handle]*Allocator
	all, _ := cluster.Singleton(clusterState, func() (*byProfile, error) { return &byProfile{}, nil })
	if (*all)[handle] == nil {
		a := &Allocator{handle: handle, clusterState: clusterState}
		a.views = cluster.NewMemo(clusterState, a.derive)
		(*all)[handle] = a
	}
	return (*all)[handle]
}

// readDemand reads a pod, without the part whose plugin is disabled.
func (a *Allocator) readDemand(pod *corev1.Pod) (d placement.Demand, err error) {
	if a.topologies != "" {
		d.CPUDemand, err = placement.ReadCPUDemand(pod)
	}
	if a.devices != "" && err == nil {
		d.DeviceDemand, err = placement.ReadDeviceDemand(pod)
	}
	return d, err
}

const stateKey fwk.StateKey = "allocate"

type state struct {
	cycle.RejectionReporter
	demand placement.Demand
	// reserved means that Reserve has run, which the framework calls once for each of the two plugins.
	reserved bool
}

func (s *state) Clone() fwk.StateData { return s }

// begin reads the pod into the cycle's state, once for both plugins.
func (a *Allocator) begin(cs fwk.CycleState, pod *corev1.Pod) (*state, *fwk.Status) {
	if s := cycle.Read[*state](cs, stateKey); s != nil {
		return s, nil
	}
	demand, err := a.readDemand(pod)
	if err != nil {
		return nil, cycle.Unresolvable(err)
	}
	s := &state{demand: demand}
	cs.Write(stateKey, s)
	return s, nil
}

// availableNode returns a node with what is reserved for other pods counted as used, and the CPUs and devices that are
// left there of the Reservation (an object that keeps capacity for future pods) that this pod may use.
func (a *Allocator) availableNode(
	cs fwk.CycleState, d *placement.Demand, info fwk.NodeInfo,
) (*placement.Node, *placement.Allocation, *unschedulable.Reason) {
	v := a.views.Of(info)
	// A nominated pod that still waits for its victims' CPUs or devices gets them first.
	if rejection := v.blockedNominees.reject(d); rejection != nil {
		return nil, nil, rejection
	}
	reserved := cycle.Reserved(cs, info)
	return v.node.WithReserved(&reserved.Amounts, reserved.Others), reserved.Own, nil
}

// Filter implements fwk.FilterPlugin.
func (a *Allocator) Filter(_ context.Context, cs fwk.CycleState, _ *corev1.Pod, info fwk.NodeInfo) *fwk.Status {
	s := cycle.Read[*state](cs, stateKey)
	node, _, rejection := a.availableNode(cs, &s.demand, info)
	if rejection == nil {
		rejection = node.Fit(&s.demand, &a.options)
	}
	return s.Status(info, rejection)
}

// Allocate chooses a pod's CPUs and devices on the node that its cycle chose, and records nothing.
func (a *Allocator) Allocate(cs fwk.CycleState, pod *corev1.Pod, nodeName string) (placed placement.Placed, _ *fwk.Status) {
	s := cycle.Read[*state](cs, stateKey)
	if s == nil {
		return placed, nil // both plugins are disabled
	}
	info, err := cycle.NodeWithNominatedPods(a.handle, pod, nodeName)
	if err != nil {
		return placed, fwk.AsStatus(err)
	}
	d := &s.demand
	if !d.NeedsAllocation() && !d.HasDevices() && !placement.ReadNodePolicy(info.Node()).AffectsAllPods() &&
		!a.clusterState.NodeState(nodeName).Topology.HasKubeletNUMAPolicy() {
		return placed, nil
	}
	node, own, rejection := a.availableNode(cs, d, info)
	if own != nil {
		if placed, rejection := node.Within(own).Allocate(d, &a.options); rejection == nil {
			return placed, nil
		}
	}
	if rejection == nil {
		placed, rejection = node.Allocate(d, &a.options)
	}
	return placed, new(cycle.RejectionReporter).Status(info, rejection)
}

// Reserve implements fwk.ReservePlugin. It runs for every pod: Filter is skipped on the basis of AnyNodeHasCPUPolicy, which may
// lag, and a pod may carry allocations copied from another.
func (a *Allocator) Reserve(_ context.Context, cs fwk.CycleState, pod *corev1.Pod, nodeName string) *fwk.Status {
	s := cycle.Read[*state](cs, stateKey)
	if s.reserved {
		return nil
	}
	s.reserved = true
	placed, status := a.Allocate(cs, pod, nodeName)
	if status != nil {
		return status
	}
	if a.topologies != "" {
		binder.Annotate(cs, pod, extension.AnnotationResourceStatus, placed.ResourceStatus())
	}
	if a.devices != "" {
		binder.Annotate(cs, pod, extension.AnnotationDeviceAllocated, placed.DeviceAllocated())
	}
	if spec := s.demand.Spec; len(placed.CPUs) > 0 &&
		cmp.Or(spec.RequiredCPUBindPolicy, spec.PreferredCPUBindPolicy) == extension.BindDefault {
		spec.PreferredCPUBindPolicy = placed.Bind
		text, _ := json.Marshal(spec) // strings, which cannot fail
		binder.Annotate(cs, pod, extension.AnnotationResourceSpec, string(text))
	}
	if placed.ByKubelet {
		a.handle.EventRecorder().Eventf(pod, nil, corev1.EventTypeNormal, "CPUsLeftToKubelet", "Scheduling",
			"The static CPU manager of %s chooses this pod's CPUs, so none are allocated here", nodeName)
	}
	return nil
}

// Unreserve implements fwk.ReservePlugin. An allocation is an annotation on the assumed pod, so it is freed when the
// scheduler's cache forgets that pod.
func (*Allocator) Unreserve(context.Context, fwk.CycleState, *corev1.Pod, string) {}

// EventsToRegister implements fwk.EnqueueExtensions.
func (a *Allocator) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	events := []fwk.ClusterEventWithHint{
		cycle.On(fwk.AssignedPod, fwk.Delete|fwk.UpdatePodScaleDown),
		cycle.OnPodEdit(),
		cycle.On(fwk.Node, fwk.Add|fwk.UpdateNodeAllocatable|fwk.UpdateNodeLabel|fwk.UpdateNodeAnnotation),
	}
	if a.topologies != "" {
		events = append(events, cycle.OnlyIf(a.topologies, fwk.Add|fwk.Update|fwk.Delete, topologyChanged))
	}
	if a.devices != "" {
		events = append(events, cycle.On(a.devices, fwk.Add|fwk.Update|fwk.Delete))
	}
	return append(events, a.clusterState.ReservationEvents()...), nil
}

func topologyChanged(_ *corev1.Pod, old, object any) bool {
	return !reflect.DeepEqual(cluster.ValueOf[*placement.Topology](old), cluster.ValueOf[*placement.Topology](object))
}
