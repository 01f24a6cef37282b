package contention

import (
	"slices"

	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/collect/kubelet"
	"headroom.dev/headroom/koordlet/internal/collect/nodepressure"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/policy"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

const (
	featurePIDCap setting.Feature = "BatchPIDCap"

	// pidBurst is how many threads any batch pod may start between two readings, if the node can spare them. A fork that
	// fails can end a job, so on a node with few PIDs the pods' shares overlap.
	pidBurst = 4096
)

// PIDCap sets pids.max on batch pods, so that their forks fail before the node reaches the kubelet's pid.available
// threshold or the limit on kubepods. The zero value is ready to use.
type PIDCap struct{ caps map[cgroup.Path]int64 }

// Decide is a policy.Policy.
func (p *PIDCap) Decide(in policy.Input) (d policy.Decision) {
	previous := p.caps
	p.caps = nil
	if !in.ThresholdsEnabled() {
		return d
	}
	d.EverySample = true
	found := slices.IndexFunc(in.NodePressure.Signals, func(s nodepressure.Signal) bool { return s.Name == kubelet.SignalPIDs })
	condition := sample.Condition{Type: string(featurePIDCap)}
	switch {
	case found < 0:
		condition.Reason, condition.Message = "Unmeasured", "the node's PIDs have not been read"
	case !in.KubeletConfig.Known():
		condition.Reason = "KubeletConfigUnknown"
		condition.Message = "the kubelet's configuration was not found, so a cap might raise its podPidsLimit"
	default:
		condition.Available, condition.Reason = true, "InForce"
	}
	d.Conditions = []sample.Condition{condition}
	if !condition.Available {
		return d
	}

	signal := in.NodePressure.Signals[found]
	cgroups := pidCgroupsOf(in, signal)
	count := int64(max(len(cgroups), 1))
	// The caps lie half a margin past the point of eviction, so a pod that stays at its cap is evicted.
	spare := signal.Available - signal.Threshold - signal.Margin/2
	// However few are left, each keeps some for its probes and its exit.
	minShare := signal.Margin/(4*count) + 1
	share := max(spare/count, min(spare, pidBurst), minShare)
	p.caps = make(map[cgroup.Path]int64, len(cgroups))
	for _, c := range cgroups {
		limit := followTarget(previous[c.cgroup], c.current+share, min(share, signal.Margin)/4)
		if spare < minShare && previous[c.cgroup] > 0 {
			limit = min(limit, previous[c.cgroup])
		}
		if c.limit > 0 && c.limit <= limit {
			continue
		}
		p.caps[c.cgroup] = limit
		d.Settings = append(d.Settings, setting.Setting{
			Key: setting.Key{Control: setting.PIDsMax, Cgroup: c.cgroup}, Value: setting.Number(limit),
			Feature: featurePIDCap, Reason: "must leave PIDs for the services", ChangesOften: true, Transient: true,
		})
	}
	return d
}

// pidCgroup is a batch pod or host application. limit is the kubelet's, and 0 or less for none.
type pidCgroup struct {
	cgroup         cgroup.Path
	current, limit int64
}

func pidCgroupsOf(in policy.Input, signal nodepressure.Signal) (cgroups []pidCgroup) {
	for _, pod := range in.Pods {
		if pod.Cgroup != "" && isCapped(pod) {
			cgroups = append(cgroups, pidCgroup{pod.Cgroup, signal.Pods[pod.Info.UID], in.KubeletConfig.PodPidsLimit})
		}
	}
	for _, app := range cappedHostApps(in) {
		if current, counted := signal.HostApps[app.Name]; counted {
			cgroups = append(cgroups, pidCgroup{cgroup: app.Cgroup, current: current})
		}
	}
	return cgroups
}
