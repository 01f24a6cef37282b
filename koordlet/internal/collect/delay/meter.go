// Package delay works out how much of each service's waiting is due to batch. A service is a pod that is not batch.
//
// Waits for a CPU are traced with eBPF where the kernel allows it. Stalls on memory and I/O, and waits for a CPU
// elsewhere, are estimated from the pod's pressure (PSI).
package delay

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/apis/extension"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
)

// Meter adds the services' delay to each sample. It is not safe for concurrent use.
type Meter struct {
	mount   cgroup.Mount
	tracing tracing

	snapshot *inventory.Snapshot
	terms    []inventory.BatchTerm
	// batchCgroups are those of the batch pods and host applications.
	batchCgroups []cgroup.Path
	services     map[types.UID]*service

	sampledAt          time.Time
	memoryUse, diskUse history
}

type service struct {
	pod             *inventory.Pod
	limits          *ownLimits
	cpu, memory, io account
}

// New returns a Meter that reads the kernel's BTF under sysRoot, unless useEBPF is false.
func New(mount cgroup.Mount, sysRoot string, useEBPF bool) *Meter {
	return &Meter{mount: mount, tracing: tracing{attach: attacher(mount, sysRoot, useEBPF)}}
}

// Measure fills in the BatchDelay of each service in a sample that has not been published yet, and adds the condition
// that says how it is measured.
func (m *Meter) Measure(snapshot *inventory.Snapshot, s *sample.Sample) {
	if snapshot != m.snapshot {
		m.update(snapshot, s.At)
	}
	var batch batchUsage
	if len(m.batchCgroups) > 0 {
		batch = batchUsageOf(m.terms, s)
	}
	if batch.cores >= activeCores {
		m.tracing.wantedAt = s.At
	}
	m.tracing.step(snapshot, s.At)
	m.memoryUse.add(s.At, batch.memoryWeight(snapshot, s))
	m.diskUse.add(s.At, batch.diskActivity())

	elapsed := s.At.Sub(m.sampledAt)
	m.sampledAt = s.At
	for i := range s.Pods {
		if service := m.services[s.Pods[i].UID]; service != nil {
			s.Pods[i].BatchDelay = sample.BatchDelay{
				CPU:    m.cpuDelay(service, &s.Pods[i], s, batch, elapsed),
				Memory: m.memoryDelay(service, &s.Pods[i], s.At),
				IO:     m.ioDelay(service, &s.Pods[i], s, batch),
			}
		}
	}
	s.Conditions = append(s.Conditions, m.condition(s))
}

func (m *Meter) update(snapshot *inventory.Snapshot, now time.Time) {
	services := make(map[types.UID]*service, len(snapshot.Pods))
	var batchCgroups []cgroup.Path
	for _, pod := range snapshot.Pods {
		if pod.Cgroup == "" {
			continue
		}
		if pod.Info.QoS == extension.QoSBE {
			batchCgroups = append(batchCgroups, pod.Cgroup)
			continue
		}
		s := m.services[pod.Info.UID]
		if s == nil {
			s = &service{}
		}
		s.pod = pod
		s.limits = nil
		services[pod.Info.UID] = s
	}
	for _, app := range snapshot.HostApps {
		if app.Cgroup != "" && app.QoS == extension.QoSBE {
			batchCgroups = append(batchCgroups, app.Cgroup)
		}
	}
	// Tracing starts with a batch pod's cgroup, ahead of its first instruction.
	if slices.ContainsFunc(batchCgroups, func(p cgroup.Path) bool { return !slices.Contains(m.batchCgroups, p) }) {
		m.tracing.wantedAt = now
	}
	m.snapshot = snapshot
	m.terms = snapshot.BatchTerms()
	m.batchCgroups = batchCgroups
	m.services = services
}

