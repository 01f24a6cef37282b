package config_test

import (
	"strings"
	"testing"

	"headroom.dev/headroom/descheduler/internal/config"
	"headroom.dev/headroom/descheduler/internal/fixture"
)

func TestValuesThatCannotBeMeant(t *testing.T) {
	for _, test := range []struct {
		name, settings, plugin string
		refusal, notice        string
	}{
		{name: "two namespaces in one item", plugin: `MigrationController {namespaces: {exclude: ["kube-system, prod"]}}`,
			refusal: `namespaces: no namespace can be named "kube-system, prod"`},
		{name: "a pattern of namespaces", plugin: `LowNodeLoad {highThresholds: {cpu: 70}, evictableNamespaces: {exclude: ["kube-*"]}}`,
			refusal: `evictableNamespaces: no namespace can be named "kube-*"`},
		{name: "a namespace in capitals", plugin: `RemoveFailedPods {namespaces: {include: [Prod]}}`, refusal: `named "Prod"`},
		{name: "a taint with its effect", plugin: `RemovePodsViolatingNodeTaints {excludedTaints: ["gpu=true:NoSchedule"]}`,
			refusal: "matches no taint"},
		{name: "taints as they should be", plugin: `RemovePodsViolatingNodeTaints {excludedTaints: [gpu=true, example.com/a, "b="]}`},
		{name: "a fraction, named once", plugin: `LowNodeLoad {highThresholds: {cpu: 0.7}, nodePools: [{}]}`,
			notice: "highThresholds.cpu: 0.7 is 0.7 percent of a node; for 70 percent, write 70"},
		{name: "a fraction in a pool", plugin: `LowNodeLoad {nodePools: [{prodHighThresholds: {memory: 1}}]}`,
			notice: "nodePools[0].prodHighThresholds.memory: 1 is 1 percent"},
		{name: "percentages", plugin: `LowNodeLoad {lowThresholds: {cpu: 0}, highThresholds: {cpu: 70.5}, resourceWeights: {cpu: 1}}`},
		{name: "days as seconds", plugin: `PodLifeTime {maxPodLifeTimeSeconds: 7}`, notice: "is in seconds"},
		{name: "seconds for a stuck pod", plugin: `PodLifeTime {maxPodLifeTimeSeconds: 7, states: [Pending]}`},
		{name: "a phase in lower case", plugin: `PodLifeTime {maxPodLifeTimeSeconds: 7, states: [pending]}`, notice: `"pending" matches no pod`},
		{name: "two states in one item", plugin: `RemovePodsHavingTooManyRestarts {podRestartThreshold: 9, states: ["Pending, Running"]}`,
			notice: "matches no pod"},
		{name: "a kubelet's reason", plugin: `RemoveFailedPods {reasons: [OutOfnvidia.com/gpu]}`},
		{name: "a Deployment as an owner", plugin: `PodLifeTime {maxPodLifeTimeSeconds: 86400, ownerKinds: {exclude: [Deployment]}}`,
			notice: "ReplicaSet"},
		{name: "a CronJob as an owner", plugin: `RemoveFailedPods {excludeOwnerKinds: [CronJob]}`, notice: "belong to a Job"},
		{name: "a kind in lower case", plugin: `RemoveFailedPods {excludeOwnerKinds: [job]}`, notice: `"job" matches no pod`},
		{name: "Koordinator's priorities", plugin: `MigrationController {priorityThreshold: {value: 6000}}`, notice: "write -4000"},
		{name: "a threshold below prod", plugin: `MigrationController {priorityThreshold: {value: 9000}}`},
		{name: "a window of no length", settings: `timeWindows: [{start: "02:00", end: "02:00"}]`, plugin: `RemoveFailedPods {}`,
			notice: "open for 24 hours"},
		{name: "a whole day", settings: `timeWindows: [{start: "00:00", end: "24:00"}]`, plugin: `RemoveFailedPods {}`},
	} {
		t.Run(test.name, func(t *testing.T) {
			c, err := config.Parse([]byte(fixture.File(test.settings, test.plugin)))
			if err != nil || test.refusal != "" {
				if err == nil || test.refusal == "" || !strings.Contains(err.Error(), test.refusal) {
					t.Fatalf("got the error %v, want %q", err, test.refusal)
				}
				return
			}
			if len(c.Notices) != min(len(test.notice), 1) || !strings.Contains(strings.Join(c.Notices, ""), test.notice) {
				t.Errorf("got the notices %q, want %q", c.Notices, test.notice)
			}
		})
	}
}
