package quotagate

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
)

func TestAddGate(t *testing.T) {
	const (
		gated    = "schedulingGates: [{name: headroom.dev/quota}]"
		required = "tolerations: [{operator: Exists, effect: NoSchedule}], affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: "
		onNode   = "matchFields: [{key: metadata.name, operator: In, values: [one]}]"
		zone     = "matchExpressions: [{key: zone, operator: Exists}]"
	)
	for _, test := range []struct{ name, spec, want string }{
		{"a plain pod", "", gated},
		{"beside another gate", "schedulingGates: [{name: queue}]", "schedulingGates: [{name: queue}, {name: headroom.dev/quota}]"},
		{"a pod that names its node", "nodeName: one", gated + ", " + required + "{nodeSelectorTerms: [{" + onNode + "}]}}}"},
		{"and has terms of its own",
			"nodeName: one, affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{" + zone + "}, {}]}}}",
			gated + ", " + required + "{nodeSelectorTerms: [{" + zone + ", " + onNode + "}, {" + onNode + "}]}}}"},
	} {
		t.Run(test.name, func(t *testing.T) {
			pod := &corev1.Pod{Spec: parse[corev1.PodSpec]("{" + test.spec + "}")}
			AddGate(pod)
			AddGate(pod)
			if diff := cmp.Diff(parse[corev1.PodSpec]("{"+test.want+"}"), pod.Spec); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestCheckCreate(t *testing.T) {
	resourceQuotas := parse[[]corev1.ResourceQuota](`[{metadata: {name: lent}, spec: {hard: {kubernetes.io/batch-cpu: 100, limits.kubernetes.io/mid-cpu: 100}}}]`)
	for _, test := range []struct{ name, metadata, resources, want string }{
		{"the whole quota", "", "requests: {kubernetes.io/batch-cpu: 100}", ""},
		{"more than the whole", "", "requests: {kubernetes.io/batch-cpu: 101}", "exceeded quota: the pod needs 101 of kubernetes.io/batch-cpu"},
		{"more, by a profile", "annotations: {headroom.dev/convert-resources: 'true', headroom.dev/profiles: jobs}", "requests: {kubernetes.io/batch-cpu: 101}", ""},
		{"no limit under a quota of limits", "", "requests: {kubernetes.io/mid-cpu: 1}", "each container that requests kubernetes.io/mid-cpu must have a limit"},
		{"a limit within it", "", "requests: {kubernetes.io/mid-cpu: 1}, limits: {kubernetes.io/mid-cpu: 100}", ""},
		{"a limit raised by annotation", "annotations: {koordinator.sh/resource-limit: '{cpu: 200}'}",
			"requests: {kubernetes.io/mid-cpu: 1}, limits: {kubernetes.io/mid-cpu: 100}", "needs 200 of limits.kubernetes.io/mid-cpu"},
	} {
		t.Run(test.name, func(t *testing.T) {
			pod := parse[*corev1.Pod]("{metadata: {" + test.metadata + "}, spec: {containers: [{resources: {" + test.resources + "}}]}}")
			expectError(t, CheckCreate(pod, resourceQuotas), test.want)
		})
	}
}
