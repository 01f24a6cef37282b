package plan_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/descheduler/internal/fixture"
	"headroom.dev/headroom/descheduler/internal/plan"
)

func TestAPlanLeavesAGangItsMinimum(t *testing.T) {
	byLabel := func(pod *corev1.Pod) { pod.Labels[extension.LabelPodGroup] = "web" }
	withMinimum := func(minimum string) func(*corev1.Pod) {
		return func(pod *corev1.Pod) {
			pod.Labels[extension.LabelGangName] = "web"
			pod.Labels[extension.LabelGangMin] = minimum
		}
	}
	for _, test := range []struct {
		name   string
		join   func(*corev1.Pod)
		spec   string
		change func(*fixture.Cluster)
		want   int
	}{
		{name: "a gang at its minimum", join: withMinimum("4")},
		{name: "one beyond it", join: withMinimum("3"), want: 1},
		{name: "a minimum that cannot be read", join: withMinimum("three")},
		{name: "a PodGroup beats the pods", join: withMinimum("1"), spec: "{minMember: 3}", want: 1},
		{name: "a PodGroup", join: byLabel, spec: "{minMember: 2}", want: 2},
		{name: "a missing PodGroup", join: byLabel},
		{name: "Kubernetes' own", join: byLabel, spec: "{schedulingPolicy: {gang: {minCount: 3}}}", want: 1},
		{name: "one that is disrupted only as a whole", join: byLabel,
			spec: "{schedulingPolicy: {gang: {minCount: 1}}, disruptionMode: {all: {}}}"},
		{name: "two runs of a CronJob are two gangs", join: withMinimum("2"), change: func(c *fixture.Cluster) {
			for i := range 4 {
				owner := &c.Pods[fmt.Sprint("web-", i)].OwnerReferences[0]
				owner.APIVersion, owner.Kind, owner.Name = "batch/v1", "Job", fmt.Sprint("web-", 29715000+i%2)
			}
		}},
		{name: "a job has taken the spare one", join: withMinimum("3"), change: func(c *fixture.Cluster) { started(c, "web-0", "b") }},
		{name: "only a stuck member moves", join: withMinimum("3"), want: 1,
			change: func(c *fixture.Cluster) { c.Pods["web-3"].Status.Phase = corev1.PodPending }},
		{name: "a member on a dead node costs nothing", join: withMinimum("4"), want: 1, change: func(c *fixture.Cluster) {
			addNode(c, "dead").Status.Conditions = nil
			c.Pods["web-3"].Spec.NodeName = "dead"
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := fixture.New("a", "b")
			for i := range 4 {
				test.join(c.Add(fmt.Sprint("web-", i), "a", 100, 100))
			}
			if test.spec != "" {
				c.PodGroup("web", test.spec)
			}
			if test.change != nil {
				test.change(c)
			}
			config := fixture.Config("", "PodLifeTime {maxPodLifeTimeSeconds: 600}", "MigrationController {"+unlimited+"}")
			if p, _ := plan.Make(config, c.Snapshot(), nil); len(p.Moves) != test.want {
				t.Errorf("want %d moves, got:\n%s", test.want, text(p))
			}
		})
	}
}

func TestAHotNodeIsRelievedOfNoMoreThanAGangCanSpare(t *testing.T) {
	c := fixture.New("a", "b", "c")
	for i := range 4 {
		c.Add(fmt.Sprint("web-", i), "a", 2400, 100).Labels[extension.LabelPodGroup] = "web"
	}
	c.PodGroup("web", "{minMember: 3}")
	if p, _ := plan.Make(fixture.Config("", balance, "MigrationController {"+unlimited+"}"), c.Snapshot(), nil); len(p.Moves) != 1 {
		t.Errorf("want 1 move, got:\n%s", text(p))
	}
}
