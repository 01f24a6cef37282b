package podcheck

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	config "headroom.dev/headroom/apis/config/v1alpha1"
	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/apis/podqos"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
)

// Privilege is a label or annotation that can give a pod more than its requests pay for.
type Privilege struct {
	// Grant is the label that allows it in a namespace.
	Grant   string
	Key     string
	IsLabel bool

	// effect completes a sentence that starts with the key.
	effect string
	// gains is asked only of a pod that has the key. A value that cannot be read is ignored, and so gains nothing.
	gains func(*corev1.Pod) bool
}

// Privileges lists them all.
func Privileges() []Privilege {
	return []Privilege{
		{extension.LabelBurst, podqos.AnnotationCPUBurst, false, "lets the pod use CPU above its limit", turnsBurstOn},
		{extension.LabelBurst, extension.AnnotationResourceLimit, false, "is above the pod's own limits", raisesLimits},

		{extension.LabelEvictionProtection, extension.LabelEvictionEnabled, true, "keeps lent resources from being taken back", optsOut},
		{extension.LabelEvictionProtection, extension.AnnotationEvictionPolicy, false, "keeps lent resources from being taken back",
			extension.Borrows},
		{extension.LabelEvictionProtection, extension.AnnotationEvictionPriority, false, "has other pods evicted first", putsOffEviction},
		{extension.LabelEvictionProtection, extension.LabelSubPriority, true, "has other pods evicted first", raisesSubPriority},
		{extension.LabelEvictionProtection, extension.LabelPreemptible, true, "keeps the pod from preemption outside any quota's min",
			nonPreemptible},

		{extension.LabelQoSOverrides, podqos.AnnotationMemory, false, "replaces the memory settings of the pod's class", always},
		{extension.LabelQoSOverrides, podqos.LabelCoreGroup, true, "chooses which pods share its cores", always},
		{extension.LabelQoSOverrides, podqos.LabelCorePolicy, true, "chooses which pods share its cores", always},

		{extension.LabelExtraDevices, extension.AnnotationDeviceAllocateHint, false, "takes more of the devices than the pod requests",
			enlargesDevices},
		{extension.LabelExtraDevices, extension.AnnotationDeviceJointAllocate, false, "can take more NICs than the pod requests",
			takesANICForEachSwitch},
	}
}

// UsedBy reports whether a pod gains by the key. A nil pod does not.
func (p Privilege) UsedBy(pod *corev1.Pod) bool {
	if pod == nil {
		return false
	}
	_, has := p.valueIn(pod.Labels, pod.Annotations)
	return has && p.gains(pod)
}

// NewIn reports whether a pod gains something by the key that it did not before. old is nil for a new pod.
func (p Privilege) NewIn(old, pod *corev1.Pod) bool {
	if !p.UsedBy(old) {
		return p.UsedBy(pod)
	}
	was, _ := p.valueIn(old.Labels, old.Annotations)
	is, _ := p.valueIn(pod.Labels, pod.Annotations)
	return was != is && p.UsedBy(pod)
}

// AllowedIn reports whether an administrator has allowed a pod's value of the key in its namespace:
// by the Grant, or by a profile for that namespace that sets this very value.
func (p Privilege) AllowedIn(namespace *corev1.Namespace, profiles []config.ClusterColocationProfile, pod *corev1.Pod) bool {
	if namespace.Labels[p.Grant] == extension.Allowed {
		return true
	}
	value, _ := p.valueIn(pod.Labels, pod.Annotations)
	return slices.ContainsFunc(profiles, func(profile config.ClusterColocationProfile) bool {
		set, sets := p.valueIn(setBy(&profile.Spec))
		return sets && set == value && selects(profile.Spec.NamespaceSelector, namespace)
	})
}

// Refusal is the error for a pod that may not use the key.
func (p Privilege) Refusal(namespace string) error {
	kind := "annotation"
	if p.IsLabel {
		kind = "label"
	}
	return fmt.Errorf("%s %s %s; remove it, or have an administrator run: kubectl label namespace %s %s=%s",
		kind, p.Key, p.effect, namespace, p.Grant, extension.Allowed)
}

