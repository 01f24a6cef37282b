package placement

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	"headroom.dev/headroom/schedplugins/internal/fixture"
)

// switchesWith is a node that has one NIC under each switch, and the given number of GPUs.
func switchesWith(gpus ...int) scene {
	var devices []scheduling.DeviceInfo
	minor := 0
	for i, count := range gpus {
		devices = append(devices, fixture.NIC(i, 0, fmt.Sprint("switch", i)))
		for range count {
			devices = append(devices, fixture.GPU(minor, 0, fmt.Sprint("switch", i)))
			minor++
		}
	}
	return scene{devices: devices}
}

func TestSwitchesNeedNotBeConsecutive(t *testing.T) {
	node := switchesWith(slices.Concat([]int{2}, slices.Repeat([]int{1}, 14), []int{2})...)
	runCases(t, []placeCase{
		{"the fewest switches", node, plain("nvidia.com/gpu=4 koordinator.sh/rdma=100", jointSpec, samePCIe),
			"gpu0 gpu1 gpu16 gpu17 rdma0 rdma15"},
		{"the only set that has a NIC beside each GPU", node, plain("nvidia.com/gpu=4 koordinator.sh/rdma=200"),
			"gpu0 gpu1 gpu16 gpu17 rdma0 rdma15"},
	})
}

// Allocations measure the work without a clock: trying a subset takes several.
func TestNotEverySubsetOfSwitchesIsTried(t *testing.T) {
	const switches = 12
	node, options := switchesWith(slices.Repeat([]int{1}, switches)...).build(t)
	demand, err := demandOf(plain("nvidia.com/gpu=12 koordinator.sh/rdma=1200", jointSpec, samePCIe))
	if err != nil {
		t.Fatal(err)
	}
	allocations := testing.AllocsPerRun(1, func() {
		if rejection := node.Fit(demand, options); rejection != nil {
			t.Fatal(rejection)
		}
	})
	if allocations >= 1<<switches {
		t.Errorf("Fit made %.0f allocations, which is more than there are subsets", allocations)
	}
}

func TestSwitchSearchFindsTheFirstSubsetThatHasEnough(t *testing.T) {
	counts := func(least, most int) *rapid.Generator[deviceCounts] {
		return rapid.Custom(func(t *rapid.T) deviceCounts {
			return deviceCounts(rapid.SliceOfN(rapid.IntRange(least, most), 3, 3).Draw(t, "counts"))
		})
	}
	rapid.Check(t, func(t *rapid.T) {
		search := switchSearch{free: rapid.SliceOfN(counts(1, 4), 2, 10).Draw(t, "free")}
		wanted := counts(0, 16).Draw(t, "wanted")
		for size := 1; size <= len(search.free); size++ {
			var want []int
			for set := range subsets(len(search.free), size) {
				chosen, left := slices.Collect(zones(set).each), wanted
				for _, i := range chosen {
					for kind := range left {
						left[kind] -= search.free[i][kind]
					}
				}
				if slices.Max(left[:]) <= 0 {
					want = chosen
					break
				}
			}
			if got, _ := search.find(len(search.free), size, wanted); !slices.Equal(got, want) {
				t.Fatalf("of size %d: got %v, want %v", size, got, want)
			}
		}
	})
}
