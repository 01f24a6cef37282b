package main

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/apis/extension"
)

func running(k kind, name, container string, annotation ...string) corev1.Pod {
	pod := k.pod(name)
	if len(annotation) > 0 {
		pod.Annotation(annotation[0], annotation[1])
	}
	if class := extension.PriorityClass(pod.Spec.PriorityClassName); class != "" {
		pod.Spec.Priority = new(class.Value())
	}
	pod.UID, pod.Spec.NodeName = types.UID(name), "node"
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{ContainerID: container, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}}
	return pod.Pod
}

// A soak that passes means nothing unless its witness can fail.
func TestTheWitnessSeesEachFailure(t *testing.T) {
	onCPU := func(name, cpus string) corev1.Pod {
		return running(exclusive, name, name, extension.AnnotationResourceStatus, `{"cpuset":"`+cpus+`"}`)
	}
	onGPU := func(name string, minor int) corev1.Pod {
		return running(gpuService, name, name, extension.AnnotationDeviceAllocated, fmt.Sprintf(`{"gpu":[{"minor":%d,"resources":{%q:60}}]}`, minor, extension.GPUCore))
	}
	counted, outranking, preempted := running(batch, "a", "1"), running(batch, "a", "1"), running(plain, "a", "1")
	counted.Status.ContainerStatuses[0].Resources = &corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("125m")}}
	outranking.Spec.Priority = new(int32(5000))
	preempted.Status.Conditions = []corev1.PodCondition{{Type: corev1.DisruptionTarget}}
	for name, test := range map[string]struct {
		looks [][]corev1.Pod
		want  failure
	}{
		"nothing shared":       {[][]corev1.Pod{{onCPU("a", "1"), onCPU("b", "2"), onGPU("c", 0), onGPU("d", 1)}}, ""},
		"a CPU twice":          {[][]corev1.Pod{{onCPU("a", "1"), onCPU("b", "1")}}, givenTwice},
		"a GPU overfull":       {[][]corev1.Pod{{onGPU("a", 0), onGPU("b", 0)}}, givenTwice},
		"no record":            {[][]corev1.Pod{{running(gpuService, "a", "1")}}, givenTwice},
		"a service restarted":  {[][]corev1.Pod{{running(service, "a", "1")}, {running(service, "a", "2")}}, restarts},
		"lent CPU counted":     {[][]corev1.Pod{{counted}}, displaced},
		"batch above services": {[][]corev1.Pod{{outranking}}, displaced},
		"a service preempted":  {[][]corev1.Pod{{preempted}}, displaced},
		"batch restarted":      {[][]corev1.Pod{{running(batch, "a", "1")}, {running(batch, "a", "2")}}, ""},
	} {
		f := &findings{}
		w := newWitness(nil, f)
		for _, pods := range test.looks {
			w.judge(pods)
		}
		if missed := len(f.misses) > 0; missed != (test.want != "") || (missed && len(f.misses[test.want]) != 1) {
			t.Errorf("%s: got %v, want %q", name, f.misses, test.want)
		}
	}
}
