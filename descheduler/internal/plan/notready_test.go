package plan_test

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/descheduler/internal/fixture"
	"headroom.dev/headroom/descheduler/internal/plan"
)

func TestPodsOnANodeThatIsNotReady(t *testing.T) {
	const stuck = "PodLifeTime {maxPodLifeTimeSeconds: 60, states: [Pending]}"
	for _, test := range []struct {
		name, policy string
		change       func(*fixture.Cluster)
		want         []string
	}{
		{name: "a pending one moves", policy: stuck, want: []string{"web-small>b"}},
		{name: "with no report of the node", policy: stuck, want: []string{"web-small>b"},
			change: func(c *fixture.Cluster) { delete(c.Metrics, "a") }},
		{name: "only once", policy: stuck, change: func(c *fixture.Cluster) { started(c, "web-small", "b") }},
		{name: "not to another such node", policy: stuck, change: func(c *fixture.Cluster) { c.Nodes["b"].Status.Conditions = nil }},
		{name: "not where its request would make a node hot", policy: stuck, change: func(c *fixture.Cluster) {
			c.Pods["web-small"].Spec.Containers[0].Resources.Requests = fixture.Resources(5000, 10)
		}},
		{name: "a failed one goes", policy: "RemoveFailedPods {}", want: []string{"web-large>"},
			change: func(c *fixture.Cluster) { c.Pods["web-large"].Status.Phase = corev1.PodFailed }},
		{name: "one that crashed moves", policy: "RemovePodsHavingTooManyRestarts {podRestartThreshold: 5}",
			want: []string{"web-middle>b"}, change: crashing},
		{name: "its taint is left to Kubernetes", policy: "RemovePodsViolatingNodeTaints {}"},
		{name: "its last load moves nothing", policy: balance},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := example()
			c.Nodes["a"].Status.Conditions = nil
			c.Nodes["a"].Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule}}
			c.Pods["web-small"].Status = corev1.PodStatus{Phase: corev1.PodPending}
			if test.change != nil {
				test.change(c)
			}
			p, _ := plan.Make(fixture.Config("", test.policy, "MigrationController {"+unlimited+"}"), c.Snapshot(), nil)
			if !slices.Equal(moves(p), test.want) {
				t.Errorf("want %v, got:\n%s", test.want, text(p))
			}
		})
	}
}
