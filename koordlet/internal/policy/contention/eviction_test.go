package contention

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"headroom.dev/headroom/apis/extension"
	tasks "headroom.dev/headroom/apis/tasks/v1alpha1"
	"headroom.dev/headroom/koordlet/internal/collect/nodetest"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/policy"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

func TestMemoryVictims(t *testing.T) {
	type pod struct {
		name, text string
		gibibytes  int64
	}
	free := `{metadata: {labels: {$qos: BE}}, spec: {priority: 3000}}`
	for name, test := range map[string]struct {
		pods  []pod
		input policy.Input
		want  []string
	}{
		"lowest priority first, then the largest": {
			pods: []pod{{"a", batch, 2}, {"b", batch, 4}, {"c", free, 3}}, want: []string{"c", "b"},
		},
		"none that another makes needless": {pods: []pod{{"a", batch, 8}, {"c", free, 1}}, want: []string{"a"}},
		"opt-outs, plain BestEffort and services stay": {pods: []pod{
			{"a", `{metadata: {labels: {$qos: BE, koordinator.sh/eviction-enabled: "false"}}}`, 3},
			{"b", `{metadata: {labels: {$qos: BE}, annotations: {koordinator.sh/eviction-policy: '["BECPUEvict"]'}}}`, 3},
			{"c", `{}`, 3}, {"d", `{metadata: {labels: {koordinator.sh/eviction-enabled: "true"}}, spec: {priority: 9000}}`, 3},
		}},
		"a pod that opted in goes by its priority": {
			pods: []pod{
				{
					"a", `{metadata: {labels: {$qos: LS, koordinator.sh/eviction-enabled: "true"}}, spec: {priority: 7000}}`, 5,
				}, {"b", batch, 4},
			}, want: []string{"b", "a"}},
		"what is leaving counts": {
			pods: []pod{{"a", batch, 7}, {"b", batch, 1}},
			input: policy.Input{
				Evictions: policy.EvictionStatus{Accepted: map[policy.VictimID]time.Time{{ID: "a"}: time.Unix(1e9, 0)}},
			},
		},
		"what is stuck does not": {
			pods: []pod{{"a", batch, 7}, {"b", batch, 1}},
			input: policy.Input{
				Evictions: policy.EvictionStatus{Accepted: map[policy.VictimID]time.Time{{ID: "a"}: time.Unix(1e9-60, 0)}},
			}, want: []string{"b"},
		},
		"a refusal moves on": {
			pods:  []pod{{"a", batch, 8}, {"b", batch, 7}},
			input: policy.Input{Evictions: policy.EvictionStatus{BackedOff: map[policy.VictimID]bool{{ID: "a"}: true}}},
			want:  []string{"b"},
		},
		"tasks rank with pods": {pods: []pod{{"a", batch, 4}}, want: []string{"worker", "a"},
			input: policy.Input{PluginTasks: map[string][]tasks.Task{"yarn": {
				{ID: "master", SubPriority: 1, UsedMemoryBytes: 9 * gibibyte},
				{ID: "worker", SubPriority: -1, UsedMemoryBytes: 3 * gibibyte}}}}},
		"the least work lost goes before the largest": {pods: []pod{{"a", batch, 3}}, want: []string{"a", "young"},
			input: policy.Input{PluginTasks: map[string][]tasks.Task{"yarn": {
				{ID: "old", CPUSeconds: 600, UsedMemoryBytes: 9 * gibibyte},
				{ID: "young", CPUSeconds: 20, UsedMemoryBytes: 5 * gibibyte},
				{ID: "master", Priority: new(int32(5999)), UsedMemoryBytes: 9 * gibibyte}}}}},
		"size beyond the need earns nothing": {want: []string{"small"}, input: policy.Input{PluginTasks: map[string][]tasks.Task{"yarn": {
			{ID: "large", CPUSeconds: 200, UsedMemoryBytes: 40 * gibibyte},
			{ID: "small", CPUSeconds: 100, UsedMemoryBytes: 8 * gibibyte}}}}},
	} {
		t.Run(name, func(t *testing.T) {
			// The node is at 75%, and has to come down to 68%.
			n := newNode(t, `{evictEnabledPriorityThreshold: 7999}`)
			web := n.add("web", service, 1)
			web.memory, n.input = 75*gibibyte, test.input
			for _, p := range test.pods {
				n.add(p.name, p.text, 0).memory = p.gibibytes * gibibyte
				web.memory -= p.gibibytes * gibibyte
			}
			if got := n.evicted(3); !slices.Equal(got, test.want) {
				t.Errorf("evicted %v, want %v", got, test.want)
			}
		})
	}
}

