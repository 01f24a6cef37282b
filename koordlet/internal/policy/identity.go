package policy

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/apis/podqos"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

const (
	featureIdentity setting.Feature = "GroupIdentity"

	// hostServiceSharesPerCPU is the weight of a latency-sensitive process outside Kubernetes: ten times what the
	// kubelet gives kubepods.
	hostServiceSharesPerCPU = 10 * 1024
	maxShares               = 262_144 // the kernel's maximum
)

// GroupIdentity makes batch work yield the CPU to services (pods that are not batch). Batch is class BE (best
// effort). Services are LS (latency-sensitive), or LSR and LSE, which also have CPUs reserved for them.
//
// The kubelet's minimal weight on besteffort already ranks batch under Guaranteed and Burstable pods. Anolis (Alibaba's
// Linux) kernels add cpu.bvt_warp_ns, the "group identity": a rank from -1 to 2, of which the higher preempts the
// lower. On others, cpu.idle makes a CPU that runs only batch count as idle for a waking service.
//
// cpu.idle goes on containers, since the levels above are the kubelet's. The kubelet exits at start-up if besteffort
// refuses a weight. From 1.36 it reports a pod's weight as a request: 3m for an idle pod on cgroup v1, and trillions of
// cores on v2 before Linux 6.12.
func GroupIdentity(in Input) (d Decision) {
	ranks := identityRanks{in: in, byIdentity: in.SLO.ResourceQOSStrategy.Policies.CPUPolicy != slo.CPUQOSCoreSched}
	useBVT := in.Kernel.GroupIdentity && ranks.byIdentity
	set := func(control setting.Control, p cgroup.Path, value, restoreTo string, qos extension.QoSClass) {
		d.add(setting.Setting{
			Key: setting.Key{Control: control, Cgroup: p}, Value: value, RestoreTo: restoreTo,
			Feature: featureIdentity, Reason: fmt.Sprintf("ranks as %s", qos),
		})
	}
	if useBVT && in.CgroupLayout.Kubepods != "" && (ranks.of(extension.QoSLS) != 0 || ranks.of(extension.QoSBE) != 0) {
		set(setting.CPUIdentity, in.CgroupLayout.Class(corev1.PodQOSBurstable),
			setting.Number(ranks.of(extension.QoSLS)), "0", extension.QoSLS)
		set(setting.CPUIdentity, in.CgroupLayout.Class(corev1.PodQOSBestEffort),
			setting.Number(ranks.of(extension.QoSBE)), "0", extension.QoSBE)
	}

	var limitations []string
	for _, pod := range in.RunningPods() {
		qos := pod.Info.QoS
		rank := ranks.of(qos)
		if qos == extension.QoSLS {
			var err error
			rank, err = podqos.GroupIdentity(pod.Annotations, rank)
			d.warn(pod, err)
		}
		if useBVT && (rank != 0 || len(d.Settings) > 0) {
			set(setting.CPUIdentity, pod.Cgroup, setting.Number(rank), "0", qos)
		}
		// An idle cgroup refuses the weight that the runtime writes at each update, which then fails. The kubelet
		// updates a container when it is resized and, under its static CPU manager, whenever the shared CPUs change.
		switch {
		case !ranks.idle(qos, rank, useBVT) || pod.Info.Resizing:
		case in.NodeInfo.KubeletOwnsCPUs:
			limitations = []string{
				"pods yield by weight alone, because the kubelet's static CPU manager could not move an idle container",
			}
		default:
			for _, container := range pod.Containers {
				set(setting.CPUIdle, container.Cgroup, setting.Idle,
					setting.NotIdle(pod.Info.Containers[container.Name].KubeletValues().Shares), qos)
			}
		}
	}

	for _, app := range in.RunningHostApps() {
		rank := ranks.of(app.QoS)
		switch {
		case app.QoS == extension.QoSNone:
		case useBVT && rank != 0:
			set(setting.CPUIdentity, app.Cgroup, setting.Number(rank), "", app.QoS)
		case ranks.idle(app.QoS, rank, useBVT):
			p := idleLevel(app)
			set(setting.CPUIdle, p, setting.Idle, "", app.QoS)
			if !p.Parent().Contains(in.CgroupLayout.Kubepods) && !in.CgroupLayout.Kubepods.Contains(p) {
				limitations = append(limitations,
					fmt.Sprintf("%q yields only within %s; put it in a top-level slice and name that",
						app.Name, p.Parent()))
			}
		case rank > 0 && in.CgroupLayout.Kubepods != "" && !in.CgroupLayout.Kubepods.Contains(app.Cgroup):
			// Outside kubepods, batch competes with the whole weight of kubepods behind it.
			branch := branchBeside(in.CgroupLayout.Kubepods, app.Cgroup)
			if slices.ContainsFunc(in.RunningHostApps(), func(other inventory.HostApp) bool {
				return other.QoS == extension.QoSBE && branch.Contains(other.Cgroup)
			}) {
				limitations = append(limitations,
					fmt.Sprintf("%q does not outrank batch pods, because a BE application shares %s", app.Name, branch))
				continue
			}
			set(setting.CPUShares, branch,
				setting.Number(min(in.NodeInfo.CPUs.Size()*hostServiceSharesPerCPU, maxShares)), "", app.QoS)
		}
	}

	switch {
	case len(limitations) > 0:
		d.Conditions = []sample.Condition{
			{Type: string(featureIdentity), Reason: "Partial", Message: strings.Join(limitations, "; ")},
		}
	case useBVT && len(d.Settings) > 0:
		d.add(setting.Setting{
			Key: setting.Key{Control: setting.Sysctl, Item: "kernel/sched_group_identity_enabled"}, Value: "1",
			Reason: "cpu.bvt_warp_ns is in use", // older vendor kernels have no such switch, which is not a failure
		})
	case len(d.Settings) > 0:
		d.Conditions = []sample.Condition{{Type: string(featureIdentity), Available: true, Reason: "CPUIdle"}}
	}
	return d
}

type identityRanks struct {
	in         Input
	byIdentity bool
}

// of returns a class's group identity, which is 0 where that is off.
func (r identityRanks) of(qos extension.QoSClass) int64 {
	if config := r.in.Class(qos).CPUQOS; *config.Enable && r.byIdentity {
		return *config.GroupIdentity
	}
	return 0
}

// idle reports whether a class gets cpu.idle: because schedIdle is set, or as the substitute for a group identity below
// the services'.
func (r identityRanks) idle(qos extension.QoSClass, rank int64, useBVT bool) bool {
	if config := r.in.Class(qos).CPUQOS; *config.Enable && *config.SchedIdle == 1 {
		return true
	}
	outranked := qos == extension.QoSBE && rank < max(r.of(extension.QoSLS), r.of(extension.QoSLSR))
	return !useBVT && (rank < 0 || outranked)
}

// idleLevel returns the highest cgroup known to contain only batch work, because cpu.idle ranks among siblings alone.
func idleLevel(app inventory.HostApp) cgroup.Path {
	if app.QoS == extension.QoSBE && app.Spec.CgroupPath == nil && app.Spec.SystemdUnit == "" {
		return app.Cgroup.Parent() // the default parent of BE applications, host-best-effort
	}
	return app.Cgroup
}

// branchBeside returns the highest cgroup that contains p and not kubepods.
func branchBeside(kubepods, p cgroup.Path) cgroup.Path {
	for !p.Parent().Contains(kubepods) {
		p = p.Parent()
	}
	return p
}
