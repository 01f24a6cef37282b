package suite

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/e2e/lab"
)

func TestAGangRunsInAQuotaOfAProfilesTree(t *testing.T) {
	t.Parallel()
	c := shared.Use(t)
	apply := func(manifest string) error {
		return c.Apply(t.Context(), []byte(strings.ReplaceAll(manifest, "NS", c.Namespace)))
	}
	prints := func(pattern string, output func() string) {
		t.Helper()
		c.Eventually(pattern, func() error {
			if text := output(); !regexp.MustCompile(pattern).MatchString(text) {
				return fmt.Errorf("it prints\n%s", text)
			}
			return nil
		})
	}
	get := func(kind string) func() string {
		return func() string { return c.Kubectl("get", kind, "--namespace", c.Namespace, "--no-headers") }
	}
	c.Must(apply(`{apiVersion: quota.koordinator.sh/v1alpha1, kind: ElasticQuotaProfile, metadata: {name: all, namespace: NS}, spec: {quotaName: all-root, nodeSelector: {}}}`))
	prints(`all +all-root +1 `, get("eqp"))
	c.Must(apply(`{apiVersion: scheduling.sigs.k8s.io/v1alpha1, kind: ElasticQuota, spec: {min: {cpu: 10m}, max: {cpu: 20m}},
  metadata: {name: team, namespace: NS, labels: {quota.scheduling.koordinator.sh/parent: all-root}}}
---
{apiVersion: scheduling.sigs.k8s.io/v1alpha1, kind: PodGroup, metadata: {name: pair, namespace: NS}, spec: {minMember: 2}}`))
	prints(`team +all-root .* True`, get("eq"))

	member := func(name string) *corev1.Pod {
		return c.Create(lab.NewPod(name).CPU("10m", "100m").With(byKoordScheduler).With(func(pod *corev1.Pod, _ *corev1.Container) {
			pod.Labels = map[string]string{extension.LabelQuotaName: "team", extension.LabelPodGroup: "pair"}
		}))
	}
	explain := func(name string) func() string {
		return func() string {
			text, _ := c.Command(t.Context(), "koordctl", "explain", c.Namespace+"/"+name).CombinedOutput()
			return string(text)
		}
	}
	first := member("first")
	prints("has 1 of the 2 pods that it needs", explain("first"))
	second := member("second")
	c.Await(first, lab.Ready)
	c.Await(second, lab.Ready)
	third := member("third")
	prints("quota team uses 20m of its max of 20m", explain("third"))
	prints(`pair +Running +2 +2 +2 `, get("pg"))
	prints(`team +all-root +10m +20m +20m +20m `, get("eq"))
	prints(`└─ team +cpu +0.01 +0.02 +0.02 +0.03 +0.02 +- +0.01`, func() string {
		text, _ := c.Command(t.Context(), "koordctl", "quota", "all-root").CombinedOutput()
		return string(text)
	})

	for _, pod := range []*corev1.Pod{third, first, second} {
		c.Must(c.DeletePod(t.Context(), pod))
	}
	c.Kubectl("delete", "--namespace", c.Namespace, "eqp/all", "eq/team", "eq/all-root")
}
