package podcheck

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	config "headroom.dev/headroom/apis/config/v1alpha1"
	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/testenv"
)

func parse[T any](t *testing.T, text string) T {
	t.Helper()
	return *testenv.Decode[T](t, strings.ReplaceAll(text, "K/", "koordinator.sh/"))
}

func withResources(t *testing.T, metadata, resources string) *corev1.Pod {
	t.Helper()
	return parse[*corev1.Pod](t, "{metadata: {"+metadata+"}, spec: {containers: [{resources: {"+resources+"}}]}}")
}

const (
	service  = "limits: {cpu: 1}"
	batchJob = "limits: {kubernetes.io/batch-cpu: 1k, kubernetes.io/batch-memory: 1Gi}"
)

func TestWhichKeysNeedAGrant(t *testing.T) {
	const burst, eviction = extension.LabelBurst, extension.LabelEvictionProtection
	for _, test := range []struct{ name, metadata, resources, grant string }{
		{"turning burst on", `annotations: {K/cpuBurst: '{"policy": " Auto"}'}`, service, burst},
		{"turning it on with an escape", `annotations: {K/cpuBurst: '{"\u0070olicy": "cfsQuotaBurstOnly"}'}`, service, burst},
		{"turning burst off", `annotations: {K/cpuBurst: '{"policy": "none"}'}`, service, ""},
		{"bursting less", `annotations: {K/cpuBurst: '{"cpuBurstPercent": 10}'}`, service, ""},
		{"more lent CPU than its limit", "annotations: {K/resource-limit: '{cpu: 1001}'}", batchJob, burst},
		{"more lent memory than its limit", "annotations: {K/resource-limit: '{memory: 2Gi}'}", batchJob, burst},
		{"more than its pod-level limit", `annotations: {K/resource-limit: '{cpu: 1k}', headroom.dev/pod-limits: '{"cpu": "500m"}'}`, batchJob, burst},
		{"no more than its limits", "annotations: {K/resource-limit: '{cpu: 1k, memory: 1Mi}'}", batchJob, ""},
		{"a limit where it had none", "annotations: {K/resource-limit: '{cpu: 5k}'}", "requests: {kubernetes.io/batch-cpu: 1}", ""},
		{"batch that is never evicted", "labels: {K/eviction-enabled: 'False'}", batchJob, eviction},
		{"batch that opts in", "labels: {K/eviction-enabled: 'true'}", batchJob, ""},
		{"a service that is never evicted", "labels: {K/eviction-enabled: 'false'}", service, ""},
		{"batch that chooses its policies", "annotations: {K/eviction-policy: '[]'}", batchJob, eviction},
		{"batch that goes last", "annotations: {K/eviction-priority: '1'}", batchJob, eviction},
		{"batch that goes first", "annotations: {K/eviction-priority: '-1'}", batchJob, ""},
		{"batch that outranks its class", "labels: {K/priority: '1'}", batchJob, eviction},
		{"not preemptible", "labels: {quota.scheduling.K/preemptible: 'false'}", service, eviction},
		{"protected memory", `annotations: {K/memoryQOS: '{"policy": "auto"}'}`, batchJob, extension.LabelQoSOverrides},
		{"another's core group", "labels: {K/core-sched-group-id: theirs}", service, extension.LabelQoSOverrides},
		{"whole cores", "labels: {K/core-sched-policy: exclusive}", service, extension.LabelQoSOverrides},
		{"every NIC", `annotations: {scheduling.K/device-allocate-hint: '{"rdma": {"allocateStrategy": "ApplyForAll"}}'}`, service, extension.LabelExtraDevices},
		{"a whole card", `annotations: {scheduling.K/device-allocate-hint: '{"gpu": {"exclusivePolicy": "DeviceLevel"}}'}`, service, extension.LabelExtraDevices},
		{"a choice of NIC", `annotations: {scheduling.K/device-allocate-hint: '{"rdma": {"vfSelector": {}}}'}`, service, ""},
		{"a NIC for each switch", `annotations: {scheduling.K/device-joint-allocate: '{"deviceTypes": ["gpu", "rdma"]}'}`, service, extension.LabelExtraDevices},
	} {
		t.Run(test.name, func(t *testing.T) {
			pod, grant := withResources(t, test.metadata, test.resources), ""
			for _, privilege := range Privileges() {
				if privilege.NewIn(nil, pod) {
					grant += privilege.Grant
				}
				if privilege.NewIn(pod, pod) {
					t.Errorf("%s is new in a pod that had it", privilege.Key)
				}
			}
			if grant != test.grant {
				t.Errorf("it needs %q, want %q", grant, test.grant)
			}
		})
	}
}

func TestWhoAllowsAKey(t *testing.T) {
	pod := withResources(t, "labels: {K/priority: '1000'}", batchJob)
	for _, test := range []struct {
		name, namespaceLabels, profile string
		allowed                        bool
	}{
		{"nobody", "", "", false},
		{"the namespace's label", "headroom.dev/eviction-protection: allowed", "", true},
		{"another grant", "headroom.dev/burst: allowed", "", false},
		{"a profile's field", "", "koordinatorPriority: 1000", true},
		{"a profile's label", "", "labels: {K/priority: '1000'}", true},
		{"a profile's patch", "", "patch: {metadata: {labels: {K/priority: '1000'}}}", true},
		{"a profile with another value", "", "koordinatorPriority: 500", false},
		{"a profile for this namespace", "team: a", "koordinatorPriority: 1000, namespaceSelector: {matchLabels: {team: a}}", true},
		{"a profile for other namespaces", "team: b", "koordinatorPriority: 1000, namespaceSelector: {matchLabels: {team: a}}", false},
	} {
		t.Run(test.name, func(t *testing.T) {
			namespace := parse[*corev1.Namespace](t, "metadata: {labels: {"+test.namespaceLabels+"}}")
			profiles := parse[[]config.ClusterColocationProfile](t, "[{spec: {"+test.profile+"}}]")
			allowed := true
			for _, privilege := range Privileges() {
				allowed = allowed && (!privilege.UsedBy(pod) || privilege.AllowedIn(namespace, profiles, pod))
			}
			if allowed != test.allowed {
				t.Errorf("allowed is %t", allowed)
			}
		})
	}
}
