// Package share divides one node's batch capacity between Kubernetes and YARN. It is pure.
//
// Each side is offered what the other does not hold. Both therefore see the same free room, and
// what one takes of it is withdrawn from the other a moment later; docs/yarn.md gives the bound.
package share

import (
	"math"

	"headroom.dev/headroom/apis/extension"
	rm "headroom.dev/headroom/internal/hadoop/resourcemanager"
)

// Input is all that is known of one node.
type Input struct {
	// Capacity is the node's batch capacity, and zero unless it can be trusted.
	Capacity extension.Amount
	// Others is what pods and other third parties hold of it.
	Others extension.Amount
	// Claimed is what Kubernetes has been told that YARN holds.
	Claimed extension.Amount
	// Minimum is what a NodeManager has in any case.
	Minimum      rm.Size
	NodeManagers []NodeManager
}

// NodeManager is one of the node's. There is usually one.
type NodeManager struct {
	// Report is the latest, or nil if its ResourceManager has given none.
	Report *rm.Node
	// Adrift means that it cannot be resized for now, so it may fill all that it was last given.
	Adrift bool
	// Leaving means that it is to start no more tasks, so it gets only the minimum.
	Leaving bool
}

// Decision is what each side is to be told.
type Decision struct {
	// Sizes follows the order of Input.NodeManagers.
	Sizes []rm.Size
	// Claim is taken off what Kubernetes may schedule.
	Claim extension.Amount
}

// Decide gives each NodeManager what it holds, plus an equal part of what is free or less all that is missing.
func Decide(in Input) (d Decision) {
	held, unknown := make([]extension.Amount, len(in.NodeManagers)), false
	var staying int64
	for i, manager := range in.NodeManagers {
		if !manager.Leaving {
			staying++
		}
		held[i] = Amount(in.Minimum)
		if unknown = unknown || manager.Report == nil; manager.Report != nil {
			if held[i] = held[i].Max(Amount(manager.Report.Used)); manager.Adrift {
				held[i] = held[i].Max(Amount(manager.Report.Size))
			}
		}
		d.Claim = d.Claim.Add(held[i])
	}
	// A NodeManager that is missing from the reports may well be running its tasks still.
	if unknown {
		d.Claim = d.Claim.Max(in.Claimed)
	}
	taken := in.Others.Add(d.Claim)
	part := func(held, capacity, taken int64) int64 {
		if capacity < taken {
			return held - min(held, taken-capacity)
		}
		return held + (capacity-taken)/staying
	}
	for i, own := range held {
		if in.NodeManagers[i].Leaving {
			d.Sizes = append(d.Sizes, in.Minimum)
			continue
		}
		size := rm.Size{
			VCores:    int32(min(part(own.MilliCPU, in.Capacity.MilliCPU, taken.MilliCPU)/1000, math.MaxInt32)),
			Mebibytes: part(own.Memory, in.Capacity.Memory, taken.Memory) >> 20,
		}
		// By default YARN places tasks by memory alone.
		if size.VCores == 0 {
			size.Mebibytes = 0
		}
		d.Sizes = append(d.Sizes, rm.Size{VCores: max(size.VCores, in.Minimum.VCores), Mebibytes: max(size.Mebibytes, in.Minimum.Mebibytes)})
	}
	return d
}

// Amount converts exactly.
func Amount(size rm.Size) extension.Amount {
	return extension.Amount{MilliCPU: int64(size.VCores) * 1000, Memory: size.Mebibytes << 20}
}