func (p Privilege) valueIn(podLabels, annotations map[string]string) (value string, has bool) {
	if p.IsLabel {
		value, has = podLabels[p.Key]
	} else {
		value, has = annotations[p.Key]
	}
	return value, has
}

// setBy returns the fixed values that a profile sets. What it copies from other keys is the author's choice.
func setBy(profile *config.ClusterColocationProfileSpec) (podLabels, annotations map[string]string) {
	podLabels, annotations = map[string]string{}, map[string]string{}
	maps.Copy(podLabels, profile.Labels)
	maps.Copy(annotations, profile.Annotations)
	if rank := profile.KoordinatorPriority; rank != nil {
		podLabels[extension.LabelSubPriority] = strconv.Itoa(int(*rank))
	}
	var patch metav1.PartialObjectMetadata
	if profile.Patch != nil && json.Unmarshal(profile.Patch.Raw, &patch) == nil {
		maps.Copy(podLabels, patch.Labels)
		maps.Copy(annotations, patch.Annotations)
	}
	return podLabels, annotations
}

func selects(selector *metav1.LabelSelector, namespace *corev1.Namespace) bool {
	if selector == nil {
		return true
	}
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(labels.Set(namespace.Labels))
}

func always(*corev1.Pod) bool { return true }

// turnsBurstOn tries the annotation on a node where burst is off. The amounts are the node's to limit.
func turnsBurstOn(pod *corev1.Pod) bool {
	off := slo.CPUBurstConfig{
		Policy: slo.CPUBurstNone, CPUBurstPercent: new(int64), CFSQuotaBurstPercent: new(int64), CFSQuotaBurstPeriodSeconds: new(int64),
	}
	own, _ := podqos.CPUBurst(pod.Annotations, off)
	return own.Policy != slo.CPUBurstNone
}

// raisesLimits is false for a resource in which the pod has no limit, as when one of its containers has none.
func raisesLimits(pod *corev1.Pod) bool {
	limitOf := func(c *corev1.Container) extension.Amount { return extension.Lent(c.Resources.Limits) }
	total := extension.PodTotal(pod, limitOf)
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		limit := limitOf(&container).Max(extension.Native(container.Resources.Limits))
		if limit.MilliCPU == 0 {
			total.MilliCPU = 0
		}
		if limit.Memory == 0 {
			total.Memory = 0
		}
	}
	annotated, _ := extension.ReadResourceLimit(pod.Annotations)
	above := func(limit extension.Amount) bool {
		return (limit.MilliCPU > 0 && annotated.MilliCPU > limit.MilliCPU) || (limit.Memory > 0 && annotated.Memory > limit.Memory)
	}
	podLevel, _ := extension.ReadPodLimits(pod.Annotations)
	return above(total) || above(extension.Native(podLevel))
}

// A pod that borrows nothing is evicted only if it opts in, so these keys gain it nothing.

func optsOut(pod *corev1.Pod) bool {
	settings, _ := extension.ReadEvictionSettings(pod.Labels, pod.Annotations)
	return extension.Borrows(pod) && settings.OptedOut
}

func putsOffEviction(pod *corev1.Pod) bool {
	settings, _ := extension.ReadEvictionSettings(pod.Labels, pod.Annotations)
	return extension.Borrows(pod) && settings.Priority > 0
}

func raisesSubPriority(pod *corev1.Pod) bool {
	rank, _ := extension.SubPriority(pod.Labels)
	return extension.Borrows(pod) && rank > 0
}

func nonPreemptible(pod *corev1.Pod) bool {
	preemptible, _ := extension.Preemptible(pod.Labels)
	return !preemptible
}

func enlargesDevices(pod *corev1.Pod) bool {
	hints, _ := extension.ReadDeviceHints(pod.Annotations)
	return slices.ContainsFunc([]extension.DeviceHint{hints.GPU, hints.RDMA, hints.FPGA}, func(hint extension.DeviceHint) bool {
		return hint.AllocateStrategy != "" || hint.ExclusivePolicy != ""
	})
}

func takesANICForEachSwitch(pod *corev1.Pod) bool {
	joint, _ := extension.ReadDeviceJointAllocate(pod.Annotations)
	return len(joint.DeviceTypes) > 0
}
