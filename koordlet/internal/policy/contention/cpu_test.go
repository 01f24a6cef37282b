package contention

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"k8s.io/utils/cpuset"
	"pgregory.net/rapid"

	"headroom.dev/headroom/hooks"
	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/internal/topology/topologytest"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/policy"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

func TestTheThresholdCutsAtOnceAndGivesBackATenthASecond(t *testing.T) {
	n := newNode(t, `{cpuSuppressPolicy: cfsQuota}`)
	web := n.add("web", service, 1.2)
	job := n.add("job", `{metadata: {labels: {$qos: BE}}, spec: {containers: [{name: c, resources: {limits: {$cpu: 3k}}}]}}`, 8)
	for _, step := range []struct {
		service float64
		quota   string
	}{{1.2, ""}, {4.2, "100000"}, {7, "5000"}, {0, "85000"}, {0, "165000"}} {
		web.wants = step.service
		n.step()
		if got := n.quota(job); got != step.quota {
			t.Errorf("with the service at %v the quota is %q, want %q", step.service, got, step.quota)
		}
	}
	v := n.Decide(policy.Input{Now: n.now.Add(time.Minute), Snapshot: n.snapshot, Sample: n.previous})
	if v.Suppression.Cause != policy.CauseUnmeasured || v.Suppression.Cores > 0.1 {
		t.Errorf("with a stale sample batch may use %v", v.Suppression.Cores)
	}
}

func TestOnlyBatchContainersAreThrottled(t *testing.T) {
	n := newNode(t, `{cpuSuppressPolicy: cfsQuota}`)
	n.add("mid", `{metadata: {labels: {$qos: LS}}}`, 1.2)
	n.add("plain", `{}`, 1)
	n.add("critical", `{metadata: {labels: {$qos: BE}}, spec: {priority: 2000001000}}`, 0)
	job := n.add("job", batch, 8)
	n.run(3)
	// The others' use comes out of the 5.2 cores.
	if len(n.last.Settings) != 1 || n.quota(job) != "300000" {
		t.Errorf("got %v", n.last.Settings)
	}
}

func TestBatchSharesItsLimitByRequests(t *testing.T) {
	type job struct{ request, wants, gets float64 }
	for _, test := range []struct {
		name string
		jobs []job
	}{
		{"busy pods", []job{{800, 8, 3.2}, {200, 8, 0.8}}},
		{"what one leaves goes to the others, less its room to grow", []job{{8000, 0.5, 0.5}, {300, 8, 2.55}, {100, 8, 0.85}}},
		{"an idle pod takes none", []job{{8000, 0, 0}, {100, 8, 4}}},
	} {
		t.Run(test.name, func(t *testing.T) {
			n := newNode(t, `{cpuSuppressPolicy: cfsQuota}`)
			n.add("web", service, 1.2)
			var workloads []*workload
			for i, j := range test.jobs {
				text := fmt.Sprintf(`{metadata: {labels: {$qos: BE}},
					spec: {containers: [{name: c, resources: {requests: {$cpu: %v}}}]}}`, j.request)
				workloads = append(workloads, n.add(fmt.Sprint("job", i), text, j.wants))
			}
			n.run(15)
			for i, j := range test.jobs {
				if math.Abs(workloads[i].gets-j.gets) > 0.02 {
					t.Errorf("the pod that requests %vm gets %.2f cores, want %v", j.request, workloads[i].gets, j.gets)
				}
			}
		})
	}
}

// If each unit then uses its part or what it used before, whichever is less, the whole is within the allowance.
func TestDistributionIsFairAndWithinTheLimit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cores := rapid.Float64Range(0.05, 64).Draw(t, "cores")
		var cgroups []batchCgroup
		var requested float64
		for i, used := range rapid.SliceOfN(rapid.Float64Range(busyCores, 16), 1, 12).Draw(t, "used") {
			request := rapid.Float64Range(10, 8000).Draw(t, "request")
			cgroups = append(cgroups, batchCgroup{
				cgroup: cgroup.Path(fmt.Sprint(i)), request: request, used: used, limit: math.Inf(1),
			})
			requested += request
		}
		parts, total := distribute(cores, cgroups), 0.0
		for _, u := range cgroups {
			total += min(parts[u.cgroup], u.used)
			if fair := cores * u.request / requested; parts[u.cgroup] < fair-1e-9 {
				t.Fatalf("%+v gets %v, under its proportion of %v", u, parts[u.cgroup], fair)
			}
		}
		if total > cores+1e-9 {
			t.Fatalf("they use %v of %v: %v", total, cores, parts)
		}
	})
}