func TestAmplifiedMemoryIsNoRoom(t *testing.T) {
	n := newNode(t, `{}`)
	n.object = nodetest.Decode[corev1.Node](t,
		`{metadata: {annotations: {node.koordinator.sh/raw-allocatable: '{"memory": "50Gi"}'}}, status: {allocatable: {memory: 100Gi}}}`)
	n.add("web", service, 1).memory = 40 * gibibyte
	n.add("job", batch, 1).memory = 9 * gibibyte
	if got := n.evicted(3); !slices.Equal(got, []string{"job"}) {
		t.Errorf("with 1 GiB left under the pods' limit, evicted %v", got)
	}
}

func TestFastGrowthIsUrgentAndItsVictimIsCapped(t *testing.T) {
	n := newNode(t, `{memoryEvictThresholdPercent: 100}`)
	n.add("web", service, 1).memory = 60 * gibibyte
	job := n.add("job", batch, 1)
	n.run(2)
	job.memory = 25 * gibibyte
	if victims := n.evicted(5); len(victims) > 0 {
		t.Errorf("one large allocation evicts %v", victims)
	}
	for step := 0; step < 10 && len(n.last.Evictions) == 0; step++ {
		job.memory += 2 * gibibyte
		n.step()
	}
	if job.memory != 39*gibibyte || len(n.last.Evictions) == 0 || !n.last.Evictions[0].Urgent {
		t.Fatalf("evicted at %d GiB: %+v", job.memory/gibibyte, n.last.Evictions)
	}

	job.DeletionTimestamp, job.DeletionGracePeriodSeconds = &metav1.Time{Time: n.now.Add(30 * time.Second)}, new(int64(30))
	job.memory += 2 * gibibyte
	if v := n.step(); len(v.Evictions) != 1 {
		t.Error("its grace period is not cut short")
	}
	n.run(3)
	got, want := n.value(setting.MemoryLimit, "/kubepods/besteffort/podjob"), fmt.Sprint(job.memory+victimGrowth+gibibyte/2)
	if got != want {
		t.Errorf("capped at %q, want %s", got, want)
	}
}

func TestOnlyTheServicesGrowthIsExtrapolated(t *testing.T) {
	for _, test := range []struct {
		name, grower string
		want         []string
	}{
		{name: "a batch pod", grower: batch},
		{name: "a Burstable batch pod", grower: meshed},
		{name: "a service", grower: service, want: []string{"job"}},
		{name: "a BestEffort service", grower: `{}`, want: []string{"job"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			// It grows by 2 GiB a second, and stops 2 GiB short of the reserve.
			n := newNode(t, `{memoryEvictThresholdPercent: 100}`)
			n.add("web", service, 1).memory = 60 * gibibyte
			n.add("job", batch, 1).memory = 20 * gibibyte
			grower := n.add("grower", test.grower, 1)
			var got []string
			for range 12 {
				got = append(got, n.evicted(1)...)
				grower.memory = min(grower.memory+2*gibibyte, 16*gibibyte)
			}
			if !slices.Equal(slices.Compact(got), test.want) {
				t.Errorf("evicted %v, want %v", got, test.want)
			}
		})
	}
}

func TestTasksThatHaveGrownSinceTheyWereListedAreNotAllEvicted(t *testing.T) {
	n := newNode(t, `{}`)
	n.tree.Make(nodetest.Kubepods.Child("besteffort/tasks"))
	n.add("web", service, 1).memory = 45 * gibibyte
	n.taskMemory = 30 * gibibyte
	n.input.PluginTasks = map[string][]tasks.Task{"yarn": {
		{ID: "a", UsedMemoryBytes: gibibyte}, {ID: "b", UsedMemoryBytes: gibibyte}, {ID: "c", UsedMemoryBytes: gibibyte},
	}}
	if got := n.evicted(3); !slices.Equal(got, []string{"a"}) {
		t.Errorf("evicted %v", got)
	}
}

