package karpenter

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/testenv"
)

// newNode has 32 cores, and pods of the given numbers of them.
func newNode(name string, pods ...int64) *node {
	n := &node{name: name, free: extension.Amount{MilliCPU: 32_000}}
	for _, cores := range pods {
		n.pods = append(n.pods, extension.Amount{MilliCPU: 1000 * cores})
		n.free.MilliCPU -= 1000 * cores
	}
	return n
}

func (n *node) unneededUntil(until time.Time) *node {
	n.mark.Until = metav1.NewTime(until)
	return n
}

func (n *node) pin() *node {
	n.pinned = true
	return n
}

func TestUnneededNodes(t *testing.T) {
	now := time.Now()
	var full []*node
	for i := range 9 {
		full = append(full, newNode(fmt.Sprint("full-", i), 32))
	}
	for _, test := range []struct {
		name  string
		spec  nodePoolSpec
		nodes []*node
		want  []string
	}{
		{name: "every node without pods", nodes: []*node{newNode("a"), newNode("b"), newNode("c", 4)}, want: []string{"a", "b"}},
		{name: "the emptiest whose pods fit", nodes: []*node{newNode("a", 20), newNode("b", 4, 4)}, want: []string{"b"}},
		{name: "a pod fits the sum but no node", nodes: []*node{newNode("a", 20), newNode("b", 20), newNode("c", 20)}},
		{name: "pods are spread over nodes", nodes: []*node{newNode("a", 22), newNode("b", 22), newNode("c", 10, 10)}, want: []string{"c"}},
		{name: "the room is used once", nodes: []*node{newNode("a", 22), newNode("b", 30), newNode("c", 10, 10)}},
		{name: "one in ten", nodes: []*node{newNode("a", 1), newNode("b", 2), newNode("c", 3)}, want: []string{"a"}},
		{name: "not one that takes another's pods", nodes: append([]*node{newNode("a", 1), newNode("b", 2), newNode("c", 3)}, full...), want: []string{"a", "c"}},
		{name: "the choice stays", nodes: []*node{newNode("a", 1), newNode("b", 9).unneededUntil(now.Add(time.Minute))}, want: []string{"b"}},
		{name: "do-not-disrupt", nodes: []*node{newNode("a").pin()}},
		{name: "Karpenter kept it today", nodes: []*node{newNode("a", 1).unneededUntil(now.Add(-2 * time.Hour)), newNode("b", 9).pin()}},
		{name: "it has emptied since", nodes: []*node{newNode("a").unneededUntil(now.Add(-2 * time.Hour))}, want: []string{"a"}},
		{name: "WhenEmpty", spec: nodePoolSpec{Disruption: disruption{ConsolidationPolicy: "WhenEmpty"}},
			nodes: []*node{newNode("a"), newNode("b", 1), newNode("c", 1)}, want: []string{"a"}},
		{name: "Never", spec: nodePoolSpec{Disruption: disruption{ConsolidateAfter: "Never"}}, nodes: []*node{newNode("a")}},
		{name: "a budget of no nodes", spec: nodePoolSpec{Disruption: disruption{Budgets: []budget{{Nodes: "0"}}}}, nodes: []*node{newNode("a")}},
		{name: "a budget of only empty nodes",
			spec:  nodePoolSpec{Disruption: disruption{Budgets: []budget{{Nodes: "0%", Reasons: []reason{"Underutilized"}}}}},
			nodes: []*node{newNode("a"), newNode("b", 1), newNode("c", 1)}, want: []string{"a"}},
		{name: "a pool of a fixed size", spec: nodePoolSpec{Replicas: new(int64(1))}, nodes: []*node{newNode("a")}},
	} {
		t.Run(test.name, func(t *testing.T) {
			if diff := cmp.Diff(test.want, unneededNodes(test.nodes, test.spec.policy(DefaultDrainDelay), now)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

// Karpenter would remove a node that is marked now between 10 and 20 minutes from now.
func TestBudgetsWithASchedule(t *testing.T) {
	const workdays = `schedule: "0 9 * * mon-fri", duration: 8h`
	for _, test := range []struct {
		name, budget, now string
		marked            bool
		want              bool
	}{
		{name: "at night", budget: `nodes: "0", ` + workdays, now: "2030-01-01T03:00:00Z", want: true},
		{name: "at noon", budget: `nodes: "0", ` + workdays, now: "2030-01-01T12:00:00Z"},
		{name: "at noon in UTC", budget: `nodes: "0%", ` + workdays, now: "2030-01-01T21:00:00+09:00"},
		{name: "on Saturday", budget: `nodes: "0", ` + workdays, now: "2030-01-05T12:00:00Z", want: true},
		{name: "it begins too soon", budget: `nodes: "0", ` + workdays, now: "2030-01-01T08:41:00Z"},
		{name: "it begins late enough", budget: `nodes: "0", ` + workdays, now: "2030-01-01T08:39:00Z", want: true},
		{name: "it begins late enough for a marked node", budget: `nodes: "0", ` + workdays, now: "2030-01-01T08:49:00Z", marked: true, want: true},
		{name: "it ends before the eviction", budget: `nodes: "0", ` + workdays, now: "2030-01-01T16:51:00Z", want: true},
		{name: "it ends after the eviction", budget: `nodes: "0", ` + workdays, now: "2030-01-01T16:49:00Z"},
		{name: "it allows some nodes", budget: `nodes: "10%", ` + workdays, now: "2030-01-01T12:00:00Z", want: true},
		{name: "it is for another reason", budget: `nodes: "0", reasons: [Drifted], ` + workdays, now: "2030-01-01T12:00:00Z", want: true},
		{name: "a schedule that cannot be read", budget: `nodes: "5", schedule: "0 25 * * *", duration: 1h`, now: "2030-01-01T12:00:00Z"},
	} {
		t.Run(test.name, func(t *testing.T) {
			now, err := time.Parse(time.RFC3339, test.now)
			if err != nil {
				t.Fatal(err)
			}
			n := newNode("a")
			if test.marked {
				n.unneededUntil(now.Add(patience))
			}
			p := testenv.Decode[nodePoolSpec](t, "disruption: {budgets: [{"+test.budget+"}]}").policy(DefaultDrainDelay)
			if got := n.mayGo(p, now); got != test.want {
				t.Errorf("got %v", got)
			}
		})
	}
}

func TestKeepForReservation(t *testing.T) {
	type annotations = map[string]string
	theirs := func() annotations { return annotations{"karpenter.sh/do-not-disrupt": "true"} }
	ours := func() annotations {
		return annotations{"karpenter.sh/do-not-disrupt": "true", "headroom.dev/holds-reservation": "true"}
	}
	for _, test := range []struct {
		name      string
		has, want annotations
		holds     bool
	}{
		{name: "it is set", holds: true, want: ours()},
		{name: "and removed", has: ours(), want: annotations{}},
		{name: "an operator's is not claimed", holds: true, has: theirs(), want: theirs()},
		{name: "nor removed", has: theirs(), want: theirs()},
	} {
		t.Run(test.name, func(t *testing.T) {
			object := metav1.ObjectMeta{Annotations: test.has}
			keepForReservation(&object, test.holds)
			if diff := cmp.Diff(test.want, object.Annotations); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestAPodKeepsItsNodeForAsLongAsKarpenterSays(t *testing.T) {
	started := metav1.NewTime(time.Now().Add(-time.Hour))
	for value, want := range map[string]bool{"true": true, "6h": true, "30m": false, "false": false, "": false} {
		t.Run(value, func(t *testing.T) {
			pod := &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{CreationTimestamp: started, Annotations: map[string]string{extension.AnnotationDoNotDisrupt: value}},
				Spec:       corev1.PodSpec{NodeName: "a"},
				Status:     corev1.PodStatus{StartTime: &started},
			}
			if got := time.Now().Before(undisruptableUntil(pod)); got != want {
				t.Errorf("got %v", got)
			}
		})
	}
}