func TestBatchGetsWholeCoresFromEachNUMANodeInTurn(t *testing.T) {
	// The cores are {0,4} and {1,5} on node 0, and {2,6} and {3,7} on node 1.
	machine, all := topologytest.New(2, 2, 2), cpuset.New(0, 1, 2, 3, 4, 5, 6, 7)
	for _, test := range []struct {
		pools  hooks.Pools
		budget float64
		want   string
	}{
		{hooks.Pools{Batch: all, Shared: all}, 0.1, "3,7"},
		{hooks.Pools{Batch: all, Shared: all}, 3.2, "1,3,5,7"},
		{hooks.Pools{Batch: all, Shared: all}, 5, "1-3,5,7"},
		{hooks.Pools{Batch: all, Shared: all.Difference(cpuset.New(3, 7))}, 6, "0-2,4-6"},
		{hooks.Pools{Batch: cpuset.New(0, 3, 4), Shared: cpuset.New(0, 3, 4)}, 2, "0,4"},
	} {
		if got := batchCPUs(machine, test.pools, test.budget).String(); got != test.want {
			t.Errorf("%v cores of %v: got %s, want %s", test.budget, test.pools.Batch, got, test.want)
		}
	}
	n := newNode(t, `{}`)
	n.add("web", service, 2)
	job := n.add("job", batch, 8)
	n.step()
	if n.value(setting.CPUs, "/kubepods/besteffort/podjob/sandbox") != "1,3,5,7" || n.quota(job) != "" {
		t.Errorf("got %v", n.last.Settings)
	}
}

// neighbours returns a node with six batch pods whose use wanders, and a service whose CPI follows harm.
func neighbours(t *testing.T, seed uint64, harm func(jobs []*workload) float64) (n *node, run func(seconds int) []string) {
	random := rand.New(rand.NewPCG(seed, 0))
	n = newNode(t, `{cpuSuppressThresholdPercent: 100, interference: {enable: true, throttleSeconds: 10, evictAfter: 2}}`)
	var jobs []*workload
	for i := range 6 {
		jobs = append(jobs, n.add(fmt.Sprint("job", i), batch, 0.3))
	}
	n.add("web", service, 1).measure = func(p *sample.Pod) {
		p.Containers = []sample.Container{
			{Name: "c", Usage: sample.Usage{CPI: &sample.CPI{Cycles: 1 + harm(jobs) + 0.03*random.NormFloat64(), Instructions: 1}}},
		}
	}
	return n, func(seconds int) (podReference []string) {
		for range seconds {
			for _, job := range jobs {
				if job.wants < 1 {
					job.wants = 0.1 + 0.6*random.Float64()
				}
			}
			for _, finding := range n.step().Interference {
				podReference = append(podReference, finding.Antagonist.Name)
				if finding.Victim.Name != "web" || !strings.Contains(finding.Evidence, "CPI of container c") {
					t.Errorf("found %+v", finding)
				}
			}
		}
		return podReference
	}
}

func TestTheAntagonistIsNamedAndEvictedIfItPersists(t *testing.T) {
	for seed := range uint64(6) {
		n, run := neighbours(t, seed, func(jobs []*workload) float64 { return max(jobs[seed].gets-0.7, 0) })
		if podReference := run(60); len(podReference) > 0 {
			t.Errorf("a quiet run names %v", podReference)
		}
		// A bystander gets busy at the same moment, and more so.
		n.workloads[seed].wants, n.workloads[(seed+1)%6].wants = 1.5, 2
		name := n.workloads[seed].Name
		if podReference := run(21); len(podReference) != 1 || podReference[0] != name {
			t.Errorf("named %v, want %s", podReference, name)
		}
		if victims := n.evicted(40); len(victims) != 1 || victims[0] != name {
			t.Errorf("evicted %v, want %s", victims, name)
		}
	}
}

func TestACoincidenceConvictsNobody(t *testing.T) {
	for name, seconds := range map[string]int{"the service changed for good": 1000, "it recovered during the trial": 4} {
		left := 0
		n, run := neighbours(t, 1, func([]*workload) float64 {
			left--
			return float64(min(max(left+1, 0), 1))
		})
		run(30)
		n.workloads[0].wants, left = 2, seconds
		if podReference := run(120); len(podReference) > 0 {
			t.Errorf("%s: named %v", name, podReference)
		}
	}
}
