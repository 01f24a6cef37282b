package allocate

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/schedplugins/internal/args"
	"headroom.dev/headroom/schedplugins/internal/cluster"
	"headroom.dev/headroom/schedplugins/internal/cycle"
	"headroom.dev/headroom/schedplugins/internal/placement"
)

// NUMAName is the name of the plugin for CPU sets and NUMA nodes.
const NUMAName = "NodeNUMAResource"

// NUMA is the NodeNUMAResource plugin.
type NUMA struct {
	*Allocator
	// scoresAll is true when the profile chose a scoring strategy. The default one would only repeat NodeResourcesFit's
	// score for a pod that asks for no exclusive CPUs or NUMA alignment.
	scoresAll bool
}

// NewNUMA builds the plugin.
func NewNUMA(_ context.Context, object runtime.Object, handle fwk.Handle, clusterState *cluster.Cluster) (p *NUMA, err error) {
	var given struct {
		args.Meta
		DefaultCPUBindPolicy extension.CPUBindPolicy `json:"defaultCPUBindPolicy"`
		ScoringStrategy      *scoringStrategy        `json:"scoringStrategy"`
		NUMAScoringStrategy  *scoringStrategy        `json:"numaScoringStrategy"`
	}
	if err := args.Decode(NUMAName, object, &given); err != nil {
		return nil, err
	}
	p = &NUMA{Allocator: For(handle, clusterState), scoresAll: given.ScoringStrategy != nil}
	if p.options.DefaultBind, err = extension.ParseCPUBindPolicy("defaultCPUBindPolicy",
		given.DefaultCPUBindPolicy); err != nil {
		return nil, err
	}
	if p.options.DefaultBind == extension.BindConstrainedBurst {
		return nil, errors.New("defaultCPUBindPolicy: ConstrainedBurst binds nothing; write FullPCPUs or SpreadByPCPUs")
	}
	if p.options.Scoring, err = given.ScoringStrategy.forNodes("scoringStrategy"); err != nil {
		return nil, err
	}
	if p.options.NUMAScoring, err = given.NUMAScoringStrategy.forNodes("numaScoringStrategy"); err != nil {
		return nil, err
	}
	p.topologies, err = clusterState.WatchTopologies()
	return p, err
}

// Name implements fwk.Plugin.
func (*NUMA) Name() string { return NUMAName }

// PreFilter implements fwk.PreFilterPlugin. For a pod with devices it skips Filter, since DeviceShare's checks its CPUs
// and NUMA nodes too.
func (p *NUMA) PreFilter(
	_ context.Context, cs fwk.CycleState, pod *corev1.Pod, _ []fwk.NodeInfo,
) (*fwk.PreFilterResult, *fwk.Status) {
	s, status := p.begin(cs, pod)
	if status == nil && (s.demand.HasDevices() || !s.demand.NeedsAllocation() && !p.clusterState.AnyNodeHasCPUPolicy()) {
		status = cycle.Skip()
	}
	return nil, status
}

// PreScore implements fwk.PreScorePlugin.
func (p *NUMA) PreScore(_ context.Context, cs fwk.CycleState, _ *corev1.Pod, _ []fwk.NodeInfo) *fwk.Status {
	d := &cycle.Read[*state](cs, stateKey).demand
	onlyCPUAndMemory := d.Request == placement.Amounts{placement.CPU: d.Request[placement.CPU],
		placement.Memory: d.Request[placement.Memory]}
	if onlyCPUAndMemory && !d.NeedsAllocation() && !p.scoresAll && !p.clusterState.AnyNodeHasCPUPolicy() {
		return cycle.Skip()
	}
	return nil
}

// Score implements fwk.ScorePlugin.
func (p *NUMA) Score(_ context.Context, cs fwk.CycleState, _ *corev1.Pod, info fwk.NodeInfo) (int64, *fwk.Status) {
	return p.views.Of(info).node.Score(&cycle.Read[*state](cs, stateKey).demand, &p.options), nil
}
