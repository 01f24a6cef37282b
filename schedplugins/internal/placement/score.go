package placement

import (
	"headroom.dev/headroom/apis/extension"
	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
)

// mean is a weighted mean of scores from 0 to 100.
type mean struct {
	strategy     extension.AllocateStrategy
	sum, weights int64
}

func (m *mean) add(used, capacity, weight int64) {
	if capacity <= 0 || weight == 0 {
		return
	}
	part := max(capacity-used, 0)
	if m.strategy == extension.MostAllocated {
		part = capacity - part
	}
	m.sum += part * 100 / capacity * weight
	m.weights += weight
}

func (m *mean) value() int64 { return m.sum / max(m.weights, 1) }

// Scoring ranks nodes, or NUMA nodes, by how full they would be.
type Scoring struct {
	Strategy extension.AllocateStrategy
	Weights  Amounts
}

// score counts CPU and memory for every pod, and the other resources for the pods that request them.
func (s Scoring) score(capacity, used, request *Amounts) int64 {
	m := mean{strategy: s.Strategy}
	for r := range resourceCount {
		if r <= Memory || request[r] > 0 {
			m.add(used[r]+request[r], capacity[r], s.Weights[r])
		}
	}
	return m.value()
}

// Score ranks the node for a pod that fits, from 0 to 100. Under a NUMA policy only the NUMA nodes that the pod would
// get count.
func (n *Node) Score(d *Demand, options *Options) int64 {
	var t resolvedDemand
	if n.resolve(&t, d, options) != nil {
		return 0
	}
	capacity, used, request := n.Allocatable, n.Requested, d.Request
	used[CPU] += n.amplificationCost(n.exclusiveCPUs)
	request[CPU] += n.amplificationCost(t.cpus)
	if t.numa != extension.NUMANone {
		if p, _ := n.plan(&t, d, options); p.zones != 0 {
			capacity, used = Amounts{}, Amounts{}
			for z := range p.zones.each {
				zoneCapacity, zoneUsed := n.capacity(z), n.used(z)
				capacity.Add(&zoneCapacity)
				used.Add(&zoneUsed)
			}
		}
	}
	return options.Scoring.score(&capacity, &used, &request)
}

// DeviceScoring ranks nodes, and the devices of one, by how full they would be.
type DeviceScoring struct {
	Strategy extension.AllocateStrategy
	// GPU has the weight of each of a GPU's three resources. RDMA and FPGA are weights too.
	GPU        Share
	RDMA, FPGA int64
}

func (s DeviceScoring) score(kind scheduling.DeviceType, capacity, used Share) int64 {
	weights := s.GPU
	switch kind {
	case scheduling.RDMA:
		weights = Share{Percent: s.RDMA}
	case scheduling.FPGA:
		weights = Share{Percent: s.FPGA}
	}
	m := mean{strategy: s.Strategy}
	m.add(used.Percent, capacity.Percent, weights.Percent)
	m.add(used.Core, capacity.Core, weights.Core)
	m.add(used.Bytes, capacity.Bytes, weights.Bytes)
	return m.value()
}

// DeviceScore ranks the node by its healthy devices: up to 100 for each type that the pod asks for.
func (n *Node) DeviceScore(d *Demand, options *Options) (total int64) {
	for _, w := range d.requests {
		var capacity, used Share
		for i, use := range n.devices {
			if one := &n.Devices.list[i]; one.kind == w.kind && one.healthy {
				capacity, used = capacity.plus(one.capacity), used.plus(use.used)
			}
		}
		total += options.DeviceScoring.score(w.kind, capacity, used.plus(w.each))
	}
	return total
}
