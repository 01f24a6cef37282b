package allocate

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.dev/headroom/schedplugins/internal/args"
	"headroom.dev/headroom/schedplugins/internal/cluster"
	"headroom.dev/headroom/schedplugins/internal/cycle"
)

// DevicesName is the name of the plugin for GPUs, NICs and FPGAs.
const DevicesName = "DeviceShare"

// Devices is the DeviceShare plugin.
type Devices struct{ *Allocator }

// NewDevices builds the plugin.
func NewDevices(_ context.Context, object runtime.Object, handle fwk.Handle, clusterState *cluster.Cluster) (p *Devices, err error) {
	var given struct {
		args.Meta
		ScoringStrategy                    *scoringStrategy `json:"scoringStrategy"`
		DisableDeviceNUMATopologyAlignment bool             `json:"disableDeviceNUMATopologyAlignment"`
	}
	if err := args.Decode(DevicesName, object, &given); err != nil {
		return nil, err
	}
	p = &Devices{For(handle, clusterState)}
	p.options.DevicesAnywhere = given.DisableDeviceNUMATopologyAlignment
	if p.options.DeviceScoring, err = given.ScoringStrategy.forDevices("scoringStrategy"); err != nil {
		return nil, err
	}
	p.devices, err = clusterState.WatchDevices()
	return p, err
}

// Name implements fwk.Plugin.
func (*Devices) Name() string { return DevicesName }

// PreFilter implements fwk.PreFilterPlugin.
func (p *Devices) PreFilter(
	_ context.Context, cs fwk.CycleState, pod *corev1.Pod, _ []fwk.NodeInfo,
) (*fwk.PreFilterResult, *fwk.Status) {
	s, status := p.begin(cs, pod)
	if status == nil && !s.demand.HasDevices() {
		status = cycle.Skip()
	}
	return nil, status
}

// PreScore implements fwk.PreScorePlugin.
func (p *Devices) PreScore(_ context.Context, cs fwk.CycleState, _ *corev1.Pod, _ []fwk.NodeInfo) *fwk.Status {
	if !cycle.Read[*state](cs, stateKey).demand.HasDevices() {
		return cycle.Skip()
	}
	return nil
}

// Score implements fwk.ScorePlugin.
func (p *Devices) Score(_ context.Context, cs fwk.CycleState, _ *corev1.Pod, info fwk.NodeInfo) (int64, *fwk.Status) {
	return p.views.Of(info).node.DeviceScore(&cycle.Read[*state](cs, stateKey).demand, &p.options), nil
}

// ScoreExtensions implements fwk.ScorePlugin.
func (p *Devices) ScoreExtensions() fwk.ScoreExtensions { return p }

// NormalizeScore implements fwk.ScoreExtensions: the best node gets 100.
func (*Devices) NormalizeScore(_ context.Context, _ fwk.CycleState, _ *corev1.Pod, scores fwk.NodeScoreList) *fwk.Status {
	best := int64(1)
	for _, node := range scores {
		best = max(best, node.Score)
	}
	for i := range scores {
		scores[i].Score = scores[i].Score * fwk.MaxScore / best
	}
	return nil
}
