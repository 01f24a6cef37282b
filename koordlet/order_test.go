package koordlet

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/cpuset"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/nodetest"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

// Pods come and go with any allocation, sound or not, while settings change and the koordlet crashes.
// Each write must be one that cgroup v1 accepts at that moment, and must put nobody on another's CPUs.
func TestEveryWriteIsValidInItsOrder(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 0))
			r := fixtureRig(t, cgroup.V1)
			var now *inventory.Snapshot
			refuseAsTheKernelWould(r, &now)
			for step := range 40 {
				change(r, random, step)
				r.measure(random.Float64()*5, sample.Usage{Throttling: &sample.Throttling{Ratio: 1}})
				now = r.snapshot()
				r.reconcile()
				for _, pod := range now.Pods {
					for _, leaf := range pod.LeafCgroups() {
						if other := trespass(now, leaf, cpusOf(r, leaf)); other != "" {
							t.Fatalf("step %d: %s runs on the CPUs of %s", step, leaf, other)
						}
					}
				}
			}
			r.restore()
			for _, pod := range r.snapshot().Pods {
				r.Expect(pod.Cgroup, "cpu.cfs_quota_us", setting.Number(pod.Info.Total.KubeletValues().Quota), "cpu.idle", "0",
					"cpu.shares", setting.Number(pod.Info.Total.KubeletValues().Shares))
				for _, c := range pod.Containers {
					r.Expect(c.Cgroup, "cpu.cfs_quota_us",
						setting.Number(pod.Info.Containers[c.Name].KubeletValues().Quota),
						"cpu.cfs_burst_us", "0", "cpuset.cpus", "0-7")
				}
			}
		})
	}
}

func change(r *rig, random *rand.Rand, step int) {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	name := fmt.Sprint("p", step)
	first, size := random.IntN(8), 1+random.IntN(4)
	switch random.IntN(10) {
	case 0, 1, 2:
		r.start(name, fmt.Sprintf(`{metadata: {labels: {$qos: %s}, annotations: {$status: '{"cpuset":"%d-%d"}'}},
			spec: {containers: [{name: c, resources: {limits: {cpu: %d, memory: 1Gi}}}]}}`, pick("LSE", "LSR"), first, first+size-1, size))
		r.pods[len(r.pods)-1].Status.StartTime = &metav1.Time{Time: time.Unix(int64(step), 0)}
	case 3:
		r.start(name, pick(batchPod, servicePod))
	case 4:
		if !slices.Contains(r.Children("/kubepods/burstable"), "/kubepods/burstable/podweb") {
			r.start("web", `{spec: {containers: [{name: c, resources: {limits: {cpu: 1}}}, {name: d, resources: {limits: {cpu: 300m}}}]}}`)
		}
	case 5, 6:
		if len(r.pods) > 0 {
			r.stop(nodetest.CgroupOf(r.pods[random.IntN(len(r.pods))]))
		}
	case 7:
		r.node.Annotations = map[string]string{extension.AnnotationCPUNormalizationRatio: pick("0.5", "1", "1.29", "3")}
	case 8:
		r.configure(fmt.Sprintf(`{cpuBurstStrategy: {policy: %s}, resourceUsedThresholdWithBE: {enable: %s, cpuSuppressPolicy: cfsQuota}}`,
			pick("auto", "auto", "none"), pick("true", "false")))
	default:
		r.restart()
	}
}

func cpusOf(r *rig, p cgroup.Path) cpuset.CPUSet {
	cpus, _ := cpuset.Parse(r.Read(p, "cpuset.cpus"))
	return cpus
}

// trespass names a pod that owns one of the CPUs, and does not share them with the pod of leaf.
func trespass(s *inventory.Snapshot, leaf cgroup.Path, cpus cpuset.CPUSet) string {
	batch := cgroup.Path("/kubepods/besteffort").Contains(leaf)
	for uid, owned := range s.NodeInfo.Pools.Exclusive {
		owner := s.Pod(uid)
		if !owner.Cgroup.Contains(leaf) && !owned.Intersection(cpus).IsEmpty() && (!batch || owner.Info.QoS == extension.QoSLSE) {
			return owner.Name
		}
	}
	return ""
}

func refuseAsTheKernelWould(r *rig, now **inventory.Snapshot) {
	number := func(p cgroup.Path, file string) int64 {
		n, _ := strconv.ParseInt(r.Read(p, file), 10, 64)
		return n
	}
	guard := func(control setting.Control, check func(p cgroup.Path, text string) error) {
		accessor := r.kernel.accessors[control]
		write := accessor.Write
		accessor.Write = func(key setting.Key, text string) error {
			if err := write(key, text); err != nil {
				return err
			}
			return check(key.Cgroup, text)
		}
		r.kernel.accessors[control] = accessor
	}
	var bandwidth func(p cgroup.Path, above int64) error
	bandwidth = func(p cgroup.Path, above int64) (err error) {
		if quota := number(p, "cpu.cfs_quota_us"); quota > above || (quota > 0 && number(p, "cpu.cfs_burst_us") > quota) {
			return fmt.Errorf("EINVAL at %s", p)
		} else if quota > 0 {
			above = quota
		}
		for _, child := range r.Children(p) {
			if err := bandwidth(child, above); err != nil {
				return err
			}
		}
		return nil
	}
	whole := func(cgroup.Path, string) error { return bandwidth(nodetest.Kubepods, math.MaxInt64) }
	guard(setting.CPUQuota, whole)
	guard(setting.CPUBurst, whole)
	guard(setting.CPUShares, func(p cgroup.Path, _ string) error {
		if number(p, "cpu.idle") == 1 {
			return fmt.Errorf("EINVAL: %s is idle", p)
		}
		return nil
	})
	guard(setting.CPUs, func(p cgroup.Path, text string) error {
		if text == "" {
			return fmt.Errorf("ENOSPC at %s", p)
		}
		if other := trespass(*now, p, cpusOf(r, p)); other != "" && text != "0-7" { // restore ends all ownership
			return fmt.Errorf("%s enters the CPUs of %s", p, other)
		}
		return nil
	})
}
