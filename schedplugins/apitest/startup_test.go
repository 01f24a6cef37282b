package apitest

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestStartsWithNoConfigAndLeadsOnItsOwnLease(t *testing.T) {
	c := newCluster(t)
	c.addNodes(newNode("n", "cpu=4 memory=8Gi"))
	other := newPod("other", "cpu=1")
	other.Spec.SchedulerName = "default-scheduler"
	c.addPods(other)
	s := c.start("--leader-elect=true")

	c.place(newPod("ours", "cpu=1"))
	for _, pod := range c.pods() {
		if pod.Name == other.Name && pod.Spec.NodeName != "" {
			t.Error("the default scheduler's pod was bound")
		}
	}
	s.kill()
	c.Must(c.Client.CoordinationV1().Leases("koordinator-system").Delete(c.ctx, "koord-scheduler", metav1.DeleteOptions{}))
}

func TestWrongArgumentsStopStartUp(t *testing.T) {
	for _, test := range []struct{ plugin, args, want string }{
		{"LoadAwareScheduling", "{usageThresholds: {cpu: 650}}", "usageThresholds.cpu: 650 is not from 0 to 100"},
		{"Coscheduling", "{defaultTimeout: 600}", `defaultTimeout: it is written as a number, and must be a duration such as "90s"`},
		{"InterferenceAware", "{servicePressureThresholds: {disk: 3}}", `unknown field "servicePressureThresholds.disk"`},
		{"NodeNUMAResource", "{numaScoringStrategy: {type: Tightest}}", `numaScoringStrategy.type: "Tightest"`},
		{"DeviceShare", "{scoringStrategy: {resources: [{name: cpu}]}}", `scoringStrategy.resources[0].name: "cpu"`},
		{"Reservation", "{enablePreemption: true}", "enablePreemption: it is not supported"},
		{"NodeResourcesFit", "{scoringStrategy: {type: Tightest}}", "scoringStrategy.type"},
	} {
		t.Run(test.plugin, func(t *testing.T) {
			c := newCluster(t)
			s := c.start(c.pluginArgs(test.plugin, test.args))
			if status := s.exit(); status != 1 || !strings.Contains(s.log(), test.want) {
				t.Errorf("exit status %d, want 1 and %q in the log", status, test.want)
			}
		})
	}
}
