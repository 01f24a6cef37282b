package profile

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"

	config "headroom.dev/headroom/apis/config/v1alpha1"
	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/testenv"
)

// expand spells out the short names that keep the cases below readable.
func expand(text string) string {
	return strings.NewReplacer("ZEROS", "cpu: 0, memory: 0", "CPU", string(extension.BatchCPU), "MEMORY", string(extension.BatchMemory)).Replace(text)
}

func limitRanges(t *testing.T, item string) LimitRanges {
	if item == "" {
		return nil
	}
	return LimitRanges{*testenv.Decode[corev1.LimitRange](t, expand("{metadata: {name: usual}, spec: {limits: [{"+item+"}]}}"))}
}

const defaults = "type: Container, default: {cpu: 500m, memory: 512Mi}, defaultRequest: {cpu: 100m, memory: 128Mi}"

func TestAPodKeepsItsSizes(t *testing.T) {
	for _, test := range []struct {
		name, spec, limitRange, want string
		// direct is for a pod that no profile selects.
		direct          bool
		wantAnnotations map[string]string
	}{
		{
			name: "defaults are converted", limitRange: defaults,
			spec: "containers: [{name: a}]",
			want: "containers: [{name: a, resources: {requests: {ZEROS, CPU: 100, MEMORY: 128Mi}, limits: {ZEROS, CPU: 500, MEMORY: 512Mi}}}]",
		},
		{
			name: "a request of zero stays zero",
			spec: "containers: [{name: a, resources: {requests: {cpu: 0}, limits: {cpu: 2}}}]",
			want: "containers: [{name: a, resources: {requests: {ZEROS, CPU: 0}, limits: {ZEROS, CPU: 2k}}}]",
		},
		{
			name: "the author's cpu beats a default of lent CPU", limitRange: "type: Container, default: {CPU: 4k}, defaultRequest: {CPU: 4k}",
			spec: "containers: [{name: a, resources: {limits: {cpu: 1}}}]",
			want: "containers: [{name: a, resources: {requests: {ZEROS, CPU: 1k}, limits: {ZEROS, CPU: 1k}}}]",
		},
		{
			name: "pod-level resources are shared out within each container's limit",
			spec: `resources: {requests: {cpu: 2}, limits: {cpu: 4, memory: 1Gi}},
				containers: [{name: a, env: [{name: R, valueFrom: {resourceFieldRef: {resource: requests.cpu}}},
					{name: L, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}]}, {name: b, resources: {requests: {cpu: 100m}, limits: {cpu: 200m}}}]`,
			want: `containers: [{name: a, env: [{name: R, value: "0"}, {name: L, value: "4"}],
					resources: {requests: {ZEROS, CPU: 1800, MEMORY: 512Mi}, limits: {ZEROS, CPU: 4k, MEMORY: 1Gi}}},
				{name: b, resources: {requests: {ZEROS, CPU: 200, MEMORY: 512Mi}, limits: {ZEROS, CPU: 200, MEMORY: 1Gi}}}]`,
			wantAnnotations: map[string]string{extension.AnnotationPodLimits: `{"cpu":"4","memory":"1Gi"}`},
		},
		{
			name: "files of the downward API",
			spec: `containers: [{name: a, resources: {limits: {memory: 1Gi}}}], volumes: [
				{name: plain, downwardAPI: {items: [{path: m, resourceFieldRef: {containerName: a, resource: limits.memory, divisor: 1Mi}},
					{path: unlimited, resourceFieldRef: {containerName: a, resource: limits.cpu}}]}},
				{name: projected, projected: {sources: [{downwardAPI: {items: [{path: m, resourceFieldRef: {containerName: a, resource: requests.memory}}]}}]}}]`,
			want: `containers: [{name: a, resources: {requests: {ZEROS, MEMORY: 1Gi}, limits: {ZEROS, MEMORY: 1Gi}}}], volumes: [
				{name: plain, downwardAPI: {items: [
					{path: m, fieldRef: {apiVersion: v1, fieldPath: "metadata.annotations['downward-api.headroom.dev/limits.memory-1024']"}},
					{path: unlimited, resourceFieldRef: {containerName: a, resource: limits.cpu}}]}},
				{name: projected, projected: {sources: [{downwardAPI: {items: [
					{path: m, fieldRef: {apiVersion: v1, fieldPath: "metadata.annotations['downward-api.headroom.dev/requests.memory-1073741824']"}}]}}]}}]`,
			wantAnnotations: map[string]string{"downward-api.headroom.dev/limits.memory-1024": "1024"},
		},
		{
			name: "a memory emptyDir is no larger than the pod",
			spec: `containers: [{name: a, resources: {limits: {memory: 1Gi}}}, {name: b, resources: {limits: {memory: 1Gi}}}], volumes: [
				{name: a, emptyDir: {medium: Memory}}, {name: b, emptyDir: {medium: Memory, sizeLimit: 9Gi}},
				{name: c, emptyDir: {medium: Memory, sizeLimit: 1Mi}}, {name: d, emptyDir: {}}]`,
			want: `containers: [{name: a, resources: &r {requests: {ZEROS, MEMORY: 1Gi}, limits: {ZEROS, MEMORY: 1Gi}}}, {name: b, resources: *r}], volumes: [
				{name: a, emptyDir: {medium: Memory, sizeLimit: 2Gi}}, {name: b, emptyDir: {medium: Memory, sizeLimit: 2Gi}},
				{name: c, emptyDir: {medium: Memory, sizeLimit: 1Mi}}, {name: d, emptyDir: {}}]`,
		},
		{
			name: "one container without a limit leaves the pod without one",
			spec: "containers: [{name: a, resources: {limits: {memory: 1Gi}}}, {name: b}], volumes: [{name: a, emptyDir: {medium: Memory}}]",
			want: `containers: [{name: a, resources: {requests: {ZEROS, MEMORY: 1Gi}, limits: {ZEROS, MEMORY: 1Gi}}},
				{name: b, resources: {requests: {ZEROS}, limits: {ZEROS}}}], volumes: [{name: a, emptyDir: {medium: Memory}}]`,
		},
		{
			name: "a default does not override a lent limit", direct: true, limitRange: defaults,
			spec: "containers: [{name: a, resources: {limits: {MEMORY: 4Gi}}}]",
			want: "containers: [{name: a, resources: {requests: {ZEROS, CPU: 100, MEMORY: 4Gi}, limits: {ZEROS, CPU: 500, MEMORY: 4Gi}}}]",
		},
		{
			name: "nor where a min keeps the default request", direct: true, limitRange: defaults + ", min: {memory: 1Mi}",
			spec: "containers: [{name: a, resources: {limits: {CPU: 2k, MEMORY: 4Gi}}}]",
			want: "containers: [{name: a, resources: {requests: {cpu: 0, memory: 128Mi, CPU: 2k, MEMORY: 4Gi}, limits: {cpu: 0, memory: 4Gi, CPU: 2k, MEMORY: 4Gi}}}]",
		},
		{
			name: "what the author wrote beside lent resources stays", direct: true,
			spec: "containers: [{name: a, resources: {requests: {cpu: 1, MEMORY: 1Gi}}}]",
			want: "containers: [{name: a, resources: {requests: {cpu: 1, memory: 0, MEMORY: 1Gi}, limits: {memory: 0}}}]",
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			read := func(spec string) *corev1.Pod {
				return testenv.Decode[corev1.Pod](t, "{spec: {"+strings.ReplaceAll(expand(spec), "\t", " ")+"}}")
			}
			pod, want, ranges := read(test.spec), read(test.want), limitRanges(t, test.limitRange)
			if !test.direct {
				if err := Apply(pod, []*config.ClusterColocationProfile{testenv.Decode[config.ClusterColocationProfile](t, batch)}, worldOf(0)); err != nil {
					t.Fatal(err)
				}
			}
			for pass := range 2 {
				Convert(pod, ranges)
				class := cmpopts.IgnoreFields(corev1.PodSpec{}, "PriorityClassName", "Priority", "PreemptionPolicy")
				if diff := cmp.Diff(want.Spec, pod.Spec, cmpopts.EquateEmpty(), class); diff != "" {
					t.Fatalf("pass %d (-want +got):\n%s", pass, diff)
				}
			}
			for key, value := range test.wantAnnotations {
				if got := pod.Annotations[key]; got != value {
					t.Errorf("annotation %s is %q, want %q", key, got, value)
				}
			}
		})
	}
}

