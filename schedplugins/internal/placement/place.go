package placement

import (
	"slices"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/schedplugins/internal/unschedulable"
)

// Options are a profile's settings. The zero value scores nothing and prefers whole cores.
type Options struct {
	// DefaultBind says whether exclusive CPUs fill whole cores or are spread over them, for a pod and a node that state
	// no policy.
	DefaultBind extension.CPUBindPolicy
	// Scoring ranks nodes, and NUMAScoring the NUMA nodes of one.
	Scoring, NUMAScoring Scoring
	DeviceScoring        DeviceScoring
	// DevicesAnywhere exempts devices from the NUMA policy.
	DevicesAnywhere bool
}

// plan says how a pod fits: everything but the IDs of its CPUs.
type plan struct {
	// zones is the NUMA nodes that the pod gets, and is empty under no NUMA policy. counts is the number of its
	// exclusive CPUs in each.
	zones   zones
	counts  []int
	devices choice
}

// Fit says why a demand cannot be met, or returns nil.
func (n *Node) Fit(d *Demand, options *Options) *unschedulable.Reason {
	var t resolvedDemand
	_, rejection := n.plan(&t, d, options)
	return rejection
}

// Placed is the outcome of Allocate.
type Placed struct {
	Allocation
	// Bind is the policy by which the CPUs were chosen.
	Bind extension.CPUBindPolicy
	// ByKubelet means that the pod's exclusive CPUs are left to the kubelet's static CPU manager.
	ByKubelet bool
}

// Allocate meets a demand. It succeeds whenever Fit does.
func (n *Node) Allocate(d *Demand, options *Options) (Placed, *unschedulable.Reason) {
	var t resolvedDemand
	p, rejection := n.plan(&t, d, options)
	if rejection != nil {
		return Placed{}, rejection
	}
	placed := Placed{Allocation: Allocation{Devices: n.sharesOf(p.devices)}, ByKubelet: t.byKubelet && t.WantsExclusiveCPUs}
	if t.byKubelet {
		return placed, nil
	}
	if p.zones != 0 {
		placed.NUMA, placed.NUMAExclusive = n.split(&t, p), d.NUMA.SingleNUMANodeExclusive
	}
	if t.cpus > 0 {
		placed.CPUs, placed.Bind, placed.Exclusive = n.pickCPUs(&t, p), t.bind, t.exclusive
	}
	return placed, nil
}

func (n *Node) pickCPUs(t *resolvedDemand, p plan) (cpus []int) {
	if p.zones == 0 {
		cpus = n.takeCPUs(t.cpus, t, n.searchOrderAnywhere(t, n.zonesOf(p.devices)))
	}
	for z := range p.zones.each {
		searches := []cpuSearch{{1 << z, strict}, {1 << z, partialCore}, {1 << z, anyCPUs}}
		if t.required {
			searches = searches[:1] // no fallback
		}
		cpus = append(cpus, n.takeCPUs(p.counts[z], t, searches)...)
	}
	slices.Sort(cpus)
	return cpus
}

func (n *Node) plan(t *resolvedDemand, d *Demand, options *Options) (plan, *unschedulable.Reason) {
	if rejection := n.resolve(t, d, options); rejection != nil {
		return plan{}, rejection
	}
	if rejection := n.checkCPUs(t); rejection != nil {
		return plan{}, rejection
	}
	search, rejection := n.searchDevices(t)
	if rejection != nil {
		return plan{}, rejection
	}
	anywhere, found := search.choose(everywhere)
	if !found {
		return plan{}, unschedulable.New("node(s) had no free devices close enough together", "%v", deviceLayout{search})
	}
	if t.numa == extension.NUMANone || search == nil && n.reportedPart(t.Request) == (Amounts{}) {
		return plan{devices: anywhere}, nil
	}
	if p, found := n.align(t, search); found {
		return p, nil
	}
	if t.numa == extension.NUMABestEffort {
		return plan{devices: anywhere}, nil
	}
	return plan{}, n.alignmentRejection(t)
}

const reasonCPUs = "node(s) had too few free CPUs"

// checkCPUs checks the node as a whole.
func (n *Node) checkCPUs(t *resolvedDemand) *unschedulable.Reason {
	if n.Policy.cpuRatio > 1 && t.Request[CPU] > 0 { // the node advertises more CPU than it has
		cost := t.Request[CPU] + n.amplificationCost(t.cpus)
		room := n.Allocatable[CPU] - n.Requested[CPU] - n.amplificationCost(n.exclusiveCPUs)
		if cost > room {
			return unschedulable.New("Insufficient amplified cpu", "the pod costs %dm at ratio %v and %dm is free",
				cost, n.Policy.cpuRatio, max(room, 0))
		}
	}
	if t.cpus == 0 {
		return nil
	}
	// The CPUs that the kubelet has pinned are known only from the node agent's (koordlet's) report, which would not
	// change in time after a preemption.
	reject := unschedulable.New
	if t.byKubelet {
		reject = unschedulable.Unresolvable
	}
	fullCores := t.required && t.bind == extension.BindFullPCPUs
	switch {
	case fullCores && n.Topology.uniform && t.cpus%n.Topology.threadsPerCore != 0:
		return unschedulable.Unresolvable("node(s) had cores that do not add up to the pod's CPUs",
			"FullPCPUs is required, and %d is not a multiple of %d threads per core", t.cpus, n.Topology.threadsPerCore)
	case t.byKubelet && !t.required:
		return nil // allocatable already leaves out what the kubelet keeps
	case t.cpus > int(n.freeCPUs.cpus):
		return reject(reasonCPUs, "the pod needs %d CPUs of its own and %d are free", t.cpus, n.freeCPUs.cpus)
	case t.cpus >= n.sharedPoolSize && !t.byKubelet:
		return reject(reasonCPUs, "the pod needs %d CPUs of its own and one of the %d left must stay shared", t.cpus, n.sharedPoolSize)
	case !t.required || n.freeCPUs.satisfies(t.cpus, bindRule{t.bind, strict}, n.Topology.threadsPerCore):
		return nil
	case fullCores:
		return reject(reasonCPUs, "the pod needs %d CPUs in whole cores and free whole cores hold %d",
			t.cpus, n.freeCPUs.wholeCPUs())
	default:
		return reject(reasonCPUs, "the pod needs %d CPUs on distinct cores and %d cores have one free",
			t.cpus, n.freeCPUs.cores)
	}
}

// AllocateCounted is Allocate for a pod whose request Machine.Requested already includes.
func (n *Node) AllocateCounted(d *Demand, options *Options) (Placed, *unschedulable.Reason) {
	without := *n
	without.Requested[CPU] -= d.Request[CPU]
	return without.Allocate(d, options)
}
