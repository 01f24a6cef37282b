package apitest

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/testenv"
	"headroom.dev/headroom/schedplugins/internal/fixture"
)

func TestKoordinatorsConfigurationAndManifestsWorkUnchanged(t *testing.T) {
	c := newCluster(t)
	article := testenv.ReadShared(t, "articles/v1.4-features.txt")
	configuration, _, _ := strings.Cut(article[strings.Index(article, "apiVersion: kubescheduler"):], "\n\n")
	c.addMachine(newNode("n", machineSize+" kubernetes.io/gpu=200"), fixture.GPU(0, 0, "a"), fixture.GPU(1, 0, "a"))
	c.start(c.config(configuration))

	example := newPod("pod-example", "")
	for name, want := range map[string]string{
		"fine-grained-device-scheduling-40.yaml":        `"koordinator.sh/gpu-memory":"16Gi"`,
		"device-scheduling-gpu-share-with-hami-37.yaml": `"koordinator.sh/gpu-memory":"8Gi"`,
	} {
		c.Apply(testenv.ReadShared(t, "data/manifests/"+name))
		if got := c.bound(example).Annotations[extension.AnnotationDeviceAllocated]; !strings.Contains(got, want) {
			t.Errorf("%s was given %q, want %s", name, got, want)
		}
		c.Must(c.Client.CoreV1().Pods(example.Namespace).Delete(c.ctx, example.Name, *metav1.NewDeleteOptions(0)))
	}
}

func TestKoordinatorsDeploymentsArePlaced(t *testing.T) {
	c := newCluster(t)
	c.addMachine(newNode("n", machineSize))
	c.start()
	for name, cpus := range map[string]string{"fine-grained-cpu-orchestration-38": `{"cpuset":"0-1"}`, "load-aware-scheduling-50": ""} {
		var deployment appsv1.Deployment
		c.Must(yaml.Unmarshal([]byte(testenv.ReadManifest(t, name+".yaml")), &deployment))
		pod := newPod(name, "")
		pod.Labels, pod.Spec = deployment.Spec.Template.Labels, deployment.Spec.Template.Spec
		c.wantAnnotation(c.place(pod), extension.AnnotationResourceStatus, cpus)
	}
}

func TestKoordinatorsQuotaManifests(t *testing.T) {
	withAndWithoutCrash(t, func(c *cluster) {
		apply := func(number string) { c.Apply(testenv.ReadManifest(c.t, "capacity-scheduling-"+number+".yaml")) }
		example := newPod("pod-example", "")
		remove := func() {
			c.Must(c.Client.CoreV1().Pods(example.Namespace).Delete(c.ctx, example.Name, *metav1.NewDeleteOptions(0)))
		}
		c.addNodes(newNode("k", "cpu=4 memory=8Gi").label("zone", "k"), newNode("rest", "cpu=64 memory=64Gi"))
		c.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: quota-example}}`)
		apply("8")
		c.start()
		apply("7")
		c.bound(example)
		c.crash()
		c.quotaShows("quota-example/quota-example", "parent=koordinator-root-quota used.cpu=40m used.memory=40Mi runtime.cpu=40m")
		remove()

		article := testenv.ReadShared(c.t, "articles/v1.4-features.txt")
		head, _, _ := strings.Cut(article[strings.Index(article,
			"apiVersion: v1\nkind: Pod\nmetadata:\n  name: pod-example\n  namespace: default\n  labels:\n    quota"):], "spec:")
		c.Apply(testenv.QuoteFlags(head) + "spec: {schedulerName: koord-scheduler, containers: [{name: c, image: " +
			"none, resources: {requests: {memory: 40Mi}}}]}")
		c.refused(example, "the non-preemptible pods of quota quota-example use 0 of its min of 20Mi")
		remove()

		apply("13")
		c.quotaShows("quota-parent-example", "valid=True")
		apply("16")
		c.refused(example, "quota quota-parent-example takes no pods: it is a parent")
		apply("17")
		c.bound(example)

		c.putQuotas(newQuota("k-root", "cpu=4 memory=8Gi", "cpu=1000 memory=1Ti").root("zone=k"),
			newQuota("test-child", "cpu=1 memory=2Gi", "cpu=2 memory=4Gi").under("k-root"))
		c.quotaShows("test-child", "valid=True")
		apply("22")
		example.Namespace = metav1.NamespaceSystem
		if node := c.bound(example).Spec.NodeName; node != "k" {
			c.t.Errorf("the tree's pod is on %s", node)
		}
	})
}

func TestKoordinatorsGangManifests(t *testing.T) {
	withAndWithoutCrash(t, func(c *cluster) {
		read := func(number string) string { return testenv.ReadManifest(c.t, "gang-scheduling-"+number+".yaml") }
		first, second := newPod("pod-example1", ""), newPod("pod-example2", "")
		c.addNodes(newNode("n", "cpu=4 memory=8Gi"))
		c.start()
		c.Apply(read("43"))
		c.refused(second, "PodGroup default/gang-example does not exist")
		c.Apply(read("41"))
		c.refused(second, "has 1 of the 2 pods")
		c.crash()
		c.Apply(read("44"))
		c.bound(first)
		c.bound(second)
		c.podGroupShows("gang-example", "Scheduled scheduled=2")
		c.Must(c.Client.CoreV1().Pods(second.Namespace).Delete(c.ctx, second.Name, *metav1.NewDeleteOptions(0)))

		// This one shows both modes in one value.
		c.Apply(read("47"))
		c.refused(second, "is neither Strict nor NonStrict")
		c.deletePod(second)
		c.Apply(read("46"))
		c.Apply(strings.Replace(read("47"), `Strict\N`, "N", 1))
		c.addPods(newPod("pod-example3", "").label(extension.LabelPodGroup, "gang-example1"))
		c.refused(newPod("pod-example3", ""), "gang default/gang-example2 has no pods yet")
		c.addPods(annotatedGang(1, "gang-example2", "")...)
		c.bound(second)
	})
}
