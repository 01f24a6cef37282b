package coscheduling

import (
	"encoding/json"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
)

func TestEveryVersionOfKubernetesPodGroupIsRead(t *testing.T) {
	for _, tc := range []struct {
		name, mode string
		wantAll    bool
	}{
		{"no mode", `null`, false},
		{"1.37, single", `{"single":{}}`, false},
		{"1.37, all", `{"all":{}}`, true},
		{"1.36, Pod", `"Pod"`, false},
		{"1.36, PodGroup", `"PodGroup"`, true},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var got kubernetesPodGroup
			text := `{"metadata":{"name":"g"},"spec":{"disruptionMode":` + tc.mode + `,"schedulingPolicy":{"gang":{"minCount":3}}}}`
			if err := json.Unmarshal([]byte(text), &got); err != nil {
				t.Fatal(err)
			}
			all := got.Spec.DisruptionMode != nil && got.Spec.DisruptionMode.All != nil
			if got.Name != "g" || got.Spec.SchedulingPolicy.Gang.MinCount != 3 || all != tc.wantAll {
				t.Errorf("got %v", &got.PodGroup)
			}
		})
	}
}

func TestWhichGangsAreIgnored(t *testing.T) {
	const ours, stock, other = "koord-scheduler", corev1.DefaultSchedulerName, "scheduler-plugins-scheduler"
	label := func(key string) metav1.ObjectMeta { return metav1.ObjectMeta{Labels: map[string]string{key: "g"}} }
	annotation := func(key string) metav1.ObjectMeta { return metav1.ObjectMeta{Annotations: map[string]string{key: "g"}} }
	for _, tc := range []struct {
		name, scheduler string
		meta            metav1.ObjectMeta
		want            string
	}{
		{"no gang", ours, label("app"), ""},
		{"our label on our pod", ours, label(extension.LabelPodGroup), ""},
		{"our label on the stock scheduler's", stock, label(extension.LabelPodGroup), "set spec.schedulerName"},
		{"our annotation on another's", other, annotation(extension.AnnotationGangName), "set spec.schedulerName"},
		{"Kubeflow's label on the stock scheduler's", stock, label(extension.LabelSchedulerPluginsPodGroup), "set spec.schedulerName"},
		{"Kubeflow's label on another's", other, label(extension.LabelSchedulerPluginsPodGroup), ""},
		{"a minimum with no name", ours, label(extension.LabelGangMin), "names no gang"},
		{"the same as an annotation", ours, annotation(extension.AnnotationGangMin), "names no gang"},
		{"a label as an annotation", ours, annotation(extension.LabelPodGroup), "only as a label"},
		{"an annotation as a label", ours, label(extension.AnnotationGangName), "only as an annotation"},
		{"Volcano's annotation on our pod", ours, annotation("scheduling.k8s.io/group-name"), "Volcano"},
		{"Volcano's annotation on its own", "volcano", annotation("scheduling.k8s.io/group-name"), ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			pod := &corev1.Pod{ObjectMeta: tc.meta, Spec: corev1.PodSpec{SchedulerName: tc.scheduler}}
			if got := whyIgnored(pod, tc.scheduler == ours); !strings.Contains(got, tc.want) || tc.want == "" && got != "" {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}