func (m *Meter) cpuDelay(
	service *service, pod *sample.Pod, s *sample.Sample, batch batchUsage, elapsed time.Duration,
) *sample.Delay {
	var cores float64
	if pod.CPU != nil {
		cores = pod.CPU.Cores
	}
	if m.tracing.err == nil {
		waited := m.tracing.delay(service.pod.Cgroup)
		var share float64
		if elapsed > 0 {
			share = min(waited.Seconds()/elapsed.Seconds()/max(cores, 1), 1)
		}
		service.cpu.stall = nil
		return service.cpu.add(share, waited, true)
	}

	stall := pod.Pressure.CPU
	line := someStalled
	_, exclusive := m.snapshot.NodeInfo.Pools.Exclusive[pod.UID]
	if exclusive || (m.snapshot.NodeInfo.KubeletOwnsCPUs && service.pod.Info.KubernetesQoS == corev1.PodQOSGuaranteed) {
		// Its threads would wait behind each other on its own CPUs, whatever runs on the others.
		line = allStalled
	}
	return service.cpu.estimate(stall, line, s.At, func(time.Duration) cause {
		if pod.Throttling != nil && pod.Throttling.Ratio > 0 {
			return cause{}
		}
		return cause{weight: batch.cpuWeight(float64(s.CPUs) - cores), batchQuiet: batch.cores < activeCores}
	})
}

func (m *Meter) memoryDelay(service *service, pod *sample.Pod, now time.Time) *sample.Delay {
	return service.memory.estimate(pod.Pressure.Memory, someStalled, now, func(window time.Duration) cause {
		c := m.memoryUse.causeOver(now, window)
		if c.weight > 0 && pod.Pressure.Memory.Some.Share > 0 && m.limitsOf(service).memoryReached(pod) {
			return cause{}
		}
		return c
	})
}

func (m *Meter) ioDelay(service *service, pod *sample.Pod, s *sample.Sample, batch batchUsage) *sample.Delay {
	return service.io.estimate(pod.Pressure.IO, someStalled, s.At, func(window time.Duration) cause {
		c := m.diskUse.causeOver(s.At, window)
		if c.weight == 0 || pod.Pressure.IO.Some.Share == 0 {
			return c
		}
		if m.limitsOf(service).disk {
			return cause{}
		}
		// cgroup v1 charges buffered writes to no pod.
		if m.mount.Version() == cgroup.V2 {
			c.weight *= batch.diskWeight(s.Node.Disk, pod.Disk)
		}
		return c
	})
}

// limitsOf reads a service's limits at most once for each snapshot, and only when batch is about to be blamed.
func (m *Meter) limitsOf(service *service) *ownLimits {
	if service.limits == nil {
		service.limits = readLimits(m.mount, service.pod)
	}
	return service.limits
}

func (m *Meter) condition(s *sample.Sample) sample.Condition {
	hasPressure := slices.ContainsFunc(s.Conditions, func(c sample.Condition) bool {
		return c.Type == slo.ConditionPodPressure && c.Available
	})
	c := sample.Condition{Type: slo.ConditionBatchDelay, Available: true}
	switch {
	case m.tracing.err == nil && hasPressure:
		c.Reason = slo.ReasonEBPF
		c.Message = "waits for a CPU are traced with eBPF; stalls on memory and I/O are estimated from PSI"
	case m.tracing.err == nil:
		c.Reason = slo.ReasonEBPF
		c.Message = "waits for a CPU are traced with eBPF; stalls on memory and I/O are not measured, as pods have no PSI"
	case hasPressure:
		c.Reason = slo.ReasonPSI
		c.Message = fmt.Sprintf("all delay is estimated from PSI, as there is no eBPF: %v", m.tracing.err)
	default:
		c.Available = false
		c.Reason = "Unsupported"
		c.Message = fmt.Sprintf("pods have no PSI, and there is no eBPF: %v", m.tracing.err)
	}
	return c
}

// Close stops tracing.
func (m *Meter) Close() { m.tracing.detach() }
