// Package podqos reads the annotations by which a pod adjusts its class's kernel controls.
//
// A pod's author writes these, so a reader never gives the pod more than the node's settings allow.
// Beside an error, each returns what the pod would have had without the annotation.
package podqos

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"headroom.dev/headroom/apis/internal/annotation"
	"headroom.dev/headroom/apis/internal/overlay"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
)

const (
	AnnotationCPUBurst = "koordinator.sh/cpuBurst"
	AnnotationCPU      = "koordinator.sh/cpuQOS"
	AnnotationMemory   = "koordinator.sh/memoryQOS"
	AnnotationDisk     = "koordinator.sh/blkioQOS"
	AnnotationNetwork  = "koordinator.sh/networkQOS"
	// AnnotationResctrl asks for a resctrl group of the pod's own, which Headroom does not make.
	AnnotationResctrl = "node.koordinator.sh/resctrl"

	// LabelCoreGroup names the group whose members may share a physical core.
	LabelCoreGroup = "koordinator.sh/core-sched-group-id"
	// LabelCorePolicy is "exclusive" for a group of the pod alone, or "none" for no group.
	LabelCorePolicy = "koordinator.sh/core-sched-policy"
)

// CPUBurst lays AnnotationCPUBurst over the node's settings, which have their defaults filled in.
// The pod chooses its policy freely, and may only lower the amounts.
func CPUBurst(annotations map[string]string, node slo.CPUBurstConfig) (slo.CPUBurstConfig, error) {
	own, err := annotation.DecodeStrict[slo.CPUBurstConfig](annotations, AnnotationCPUBurst, `{"policy":"auto"}`)
	if own == nil {
		return node, err
	}
	merged := node
	overlay.Apply(&merged, own)
	if merged.Policy, err = oneOf(AnnotationCPUBurst, merged.Policy, slo.CPUBurstNone, slo.CPUBurstOnly,
		slo.CFSQuotaBurstOnly, slo.CPUBurstAuto); err != nil {
		return node, err
	}
	merged.CPUBurstPercent = clamp(merged.CPUBurstPercent, 0, *node.CPUBurstPercent)
	merged.CFSQuotaBurstPercent = clamp(merged.CFSQuotaBurstPercent, 100, *node.CFSQuotaBurstPercent)
	if longest := *node.CFSQuotaBurstPeriodSeconds; longest >= 0 &&
		(*merged.CFSQuotaBurstPeriodSeconds < 0 || *merged.CFSQuotaBurstPeriodSeconds > longest) {
		merged.CFSQuotaBurstPeriodSeconds = &longest
	}
	return merged, nil
}

// GroupIdentity returns an LS pod's identity: that of its class, or a lower one from AnnotationCPU.
func GroupIdentity(annotations map[string]string, class int64) (int64, error) {
	own, err := annotation.DecodeStrict[slo.CPUQOSCfg](annotations, AnnotationCPU, `{"enable":true,"groupIdentity":-1}`)
	switch {
	case own == nil:
		return class, err
	case own.Enable == nil || !*own.Enable:
		return min(0, class), nil
	case own.GroupIdentity == nil:
		return class, nil
	default:
		return *clamp(own.GroupIdentity, -1, class), nil
	}
}

// Memory lays AnnotationMemory over a class's settings, which have their defaults filled in.
// A field that is nil in the result is off. The pod can protect no more than it requests,
// and cannot rise above its class in the OOM killer's order or the watermarks.
func Memory(annotations map[string]string, class *slo.MemoryQOSCfg) (slo.MemoryQOS, error) {
	var base slo.MemoryQOS
	if *class.Enable {
		base = class.MemoryQOS
	}
	own, err := annotation.DecodeStrict[struct {
		Policy string `json:"policy"`
		slo.MemoryQOS
	}](annotations, AnnotationMemory, `{"policy":"auto"}`)
	if own == nil {
		return base, err
	}
	policy, err := oneOf(AnnotationMemory, own.Policy, "default", "auto", "none", "")
	switch {
	case err != nil:
		return base, err
	case policy == "none":
		return slo.MemoryQOS{}, nil
	case policy == "auto":
		base = class.MemoryQOS
	}
	own.MinLimitPercent = clamp(own.MinLimitPercent, 0, 100)
	own.LowLimitPercent = clamp(own.LowLimitPercent, 0, 100)
	own.ThrottlingPercent = clamp(own.ThrottlingPercent, 0, 100)
	own.Priority = clamp(own.Priority, 0, *class.Priority)
	own.PriorityEnable = clamp(own.PriorityEnable, 0, *class.PriorityEnable)
	own.WmarkMinAdj = clamp(own.WmarkMinAdj, *class.WmarkMinAdj, 50)
	overlay.Apply(&base, &own.MemoryQOS)
	return base, nil
}

