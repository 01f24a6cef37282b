// Package interferenceaware is the InterferenceAware plugin. It keeps batch pods (extension.IsBatch) off nodes whose
// latency-sensitive pods wait too long for CPU, memory or I/O. It also keeps antagonists, which are pods of a workload
// that has slowed a neighbour, apart from the pods most sensitive to that.
package interferenceaware

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.dev/headroom/schedplugins/internal/args"
	"headroom.dev/headroom/schedplugins/internal/cluster"
	"headroom.dev/headroom/schedplugins/internal/cycle"
	"headroom.dev/headroom/schedplugins/internal/interference"
)

// Name is the plugin's name.
const Name = "InterferenceAware"

// Plugin implements the framework's interfaces over package interference.
type Plugin struct {
	cycle.PluginDefaults
	settings     interference.Settings
	clusterState *cluster.Cluster
	reports      fwk.EventResource // the event for changes to NodeMetrics
}

type state struct {
	cycle.RejectionReporter
	*interference.Avoidance
	now time.Time
}

func (s *state) Clone() fwk.StateData { return s }

// New builds the plugin.
func New(_ context.Context, object runtime.Object, _ fwk.Handle, clusterState *cluster.Cluster) (*Plugin, error) {
	given := struct {
		args.Meta
		interference.Settings
	}{Settings: interference.NewSettings()}
	if err := args.Decode(Name, object, &given); err != nil {
		return nil, err
	}
	if err := given.Check(); err != nil {
		return nil, err
	}
	reports, err := clusterState.WatchReports()
	return &Plugin{settings: given.Settings, clusterState: clusterState, reports: reports}, err
}

// Name implements fwk.Plugin.
func (*Plugin) Name() string { return Name }

// PreFilter implements fwk.PreFilterPlugin.
func (p *Plugin) PreFilter(
	_ context.Context, cs fwk.CycleState, pod *corev1.Pod, _ []fwk.NodeInfo,
) (*fwk.PreFilterResult, *fwk.Status) {
	now := time.Now()
	avoidance := p.settings.AvoidanceFor(pod, p.clusterState.History(), now)
	cs.Write(Name, &state{Avoidance: avoidance, now: now})
	if !avoidance.Batch && !avoidance.MustAvoidSensitive() {
		return nil, cycle.Skip()
	}
	return nil, nil
}

// Filter implements fwk.FilterPlugin.
func (p *Plugin) Filter(_ context.Context, cs fwk.CycleState, _ *corev1.Pod, node fwk.NodeInfo) *fwk.Status {
	s := cycle.Read[*state](cs, Name)
	if s.Batch {
		if rejection := p.settings.UnderPressure(p.clusterState.NodeState(node.Node().Name).Interference, s.now); rejection != nil {
			return s.Status(node, rejection)
		}
	}
	if s.MustAvoidSensitive() {
		return s.Status(node, s.Conflict(cycle.Pods(node)))
	}
	return nil
}

// PreScore implements fwk.PreScorePlugin.
func (p *Plugin) PreScore(_ context.Context, cs fwk.CycleState, _ *corev1.Pod, _ []fwk.NodeInfo) *fwk.Status {
	if s := cycle.Read[*state](cs, Name); !s.Antagonist && !s.Sensitive {
		return cycle.Skip()
	}
	return nil
}

// Score implements fwk.ScorePlugin.
func (p *Plugin) Score(_ context.Context, cs fwk.CycleState, _ *corev1.Pod, node fwk.NodeInfo) (int64, *fwk.Status) {
	return cycle.Read[*state](cs, Name).Score(cycle.Pods(node)), nil
}

// EventsToRegister implements fwk.EnqueueExtensions.
func (p *Plugin) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	return []fwk.ClusterEventWithHint{
		cycle.OnlyIf(p.reports, fwk.Update|fwk.Delete, p.pressureEnded),
		cycle.On(fwk.AssignedPod, fwk.Delete|fwk.UpdatePodLabel),
		cycle.On(fwk.Node, fwk.Add),
	}, nil
}

func (p *Plugin) pressureEnded(_ *corev1.Pod, old, object any) bool {
	before := cluster.ValueOf[cluster.Reports](old).Interference
	after := cluster.ValueOf[cluster.Reports](object).Interference
	return p.settings.PressureEnded(before, after, time.Now())
}
