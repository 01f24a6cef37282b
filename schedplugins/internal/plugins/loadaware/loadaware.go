// Package loadaware is the LoadAwareScheduling plugin: it filters and scores nodes by their load, which is the usage in
// their NodeMetric plus estimates for new pods.
package loadaware

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	corelisters "k8s.io/client-go/listers/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.dev/headroom/schedplugins/internal/args"
	"headroom.dev/headroom/schedplugins/internal/cluster"
	"headroom.dev/headroom/schedplugins/internal/cycle"
	"headroom.dev/headroom/schedplugins/internal/load"
	"headroom.dev/headroom/schedplugins/internal/placement"
)

// Name is the plugin's name.
const Name = "LoadAwareScheduling"

// Plugin implements the framework's interfaces over package load.
type Plugin struct {
	cycle.PluginDefaults
	settings     load.Settings
	handle       fwk.Handle
	clusterState *cluster.Cluster
	nodes        corelisters.NodeLister
	views        *cluster.Memo[view]
	reports      fwk.EventResource // the event for changes to NodeMetrics
}

// view is what the plugin derives from a node, and caches until the node changes.
type view struct {
	load   load.Node
	node   *corev1.Node
	limits *load.Limits
	pods   cluster.PerPod[load.Pod]
}

type state struct {
	cycle.RejectionReporter
	pod load.Pod
	now int64 // Unix nanoseconds
}

func (s *state) Clone() fwk.StateData { return s }

// New builds the plugin.
func New(_ context.Context, object runtime.Object, handle fwk.Handle, clusterState *cluster.Cluster) (p *Plugin, err error) {
	given := struct {
		args.Meta
		load.Settings
	}{Settings: load.NewSettings()}
	if err := args.Decode(Name, object, &given); err != nil {
		return nil, err
	}
	p = &Plugin{
		settings:     given.Settings,
		handle:       handle,
		clusterState: clusterState,
		nodes:        handle.SharedInformerFactory().Core().V1().Nodes().Lister(),
	}
	if err := p.settings.Complete(); err != nil {
		return nil, err
	}
	p.views = cluster.NewMemo(clusterState, p.derive)
	p.reports, err = clusterState.WatchReports()
	return p, err
}

// Name implements fwk.Plugin.
func (*Plugin) Name() string { return Name }

func (p *Plugin) derive(info fwk.NodeInfo, nodeState *cluster.NodeState, previous *view) view {
	v := view{node: info.Node(), limits: previous.limits}
	if v.node != previous.node {
		var err error
		if v.limits, err = p.settings.ReadLimits(v.node); err != nil {
			p.handle.EventRecorder().Eventf(v.node, nil, corev1.EventTypeWarning, "InvalidAnnotation", "Scheduling",
				"%.900v", err)
		}
	}
	if nodeState.Load == nil {
		return v
	}
	v.pods = previous.pods.Refresh(info, func(pod *corev1.Pod) load.Pod {
		read, _ := p.settings.ReadPod(pod)
		return read
	})
	v.load = p.settings.NewNode(v.limits, nodeState.Load, func(yield func(*load.Pod) bool) {
		for i := 0; i < len(v.pods) && yield(&v.pods[i].Value); i++ {
		}
	})
	if nodeState.Reservations != nil {
		p.settings.AddReserved(&v.load, nodeState.Reservations.Unallocated(info.GetPods()))
	}
	return v
}

// PreFilter implements fwk.PreFilterPlugin. A DaemonSet's pod has only one node to go to, so it is never rejected.
func (p *Plugin) PreFilter(
	_ context.Context, cs fwk.CycleState, pod *corev1.Pod, _ []fwk.NodeInfo,
) (*fwk.PreFilterResult, *fwk.Status) {
	read, err := p.settings.ReadPod(pod)
	if err != nil {
		return nil, cycle.Unresolvable(err)
	}
	cs.Write(Name, &state{pod: read, now: time.Now().UnixNano()})
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == "DaemonSet" {
		return nil, cycle.Skip()
	}
	return nil, nil
}

// Filter implements fwk.FilterPlugin.
func (p *Plugin) Filter(_ context.Context, cs fwk.CycleState, _ *corev1.Pod, node fwk.NodeInfo) *fwk.Status {
	s := cycle.Read[*state](cs, Name)
	view := &p.views.Of(node).load
	rejection := p.settings.Filter(view, &s.pod, s.now)
	if rejection == nil || rejection.Unresolvable {
		return s.Status(node, rejection)
	}
	// What a pod takes from its Reservation is in the node's load already, and is guaranteed to it.
	reserved := cycle.Reserved(cs, node)
	if reserved.Covered {
		return nil
	}
	if reserved.Left != (placement.Amounts{}) {
		rejection = p.settings.Filter(view, new(p.settings.WithoutReserved(s.pod, reserved.Left)), s.now)
	}
	return s.Status(node, rejection)
}

// Score implements fwk.ScorePlugin.
func (p *Plugin) Score(_ context.Context, cs fwk.CycleState, _ *corev1.Pod, node fwk.NodeInfo) (int64, *fwk.Status) {
	s := cycle.Read[*state](cs, Name)
	return p.settings.Score(&p.views.Of(node).load, &s.pod, s.now), nil
}

// EventsToRegister implements fwk.EnqueueExtensions.
func (p *Plugin) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	return append(p.clusterState.ReservationEvents(),
		cycle.OnlyIf(p.reports, fwk.Add|fwk.Update|fwk.Delete, p.mayFitAfterReport),
		cycle.On(fwk.AssignedPod, fwk.Delete|fwk.UpdatePodScaleDown),
		cycle.OnPodEdit(),
		cycle.On(fwk.Node, fwk.Add|fwk.UpdateNodeAllocatable|fwk.UpdateNodeAnnotation),
	), nil
}

// mayFitAfterReport is false if a node's new NodeMetric alone still rules the node out for a pod.
func (p *Plugin) mayFitAfterReport(pod *corev1.Pod, _, object any) bool {
	stored, _ := object.(*cluster.Stored[cluster.Reports])
	if stored == nil {
		return true
	}
	node, err := p.nodes.Get(stored.Name)
	if err != nil {
		return false // the node's arrival will retry the pod
	}
	limits, _ := p.settings.ReadLimits(node)
	read, _ := p.settings.ReadPod(pod)
	reported := p.settings.Reported(limits, stored.Value.Load)
	return p.settings.Filter(&reported, &read, time.Now().UnixNano()) == nil
}
