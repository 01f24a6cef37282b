package contention

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/collect/nodetest"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/policy"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

func TestWhereTheMemoryCapGoes(t *testing.T) {
	const (
		job       = bestEffort + "/podjob"
		limited   = `{metadata: {labels: {$qos: BE}}, spec: {containers: [{name: c, resources: {limits: {$memory: 1Gi}}}]}}`
		unmanaged = `{metadata: {labels: {$qos: BE}, annotations: {headroom.dev/unmanaged: "true"}}}`
	)
	for _, test := range []struct {
		name       string
		version    cgroup.Version
		job, other string
		// extra is a cgroup of no known pod.
		extra cgroup.Path
		want  []cgroup.Path
	}{
		{name: "v2: on each pod", version: cgroup.V2, job: batch, other: batch, want: []cgroup.Path{job, bestEffort + "/podother"}},
		{name: "v2: nowhere while limits are enough", version: cgroup.V2, job: limited, other: limited},
		{name: "v2: not on a pod whose limit is under its share", version: cgroup.V2, job: batch, other: limited, want: []cgroup.Path{job}},
		{
			name: "v2: on YARN's tasks", version: cgroup.V2, job: limited, other: service, extra: bestEffort + "/yarn",
			want: []cgroup.Path{bestEffort + "/yarn"},
		},
		{name: "v1: on besteffort while it is all batch", version: cgroup.V1, job: batch, other: batch, want: []cgroup.Path{bestEffort}},
		{name: "v1: nowhere while limits are enough", version: cgroup.V1, job: limited, other: limited},
		{name: "v1: not over a plain BestEffort pod", version: cgroup.V1, job: batch, other: `{}`, want: []cgroup.Path{job}},
		{name: "v1: not over an unmanaged pod", version: cgroup.V1, job: batch, other: unmanaged, want: []cgroup.Path{job}},
		{
			name: "v1: not over an unknown pod", version: cgroup.V1, job: batch, other: service, extra: bestEffort + "/podstatic",
			want: []cgroup.Path{job},
		},
		{
			name: "v1: also on a Burstable batch pod", version: cgroup.V1, job: batch, other: meshed,
			want: []cgroup.Path{bestEffort, nodetest.Kubepods + "/burstable/podother"},
		},
		{name: "v1: nowhere without batch", version: cgroup.V1, job: service, other: service},
	} {
		t.Run(test.name, func(t *testing.T) {
			n := newMemoryNode(t, test.version)
			n.add("job", test.job)
			n.add("other", test.other)
			if test.extra != "" {
				n.tree.Make(test.extra)
			}
			n.run(1)
			if got := slices.Sorted(maps.Keys(n.caps)); !slices.Equal(got, test.want) {
				t.Errorf("capped %v, want %v", got, test.want)
			}
		})
	}
}

func TestScansAreHeldOutOfTheServicesCacheAndNotEvicted(t *testing.T) {
	onBothVersions(t, func(t *testing.T, n *memoryNode) {
		web := n.add("web", service)
		web.anon, web.active, web.inactive = 1000, 1000, 500
		scans := []*memoryPod{n.add("a", batch), n.add("b", meshed)}
		for range 20 {
			for _, scan := range scans {
				scan.active += 200
			}
			if evicted := n.run(1); evicted != nil {
				t.Fatalf("evicted %+v", evicted)
			}
		}
		// 1,400 MiB are left after the margin.
		if held := scans[0].active + scans[1].active; held > 1400 || held < 1000 {
			t.Errorf("batch holds %d MiB", held)
		}
		for range 10 {
			web.anon += 100
			if evicted := n.run(1); evicted != nil {
				t.Fatalf("as the service grows, evicted %+v", evicted)
			}
		}
		if held := scans[0].active + scans[1].active; held > 450 {
			t.Errorf("after the service has grown, batch holds %d MiB", held)
		}
	})
}

func TestCacheThatTheKernelDeactivatesIsNotGivenToBatchAtOnce(t *testing.T) {
	n := newMemoryNode(t, cgroup.V1)
	web, job := n.add("web", service), n.add("job", batch)
	web.active = 2000
	n.run(1)
	before := n.capOn(job)
	web.active, web.inactive = 0, 2000
	n.run(2)
	if got := n.capOn(job); got > before+50 {
		t.Errorf("the cap rose from %d to %d MiB", before, got)
	}
	web.inactive = 0
	n.run(2)
	if got := n.capOn(job); got < 3850 {
		t.Errorf("with the cache gone, the cap is %d MiB", got)
	}
}

func TestGrowthBetweenTwoReadsOfOneSampleDoesNotRaiseTheCap(t *testing.T) {
	n := newMemoryNode(t, cgroup.V1)
	n.add("web", service).anon = 2000
	job := n.add("job", batch)
	n.run(2)
	before, in := n.capOn(job), n.input()
	job.anon = 400
	job.addTo(in.Sample.BestEffort.Memory)
	n.apply(n.memoryCap.Decide(in).Settings)
	if got := n.capOn(job); got != before {
		t.Errorf("the cap went from %d to %d MiB", before, got)
	}
}

