package topology

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"k8s.io/utils/cpuset"
)

const (
	cpuDir  = "devices/system/cpu"
	nodeDir = "devices/system/node"
)

// Read reads the topology from a sysfs mount. It can fail while a CPU is going offline; read again.
//
// On a kernel without NUMA, the one node's MemoryBytes is 0: sysfs does not have it.
func Read(sysRoot string) (*Topology, error) {
	t, err := read(os.DirFS(sysRoot))
	if err != nil {
		return nil, fmt.Errorf("read the CPU topology under %s: %w", sysRoot, err)
	}
	return t, nil
}

// ReadOnline reads only the set of online CPUs, which is the cheap way to notice hotplug.
func ReadOnline(sysRoot string) (cpuset.CPUSet, error) {
	return readSet(os.DirFS(sysRoot), cpuDir+"/online")
}

func read(sys fs.FS) (*Topology, error) {
	online, err := readSet(sys, cpuDir+"/online")
	if err != nil {
		return nil, err
	}
	if online.IsEmpty() {
		return nil, errors.New(cpuDir + "/online lists no CPU")
	}
	t := &Topology{Online: online, Offline: cpuset.New()}
	if present, err := readSet(sys, cpuDir+"/present"); err == nil {
		t.Offline = present.Difference(online)
	}
	if t.Nodes, err = readNodes(sys, online); err != nil {
		return nil, err
	}
	if t.CPUs, err = readCPUs(sys, online, t.Nodes); err != nil {
		return nil, err
	}
	t.Caches = readCaches(sys, online)
	return t, nil
}

// readCPUs tells cores apart by their sibling lists: core_id repeats across sockets, dies and arm64 clusters.
func readCPUs(sys fs.FS, online cpuset.CPUSet, nodes []NUMANode) ([]CPU, error) {
	cpus := make([]CPU, 0, online.Size())
	cores := map[string]int{}
	packages := map[int]bool{}
	for _, id := range online.List() {
		dir := fmt.Sprintf("%s/cpu%d/topology", cpuDir, id)
		siblings, err := readText(sys, dir+"/thread_siblings_list")
		if err != nil {
			return nil, err
		}
		packageID, err := readInt(sys, dir+"/physical_package_id")
		if err != nil {
			return nil, err
		}
		if _, seen := cores[siblings]; !seen {
			cores[siblings] = len(cores)
		}
		packages[int(packageID)] = true
		node := slices.IndexFunc(nodes, func(n NUMANode) bool { return n.CPUs.Contains(id) })
		if node < 0 {
			return nil, fmt.Errorf("CPU %d is in no NUMA node", id)
		}
		cpus = append(cpus, CPU{ID: id, Core: cores[siblings], Socket: int(packageID), Node: nodes[node].ID})
	}
	// arm64 firmware gives packages arbitrary numbers, or -1.
	sockets := slices.Sorted(maps.Keys(packages))
	for i := range cpus {
		cpus[i].Socket = slices.Index(sockets, cpus[i].Socket)
	}
	return cpus, nil
}

func readNodes(sys fs.FS, online cpuset.CPUSet) ([]NUMANode, error) {
	ids, err := readSet(sys, nodeDir+"/online")
	if errors.Is(err, fs.ErrNotExist) {
		return []NUMANode{{CPUs: online}}, nil
	}
	if err != nil {
		return nil, err
	}
	var nodes []NUMANode
	for _, id := range ids.List() {
		dir := fmt.Sprintf("%s/node%d", nodeDir, id)
		cpus, err := readSet(sys, dir+"/cpulist")
		if err != nil {
			return nil, err
		}
		memory, err := readMemTotal(sys, dir+"/meminfo")
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, NUMANode{
			ID:          id,
			CPUs:        cpus.Intersection(online),
			MemoryBytes: memory,
			HugePages:   readHugePages(sys, dir+"/hugepages"),
			Distances:   readDistances(sys, dir+"/distance", ids.Size()),
		})
	}
	return nodes, nil
}

// readMemTotal finds the line "Node 0 MemTotal: 24680448 kB".
func readMemTotal(sys fs.FS, name string) (int64, error) {
	text, err := readText(sys, name)
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(text, "MemTotal:")
	var kibibytes int64
	if _, err := fmt.Sscan(rest, &kibibytes); err != nil {
		return 0, fmt.Errorf("%s has no MemTotal: %w", name, err)
	}
	return kibibytes << 10, nil
}

func readHugePages(sys fs.FS, dir string) []HugePages {
	entries, _ := fs.ReadDir(sys, dir)
	var pools []HugePages
	for _, entry := range entries {
		var kibibytes int64
		if _, err := fmt.Sscanf(entry.Name(), "hugepages-%dkB", &kibibytes); err != nil {
			continue
		}
		if count, _ := readInt(sys, path.Join(dir, entry.Name(), "nr_hugepages")); count > 0 {
			pools = append(pools, HugePages{PageBytes: kibibytes << 10, Count: count})
		}
	}
	slices.SortFunc(pools, func(a, b HugePages) int { return cmp.Compare(a.PageBytes, b.PageBytes) })
	return pools
}

func readDistances(sys fs.FS, name string, nodes int) []int {
	text, _ := readText(sys, name)
	var distances []int
	for field := range strings.FieldsSeq(text) {
		if distance, err := strconv.Atoi(field); err == nil {
			distances = append(distances, distance)
		}
	}
	if len(distances) != nodes {
		return nil
	}
	return distances
}

// readCaches returns what it can find: many virtual machines describe no caches.
func readCaches(sys fs.FS, online cpuset.CPUSet) []Cache {
	var caches []Cache
	covered := map[int]cpuset.CPUSet{} // by index, so that a shared cache is read once
	for _, id := range online.List() {
		for index := 0; ; index++ {
			if covered[index].Contains(id) {
				continue
			}
			dir := fmt.Sprintf("%s/cpu%d/cache/index%d", cpuDir, id, index)
			cpus, err := readSet(sys, dir+"/shared_cpu_list")
			if err != nil {
				break
			}
			covered[index] = covered[index].Union(cpus)
			level, err := readInt(sys, dir+"/level")
			if kind, _ := readText(sys, dir+"/type"); err != nil || kind == "Instruction" {
				continue
			}
			size, _ := readText(sys, dir+"/size")
			kibibytes, _ := strconv.ParseInt(strings.TrimSuffix(size, "K"), 10, 64)
			caches = append(caches, Cache{Level: int(level), Bytes: kibibytes << 10, CPUs: cpus.Intersection(online)})
		}
	}
	slices.SortStableFunc(caches, func(a, b Cache) int { return a.Level - b.Level })
	return caches
}

func readText(sys fs.FS, name string) (string, error) {
	data, err := fs.ReadFile(sys, name)
	return strings.Trim(string(data), " \t\r\n\x00"), err
}

func readInt(sys fs.FS, name string) (int64, error) {
	text, err := readText(sys, name)
	if err != nil {
		return 0, err
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", name, err)
	}
	return n, nil
}

func readSet(sys fs.FS, name string) (cpuset.CPUSet, error) {
	text, err := readText(sys, name)
	if err != nil {
		return cpuset.New(), err
	}
	set, err := cpuset.Parse(text)
	if err != nil {
		return cpuset.New(), fmt.Errorf("%s: %w", name, err)
	}
	return set, nil
}