func TestWhatKeepsAPodAsItIs(t *testing.T) {
	const (
		small      = "containers: [{name: a, resources: {requests: {cpu: 1, memory: 1Gi}, limits: {cpu: 1, memory: 1Gi}}}]"
		bestEffort = "spec: {scopes: [BestEffort]}, status: {hard: {pods: 2}, "
	)
	for _, test := range []struct{ name, labels, pod, profile, limitRange, quota, level, want string }{
		{name: "defaults and a max", limitRange: defaults + ", max: {cpu: 2}"},
		{name: "a min", limitRange: "type: Container, min: {cpu: 10m}", want: "LimitRange usual sets a min"},
		{name: "a min of zero", limitRange: "type: Container, min: {cpu: 0}"},
		{name: "a pod's ratio", limitRange: "type: Pod, maxLimitRequestRatio: {memory: 2}", want: "maxLimitRequestRatio for memory"},
		{name: "a pod over the max is refused as before", limitRange: "type: Container, max: {cpu: 500m}", want: "it breaks the max cpu per Container"},
		{name: "a max of lent CPU", limitRange: "type: Container, max: {CPU: 500}, default: {CPU: 500}, defaultRequest: {CPU: 500}", want: "it would break the max kubernetes.io/batch-cpu"},
		{name: "a full quota of cpu", quota: "status: {hard: {requests.cpu: 1}, used: {requests.cpu: 1}}"},
		{name: "room for BestEffort", quota: bestEffort + "used: {pods: 1}}"},
		{name: "no room for BestEffort", quota: bestEffort + "used: {pods: 2}}", want: "ResourceQuota q would count its pods"},
		{name: "a quota not yet counted", quota: bestEffort + "}", want: "ResourceQuota q"},
		{name: "a cap that it waits under", quota: "spec: {hard: {requests.CPU: 1k}}, status: {hard: {requests.CPU: 1k}, used: {requests.CPU: 1k}}"},
		{name: "a cap that it could never fit", quota: "spec: {hard: {requests.CPU: 999}}", want: "may use only 999 in all"},
		{name: "a cap on limits that it lacks", pod: "containers: [{name: a, resources: {requests: {cpu: 1}}}]", quota: "spec: {hard: {limits.CPU: 9k}}", want: "must have a limit"},
		{name: "a label that only lent work gains by", labels: "koordinator.sh/eviction-enabled: 'false'", want: "headroom.dev/eviction-protection"},
		{name: "the profile's own rank", profile: "koordinatorPriority: 1000"},
		{name: "a class that the namespace lacks", profile: "patch: {metadata: {labels: {koordinator.sh/qosClass: SYSTEM}}, spec: {priorityClassName: koord-free}}", want: "QoS SYSTEM needs"},
		{name: "Pod Security", profile: "patch: {spec: {hostPID: true}}", level: "baseline", want: "hostPID=true"},
		{name: "a harmless patch", profile: "patch: {spec: {terminationGracePeriodSeconds: 5}}", level: "baseline"},
		{name: "a missing class", profile: "patch: {spec: {priorityClassName: gone}}", want: "gone not found"},
		{name: "a label that grows too long", profile: "labelSuffixes: {app: " + strings.Repeat("x", 61) + "}", want: "metadata.labels"},
		{name: "a node by name", pod: "nodeName: a, " + small, want: "spec.nodeName"},
		{name: "pod-level huge pages", pod: "resources: {limits: {memory: 1Gi, hugepages-2Mi: 2Mi}}, " + small, want: "huge pages"},
		{name: "too large to count", pod: "containers: [{name: a, resources: {requests: {cpu: 1M}}}]", want: "than any node could have"},
	} {
		t.Run(test.name, func(t *testing.T) {
			if test.pod == "" {
				test.pod = small
			}
			pod := testenv.Decode[corev1.Pod](t, "{metadata: {labels: {app: job, "+test.labels+"}}, spec: {"+test.pod+"}}")
			original := pod.DeepCopy()
			profile := testenv.Decode[config.ClusterColocationProfile](t, "{metadata: {name: p}, spec: {qosClass: BE, priorityClassName: koord-batch, "+test.profile+"}}")
			namespace := Namespace{LimitRanges: limitRanges(t, test.limitRange)}
			if test.level != "" {
				namespace.Labels = map[string]string{"pod-security.kubernetes.io/enforce": test.level}
			}
			if test.quota != "" {
				namespace.Quotas = append(namespace.Quotas, *testenv.Decode[corev1.ResourceQuota](t, expand("{metadata: {name: q}, "+test.quota+"}")))
			}

			changed, obstacle := Admit(pod, []*config.ClusterColocationProfile{profile}, namespace, worldOf(0))
			switch {
			case test.want == "" && (obstacle != nil || !extension.Converted(changed)):
				t.Errorf("it was not converted: %v", obstacle)
			case test.want != "" && (obstacle == nil || !strings.Contains(obstacle.Message, test.want)):
				t.Errorf("the obstacle is %v, want %q", obstacle, test.want)
			}
			if diff := cmp.Diff(original, pod); diff != "" {
				t.Errorf("the pod itself changed:\n%s", diff)
			}
		})
	}
}