// Disk reads AnnotationDisk.
func Disk(annotations map[string]string) ([]slo.BlockCfg, error) {
	own, err := annotation.DecodeStrict[slo.BlkIOQOSCfg](annotations, AnnotationDisk,
		`{"blocks":[{"name":"data","type":"podvolume","ioCfg":{"readIOPS":1024}}]}`)
	if own == nil || (own.Enable != nil && !*own.Enable) {
		return nil, err
	}
	const maxBlocks = 16
	if len(own.Blocks) > maxBlocks {
		return nil, fmt.Errorf("annotation %s: %d blocks is over the limit of %d", AnnotationDisk, len(own.Blocks), maxBlocks)
	}
	for i := range own.Blocks {
		block := &own.Blocks[i]
		if block.Name == "" {
			return nil, fmt.Errorf("annotation %s: blocks[%d] has no name; give that of a device, volume group or volume",
				AnnotationDisk, i)
		}
		if block.Type, err = oneOf(AnnotationDisk, block.Type, slo.BlockDevice, slo.BlockVolumeGroup, slo.BlockPodVolume, ""); err != nil {
			return nil, err
		}
		block.IOCfg.IOWeightPercent = clamp(block.IOCfg.IOWeightPercent, 1, 100)
	}
	return own.Blocks, nil
}

// Bandwidth is a pod's own ceilings in bits per second. Zero is none.
type Bandwidth struct{ Ingress, Egress int64 }

// Network reads AnnotationNetwork.
func Network(annotations map[string]string) (Bandwidth, error) {
	own, err := annotation.DecodeStrict[struct {
		Ingress resource.Quantity `json:"ingressLimit"`
		Egress  resource.Quantity `json:"egressLimit"`
	}](annotations, AnnotationNetwork, `{"ingressLimit":"10M","egressLimit":"20M"}`)
	if own == nil {
		return Bandwidth{}, err
	}
	for _, limit := range []resource.Quantity{own.Ingress, own.Egress} {
		if bits := limit.AsApproximateFloat64(); bits != 0 && (bits < 1e4 || bits > 1e13) {
			return Bandwidth{}, fmt.Errorf(`annotation %s: %s is not from 10k to 10T bits per second; write one such as "10M"`,
				AnnotationNetwork, &limit)
		}
	}
	return Bandwidth{Ingress: own.Ingress.Value(), Egress: own.Egress.Value()}, nil
}

// CorePolicy is the value of LabelCorePolicy.
type CorePolicy string

const (
	CoreShared    CorePolicy = ""
	CoreExclusive CorePolicy = "exclusive"
	CoreNone      CorePolicy = "none"
)

// CoreScheduling reads LabelCoreGroup and LabelCorePolicy.
func CoreScheduling(labels map[string]string) (group string, policy CorePolicy, err error) {
	policy = CorePolicy(strings.ToLower(labels[LabelCorePolicy]))
	switch policy {
	case CoreShared, CoreExclusive, CoreNone:
		return labels[LabelCoreGroup], policy, nil
	default:
		return labels[LabelCoreGroup], CoreShared, fmt.Errorf("label %s: %q is neither exclusive nor none", LabelCorePolicy, policy)
	}
}

func oneOf[T ~string](key string, value T, allowed ...T) (T, error) {
	for _, candidate := range allowed {
		if strings.EqualFold(string(candidate), strings.TrimSpace(string(value))) {
			return candidate, nil
		}
	}
	return "", fmt.Errorf("annotation %s: %.40q is none of %q", key, value, allowed)
}

func clamp(value *int64, lowest, highest int64) *int64 {
	if value == nil {
		return nil
	}
	return new(max(min(*value, highest), lowest))
}
