package policy

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/apis/podqos"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

const featureDisk setting.Feature = "DiskQoS"

// DiskQoS weighs and limits each QoS class's usage of the disks that the NodeSLO lists for it, and each pod's usage of
// those in its annotation.
func DiskQoS(in Input) (d Decision) {
	if root := in.SLO.ResourceQOSStrategy.CgroupRoot.BlkIOQOS; *root.Enable {
		for _, block := range root.Blocks {
			d.add(diskCost(block)...)
		}
	}
	limits := diskLimits{index: map[setting.Key]int{}}
	for _, qos := range []extension.QoSClass{extension.QoSLSR, extension.QoSLS, extension.QoSBE, extension.QoSSystem} {
		config := in.Class(qos).BlkIOQOS
		if !*config.Enable {
			continue
		}
		roots, leaves := classCgroups(in, qos)
		if in.Kernel.HierarchicalIOLimits {
			leaves = roots
		}
		for _, block := range config.Blocks {
			disk, reason := diskOf(block), fmt.Sprintf("is in class %s", qos)
			limits.share(leaves, disk, block.IOCfg, reason)
			d.add(diskWeights(roots, disk, block.IOCfg, reason)...)
		}
	}
	for _, pod := range in.RunningPods() {
		blocks, err := podqos.Disk(pod.Annotations)
		d.warn(pod, err)
		for _, block := range blocks {
			const reason = "asks for it in its annotation"
			if block.Type == slo.BlockPodVolume {
				mounts := volumeMounts(pod, block.Name)
				for _, mount := range mounts {
					limits.set(mount.Cgroup, mount.Item, block.IOCfg, len(mounts), reason)
					d.add(diskWeights([]cgroup.Path{mount.Cgroup}, mount.Item, block.IOCfg, reason)...)
				}
			} else {
				// On the containers, where it cannot replace what the class gives the pod.
				limits.share(containerCgroups(pod), diskOf(block), block.IOCfg, reason)
				d.add(diskWeights(containerCgroups(pod), diskOf(block), block.IOCfg, reason)...)
			}
		}
	}
	d.add(limits.settings...)
	return d
}

// BatchDiskWeight gives batch the lowest io.weight, where the operator has turned on the io.cost controller that enforces
// it. The koordlet does not turn that on unasked: it throttles every cgroup, by a model that has to fit the disk.
func BatchDiskWeight(in Input) (d Decision) {
	if !in.PressureControlEnabled() || !in.Kernel.IOCost || !in.HasBatch() {
		return d
	}
	roots, _ := classCgroups(in, extension.QoSBE)
	for _, p := range roots {
		d.add(setting.Setting{
			Key: setting.Key{Control: setting.DiskDefaultWeight, Cgroup: p}, Value: "1",
			Feature: "DiskWeight", Reason: "is batch",
		})
	}
	return d
}

// classCgroups returns the highest cgroups that make up a class, and its cgroups that contain processes.
func classCgroups(in Input, qos extension.QoSClass) (roots, leaves []cgroup.Path) {
	parentClass := map[extension.QoSClass]corev1.PodQOSClass{
		extension.QoSBE: corev1.PodQOSBestEffort, extension.QoSLS: corev1.PodQOSBurstable,
	}[qos]
	// A limit on the besteffort cgroup would also throttle the pods in it that are not batch.
	hasOtherClasses := qos == extension.QoSBE && slices.ContainsFunc(in.RunningPods(), func(pod *inventory.Pod) bool {
		return pod.Info.KubernetesQoS == parentClass && pod.Info.QoS != qos
	})
	if parentClass != "" && in.CgroupLayout.Kubepods != "" && !hasOtherClasses {
		roots = append(roots, in.CgroupLayout.Class(parentClass))
	}
	addMember := func(of extension.QoSClass, highest cgroup.Path, withProcesses ...cgroup.Path) {
		if of == qos || (of == extension.QoSLSE && qos == extension.QoSLSR) {
			leaves = append(leaves, withProcesses...)
			if len(roots) == 0 || !roots[0].Contains(highest) {
				roots = append(roots, highest)
			}
		}
	}
	for _, pod := range in.RunningPods() {
		addMember(pod.Info.QoS, pod.Cgroup, containerCgroups(pod)...)
	}
	for _, app := range in.RunningHostApps() {
		addMember(app.QoS, app.Cgroup, app.Cgroup)
	}
	return roots, leaves
}

func containerCgroups(pod *inventory.Pod) (cgroups []cgroup.Path) {
	for _, container := range pod.Containers {
		cgroups = append(cgroups, container.Cgroup)
	}
	return cgroups
}

