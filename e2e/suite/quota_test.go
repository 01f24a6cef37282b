package suite

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/e2e/internal/lab"
)

func TestAGangRunsInAQuotaOfAProfilesTree(t *testing.T) {
	c := shared.Use(t)
	c.IgnoreLoad()
	apply := func(manifest string) error {
		return c.Apply(t.Context(), []byte(strings.ReplaceAll(manifest, "NS", c.Namespace)))
	}
	lists := func(kind, pattern string) {
		t.Helper()
		c.Eventually(pattern, func() error {
			if text := c.Kubectl("get", kind); !regexp.MustCompile(pattern).MatchString(text) {
				return fmt.Errorf("kubectl prints\n%s", text)
			}
			return nil
		})
	}
	c.Must(apply(`{apiVersion: quota.koordinator.sh/v1alpha1, kind: ElasticQuotaProfile, metadata: {name: all, namespace: NS}, spec: {quotaName: all-root, nodeSelector: {}}}`))
	lists("eqp", `all +all-root +1 `)
	c.Must(apply(`{apiVersion: scheduling.sigs.k8s.io/v1alpha1, kind: ElasticQuota, spec: {min: {cpu: 10m}, max: {cpu: 20m}},
  metadata: {name: team, namespace: NS, labels: {quota.scheduling.koordinator.sh/parent: all-root}}}
---
{apiVersion: scheduling.sigs.k8s.io/v1alpha1, kind: PodGroup, metadata: {name: pair, namespace: NS}, spec: {minMember: 2}}`))
	lists("eq", `team +all-root .* True`)

	member := func(name string) *corev1.Pod {
		return c.Create(lab.NewPod(name).CPU("10m", "100m").With(byKoordScheduler).With(func(pod *corev1.Pod, _ *corev1.Container) {
			pod.Labels = map[string]string{extension.LabelQuotaName: "team", extension.LabelPodGroup: "pair"}
		}))
	}
	koordctl := operator{t, c, []string{"koordctl"}}
	first := member("first")
	koordctl.awaitText("explain "+c.Namespace+"/first", "has 1 of the 2 pods that it needs")
	second := member("second")
	c.Await(first, lab.Ready)
	c.Await(second, lab.Ready)
	third := member("third")
	koordctl.awaitText("explain "+c.Namespace+"/third", "quota team uses 20m of its max of 20m")
	lists("pg", `pair +Running +2 +2 +2 `)
	lists("eq", `team +all-root +10m +20m +20m +20m `)
	koordctl.awaitText("quota all-root", `└─ team +cpu +0.01 +0.02 +0.02 +0.03 +0.02 +- +0.01`)
	c.Eventually("a resize past the max to be refused", func() error {
		_, err := c.Client.CoreV1().Pods(c.Namespace).Patch(t.Context(), "first", types.StrategicMergePatchType,
			[]byte(`{"spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": "15m"}}}]}}`), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}, "resize")
		if said := fmt.Sprint(err); !strings.Contains(said, "needs 5m more cpu, and the pods of quota team use 20m of its max of 20m") {
			return fmt.Errorf("it gave %s", said)
		}
		return nil
	})

	for _, pod := range []*corev1.Pod{third, first, second} {
		c.Must(c.DeletePod(t.Context(), pod))
	}
	c.Kubectl("delete", "eqp/all", "eq/team", "eq/all-root")
}
