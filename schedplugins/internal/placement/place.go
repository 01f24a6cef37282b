package placement

import (
	"slices"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/schedplugins/internal/refusal"
)

// Options are a profile's settings. The zero value scores nothing and prefers whole cores.
type Options struct {
	DefaultBind extension.CPUBindPolicy
	// Scoring ranks nodes, and NUMAScoring the NUMA nodes of one.
	Scoring, NUMAScoring Scoring
	DeviceScoring        DeviceScoring
	// DevicesAnywhere frees devices from the NUMA policy.
	DevicesAnywhere bool
}

// plan is a fit: everything but the names of the CPUs.
type plan struct {
	// zones is empty under no NUMA policy. counts, by zone, is the pod's own CPUs in each.
	zones   zones
	counts  []int
	devices choice
}

// Fit says why a demand cannot be met, or returns nil.
func (n *Node) Fit(d *Demand, options *Options) *refusal.Refusal {
	var t terms
	_, refused := n.plan(&t, d, options)
	return refused
}

// Placed is the outcome of Allocate.
type Placed struct {
	Allocation
	// Bind is the policy by which the CPUs were chosen.
	Bind extension.CPUBindPolicy
	// ByKubelet means that the pod's own CPUs are left to the kubelet's static CPU manager.
	ByKubelet bool
}

// Allocate meets a demand. It succeeds whenever Fit does.
func (n *Node) Allocate(d *Demand, options *Options) (Placed, *refusal.Refusal) {
	var t terms
	p, refused := n.plan(&t, d, options)
	if refused != nil {
		return Placed{}, refused
	}
	placed := Placed{Allocation: Allocation{Devices: n.sharesOf(p.devices)}, ByKubelet: t.byKubelet && t.Pins}
	if t.byKubelet {
		return placed, nil
	}
	if p.zones != 0 {
		placed.NUMA, placed.NUMAExclusive = n.split(&t, p), d.NUMA.SingleNUMANodeExclusive
	}
	if t.cpus > 0 {
		placed.CPUs, placed.Bind, placed.Exclusive = n.nameCPUs(&t, p), t.bind, t.exclusive
	}
	return placed, nil
}

func (n *Node) nameCPUs(t *terms, p plan) (cpus []int) {
	if p.zones == 0 {
		cpus = n.takeCPUs(t.cpus, t, n.attemptsAnywhere(t, n.zonesOf(p.devices)))
	}
	for z := range p.zones.each {
		attempts := []attempt{{1 << z, exactly}, {1 << z, nearly}, {1 << z, loosely}}
		if t.required {
			attempts = attempts[:1]
		}
		cpus = append(cpus, n.takeCPUs(p.counts[z], t, attempts)...)
	}
	slices.Sort(cpus)
	return cpus
}

func (n *Node) plan(t *terms, d *Demand, options *Options) (plan, *refusal.Refusal) {
	if refused := n.settle(t, d, options); refused != nil {
		return plan{}, refused
	}
	if refused := n.checkCPUs(t); refused != nil {
		return plan{}, refused
	}
	search, refused := n.searchDevices(t)
	if refused != nil {
		return plan{}, refused
	}
	anywhere, found := search.choose(everywhere)
	if !found {
		return plan{}, search.refuseScope()
	}
	if t.numa == extension.NUMANone || search == nil && n.counted(t.Request) == (Amounts{}) {
		return plan{devices: anywhere}, nil
	}
	if p, found := n.align(t, search); found {
		return p, nil
	}
	if t.numa == extension.NUMABestEffort {
		return plan{devices: anywhere}, nil
	}
	return plan{}, n.refuseAlignment(t)
}

const reasonCPUs = "node(s) had too few free CPUs"

// checkCPUs checks the node as a whole.
func (n *Node) checkCPUs(t *terms) *refusal.Refusal {
	if n.Rules.cpuRatio > 1 && t.Request[CPU] > 0 {
		cost, room := t.Request[CPU]+n.surcharge(t.cpus), n.Allocatable[CPU]-n.Requested[CPU]-n.surcharge(n.bound)
		if cost > room {
			return refusal.ForNow("Insufficient amplified cpu", "the pod costs %dm at ratio %v and %dm is free", cost, n.Rules.cpuRatio, max(room, 0))
		}
	}
	if t.cpus == 0 {
		return nil
	}
	// The kubelet's CPUs are known only from the koordlet's report, which no preemption would change in time.
	refuse := refusal.ForNow
	if t.byKubelet {
		refuse = refusal.Final
	}
	fullCores := t.required && t.bind == extension.BindFullPCPUs
	switch {
	case fullCores && n.Topology.uniform && t.cpus%n.Topology.widest != 0:
		return refusal.Final("node(s) had cores that do not add up to the pod's CPUs",
			"FullPCPUs is required, and %d is not a multiple of %d threads per core", t.cpus, n.Topology.widest)
	case t.byKubelet && !t.required:
		return nil // allocatable already leaves out what the kubelet keeps
	case t.cpus > int(n.stock.cpus):
		return refuse(reasonCPUs, "the pod needs %d CPUs of its own and %d are free", t.cpus, n.stock.cpus)
	case t.cpus >= n.shared && !t.byKubelet:
		return refuse(reasonCPUs, "the pod needs %d CPUs of its own and one of the %d left must stay shared", t.cpus, n.shared)
	case !t.required || n.stock.offers(t.cpus, binding{t.bind, exactly}, n.Topology.widest):
		return nil
	case fullCores:
		return refuse(reasonCPUs, "the pod needs %d CPUs in whole cores and free whole cores hold %d", t.cpus, n.stock.wholeCPUs())
	default:
		return refuse(reasonCPUs, "the pod needs %d CPUs on distinct cores and %d cores have one free", t.cpus, n.stock.cores)
	}
}

// Owe is Allocate for a pod whose request Machine.Requested already includes.
func (n *Node) Owe(d *Demand, options *Options) (Placed, *refusal.Refusal) {
	without := *n
	without.Requested[CPU] -= d.Request[CPU]
	return without.Allocate(d, options)
}