func TestOnCgroupV1APodMayTakeAllThatIsSpareAtOnce(t *testing.T) {
	n := newMemoryNode(t, cgroup.V1)
	n.add("plain", `{}`).anon = 1000
	n.add("scan", batch).inactive = 2500
	n.add("other", batch).anon = 400
	job := n.add("job", batch)
	n.run(3)
	// That is 4,000 less 1,400 in use and the margin.
	if got := n.capOn(job); got < 2475 || got > 2500 {
		t.Errorf("its cap is %d MiB", got)
	}
}

func TestAGrowingPodGetsWhatIsSpareAndIsThenEvicted(t *testing.T) {
	onBothVersions(t, func(t *testing.T, n *memoryNode) {
		web := n.add("web", service)
		web.anon, web.active = 500, 1000
		for i := range 5 {
			n.add(fmt.Sprint("idle", i), batch).anon = 20
		}
		job := n.add("job", batch)
		n.run(1)
		var evicted []string
		for step := 0; step < 15 && evicted == nil; step++ {
			job.anon = n.capOn(job)
			if n.tree.Version() == cgroup.V1 {
				job.anon -= 100 // the idle pods share its cap
			}
			evicted = namesOf(n.run(1))
		}
		if !slices.Equal(evicted, []string{"job"}) || job.anon < 2100 || job.anon > 2350 {
			t.Errorf("evicted %v at %d MiB", evicted, job.anon)
		}
	})
}

func TestACapDoesNotFollowAPodThatCannotBeEvicted(t *testing.T) {
	onBothVersions(t, func(t *testing.T, n *memoryNode) {
		job := n.add("job", `{metadata: {labels: {$qos: BE, koordinator.sh/eviction-enabled: "false"}}}`)
		for range 40 {
			n.run(1)
			job.anon = n.capOn(job)
		}
		if job.anon > 3900 {
			t.Errorf("it has grown to %d MiB", job.anon)
		}
	})
}

func TestAnIdleNodeCostsNoWrites(t *testing.T) {
	onBothVersions(t, func(t *testing.T, n *memoryNode) {
		web := n.add("web", `{}`)
		for i := range 5 {
			n.add(fmt.Sprint("job", i), batch).anon = 50
		}
		for i := range int64(30) {
			web.anon = 1000 + i%4*3
			n.run(1)
		}
		if n.writes != 5 {
			t.Errorf("%d writes for 5 pods", n.writes)
		}
	})
}

func TestOneWriteReclaimsABoundedAmount(t *testing.T) {
	onBothVersions(t, func(t *testing.T, n *memoryNode) {
		job := n.add("job", batch)
		job.inactive = 3000
		n.add("web", service).anon = 3000
		d := n.memoryCap.Decide(n.input())
		n.apply(d.Settings)
		if job.inactive != 3000-maxReclaim/mebibyte || !d.SampleNow {
			t.Errorf("%d MiB are left, and SampleNow is %t", job.inactive, d.SampleNow)
		}
	})
}

func TestTheLowerOfTwoMemoryHighsApplies(t *testing.T) {
	for _, test := range []struct {
		name        string
		other       int64
		wantFeature setting.Feature
	}{
		{name: "the other policy's", other: gibibyte, wantFeature: "Other"},
		{name: "the cap", other: 8 * gibibyte, wantFeature: featureMemoryCap},
	} {
		t.Run(test.name, func(t *testing.T) {
			n := newMemoryNode(t, cgroup.V2)
			key := setting.Key{Control: setting.MemoryHigh, Cgroup: n.add("job", batch).cgroup()}
			got := WithMemoryCap(func(policy.Input) policy.Decision {
				return policy.Decision{Settings: []setting.Setting{{Key: key, Value: setting.Number(test.other), Feature: "Other"}}}
			})(n.input()).Settings
			if len(got) != 1 || got[0].Feature != test.wantFeature {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func TestExactSharesAddUpToNoMoreThanIsSpare(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		total := rapid.Int64Range(1000, 1<<40).Draw(t, "total")
		spare := spareMemory{total: total, forCache: rapid.Int64Range(total/2, total).Draw(t, "for cache")}
		growing := rapid.SliceOfN(rapid.Bool(), 1, 20).Draw(t, "growing")
		cgroups := make([]memoryCgroup, len(growing))
		for i := range cgroups {
			cgroups[i].limit = rapid.OneOf(rapid.Just[int64](noLimit), rapid.Int64Range(1, 1<<40)).Draw(t, "limit")
			cgroups[i].usage = sample.Memory{WithCache: rapid.Int64Range(0, 1<<40).Draw(t, "cache")}
		}
		var sum int64
		for i, share := range exactShares(spare, cgroups, growing) {
			sum += share
			least := min(spare.forCache/2/int64(len(cgroups)), cgroups[i].limit)
			if share < least || share > cgroups[i].limit {
				t.Fatalf("cgroup %d gets %d", i, share)
			}
		}
		if sum > total {
			t.Fatalf("the shares add up to %d", sum)
		}
	})
}
