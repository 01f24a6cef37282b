package contention

import (
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/koordlet/internal/collect/kubelet"
	"headroom.dev/headroom/koordlet/internal/collect/nodepressure"
)

func diskSignal(available int64, pods map[types.UID]int64) []nodepressure.Signal {
	return []nodepressure.Signal{{Name: kubelet.SignalNodeFS, Available: available, Threshold: 1000, Margin: 100, Pods: pods}}
}

func TestBatchGoesBeforeTheKubeletsDiskThreshold(t *testing.T) {
	for _, test := range []struct {
		name      string
		available int64
		pods      map[types.UID]int64
		want      []string
	}{
		{name: "outside the margin", available: 1100, pods: map[types.UID]int64{"a": 500}},
		{name: "the largest goes", available: 1090, pods: map[types.UID]int64{"a": 50, "b": 500}, want: []string{"b"}},
		{name: "as many as it takes", available: 1010, pods: map[types.UID]int64{"a": 50, "b": 60}, want: []string{"b", "a"}},
		{name: "none for a disk that something else fills", available: 1010, pods: map[types.UID]int64{"a": 20, "b": 20, "web": 900}},
		{name: "none that holds next to nothing", available: 1099, pods: map[types.UID]int64{"a": 9}},
	} {
		t.Run(test.name, func(t *testing.T) {
			n := newNode(t, `{}`)
			n.add("web", service, 1)
			n.add("a", batch, 1)
			n.add("b", batch, 1)
			n.input.NodePressure.Signals = diskSignal(test.available, test.pods)
			if got := n.evicted(3); !slices.Equal(got, test.want) {
				t.Errorf("evicted %v, want %v", got, test.want)
			}
		})
	}
}

func TestNoSecondPodGoesWhileTheFirstsFilesAreDeleted(t *testing.T) {
	n := newNode(t, `{}`)
	n.add("b", batch, 1)
	n.add("a", batch, 1).DeletionTimestamp = &metav1.Time{Time: n.now}
	n.input.NodePressure.Signals = diskSignal(1050, map[types.UID]int64{"a": 500, "b": 100})
	n.step()
	n.workloads, n.snapshot = n.workloads[:1], nil
	if got := n.evicted(10); len(got) > 0 {
		t.Errorf("evicted %v at once", got)
	}
	if got := n.evicted(10); !slices.Equal(got, []string{"b"}) {
		t.Errorf("with the disk still short, evicted %v", got)
	}
}
