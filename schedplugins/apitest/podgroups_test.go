package apitest

import (
	"context"
	"fmt"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/testenv"
	"headroom.dev/headroom/internal/testenv/controlplane"
	"headroom.dev/headroom/internal/testenv/programs"
	"headroom.dev/headroom/packaging/manifest"
)

const schedulerPluginsCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: podgroups.scheduling.x-k8s.io}
spec:
  group: scheduling.x-k8s.io
  names: {kind: PodGroup, plural: podgroups}
  scope: Namespaced
  versions:
    - {name: v1alpha1, served: true, storage: true,
       schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`

func TestKubeflowsPodGroupIsReadOnceItsCRDIsInstalled(t *testing.T) {
	c := newCluster(t)
	c.addNodes(newNode("n", "cpu=4"))
	pods := several(2, "train", "cpu=1", func(p *podBuilder) { p.label(extension.LabelSchedulerPluginsPodGroup, "train") })
	c.addPods(pods[0])
	c.start()
	c.refused(pods[0], "the cluster does not serve podgroups.scheduling.x-k8s.io")

	c.Apply(schedulerPluginsCRD)
	t.Cleanup(func() {
		crds := schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
		c.Must(c.dynamic.Resource(crds).Delete(context.Background(), "podgroups.scheduling.x-k8s.io", metav1.DeleteOptions{}))
	})
	c.Apply(`{apiVersion: scheduling.x-k8s.io/v1alpha1, kind: PodGroup, metadata: {name: train, namespace: default}, spec: {minMember: 2}}`)
	c.refused(pods[0], "gang default/train has 1 of the 2 pods that it needs")
	c.addPods(pods[1])
	c.awaitPodCounts("train", 2, 0)
}

// newClusterWithPodGroups is newCluster on an API server of its own, which serves Kubernetes' PodGroups.
func newClusterWithPodGroups(t *testing.T) *cluster {
	if release, _ := programs.Newest.Chosen(programs.APIServer); release != programs.Newest {
		t.Skip("Kubernetes serves PodGroups as v1beta1 from 1.37")
	}
	own := controlplane.New(t, controlplane.Options{Release: programs.Newest, APIServerArgs: []string{
		"--feature-gates=GenericWorkload=true", "--runtime-config=scheduling.k8s.io/v1beta1=true",
	}})
	c := &cluster{Case: controlplane.Case{Env: own, Checks: testenv.ChecksOf(t)}, t: t, ctx: t.Context()}
	c.dynamic = dynamic.NewForConfigOrDie(c.Config)
	c.kubeconfig = filepath.Join(c.Dir, "koord-scheduler.kubeconfig")
	c.Must(controlplane.Apply(c.ctx, c.Config, manifest.Render(manifest.Options{NoWorkloads: true})))
	config, err := controlplane.ServiceAccountConfig(c.ctx, c.Config, manifest.Namespace, "koord-scheduler", nil)
	c.Must(err)
	c.Must(controlplane.WriteKubeconfig(c.kubeconfig, config))
	return c
}

func TestKubernetesOwnPodGroupTakesItsQuotaBackAndStartsWhole(t *testing.T) {
	c := newClusterWithPodGroups(t)
	podGroups := c.Client.SchedulingV1beta1().PodGroups(metav1.NamespaceDefault)
	conditionIs := func(want metav1.ConditionStatus) {
		c.Eventually("the PodGroup's condition to be "+string(want), func() error {
			found, err := podGroups.Get(c.ctx, "job", metav1.GetOptions{})
			if err == nil && !meta.IsStatusConditionPresentAndEqual(found.Status.Conditions, schedulingv1beta1.PodGroupInitiallyScheduled, want) {
				return fmt.Errorf("it has %v", found.Status.Conditions)
			}
			return err
		})
	}
	c.addNodes(newNode("n", "cpu=2"))
	c.putQuotas(newQuota("lender", "cpu=2", "cpu=2"), newQuota("borrower", "", "cpu=2"))
	_, err := podGroups.Create(c.ctx, &schedulingv1beta1.PodGroup{
		ObjectMeta: metav1.ObjectMeta{Name: "job"},
		Spec: schedulingv1beta1.PodGroupSpec{
			SchedulingPolicy: schedulingv1beta1.PodGroupSchedulingPolicy{Gang: &schedulingv1beta1.GangSchedulingPolicy{MinCount: 2}},
		},
	}, metav1.CreateOptions{})
	c.Must(err)
	pods := several(2, "job", "cpu=1", func(p *podBuilder) {
		p.in("lender").Spec.SchedulingGroup = &corev1.PodSchedulingGroup{PodGroupName: new("job")}
	})
	c.addPods(newPod("borrower", "cpu=1").in("borrower").running("n"), pods[0])
	c.start("--feature-gates=GenericWorkload=true")

	c.refused(pods[0], "gang default/job has 1 of the 2 pods that it needs")
	conditionIs(metav1.ConditionFalse)
	c.addPods(pods[1])
	c.awaitPodCounts("job", 2, 0)
	c.awaitPodCounts("borrower", 0, 0)
	conditionIs(metav1.ConditionTrue)
}
