package policy

import (
	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

const featureRanking setting.Feature = "CPURanking"

// CPURanking lets a waking thread of a service (a pod that is not batch) find a CPU that runs only batch, however busy
// the node is, by turning SIS_UTIL off while batch runs. Its condition names the strongest means that the node has.
func CPURanking(in Input) (d Decision) {
	if !in.ThresholdsEnabled() {
		return d
	}
	condition := sample.Condition{Type: string(featureRanking), Available: true}
	switch {
	case !*in.Class(extension.QoSBE).CPUQOS.Enable:
		condition.Reason, condition.Message = "Weight", "batch has the lowest CPU weight; beClass.cpuQOS is off"
	case in.Kernel.GroupIdentity:
		condition.Reason, condition.Message = "GroupIdentity", "batch ranks last by cpu.bvt_warp_ns"
	case !in.Kernel.CPUIdle:
		condition.Reason, condition.Message = "Weight", "batch has the lowest CPU weight; cpu.idle takes Linux 5.15"
	case in.NodeInfo.KubeletOwnsCPUs:
		condition.Reason = "Weight"
		condition.Message = "batch has the lowest CPU weight; the kubelet's static CPU manager rules out cpu.idle"
	case in.Kernel.SISUtilControl == "":
		condition.Reason = "IdleAndFreeCores"
		condition.Message = "batch has cpu.idle, and whole cores are kept free of it when services wait; " +
			"SIS_UTIL cannot be turned off, which takes Linux 6.0, debugfs and no kernel lockdown"
	default:
		condition.Reason = "IdleAndSearch"
		condition.Message = "batch has cpu.idle, and SIS_UTIL is off while it runs, so that services search for its CPUs"
		if in.HasBatch() {
			d.add(sisUtilOff(in.Kernel.SISUtilControl))
		}
	}
	d.Conditions = []sample.Condition{condition}
	return d
}

func sisUtilOff(control setting.Control) setting.Setting {
	s := setting.Setting{
		Key: setting.Key{Control: control, Item: setting.SISUtilFeature}, Value: "false",
		Feature: featureRanking, Reason: "batch runs, and its CPUs must count as idle",
	}
	if control == setting.Sysctl {
		s.Item, s.Value = setting.SISUtilSysctl, "0"
	}
	return s
}
