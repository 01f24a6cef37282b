package recommend

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"

	analysis "headroom.dev/headroom/apis/analysis/v1alpha1"
	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/testenv"
)

const sizes = `resources: {cpu: 250m, memory: 100Mi}, limits: {cpu: 1200m, memory: 150Mi}`

func TestResizeKeepsTheAuthorsStyle(t *testing.T) {
	for _, c := range []struct{ name, qos, current, want string }{
		{"nothing set", "", `{}`, `{requests: {cpu: 250m, memory: 100Mi}}`},
		{"no limit is added, and other resources stay", "",
			`{requests: {cpu: 2, memory: 1Gi}, limits: {memory: 2Gi, nvidia.com/gpu: 1}}`,
			`{requests: {cpu: 250m, memory: 100Mi}, limits: {memory: 150Mi, nvidia.com/gpu: 1}}`},
		{"Guaranteed stays so", "",
			`{requests: {cpu: 3500m, memory: 1Gi}, limits: {cpu: 3500m, memory: 1Gi}}`,
			`{requests: {cpu: 1200m, memory: 150Mi}, limits: {cpu: 1200m, memory: 150Mi}}`},
		{"limits alone, with whole CPUs", "", `{limits: {cpu: 4, memory: 1Gi}}`, `{limits: {cpu: 2, memory: 150Mi}}`},
		{"LSR needs whole CPUs", "LSR", `{requests: {cpu: 4}}`, `{requests: {cpu: 1, memory: 100Mi}}`},
		{"batch resources", "BE",
			`{requests: {kubernetes.io/batch-cpu: 1k}, limits: {kubernetes.io/batch-cpu: 4k}}`,
			`{requests: {kubernetes.io/batch-cpu: 250, kubernetes.io/batch-memory: 100Mi}, limits: {kubernetes.io/batch-cpu: 1200}}`},
		{"a template with an older name of batch CPU", "BE",
			`{requests: {koordinator.sh/batch-cpu: 1k}}`,
			`{requests: {koordinator.sh/batch-cpu: 250, kubernetes.io/batch-memory: 100Mi}}`},
	} {
		t.Run(c.name, func(t *testing.T) {
			current := *testenv.Decode[corev1.ResourceRequirements](t, c.current)
			pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Resources: current}}}}
			pod.Labels = map[string]string{extension.LabelQoSClass: c.qos}
			got := resize(pod, current, *testenv.Decode[analysis.ContainerStatus](t, "{"+sizes+"}"))
			if diff := cmp.Diff(*testenv.Decode[corev1.ResourceRequirements](t, c.want), got, cmpopts.EquateEmpty()); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestAMemoryLimitOnlyRisesUntilItIsKnown(t *testing.T) {
	const young, killed = `{resources: {memory: 100Mi}}`, `{resources: {memory: 100Mi}, limits: {memory: 150Mi}, oomKillTime: "2026-03-02T00:00:00Z"}`
	for _, c := range []struct{ name, recommended, current, want string }{
		{"the limit stays", young, `{requests: {memory: 1Gi}, limits: {memory: 2Gi}}`, `{requests: {memory: 100Mi}, limits: {memory: 2Gi}}`},
		{"Guaranteed stays", young, `{requests: {memory: 1Gi}, limits: {memory: 1Gi}}`, `{requests: {memory: 1Gi}, limits: {memory: 1Gi}}`},
		{"the limit rises with the request", young, `{requests: {memory: 9Mi}, limits: {memory: 90Mi}}`, `{requests: {memory: 100Mi}, limits: {memory: 100Mi}}`},
		{"a kill raises it", killed, `{limits: {memory: 20Mi}}`, `{limits: {memory: 150Mi}}`},
		{"a kill never lowers it", killed, `{limits: {memory: 1Gi}}`, `{limits: {memory: 1Gi}}`},
	} {
		t.Run(c.name, func(t *testing.T) {
			got := resize(&corev1.Pod{}, *testenv.Decode[corev1.ResourceRequirements](t, c.current), *testenv.Decode[analysis.ContainerStatus](t, c.recommended))
			if diff := cmp.Diff(*testenv.Decode[corev1.ResourceRequirements](t, c.want), got, cmpopts.EquateEmpty()); diff != "" {
				t.Error(diff)
			}
		})
	}
}
