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

func TestQuotasHoldAndAreReclaimedUnderTheStockScheduler(t *testing.T) {
	c := shared.Use(t)
	c.IgnoreLoad()
	c.Must(c.Apply(t.Context(), []byte(strings.NewReplacer("NS", c.Namespace, "Q/", "quota.scheduling.koordinator.sh/").Replace(`
{apiVersion: v1, kind: ResourceQuota, metadata: {name: lent, namespace: NS}, spec: {hard: {pods: 9, requests.kubernetes.io/batch-cpu: 30}}}
---
{apiVersion: scheduling.sigs.k8s.io/v1alpha1, kind: ElasticQuota, spec: {min: {cpu: 40m}, max: {cpu: 40m}},
  metadata: {name: shop, namespace: NS, labels: {Q/is-parent: "true"}}}
---
{apiVersion: scheduling.sigs.k8s.io/v1alpha1, kind: ElasticQuota, spec: {min: {cpu: 20m}, max: {cpu: 40m}},
  metadata: {name: web, namespace: NS, labels: {Q/parent: shop}}}
---
{apiVersion: scheduling.sigs.k8s.io/v1alpha1, kind: ElasticQuota, spec: {min: {cpu: 20m}, max: {cpu: 40m}},
  metadata: {name: jobs, namespace: NS, labels: {Q/parent: shop}, annotations: {Q/namespaces: '["NS"]'}}}`))))
	shows := func(want string, args ...string) {
		t.Helper()
		c.Eventually(want, func() error {
			if got := c.Kubectl(args...); !strings.Contains(got, want) {
				return fmt.Errorf("kubectl prints\n%s", got)
			}
			return nil
		})
	}
	shows(extension.SchedulingGateQuota, "run", "probe", "--image="+lab.Image, "--dry-run=server", "--output=yaml")
	borrowers := func(running, gated int) {
		t.Helper()
		c.Eventually(fmt.Sprintf("%d borrowers to run and %d to wait", running, gated), func() error {
			text := c.Kubectl("get", "pods", "--selector=app=borrower")
			if strings.Count(text, "Running") != running || strings.Count(text, "SchedulingGated") != gated {
				return fmt.Errorf("kubectl prints\n%s", text)
			}
			return nil
		})
	}
	c.Deploy(lab.NewPod("borrower").CPU("20m", "100m"), 3)
	first := c.Create(lab.NewPod("first").Batch("20", "100", "32Mi").With(func(pod *corev1.Pod, _ *corev1.Container) {
		pod.Spec.NodeName = lab.NodeName
	}))
	borrowers(2, 1)
	c.Await(first, lab.Ready)
	second := c.Create(lab.NewPod("second").Batch("20", "100", "32Mi"))
	operator{t, c, []string{"koordctl"}}.awaitText("explain "+c.Namespace+"/second", "ResourceQuota lent use 20 of its hard limit of 30")
	shows("pods: 5/9, requests.kubernetes.io/batch-cpu: 20/30", "get", "resourcequota")
	c.Must(c.DeletePod(t.Context(), first))

	// The victim's replacement must not take the room back.
	c.Run(lab.NewPod("lender").CPU("20m", "100m").Label(extension.LabelQuotaName, "web").With(byKoordScheduler))
	borrowers(1, 2)
	c.Await(second, lab.Ready)
}
