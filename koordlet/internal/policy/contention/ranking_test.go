package contention

import (
	"fmt"
	"math"
	"testing"

	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/koordlet/internal/collect/nodetest"
	"headroom.dev/headroom/koordlet/internal/policy"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

// rankingNode has the CPU settings of a node that lends.
func rankingNode(t *testing.T) *node {
	n := newNode(t, `{cpuSuppressPolicy: cfsQuota, cpuSuppressThresholdPercent: 100}`)
	n.spec.ResourceQOSStrategy = nodetest.Decode[slo.ResourceQOSStrategy](t, `{beClass: {cpuQOS: {enable: true}}}`)
	return n
}

func TestRankedBatchHasAQuotaOnlyToShareByRequests(t *testing.T) {
	type job struct {
		request, wants, gets float64
		quota                bool
	}
	for _, test := range []struct {
		name string
		jobs []job
	}{
		{"one busy pod", []job{{100, 8, 6, false}}},
		{"equal requests", []job{{100, 8, 3, false}, {100, 8, 3, false}}},
		{"unequal requests on a full node", []job{{800, 4.8, 4.8, false}, {200, 8, 1.2, true}}},
		{"unequal requests with CPU to spare", []job{{800, 1, 1, false}, {200, 2, 2, false}}},
		{"a larger request that is idle", []job{{8000, 0, 0, false}, {200, 8, 6, false}}},
	} {
		t.Run(test.name, func(t *testing.T) {
			n := rankingNode(t)
			n.add("web", service, 2)
			var workloads []*workload
			for i, j := range test.jobs {
				text := fmt.Sprintf(`{metadata: {labels: {$qos: BE}},
					spec: {containers: [{name: c, resources: {requests: {$cpu: %v}}}]}}`, j.request)
				workloads = append(workloads, n.add(fmt.Sprint("job", i), text, j.wants))
			}
			if cause := n.run(15).Suppression.Cause; cause != policy.CauseRanking {
				t.Errorf("batch's CPU is set by %s", cause)
			}
			for i, j := range test.jobs {
				if quota := n.quota(workloads[i]); math.Abs(workloads[i].gets-j.gets) > 0.05 || (quota != "") != j.quota {
					t.Errorf("%+v gets %.2f cores, with quota %q", j, workloads[i].gets, quota)
				}
			}
		})
	}
}

func TestALimitKeepsCoresFreeWhereServicesCannotSearchForOne(t *testing.T) {
	for _, test := range []struct {
		name   string
		kernel setting.KernelFeatures
		cpus   string
	}{
		{"SIS_UTIL stays on", setting.KernelFeatures{CPUIdle: true}, "1,3,7"},
		{"SIS_UTIL is off", setting.KernelFeatures{CPUIdle: true, SISUtilControl: setting.SchedFeature}, ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			n := rankingNode(t)
			job := n.add("job", batch, 8)
			n.step()
			in := policy.Input{Now: n.now, Snapshot: n.snapshot, Sample: n.previous, Kernel: test.kernel}
			n.last.Settings = suppress(in, 8, policy.Suppression{Cores: 2.5, Cause: policy.CausePressure}, nil)
			if cpus := n.value(setting.CPUs, nodetest.CgroupOf(job.Pod).Child("c")); cpus != test.cpus || n.quota(job) != "250000" {
				t.Errorf("got %v", n.last.Settings)
			}
		})
	}
}
