package readmit

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
)

const batch = "kubernetes.io/batch-cpu"

func list(text string) corev1.ResourceList {
	resources := corev1.ResourceList{}
	for entry := range strings.FieldsSeq(text) {
		name, amount, _ := strings.Cut(entry, "=")
		resources[corev1.ResourceName(name)] = resource.MustParse(amount)
	}
	return resources
}

func container(requests string) corev1.Container {
	return corev1.Container{Resources: corev1.ResourceRequirements{Requests: list(requests)}}
}

func pod(name string, age time.Duration, requests string, changes ...func(*corev1.Pod)) corev1.Pod {
	p := corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.NewTime(time.Unix(1e9, 0).Add(-age * time.Hour))},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{container(requests)}},
	}
	for _, change := range changes {
		change(&p)
	}
	return p
}

func TestVictims(t *testing.T) {
	two := func(changes ...func(*corev1.Pod)) []corev1.Pod {
		return []corev1.Pod{pod("new", 1, batch+"=400"), pod("old", 2, batch+"=400", changes...)}
	}
	terminating := func(p *corev1.Pod) { p.DeletionTimestamp = &metav1.Time{} }
	for name, c := range map[string]struct {
		allocatable string
		pods        []corev1.Pod
		want        []string
	}{
		"an exact fit":                  {allocatable: batch + "=800", pods: two()},
		"the newer pod loses":           {allocatable: batch + "=799", pods: two(), want: []string{"new"}},
		"batch is no longer advertised": {pods: two(), want: []string{"old", "new"}},
		"a finished pod takes no room": {
			allocatable: batch + "=400", pods: two(func(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded }),
		},
		"a terminating pod takes room":   {allocatable: batch + "=400", pods: two(terminating), want: []string{"new"}},
		"a terminating pod is no victim": {pods: two(terminating), want: []string{"new"}},
		"a rejected pod frees its room": {allocatable: "cpu=2", want: []string{"big"},
			pods: []corev1.Pod{pod("a", 3, "cpu=1"), pod("big", 2, "cpu=2"), pod("b", 1, "cpu=1")}},
		"a resize that waits for room takes none": {allocatable: "cpu=2",
			pods: []corev1.Pod{pod("new", 1, "cpu=1"), pod("old", 2, "cpu=2", func(p *corev1.Pod) {
				p.Status.ContainerStatuses = []corev1.ContainerStatus{{AllocatedResources: list("cpu=1")}}
			})}},
		"sidecars and overhead count": {allocatable: batch + "=999", want: []string{"new"}, pods: two(func(p *corev1.Pod) {
			p.Spec.Overhead, p.Spec.InitContainers = list(batch+"=100"), []corev1.Container{container(batch + "=100")}
			p.Spec.InitContainers[0].RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		})},
		"a critical pod pushes out an older one": {allocatable: "memory=1Gi", want: []string{"old"},
			pods: []corev1.Pod{
				pod("old", 2, "memory=1Gi"),
				pod("dns", 1, "memory=1Mi", func(p *corev1.Pod) { p.Spec.Priority = new(int32(extension.CriticalPriority)) }),
			}},
		"too many pods": {allocatable: batch + "=800 pods=1", pods: two(), want: []string{"new"}},
		"an absent extended resource is let pass": {pods: []corev1.Pod{pod("a", 1, "example.com/x=1")}},
		"an extended resource has run out": {
			allocatable: "example.com/x=0", pods: []corev1.Pod{pod("a", 1, "example.com/x=1")}, want: []string{"a"},
		},
		"a label has gone": {allocatable: batch + "=400", want: []string{"old"},
			pods: two(func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{"pool": "batch"} })},
	} {
		t.Run(name, func(t *testing.T) {
			node := &corev1.Node{Status: corev1.NodeStatus{Allocatable: list("pods=110 " + c.allocatable)}}
			var got []string
			for _, victim := range Victims(node, c.pods) {
				got = append(got, victim.Name)
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestEachKubeletCountsAStatusInItsOwnWay(t *testing.T) {
	inContainer := func(p *corev1.Pod) {
		p.Status.ContainerStatuses = []corev1.ContainerStatus{{Resources: &corev1.ResourceRequirements{Requests: list("cpu=1800m")}}}
	}
	inPod := func(p *corev1.Pod) {
		p.Status.AllocatedResources, p.Status.Resources = list(batch+"=1800"), &corev1.ResourceRequirements{Requests: list("cpu=1800m")}
	}
	ownResources := func(p *corev1.Pod) {
		p.Spec.Resources = &corev1.ResourceRequirements{Requests: list("cpu=100m")}
	}
	service := pod("service", 2, "cpu=1")
	older := func(changes ...func(*corev1.Pod)) []corev1.Pod {
		return []corev1.Pod{service, pod("job", 3, batch+"=1800", changes...)}
	}
	for _, test := range []struct {
		name, kubelet string
		pods          []corev1.Pod
		dies          bool
	}{
		{"a container's status counts against later pods", "v1.34.3", older(inContainer), true},
		{"but not against the pod itself", "v1.34.3", []corev1.Pod{service, pod("job", 1, batch+"=1800", inContainer)}, false},
		{"1.35 leaves out the pod's own", "v1.35.4", older(inPod, ownResources), false},
		{"1.36 too, for most pods", "v1.36.3-eks-1", older(inPod), false},
		{"but not for one with resources of its own", "v1.36.3", older(inPod, ownResources), true},
		{"1.37 counts it for all", "v1.37.2", older(inPod), true},
	} {
		t.Run(test.name, func(t *testing.T) {
			node := &corev1.Node{Status: corev1.NodeStatus{
				Allocatable: list("pods=110 cpu=2 " + batch + "=1800"), NodeInfo: corev1.NodeSystemInfo{KubeletVersion: test.kubelet},
			}}
			victims := Victims(node, test.pods)
			if dies := len(victims) == 1 && victims[0].Name == "service"; dies != test.dies || (!dies && len(victims) > 0) {
				t.Errorf("got %v", victims)
			}
		})
	}
}

func TestAnUntoleratedNoExecuteTaintKills(t *testing.T) {
	node := &corev1.Node{
		Spec: corev1.NodeSpec{Taints: []corev1.Taint{
			{Key: "drain", Effect: corev1.TaintEffectNoExecute}, {Key: "full", Effect: corev1.TaintEffectNoSchedule},
		}},
		Status: corev1.NodeStatus{Allocatable: list("pods=110")},
	}
	victims := Victims(node, []corev1.Pod{
		pod("plain", 1, ""),
		pod("tolerant", 1, "", func(p *corev1.Pod) {
			p.Spec.Tolerations = []corev1.Toleration{{Key: "drain", Operator: corev1.TolerationOpExists}}
		}),
		pod("static", 1, "", func(p *corev1.Pod) { p.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "x"} }),
	})
	if diff := cmp.Diff([]Victim{{Name: "plain", Reason: "it does not tolerate the node's taint drain:NoExecute"}}, victims); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
