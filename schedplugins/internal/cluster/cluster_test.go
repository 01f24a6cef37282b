package cluster

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.dev/headroom/schedplugins/internal/placement"
)

type nodeInfo struct {
	fwk.NodeInfo
	name       string
	generation int64
}

func (n nodeInfo) Node() *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.name}}
}
func (n nodeInfo) GetGeneration() int64 { return n.generation }

func TestMemoFollowsGenerationsAndNodeState(t *testing.T) {
	c, derived, during := &Cluster{}, 0, func() {}
	memo := NewMemo(c, func(_ fwk.NodeInfo, nodeState *NodeState, _ *bool) bool {
		derived++
		during()
		return nodeState.Devices != nil
	})
	set := func(devices *placement.Devices) {
		c.nodes.update("a", func(state *NodeState) { state.Devices = devices })
	}
	check := func(what string, node nodeInfo, want bool, wantDerived int) {
		t.Helper()
		if got := *memo.Of(node); got != want || derived != wantDerived {
			t.Errorf("%s: got %v after %d derivations, want %v after %d", what, got, derived, want, wantDerived)
		}
	}
	a := nodeInfo{name: "a", generation: 1}
	check("at first", a, false, 1)
	check("unchanged", a, false, 1)
	set(&placement.Devices{})
	check("with new facts", a, true, 2)
	check("another node in the same slot", nodeInfo{name: "b", generation: 1 + generationSlots}, false, 3)
	check("pushed out of its slot", a, true, 3)

	a.generation++
	during = func() { during = func() {}; set(nil) }
	check("with facts that change meanwhile", a, true, 4)
	check("after that", a, false, 5)
}
