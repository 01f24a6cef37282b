package topology

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"k8s.io/utils/cpuset"
)

func sysfs(files map[string]string) fstest.MapFS {
	sys := fstest.MapFS{}
	for name, text := range files {
		sys["devices/system/"+name] = &fstest.MapFile{Data: []byte(text + "\n")}
	}
	return sys
}

func addCPU(files map[string]string, id, packageID int, siblings, l3 string) {
	dir := fmt.Sprintf("cpu/cpu%d/", id)
	files[dir+"topology/thread_siblings_list"] = siblings
	files[dir+"topology/physical_package_id"] = fmt.Sprint(packageID)
	if l3 == "" {
		return
	}
	for index, cache := range [][]string{{"1", "Instruction", "32K", siblings}, {"3", "Unified", "1024K", l3}} {
		for i, name := range []string{"level", "type", "size", "shared_cpu_list"} {
			files[fmt.Sprintf("%scache/index%d/%s", dir, index, name)] = cache[i]
		}
	}
}

func TestTwoSocketsWithAnOfflineThreadAndAMemoryOnlyNode(t *testing.T) {
	files := map[string]string{
		"cpu/online": "0-2", "cpu/present": "0-3", "node/online": "0-1,4",
		"node/node0/cpulist": "0,2", "node/node0/meminfo": "Node 0 MemTotal:   4096 kB\nNode 0 MemFree: 1 kB",
		"node/node1/cpulist": "1,3", "node/node1/meminfo": "Node 1 MemTotal:   2048 kB",
		"node/node4/cpulist": "", "node/node4/meminfo": "Node 4 MemTotal:   1024 kB",
		"node/node0/distance":                                   "10 21 30",
		"node/node0/hugepages/hugepages-2048kB/nr_hugepages":    "1",
		"node/node0/hugepages/hugepages-1048576kB/nr_hugepages": "0",
	}
	addCPU(files, 0, 0, "0,2", "0,2")
	addCPU(files, 1, 1, "1", "1")
	addCPU(files, 2, 0, "0,2", "0,2")
	got, err := read(sysfs(files))
	if err != nil {
		t.Fatal(err)
	}
	want := &Topology{
		CPUs: []CPU{{ID: 0}, {ID: 1, Core: 1, Socket: 1, Node: 1}, {ID: 2}},
		Nodes: []NUMANode{
			{ID: 0, CPUs: cpuset.New(0, 2), MemoryBytes: 4 << 20, HugePages: []HugePages{{2 << 20, 1}}, Distances: []int{10, 21, 30}},
			{ID: 1, CPUs: cpuset.New(1), MemoryBytes: 2 << 20},
			{ID: 4, CPUs: cpuset.New(), MemoryBytes: 1 << 20},
		},
		Caches:  []Cache{{3, 1 << 20, cpuset.New(0, 2)}, {3, 1 << 20, cpuset.New(1)}},
		Online:  cpuset.New(0, 1, 2),
		Offline: cpuset.New(3),
	}
	sets := cmp.Comparer(cpuset.CPUSet.Equals)
	if diff := cmp.Diff(want, got, sets); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]cpuset.CPUSet{cpuset.New(0, 2), cpuset.New(1)}, got.Cores(), sets); diff != "" {
		t.Error(diff)
	}
	if _, found := got.CPU(3); found {
		t.Error("found the offline CPU")
	}
}

func TestArmWithoutNUMAAndWithArbitraryPackageNumbers(t *testing.T) {
	files := map[string]string{"cpu/online": "0-1"}
	addCPU(files, 0, 36, "0", "")
	addCPU(files, 1, 8442, "1", "")
	got, err := read(sysfs(files))
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]CPU{{ID: 0}, {ID: 1, Core: 1, Socket: 1}}, got.CPUs); diff != "" {
		t.Error(diff)
	}
}

func TestACPUThatVanishesIsAnError(t *testing.T) {
	files := map[string]string{"cpu/online": "0-1"}
	addCPU(files, 0, 0, "0", "")
	if _, err := read(sysfs(files)); err == nil || !strings.Contains(err.Error(), "cpu1") {
		t.Errorf("got %v, want an error naming cpu1", err)
	}
}

func TestModel(t *testing.T) {
	for name, tc := range map[string]struct {
		cpuinfo string
		sys     map[string]string
		want    Model
	}{
		"intel": {
			"processor\t: 0\nvendor_id\t: GenuineIntel\nmodel name\t: Xeon: 8269CY\n\nmodel name\t: other\n",
			map[string]string{"cpu/smt/active": "1", "cpu/intel_pstate/no_turbo": "0"},
			Model{Name: "Xeon: 8269CY", Vendor: "GenuineIntel", SMT: true, Turbo: true},
		},
		"amd has turbo without intel_pstate": {
			"vendor_id\t: AuthenticAMD\nmodel name\t: EPYC\n",
			map[string]string{"cpu/smt/active": "0", "cpu/cpufreq/boost": "1"},
			Model{Name: "EPYC", Vendor: "AuthenticAMD", Turbo: true},
		},
		"known arm64":   {"CPU implementer\t: 0x41\nCPU part\t: 0xd0c\n", nil, Model{Name: "Neoverse-N1", Vendor: "ARM"}},
		"unknown arm64": {"CPU implementer\t: 0x99\nCPU part\t: 0x001\n", nil, Model{Name: "0x99/0x001", Vendor: "0x99"}},
	} {
		if got := readModel(strings.NewReader(tc.cpuinfo), sysfs(tc.sys)); got != tc.want {
			t.Errorf("%s: got %+v, want %+v", name, got, tc.want)
		}
	}
}
