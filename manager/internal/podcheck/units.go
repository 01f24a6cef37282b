package podcheck

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
)

// lentCPUInCores warns of lent CPU that is written as cpu is, and so is a thousandth of what its author meant.
func lentCPUInCores(pod *corev1.Pod) (warnings []string) {
	// The kernel's smallest quota. A profile may rightly have turned "cpu: 5m" into less.
	const fewMillicores = 10
	converted := pod.Annotations[extension.AnnotationConvertResources] == "true"
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, list := range []corev1.ResourceList{container.Resources.Requests, container.Resources.Limits} {
			for _, name := range []corev1.ResourceName{extension.BatchCPU, extension.MidCPU} {
				written := list[name]
				if size := written.AsApproximateFloat64(); size <= 0 || size > 1e6 {
					continue
				}
				meant := written.MilliValue()
				if meant%1000 == 0 && (converted || written.Value() >= fewMillicores) {
					continue
				}
				warning := fmt.Sprintf("container %s: %s is a plain number of millicores, so %s is %d of them; for %g cores write %d",
					container.Name, name, &written, written.Value(), float64(meant)/1000, meant)
				if !slices.Contains(warnings, warning) {
					warnings = append(warnings, warning)
				}
			}
		}
	}
	return warnings
}
