package policy

import (
	"fmt"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/hooks"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

const featureHostApps setting.Feature = "HostApplications"

// HostApplications gives each host application (a process outside Kubernetes that the NodeSLO lists) the CPUs that a
// pod of its extension.QoSClass would get without exclusive CPUs.
func HostApplications(in Input) (d Decision) {
	for _, app := range in.HostApps {
		if app.Cgroup == "" {
			d.Conditions = append(d.Conditions, sample.Condition{
				Type: string(featureHostApps), Reason: "NotRunning", Message: fmt.Sprintf("%q has no cgroup", app.Name),
			})
			continue
		}
		base := setting.Setting{Key: setting.Key{Cgroup: app.Cgroup}, Feature: featureHostApps, MustExist: true}
		// This setting makes the feature's condition report a missing cgroup. For a systemd unit it also enables the
		// cpu and cpuset controllers.
		present := base
		present.Control, present.Item, present.Value = setting.JournalOnly, "application", setting.Yes
		present.Reason = fmt.Sprintf("is the cgroup of host application %q", app.Name)
		if app.Spec.SystemdUnit != "" {
			present.Control, present.Item = setting.Attach, ""
		}
		d.add(present)

		if app.QoS == extension.QoSNone {
			continue
		}
		cpus, reason := hooks.CPUsOf(&in.NodeInfo, &hooks.Pod{QoS: app.QoS})
		if !cpus.IsEmpty() && !cpus.Equals(in.NodeInfo.CPUs) {
			base.Control, base.Value, base.Reason = setting.CPUs, cpus.String(), reason
			d.add(base)
		}
	}
	return d
}