func TestAVictimThatExitsBetweenTwoReadingsCostsNoSecondOne(t *testing.T) {
	n := newNode(t, `{}`)
	n.add("web", service, 1).memory = 55 * gibibyte
	n.add("other", batch, 1).memory = 10 * gibibyte
	victim := n.add("victim", batch, 1)
	victim.memory, victim.DeletionTimestamp = 10*gibibyte, &metav1.Time{Time: n.now}
	n.run(3)
	victim.measure = func(p *sample.Pod) { p.Memory = &sample.Memory{} }
	if got := n.evicted(1); len(got) > 0 {
		t.Errorf("evicted %v", got)
	}
}

func TestLowSatisfactionEvictsOnlyWhileBatchIsBusy(t *testing.T) {
	for wants, want := range map[float64][]string{0.2: nil, 2: {"job0", "job1"}} {
		n := newNode(t, `{cpuSuppressPolicy: cfsQuota, cpuEvictBESatisfactionLowerPercent: 60,
			cpuEvictBESatisfactionUpperPercent: 80, cpuEvictTimeWindowSeconds: 9}`)
		// Batch gets 3.2 of 8 cores requested. At 80% that serves 4.
		n.add("web", service, 2)
		for i := range 4 {
			n.add(fmt.Sprint("job", i),
				`{metadata: {labels: {$qos: BE}}, spec: {containers: [{name: c, resources: {requests: {$cpu: 2k}}}]}}`, wants)
		}
		if early := n.evicted(3); len(early) > 0 {
			t.Errorf("evicted %v before a third of the window", early)
		}
		if got := n.evicted(10); !slices.Equal(got, want) {
			t.Errorf("wanting %v each: evicted %v, want %v", wants, got, want)
		}
	}
}

func TestEvictionByWhatTheNodeCanLend(t *testing.T) {
	n := newNode(t, `{memoryAllocatableEvictThresholdPercent: 100, memoryAllocatableEvictLowerPercent: 80,
		allocatableEvictPriorityThreshold: 5999}`)
	n.object.Annotations = map[string]string{extension.AnnotationLending: `{"lendable":{"kubernetes.io/batch-memory":"10Gi"}}`}
	for name, size := range map[string]string{"a": "6Gi", "b": "5Gi"} {
		n.add(name, `{metadata: {labels: {$qos: BE, koordinator.sh/eviction-enabled: "true"}},
			spec: {containers: [{name: c, resources: {requests: {$memory: `+size+`}}}]}}`, 0)
	}
	if got := n.evicted(2); !slices.Equal(got, []string{"a"}) {
		t.Errorf("evicted %v", got)
	}
}

func TestVictimsAreEnoughAndNoneIsNeedless(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var all []candidate
		sizes, available := map[string]int64{}, int64(0)
		for i, size := range rapid.SliceOfN(rapid.Int64Range(1, 50), 0, 12).Draw(t, "sizes") {
			all = append(all, candidate{
				VictimID: policy.VictimID{ID: fmt.Sprint(i)}, batch: true,
				priority: rapid.Int32Range(0, 2).Draw(t, "priority"), used: extension.Amount{Memory: size},
			})
			sizes[fmt.Sprint(i)], available = size, available+size
		}
		s := bySize(deficit{
			amount: rapid.Int64Range(0, 200).Draw(t, "need"), frees: func(c candidate) int64 { return c.used.Memory },
			evictableBy: batchOnly(extension.EvictBEMemory),
		})
		victims, freed := s.selectVictims(all), int64(0)
		for _, victim := range victims {
			freed += sizes[victim.ID]
		}
		if freed < min(s.amount, available) ||
			slices.ContainsFunc(victims, func(v policy.Eviction) bool { return freed-sizes[v.ID] >= s.amount }) {
			t.Fatalf("chose %v", victims)
		}
	})
}

func TestReclaimIsPacedAndStopsAtPressure(t *testing.T) {
	for stall, want := range map[float64]int64{0: 80, 0.02: 32} {
		n := newNode(t, `{coldReclaim: {enable: true}}`)
		web := n.add("web", service, 1)
		web.memory = 300 << 20
		web.measure = func(p *sample.Pod) {
			p.Cold, p.Pressure.Memory = &sample.Cold{File: 100 << 20, Anon: 100 << 20}, stalled(0, 0)
			if web.memory < 270<<20 {
				p.Pressure.Memory = stalled(stall, 0)
			}
		}
		for range 30 {
			for _, eviction := range n.step().Reclaims {
				web.memory -= eviction.Bytes
				if eviction.Bytes > 16<<20 {
					t.Errorf("%d bytes in one second", eviction.Bytes)
				}
			}
		}
		if got := 300 - web.memory>>20; got != want {
			t.Errorf("with a stall of %v it took %d MiB, want %d", stall, got, want)
		}
	}
}