// volumeMounts returns the cgroup and the disk Item of each running container that mounts a volume.
func volumeMounts(pod *inventory.Pod, volume string) (mounts []setting.Key) {
	for _, spec := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		running := slices.IndexFunc(pod.Containers, func(c inventory.Container) bool { return c.Name == spec.Name })
		mount := slices.IndexFunc(spec.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume })
		if running >= 0 && mount >= 0 {
			mounts = append(mounts, setting.Key{
				Cgroup: pod.Containers[running].Cgroup,
				Item:   setting.Disk(setting.DiskMount, spec.VolumeMounts[mount].MountPath),
			})
		}
	}
	return mounts
}

func diskOf(block slo.BlockCfg) string {
	return setting.Disk(cmp.Or(setting.DiskKind(block.Type), setting.DiskDevice), block.Name)
}

// diskLimits keeps the lowest of the limits that fall on one cgroup and disk.
type diskLimits struct {
	settings []setting.Setting
	amounts  []int64
	index    map[setting.Key]int
}

// share splits limits evenly, so that the cgroups together stay within them.
func (l *diskLimits) share(cgroups []cgroup.Path, disk string, config slo.IOCfg, reason string) {
	for _, p := range cgroups {
		l.set(p, disk, config, len(cgroups), reason)
	}
}

func (l *diskLimits) set(p cgroup.Path, disk string, config slo.IOCfg, cgroupCount int, reason string) {
	for _, limit := range []struct {
		control setting.Control
		total   *int64
	}{
		{setting.DiskReadBytes, config.ReadBPS}, {setting.DiskWriteBytes, config.WriteBPS},
		{setting.DiskReads, config.ReadIOPS}, {setting.DiskWrites, config.WriteIOPS},
	} {
		if valueOf(limit.total) <= 0 {
			continue
		}
		amount := max(*limit.total/int64(cgroupCount), 2) // io.max refuses 1
		if amount >= math.MaxUint32 && (limit.control == setting.DiskReads || limit.control == setting.DiskWrites) {
			continue // the kernel takes it for no limit, so it would never read back
		}
		s := setting.Setting{
			Key:   setting.Key{Control: limit.control, Cgroup: p, Item: disk},
			Value: setting.Number(amount), Feature: featureDisk, Reason: reason,
		}
		if i, ok := l.index[s.Key]; !ok {
			l.index[s.Key] = len(l.settings)
			l.settings, l.amounts = append(l.settings, s), append(l.amounts, amount)
		} else if amount < l.amounts[i] {
			l.settings[i], l.amounts[i] = s, amount
		}
	}
}

// diskWeights leaves out 100, which is the kernel's own weight.
func diskWeights(cgroups []cgroup.Path, disk string, config slo.IOCfg, reason string) (settings []setting.Setting) {
	if weight := valueOf(config.IOWeightPercent); weight > 0 && weight != 100 {
		for _, p := range cgroups {
			settings = append(settings, setting.Setting{
				Key:   setting.Key{Control: setting.DiskWeight, Cgroup: p, Item: disk},
				Value: setting.Number(weight), Feature: featureDisk, Reason: reason,
			})
		}
	}
	return settings
}

// diskCost turns on the cost controller, which is what enforces weights on a disk without BFQ.
func diskCost(block slo.BlockCfg) []setting.Setting {
	c := block.IOCfg
	of := func(control setting.Control, value string) setting.Setting {
		return setting.Setting{
			Key: setting.Key{Control: control, Cgroup: cgroup.Root, Item: diskOf(block)}, Value: value,
			Feature: featureDisk, Reason: "is listed under cgroupRoot",
		}
	}
	// By default, 95% of reads and of writes are to complete within 3000 µs.
	settings := []setting.Setting{of(setting.DiskCostQoS,
		fmt.Sprintf("enable=1 ctrl=user rpct=%d.00 rlat=%d wpct=%d.00 wlat=%d",
			cmp.Or(valueOf(c.ReadLatencyPercent), 95), cmp.Or(valueOf(c.ReadLatency), 3000),
			cmp.Or(valueOf(c.WriteLatencyPercent), 95), cmp.Or(valueOf(c.WriteLatency), 3000)))}
	if c.EnableUserModel != nil && *c.EnableUserModel {
		settings = append(settings,
			of(setting.DiskCostModel,
				fmt.Sprintf("ctrl=user model=linear rbps=%d rseqiops=%d rrandiops=%d wbps=%d wseqiops=%d wrandiops=%d",
					valueOf(c.ModelReadBPS), valueOf(c.ModelReadSeqIOPS), valueOf(c.ModelReadRandIOPS),
					valueOf(c.ModelWriteBPS), valueOf(c.ModelWriteSeqIOPS), valueOf(c.ModelWriteRandIOPS))))
	}
	return settings
}
