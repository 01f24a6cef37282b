package policy

import (
	"fmt"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/apis/podqos"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

const featureCoreScheduling setting.Feature = "CoreScheduling"

// CoreScheduling keeps batch work (extension.QoSBE) and services (all other pods) from running on the two hardware
// threads of one core at the same instant. Only processes of one group may share a core.
func CoreScheduling(in Input) (d Decision) {
	if in.SLO.ResourceQOSStrategy.Policies.CPUPolicy != slo.CPUQOSCoreSched {
		return d
	}
	join := func(qos extension.QoSClass, group string, cgroups ...cgroup.Path) {
		config := in.Class(qos).CPUQOS
		if !*config.Enable || qos == extension.QoSSystem || qos == extension.QoSNone {
			return
		}
		// The group's prefix comes from the QoS class, so no label can put a batch pod in a service's group. A class
		// with coreExpeller turned off accepts sharing a core with batch work.
		prefix := "service"
		if qos == extension.QoSBE || !*config.CoreExpeller {
			prefix = "batch"
		}
		for _, p := range cgroups {
			d.add(setting.Setting{
				Key:   setting.Key{Control: setting.CoreSchedGroup, Cgroup: p},
				Value: prefix + "/" + group, RestoreTo: setting.NoGroup,
				Feature: featureCoreScheduling, Reason: fmt.Sprintf("is %s, in core group %q", qos, group),
			})
		}
	}
	for _, pod := range in.RunningPods() {
		group, policy, err := podqos.CoreScheduling(pod.Labels)
		d.warn(pod, err)
		switch {
		case policy == podqos.CoreExclusive:
			group = "pod/" + string(pod.UID)
		case policy == podqos.CoreNone && pod.Info.QoS != extension.QoSBE:
			continue
		case policy == podqos.CoreNone:
			d.warn(pod, fmt.Errorf("label %s: a BE pod cannot leave core scheduling; remove the label",
				podqos.LabelCorePolicy))
		}
		join(pod.Info.QoS, group, pod.LeafCgroups()...)
	}
	for _, app := range in.RunningHostApps() {
		join(app.QoS, "", app.Cgroup)
	}
	return d
}