func TestADrainingServiceDoesNotDelayAnUrgentEviction(t *testing.T) {
	n := newNode(t, `{}`)
	web := n.add("web", service, 1)
	web.memory, web.DeletionTimestamp = 95*gibibyte, &metav1.Time{Time: n.now.Add(10 * time.Minute)}
	n.add("job", batch, 1).memory = 4 * gibibyte
	if got := n.evicted(3); !slices.Equal(got, []string{"job"}) {
		t.Errorf("evicted %v", got)
	}
}

func TestAnOrdinaryVictimMayUseMemoryToExit(t *testing.T) {
	n := newNode(t, `{}`)
	n.add("web", service, 1).memory = 70 * gibibyte
	job := n.add("job", batch, 1)
	job.memory, job.DeletionTimestamp = 4*gibibyte, &metav1.Time{Time: n.now.Add(time.Minute)}
	n.run(4)
	if n.value(setting.MemoryLimit, "/kubepods/besteffort/podjob") != "" {
		t.Error("its memory is capped")
	}
}

func TestASlowlyDrainingServiceDoesNotSwitchOffTheThreshold(t *testing.T) {
	n := newNode(t, `{}`)
	longGracePeriod := n.add("draining", service, 1)
	longGracePeriod.memory, longGracePeriod.DeletionTimestamp = 20*gibibyte, &metav1.Time{Time: n.now.Add(time.Hour)}
	n.add("web", service, 1).memory = 55 * gibibyte
	n.add("job", batch, 1).memory = 10 * gibibyte
	if got := n.evicted(3); !slices.Equal(got, []string{"job"}) {
		t.Errorf("evicted %v", got)
	}
}

func TestCPUEvictionCooldown(t *testing.T) {
	for _, test := range []struct {
		name string
		// inFlight is the evictor's status during the first 30 seconds.
		inFlight   bool
		wantDuring []string
		wantAfter  []string
	}{
		{name: "an eviction starts the cooldown", wantDuring: []string{"job"}},
		{name: "one that is withheld does not", inFlight: true, wantAfter: []string{"job"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			n := newNode(t, `{cpuSuppressPolicy: cfsQuota, cpuEvictTimeWindowSeconds: 60,
				cpuEvictBESatisfactionLowerPercent: 60, cpuEvictBESatisfactionUpperPercent: 80}`)
			n.add("job", `{metadata: {labels: {$qos: BE}}, spec: {containers: [{name: c, resources: {requests: {$cpu: 16k}}}]}}`, 8)
			n.input.Evictions.InFlight = test.inFlight
			if got := n.evicted(30); !slices.Equal(got, test.wantDuring) {
				t.Errorf("evicted %v at first, want %v", got, test.wantDuring)
			}
			n.input.Evictions.InFlight = false
			if got := n.evicted(1); !slices.Equal(got, test.wantAfter) {
				t.Errorf("evicted %v a second later, want %v", got, test.wantAfter)
			}
		})
	}
}

func TestOnlyAnUrgentEvictionOvertakesOneInFlight(t *testing.T) {
	ordinary, urgent := policy.EvictionStatus{InFlight: true}, policy.EvictionStatus{InFlight: true, UrgentInFlight: true}
	const overThreshold, critical = 71, 95 // GiB that the service uses
	for _, test := range []struct {
		name    string
		service int64
		status  policy.EvictionStatus
		want    []string
	}{
		{name: "ordinary, with none in flight", service: overThreshold, want: []string{"job"}},
		{name: "ordinary behind ordinary", service: overThreshold, status: ordinary},
		{name: "urgent behind ordinary", service: critical, status: ordinary, want: []string{"job"}},
		{name: "urgent behind urgent", service: critical, status: urgent},
	} {
		t.Run(test.name, func(t *testing.T) {
			n := newNode(t, `{}`)
			n.add("web", service, 1).memory = test.service * gibibyte
			n.add("job", batch, 1).memory = 4 * gibibyte
			n.input.Evictions = test.status
			if got := n.evicted(3); !slices.Equal(got, test.want) {
				t.Errorf("evicted %v, want %v", got, test.want)
			}
		})
	}
}
