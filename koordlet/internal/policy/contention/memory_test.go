package contention

import (
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/policy"
)

const (
	withEmptyDir = `{metadata: {labels: {$qos: BE}}, spec: {volumes: [{name: m, emptyDir: {medium: Memory}}]}}`
	withHostPath = `{metadata: {labels: {$qos: BE}}, spec: {volumes: [{name: m, hostPath: {path: /dev/shm}}]}}`
)

func TestOnlyAPodWhoseEvictionFreesMemoryIsEvicted(t *testing.T) {
	for _, test := range []struct {
		name, text            string
		anon, tmpfs           int64
		wantEvicted, wantStop bool
	}{
		{name: "anonymous memory", text: batch, anon: 500, wantEvicted: true},
		{name: "next to nothing", text: batch, anon: 1},
		{name: "shared memory", text: batch, tmpfs: 500, wantEvicted: true},
		{name: "an emptyDir, which takes a kill", text: withEmptyDir, tmpfs: 500, wantEvicted: true, wantStop: true},
		{name: "an empty emptyDir", text: withEmptyDir, anon: 500, wantEvicted: true},
		{name: "files on the host's tmpfs", text: withHostPath, anon: 1, tmpfs: 500},
		{name: "anonymous memory beside those", text: withHostPath, anon: 200, tmpfs: 500, wantEvicted: true},
	} {
		t.Run(test.name, func(t *testing.T) {
			n := newMemoryNode(t, cgroup.V2)
			job := n.add("job", test.text)
			job.anon, job.tmpfs = test.anon, test.tmpfs
			n.add("web", service).anon = 3900 - test.anon - test.tmpfs
			got := n.run(5)
			stops := slices.ContainsFunc(got, func(e policy.Eviction) bool { return e.StopContainers })
			if (got != nil) != test.wantEvicted || stops != test.wantStop {
				t.Errorf("evicted %+v", got)
			}
		})
	}
}

func TestAnEmptyDirIsEvictedEarlierThanAnonymousMemory(t *testing.T) {
	freeAtEviction := func(text string, anon, tmpfs int64) int64 {
		n := newMemoryNode(t, cgroup.V1)
		job, web := n.add("job", text), n.add("web", service)
		job.anon, job.tmpfs = anon, tmpfs
		for n.run(1) == nil && web.anon < 4000 {
			web.anon += 100
		}
		return 4000 - anon - tmpfs - web.anon
	}
	// The reserve, and 2 s or 5 s of growth.
	if anon, tmpfs := freeAtEviction(batch, 1050, 0), freeAtEviction(withEmptyDir, 0, 1050); anon != 350 || tmpfs != 650 {
		t.Errorf("evicted with %d and %d MiB free", anon, tmpfs)
	}
}

func TestPageCacheCountsAsTheKubeletCountsIt(t *testing.T) {
	for _, test := range []struct {
		name                            string
		serviceCache, jobCache, jobAnon int64
		capsFail                        bool
		want                            []string
	}{
		{name: "far from the threshold", serviceCache: 1000, jobCache: 1000, capsFail: true},
		{name: "the cap reclaims batch's cache", serviceCache: 2000, jobCache: 1990},
		{name: "the cap fails to", serviceCache: 2000, jobCache: 1990, capsFail: true, want: []string{"job"}},
		{name: "a service's cache needs batch's anonymous memory", serviceCache: 2900, jobAnon: 1000, want: []string{"job"}},
		{name: "batch holds next to none", serviceCache: 3980, jobAnon: 10},
	} {
		t.Run(test.name, func(t *testing.T) {
			n := newMemoryNode(t, cgroup.V1)
			n.capsFail = test.capsFail
			n.add("web", service).active = test.serviceCache
			job := n.add("job", batch)
			job.active, job.anon = test.jobCache, test.jobAnon
			if got := namesOf(n.run(6)); !slices.Equal(got, test.want) {
				t.Errorf("evicted %v, want %v", got, test.want)
			}
		})
	}
}

func schedulableOf(d policy.Decision) sample.Condition {
	return d.Conditions[slices.IndexFunc(d.Conditions, func(c sample.Condition) bool { return c.Type == slo.ConditionBatchSchedulable })]
}

func TestANodeThatItsServicesFillIsUnschedulableForBatch(t *testing.T) {
	n := newNode(t, `{}`)
	web := n.add("web", service, 1)
	for _, step := range []struct {
		gibibytes int64
		seconds   int
		want      string
	}{{60, 1, "NotEvicting"}, {75, 30, "BEMemoryEvict"}, {60, 5, "BEMemoryEvict"}, {60, 5, "NotEvicting"}} {
		web.memory = step.gibibytes * gibibyte
		if got := schedulableOf(n.run(step.seconds)); got.Reason != step.want || got.Available != (step.want == "NotEvicting") {
			t.Errorf("%+v: got %+v", step, got)
		}
	}
}

func TestSoIsOneThatEvictsForItsDisk(t *testing.T) {
	n := newNode(t, `{}`)
	n.add("job", batch, 1)
	n.input.NodePressure.Signals = diskSignal(1050, map[types.UID]int64{"job": 500})
	if got := schedulableOf(n.step()); got.Available || got.Reason != "BEDiskEvict" {
		t.Errorf("got %+v", got)
	}
}

func TestReclaimCountsOnlyWhatAPodMaySwap(t *testing.T) {
	for _, test := range []struct {
		name                string
		swapAvailable, want int64
	}{
		{name: "no swap", want: 80},
		{name: "limited swap", swapAvailable: 50, want: 120},
		{name: "enough swap", swapAvailable: 9000, want: 880},
	} {
		t.Run(test.name, func(t *testing.T) {
			n := newMemoryNode(t, cgroup.V2)
			n.spec.ResourceUsedThresholdWithBE.ColdReclaim = &slo.ColdReclaimStrategy{Enable: new(true), MebibytesPerSecond: new(int64(1000))}
			web := n.add("web", service)
			web.anon, web.active = 1000, 500
			in := n.input()
			in.Kernel.MemoryReclaim, in.Kernel.Swap = true, true
			pod := &in.Sample.Pods[0]
			pod.Cold, pod.Pressure.Memory = &sample.Cold{File: 100 * mebibyte, Anon: 1000 * mebibyte}, stalled(0, 0)
			pod.Containers = []sample.Container{
				{Usage: sample.Usage{Cold: pod.Cold, Memory: &sample.Memory{SwapAvailable: test.swapAvailable * mebibyte}}},
			}
			if got := new(reclaimer).step(in, time.Second); len(got) != 1 || got[0].Bytes != test.want*mebibyte {
				t.Errorf("got %v, want %d MiB", got, test.want)
			}
		})
	}
}
