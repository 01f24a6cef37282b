package chain

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"
	"pgregory.net/rapid"

	hookapi "headroom.dev/headroom/apis/runtime/v1alpha1"
	"headroom.dev/headroom/runtimeproxy/internal/resources"
)

type set = resources.Set

func shownSet(edit func(*set)) *set {
	s := &set{
		CpuPeriod: 100000, CpuQuota: 50000, CpuShares: 512, MemoryLimitInBytes: 1000, OomScoreAdj: -997, CpusetCpus: "0-3", CpusetMems: "0",
		Unified:        map[string]string{"memory.high": "900"},
		HugepageLimits: []*hookapi.HugepageLimit{{PageSize: "2MB", Limit: 1}, {PageSize: "1GB", Limit: 2}},
	}
	edit(s)
	return s
}

func TestMergeResources(t *testing.T) {
	unchanged := func(*set) {}
	unpinAndLift := func(s *set) { s.CpusetCpus, s.CpuQuota = "", -1 }
	for name, test := range map[string]struct {
		reply      *set
		restEchoed bool
		want       func(*set)
	}{
		"no resources":                   {want: unchanged, restEchoed: true},
		"empty resources":                {reply: &set{}, want: unchanged},
		"empty resources beside an echo": {reply: &set{}, restEchoed: true, want: unchanged},
		"one value":                      {reply: &set{CpuShares: 2}, want: func(s *set) { s.CpuShares = 2 }},
		"a quota with the same period":   {reply: &set{CpuPeriod: 100000, CpuQuota: -1}, want: func(s *set) { s.CpuQuota = -1 }},
		"a cpuset alone keeps the nodes": {reply: &set{CpusetCpus: "4,6-7"}, want: func(s *set) { s.CpusetCpus = "4,6-7" }},
		"values out of range": {
			reply: &set{CpuPeriod: -1, CpuShares: -1, MemoryLimitInBytes: -1, OomScoreAdj: 1001}, want: unchanged,
		},
		"an echo":                          {reply: shownSet(unchanged), want: unchanged},
		"an edited echo clears the cpuset": {reply: shownSet(unpinAndLift), want: unpinAndLift},
		"an echo clears the nodes":         {reply: shownSet(func(s *set) { s.CpusetMems = "" }), want: func(s *set) { s.CpusetMems = "" }},
		"an echo cannot unset a limit":     {reply: shownSet(func(s *set) { s.MemoryLimitInBytes = 0 }), want: unchanged},
		"unified files are merged by name": {
			reply: &set{Unified: map[string]string{"cpu.idle": "1"}}, want: func(s *set) { s.Unified["cpu.idle"] = "1" },
		},
		"huge pages are merged by size": {
			reply: &set{HugepageLimits: []*hookapi.HugepageLimit{{PageSize: "1GB"}}}, want: func(s *set) { s.HugepageLimits[1].Limit = 0 },
		},
		"all new numbers are not an echo": {
			reply: &set{CpuPeriod: 1, CpuQuota: 1, CpuShares: 1, MemoryLimitInBytes: 1, OomScoreAdj: 1},
			want: func(s *set) {
				s.CpuPeriod, s.CpuQuota, s.CpuShares, s.MemoryLimitInBytes, s.OomScoreAdj = 1, 1, 1, 1, 1
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			shown := shownSet(unchanged)
			got, err := mergeResources(shown, test.reply, test.restEchoed)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(shownSet(test.want), got, protocmp.Transform()); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
			if !proto.Equal(shown, shownSet(unchanged)) {
				t.Error("the request was changed")
			}
		})
	}
}

func TestAnEchoOfNothingButACpusetClearsIt(t *testing.T) {
	request := &hookapi.ContainerResourceHookRequest{PodCgroupParent: "/kubepods/pod1", ContainerResources: &set{CpusetCpus: "1"}}
	got, err := mergeContainer(request, &hookapi.ContainerResourceHookResponse{
		PodCgroupParent: "/kubepods/pod1", ContainerResources: &set{},
	})
	if err != nil || got.ContainerResources.CpusetCpus != "" {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestRepliesThatWouldBreakTheContainerAreRefused(t *testing.T) {
	for _, reply := range []*hookapi.ContainerResourceHookResponse{
		{ContainerResources: &set{CpusetCpus: "3-1"}},
		{ContainerResources: &set{CpusetCpus: "1,,2"}},
		{ContainerResources: &set{CpusetCpus: "0-4000000000"}},
		{ContainerResources: &set{CpusetMems: "-1"}},
		{ContainerEnvs: map[string]string{"": "x"}},
		{ContainerEnvs: map[string]string{"A=B": "x"}},
		{ContainerEnvs: map[string]string{"A": "x\x00"}},
	} {
		if _, err := mergeContainer(&hookapi.ContainerResourceHookRequest{}, reply); err == nil {
			t.Errorf("%v was accepted", reply)
		}
	}
}

func TestMergeLaws(t *testing.T) {
	sets := rapid.Custom(func(t *rapid.T) *set {
		number := rapid.SampledFrom([]int64{0, 0, -1, 2, 1000, 100000})
		list := rapid.SampledFrom([]string{"", "0", "0-3"})
		return &set{
			CpuPeriod: number.Draw(t, "period"), CpuQuota: number.Draw(t, "quota"), CpuShares: number.Draw(t, "shares"),
			MemoryLimitInBytes: number.Draw(t, "memory"), MemorySwapLimitInBytes: number.Draw(t, "swap"),
			OomScoreAdj: number.Draw(t, "oom"),
			CpusetCpus:  list.Draw(t, "cpus"), CpusetMems: list.Draw(t, "mems"),
			Unified: rapid.MapOfN(list, list, 0, 2).Draw(t, "unified"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		shown, reply := sets.Draw(t, "shown"), sets.Draw(t, "reply")
		if got, _ := mergeResources(shown, shown, true); !proto.Equal(got, shown) {
			t.Errorf("an echo gave %v", got)
		}
		merged, _ := mergeResources(shown, reply, rapid.Bool().Draw(t, "rest echoed"))
		if reply.CpuQuota == 0 && merged.CpuQuota != shown.CpuQuota || reply.OomScoreAdj == 0 && merged.OomScoreAdj != shown.OomScoreAdj {
			t.Errorf("an unset value changed: %v", merged)
		}
		request := resources.Patch(nil, nil, shown)
		if got := resources.Overlay(&set{}, resources.FromCRI(resources.Patch(request, shown, merged))); !proto.Equal(got, merged) {
			t.Errorf("the runtime would get %v, not %v", got, merged)
		}
	})
}
