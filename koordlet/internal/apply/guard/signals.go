package guard

import (
	"context"
	"slices"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/nodepressure"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
)

const (
	signalInterval = time.Second
	// conditionSignals says whether batch can be evicted ahead of the kubelet's thresholds for disks and PIDs.
	conditionSignals = "NodePressureEviction"
)

// readSignals keeps the node's disk space, inodes and PIDs current while it has batch pods.
func (g *Guard) readSignals(ctx context.Context) {
	conn, err := g.dialRuntime()
	if err != nil {
		g.setSignals(nil, err)
		return
	}
	defer conn.Close()
	reader := &nodepressure.Reader{
		Mount: g.options.Mount, ProcRoot: g.options.ProcRoot, KubeletRoot: g.options.KubeletRoot,
		Runtime: cri.NewRuntimeServiceClient(conn), Images: cri.NewImageServiceClient(conn),
	}
	for g.awaitEnabled(ctx); ctx.Err() == nil; g.awaitEnabled(ctx) {
		snapshot := g.options.Inventory()
		batch := slices.DeleteFunc(slices.Clone(snapshot.Pods), func(pod *inventory.Pod) bool {
			return pod.Facts.QoS != extension.QoSBE || pod.Cgroup == ""
		})
		if len(batch) > 0 {
			g.setSignals(reader.Read(ctx, time.Now(), snapshot, batch))
		} else {
			g.setSignals(nil, nil)
		}
		select {
		case <-ctx.Done():
		case <-time.After(signalInterval):
		}
	}
}

func (g *Guard) setSignals(signals []nodepressure.Signal, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.signals, g.signalsErr = signals, err
}

func (g *Guard) signalsCondition() sample.Capability {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.signalsErr != nil {
		return sample.Capability{Type: conditionSignals, Reason: "ReadFailed", Message: g.signalsErr.Error()}
	}
	return sample.Capability{Type: conditionSignals, Available: true, Reason: "InForce"}
}
