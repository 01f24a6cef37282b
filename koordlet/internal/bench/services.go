package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"time"

	"headroom.dev/headroom/internal/trace"
)

// amount is in cores and bytes.
type amount struct{ cpu, memory float64 }

func (a amount) plus(b amount) amount { return amount{a.cpu + b.cpu, a.memory + b.memory} }
func (a amount) fits(b amount) bool   { return a.cpu <= b.cpu && a.memory <= b.memory }

// source is a trace, and what one of its units is worth.
type source struct {
	name string
	unit amount
}

func sources() []source {
	// Google's has no units: 100 is taken as 8 cores, as in the scheduler's benchmark, with 4 GiB for each.
	return []source{{"bitbrains", amount{0.001, 1024}}, {"google2011", amount{0.08, 0.32 * (1 << 30)}}}
}

// service is one series.
type service struct {
	*trace.Series
	unit, request amount
}

// at returns the last use recorded by then.
func (s service) at(elapsed time.Duration) amount {
	latest := func(samples []trace.Sample) float64 {
		i, _ := slices.BinarySearchFunc(samples, int64(elapsed.Seconds())+1,
			func(s trace.Sample, second int64) int { return cmp.Compare(s.Seconds, second) })
		return samples[max(i-1, 0)].Used
	}
	return amount{latest(s.CPU) * s.unit.cpu, latest(s.Memory) * s.unit.memory}
}

// read puts each series on the first node that has room for its request: what it was provisioned, or else its peak.
// Those that do not last the whole span are left out, since their absence would pass for a gain.
func (s source) read(path string, span time.Duration) (nodes [][]service, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	recorded, err := trace.Read(file, "")
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	request := func(samples []trace.Sample) float64 {
		var provisioned, peak float64
		for _, sample := range samples {
			provisioned, peak = max(provisioned, sample.Requested), max(peak, sample.Used)
		}
		return cmp.Or(provisioned, peak)
	}
	var requested []amount
	for _, series := range recorded.Series {
		const slack = 3600
		if len(series.CPU) == 0 || len(series.Memory) == 0 || series.CPU[0].Seconds > slack ||
			series.CPU[len(series.CPU)-1].Seconds < int64(span.Seconds())-slack {
			continue
		}
		added := service{series, s.unit, amount{request(series.CPU) * s.unit.cpu, request(series.Memory) * s.unit.memory}}
		i := slices.IndexFunc(requested, func(placed amount) bool {
			return placed.plus(added.request).fits(amount{nodeCores, nodeBytes})
		})
		if i < 0 {
			i, nodes, requested = len(nodes), append(nodes, nil), append(requested, amount{})
		}
		nodes[i], requested[i] = append(nodes[i], added), requested[i].plus(added.request)
	}
	if len(nodes) == 0 {
		return nil, fmt.Errorf("%s: no series lasts %s", path, span)
	}
	return nodes, nil
}
