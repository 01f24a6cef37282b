package apitest

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/apis/extension"
)

func TestAPendingPodKeepsItsGangAndQuota(t *testing.T) {
	c := newCluster(t)
	member := func(name string) *podBuilder {
		return newPod(name, "cpu=1").in("team").annotate(extension.AnnotationGangName, "job")
	}
	gated := member("gated")
	gated.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/queue"}}
	c.addPods(member("pending"), member("bound").running("n"), gated, newPod("plain", "cpu=1"))

	label := func(key, value string) string { return fmt.Sprintf(`{"metadata":{"labels":{%q:%s}}}`, key, value) }
	annotation := func(key, value string) string { return fmt.Sprintf(`{"metadata":{"annotations":{%q:%s}}}`, key, value) }
	const resize = `{"spec":{"containers":[{"name":"main","resources":{"requests":{"cpu":"2"}}}]}}`
	type edit struct {
		name, pod, patch string
		subresource      []string
		// refusedFor is what the message must name. It is empty for an edit that is allowed.
		refusedFor string
	}
	cases := []edit{
		{"leaving a gang", "pending", annotation(extension.AnnotationGangName, "null"), nil, extension.AnnotationGangName},
		{"joining a quota", "plain", label(extension.LabelQuotaName, `"team"`), nil, extension.LabelQuotaName},
		{"through the status", "pending", label(extension.LabelQuotaName, `"x"`), []string{"status"}, extension.LabelQuotaName},
		{"resizing in a gang", "pending", resize, []string{"resize"}, "resources"},
		{"resizing outside a gang", "plain", resize, []string{"resize"}, ""},
		{"resizing once bound", "bound", resize, []string{"resize"}, ""},
		{"another label", "pending", label("app", `"x"`), nil, ""},
		{"a pod without labels", "plain", `{"status":{"nominatedNodeName":"n"}}`, []string{"status"}, ""},
		{"a bound pod", "bound", annotation(extension.AnnotationGangName, "null"), nil, ""},
		{"a gated pod", "gated", label(extension.LabelQuotaName, `"x"`), nil, ""},
	}
	for _, key := range []string{
		extension.LabelPodGroup, extension.LabelGangName, extension.LabelGangMin, extension.LabelSchedulerPluginsPodGroup,
		extension.LabelQuotaName, extension.LabelPreemptible,
	} {
		cases = append(cases, edit{"label " + key, "pending", label(key, `"2"`), nil, "label " + key})
	}
	for _, key := range []string{
		extension.AnnotationGangName, extension.AnnotationGangMin, extension.AnnotationGangTotal, extension.AnnotationGangMode,
		extension.AnnotationGangWaitingTime, extension.AnnotationGangGroups, extension.AnnotationGangMatchPolicy,
	} {
		cases = append(cases, edit{"annotation " + key, "pending", annotation(key, `"2"`), nil, "annotation " + key})
	}

	try := func(e edit) error {
		options := metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}
		pods := c.Client.CoreV1().Pods(metav1.NamespaceDefault)
		_, err := pods.Patch(c.ctx, e.pod, types.StrategicMergePatchType, []byte(e.patch), options, e.subresource...)
		return err
	}
	c.Eventually("the policy to be in force", func() error {
		if try(cases[0]) == nil {
			return errors.New("the edit was allowed")
		}
		return nil
	})
	for _, e := range cases {
		t.Run(e.name, func(t *testing.T) {
			err := try(e)
			if e.refusedFor == "" {
				if err != nil {
					t.Errorf("refused: %v", err)
				}
				return
			}
			for _, phrase := range []string{e.refusedFor + " ", "cannot change while", "create it again"} {
				if err == nil || !strings.Contains(err.Error(), phrase) {
					t.Errorf("got %v, want a refusal that says %q", err, phrase)
				}
			}
		})
	}
}
