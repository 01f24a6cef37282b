// Package protect decides how much batch work the node's services can bear: the CPU that batch
// may use, which batch pod is harming a service, and what to evict or reclaim.
//
// It reads only its input and its own history, and changes nothing. Package guard acts on its verdicts.
package protect

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	tasks "headroom.dev/headroom/apis/tasks/v1alpha1"
	"headroom.dev/headroom/koordlet/internal/collect/nodepressure"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/policy"
)

// Outside is what is known besides the snapshot and the sample.
type Outside struct {
	// Tasks holds each plugin's tasks.
	Tasks map[string][]tasks.Task
	// Evicted holds when each eviction was accepted, and Refused those refused lately.
	Evicted map[VictimID]time.Time
	Refused map[VictimID]bool
	// Pending means that an eviction has had no answer yet.
	Pending bool
	// Signals are the node's disk space, inodes and PIDs.
	Signals []nodepressure.Signal
	// Swap says that anonymous memory can be reclaimed.
	Swap bool
}

// Verdict is one decision. Its actions are listed once; its settings for as long as they hold.
type Verdict struct {
	policy.Decision
	// Allowance is the cores that batch may use, and Limit what holds it there.
	Allowance float64
	Limit     Limit
	// Pressure is the worst waiting that batch adds to a service, where 1 is the target.
	Pressure float64

	Evictions []Eviction
	Reclaims  []Reclaim
	Findings  []slo.Interference
	// NeedsMemory asks for each pod's memory in the next sample, and Soon for that sample at once.
	NeedsMemory, Soon bool
}

// Limit names what sets the allowance.
type Limit string

const (
	LimitThreshold Limit = "threshold"
	LimitPressure  Limit = "pressure"
	// LimitUnmeasured means that the sample is missing or stale, for which batch pays.
	LimitUnmeasured Limit = "unmeasured"
)

// Protector keeps the history. Its zero value is ready, and it is for one goroutine.
type Protector struct {
	previous *sample.Sample
	// ramp is the threshold's budget, risen to no faster than it may.
	ramp         float64
	pressure     controller
	interference detector
	evictor      evictor
	reclaimer    reclaimer
}

// Decide takes one step for each new sample. With the same sample again it only restates its settings.
func (p *Protector) Decide(in policy.Input, outside Outside) (v Verdict) {
	config := in.SLO.ResourceUsedThresholdWithBE
	if !*config.Enable {
		*p = Protector{}
		return v
	}
	v.Live = true
	load, measured := loadOf(in)
	if !measured {
		p.previous = nil
		v.Allowance, v.Limit = floorOf(in, outside), LimitUnmeasured
		v.Settings = append(suppress(in, outside, v.Allowance, v.Allowance, nil), p.evictor.fenceSettings(in)...)
		return v
	}

	p.evictor.roster.update(in)
	floor := floorOf(in, outside)
	stepped := in.Sample != p.previous
	if stepped {
		elapsed, budget := sample.Period, max(load.budget(in), floor)
		if p.previous == nil {
			p.ramp = budget
		} else {
			elapsed = in.Sample.At.Sub(p.previous.At)
		}
		p.ramp = min(budget, p.ramp+rampPerSecond*load.capacity*elapsed.Seconds())
		p.step(in, load, floor, elapsed, &v)
		v.Reclaims = p.reclaimer.step(in, outside.Swap, elapsed)
		p.previous = in.Sample
	}
	v.Allowance, v.Limit, v.Pressure = max(p.ramp, floor), LimitThreshold, p.pressure.excess
	if p.pressure.limiting && p.pressure.cores < v.Allowance {
		v.Allowance, v.Limit = max(p.pressure.cores, floor), LimitPressure
	}
	if stepped {
		p.evictor.step(in, outside, load, realLimit(in, v.Allowance, p.ramp), p.interference.persistent(config.Interference), &v)
	}
	v.Settings = append(suppress(in, outside, max(p.ramp, floor), v.Allowance, p.interference.throttled()), p.evictor.fenceSettings(in)...)
	v.Conditions = append(v.Conditions, conditionsOf(in)...)
	v.Warnings = p.evictor.roster.warnings
	return v
}

func (p *Protector) step(in policy.Input, load load, floor float64, elapsed time.Duration, v *Verdict) {
	config := in.SLO.ResourceUsedThresholdWithBE
	readings := readingsOf(in, p.previous)
	if *config.Interference.Enable {
		v.Findings = p.interference.step(in, readings)
	} else {
		p.interference = detector{}
	}
	if *config.Pressure.Enable {
		// An experiment needs everything else to stand still.
		p.pressure.step(readings, config.Pressure, load, floor, p.ramp, elapsed, p.interference.trial != nil)
	} else {
		p.pressure = controller{}
	}
}

// conditionsOf names what is switched on and cannot work on this node.
func conditionsOf(in policy.Input) (conditions []sample.Capability) {
	config := in.SLO.ResourceUsedThresholdWithBE
	// Without batch it has no setting to be known by.
	conditions = []sample.Capability{{Type: string(featureSuppression), Available: true, Reason: "InForce"}}
	stall := in.Sample.AllPods.Pressure.CPU
	for name, on := range map[string]bool{"PressureControl": *config.Pressure.Enable, "InterferenceDetection": *config.Interference.Enable} {
		if on && (stall == nil || stall.Full == nil) {
			conditions = append(conditions, sample.Capability{Type: name, Reason: "Unsupported", Message: "pods have no CPU pressure to go by; that takes PSI and Linux 5.13"})
		} else if on {
			conditions = append(conditions, sample.Capability{Type: name, Available: true, Reason: "InForce"})
		}
	}
	if *config.ColdReclaim.Enable {
		condition := sample.Capability{Type: "ColdReclaim", Available: true, Reason: "InForce"}
		if !in.Kernel.MemoryReclaim {
			condition = sample.Capability{Type: condition.Type, Reason: "Unsupported", Message: "memory.reclaim takes cgroup v2 and Linux 5.19"}
		} else if in.Sample.Node.Cold == nil {
			condition = sample.Capability{Type: condition.Type, Reason: "NoColdMemory", Message: "cold memory is not measured; see that condition"}
		}
		conditions = append(conditions, condition)
	}
	return conditions
}

// coresOf returns a pod's CPU use, 0 if unknown.
func coresOf(s *sample.Sample, uid types.UID) float64 {
	if pod := s.Pod(uid); pod != nil && pod.CPU != nil {
		return pod.CPU.Cores
	}
	return 0
}
