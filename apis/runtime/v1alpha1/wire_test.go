package v1alpha1

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// Hook servers built from Koordinator's .proto depend on each name and number here.
func TestWireFormat(t *testing.T) {
	const pod, container = "PodSandboxHookRequest PodSandboxHookResponse", "ContainerResourceHookRequest ContainerResourceHookResponse"
	const service = "runtime.v1alpha1.RuntimeHookService."
	want := map[string]string{
		service + "PreRunPodSandboxHook":            pod,
		service + "PostStopPodSandboxHook":          pod,
		service + "PreCreateContainerHook":          container,
		service + "PreStartContainerHook":           container,
		service + "PostStartContainerHook":          container,
		service + "PostStopContainerHook":           container,
		service + "PreUpdateContainerResourcesHook": container,

		"PodSandboxMetadata":     "1:name 2:uid 3:namespace 4:attempt",
		"PodSandboxHookRequest":  "1:pod_meta 2:runtime_handler 3:labels 4:annotations 5:cgroup_parent 6:overhead 7:resources",
		"PodSandboxHookResponse": "1:labels 2:annotations 3:cgroup_parent 4:resources",
		"LinuxContainerResources": "1:cpu_period 2:cpu_quota 3:cpu_shares 4:memory_limit_in_bytes 5:oom_score_adj " +
			"6:cpuset_cpus 7:cpuset_mems 8:hugepage_limits 9:unified 10:memory_swap_limit_in_bytes",
		"HugepageLimit":     "1:page_size 2:limit",
		"ContainerMetadata": "1:name 2:attempt 3:id",
		"ContainerResourceHookRequest": "1:pod_meta 2:container_meta 3:container_annotations 4:container_resources 5:pod_resources " +
			"6:pod_annotations 7:pod_labels 8:pod_cgroup_parent 9:container_envs",
		"ContainerResourceHookResponse": "1:container_annotations 2:container_resources 3:pod_cgroup_parent 4:container_envs",
	}

	got := map[string]string{}
	file := File_apis_runtime_v1alpha1_api_proto
	methods := file.Services().Get(0).Methods()
	for i := range methods.Len() {
		method := methods.Get(i)
		got[string(method.FullName())] = fmt.Sprintf("%s %s", method.Input().Name(), method.Output().Name())
	}
	for i := range file.Messages().Len() {
		message := file.Messages().Get(i)
		var fields []string
		for j := range message.Fields().Len() {
			fields = append(fields, fmt.Sprintf("%d:%s", message.Fields().Get(j).Number(), message.Fields().Get(j).Name()))
		}
		got[string(message.Name())] = strings.Join(fields, " ")
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
