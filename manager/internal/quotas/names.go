package quotas

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	sigs "headroom.dev/headroom/apis/sigs/v1alpha1"
)

// Warnings names the resources in a quota's max that no pod can request, and that so limit nothing.
func Warnings(q *sigs.ElasticQuota) (warnings []string) {
	native := []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage, corev1.ResourcePods}
	for _, name := range slices.Sorted(maps.Keys(q.Spec.Max)) {
		switch kind, bare, _ := strings.Cut(string(name), "."); {
		case kind == "requests" || kind == "limits":
			warnings = append(warnings, fmt.Sprintf("spec.max.%.70s limits nothing, as that is a ResourceQuota's spelling; write %.70q, which counts requests", name, bare))
		case !slices.Contains(native, name) && !strings.Contains(string(name), "/") && !strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix):
			warnings = append(warnings, fmt.Sprintf("spec.max.%.70s limits nothing, as no pod requests a resource of that name; name it as a container does", name))
		}
	}
	return warnings
}
