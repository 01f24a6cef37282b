package contention

import (
	"math"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/koordlet/internal/collect/kubelet"
	"headroom.dev/headroom/koordlet/internal/collect/nodepressure"
)

func TestAPodIsPausedBeforeItIsEvictedForItsGrowth(t *testing.T) {
	const probed = `{metadata: {labels: {$qos: BE}}, spec: {containers: [{name: c, livenessProbe: {}}]}}`
	for _, test := range []struct {
		name      string
		signal    kubelet.Signal
		pod       string
		available int64
		starting  bool
		runShare  float64
	}{
		{name: "PIDs", signal: kubelet.SignalPIDs, pod: batch, available: 1200, runShare: minRunShare},
		{name: "disk space", signal: kubelet.SignalNodeFS, pod: batch, available: 1200, runShare: minRunShare},
		{name: "a pod with a probe", signal: kubelet.SignalPIDs, pod: probed, available: 1200, runShare: probedRunShare},
		{name: "a pod that is starting", signal: kubelet.SignalPIDs, pod: batch, available: 1200, starting: true, runShare: probedRunShare},
		{name: "not inside the margin", signal: kubelet.SignalPIDs, pod: batch, available: 1090, runShare: 1},
	} {
		t.Run(test.name, func(t *testing.T) {
			n := newNode(t, `{}`)
			job := n.add("job", test.pod, 1)
			if !test.starting {
				job.Status.ContainerStatuses[0].State.Running = &corev1.ContainerStateRunning{}
			}
			n.input.NodePressure.Signals = []nodepressure.Signal{{
				Name: test.signal, Available: test.available, Threshold: 1000, Margin: 100, ExpectedDrop: 300,
				Pods: map[types.UID]int64{"job": 500},
			}}
			first := n.step()
			if math.Abs(n.runShare(job)-test.runShare) > 1e-9 || (len(first.Evictions) > 0) != (test.runShare == 1) {
				t.Fatalf("it runs for %v of the time, with evictions %v", n.runShare(job), first.Evictions)
			}
			if test.runShare == 1 {
				return
			}
			if victims := n.evicted(9); len(victims) > 0 {
				t.Errorf("evicted %v during the pause", victims)
			}
			if victims := n.evicted(1); !slices.Equal(victims, []string{"job"}) || n.runShare(job) != 1 {
				t.Errorf("after the pause, evicted %v, and it runs for %v of the time", victims, n.runShare(job))
			}
		})
	}
}
