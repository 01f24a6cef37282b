package apitest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/utils/ptr"

	"headroom.dev/headroom/apis/crds"
	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/testenv"
	"headroom.dev/headroom/internal/testenv/controlplane"
	"headroom.dev/headroom/packaging/manifest"
)

// cluster is the shared API server during one test. When the test ends, every pod, node and
// custom resource is deleted. There are no kubelets, so a pod is gone as soon as it is deleted.
type cluster struct {
	controlplane.Case
	t       *testing.T
	ctx     context.Context
	dynamic dynamic.Interface
	// kubeconfig has the scheduler's own rights.
	kubeconfig string
	// scheduler is the one started last.
	scheduler *scheduler
	crashes   bool
}

var install sync.Once

func newCluster(t *testing.T) *cluster {
	t.Helper()
	c := &cluster{Case: env.Use(t), t: t, ctx: t.Context()}
	c.dynamic = dynamic.NewForConfigOrDie(c.Config)
	c.kubeconfig = filepath.Join(c.Dir, "koord-scheduler.kubeconfig")
	install.Do(func() {
		c.Apply(string(manifest.Render(manifest.Options{NoWorkloads: true})))
		config, err := controlplane.ServiceAccountConfig(c.ctx, c.Config, manifest.Namespace, "koord-scheduler", nil)
		c.Must(err)
		c.Must(controlplane.WriteKubeconfig(c.kubeconfig, config))
	})
	t.Cleanup(c.empty)
	return c
}

// put creates or replaces a custom resource, and its status if it has one. It must state its kind.
func (c *cluster) put(resource schema.GroupVersionResource, typed runtime.Object) {
	c.t.Helper()
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	c.Must(err)
	object := &unstructured.Unstructured{Object: fields}
	object.SetAPIVersion(resource.GroupVersion().String())
	client, options := c.dynamic.Resource(resource).Namespace(object.GetNamespace()), metav1.ApplyOptions{FieldManager: "test", Force: true}
	_, err = client.Apply(c.ctx, object.GetName(), object, options)
	c.Must(err)
	if status, _ := fields["status"].(map[string]any); len(status) > 0 {
		_, err = client.ApplyStatus(c.ctx, object.GetName(), object, options)
		c.Must(err)
	}
}

func (c *cluster) addNodes(nodes ...*nodeBuilder) {
	c.t.Helper()
	for _, node := range nodes {
		_, err := c.Client.CoreV1().Nodes().Create(c.ctx, node.Node, metav1.CreateOptions{})
		c.Must(err)
	}
}

func (c *cluster) addPods(pods ...*podBuilder) {
	c.t.Helper()
	for _, pod := range pods {
		_, err := c.Client.CoreV1().Pods(pod.Namespace).Create(c.ctx, pod.Pod, metav1.CreateOptions{})
		c.Must(err)
	}
}

// editPod merges JSON into a pod's metadata.
func (c *cluster) editPod(pod *podBuilder, metadata string) {
	c.t.Helper()
	_, err := c.Client.CoreV1().Pods(pod.Namespace).Patch(c.ctx, pod.Name, types.MergePatchType,
		[]byte(`{"metadata":`+metadata+`}`), metav1.PatchOptions{})
	c.Must(err)
}

func (c *cluster) deletePod(pod *podBuilder) {
	c.t.Helper()
	c.Must(c.Client.CoreV1().Pods(pod.Namespace).Delete(c.ctx, pod.Name, metav1.DeleteOptions{}))
}

// pods lists all pods but the placeholders.
func (c *cluster) pods() []corev1.Pod {
	c.t.Helper()
	list, err := c.Client.CoreV1().Pods("").List(c.ctx, metav1.ListOptions{LabelSelector: "!" + extension.LabelPlaceholderFor})
	c.Must(err)
	return list.Items
}

// bound waits for a pod to have a node.
func (c *cluster) bound(pod *podBuilder) (found *corev1.Pod) {
	c.t.Helper()
	c.Eventually(pod.Name+" to be bound", func() (err error) {
		if found, err = c.Client.CoreV1().Pods(pod.Namespace).Get(c.ctx, pod.Name, metav1.GetOptions{}); err == nil &&
			found.Spec.NodeName == "" {
			return fmt.Errorf("it is pending: %s", refusalOf(found))
		}
		return err
	})
	return found
}

// await waits for a pod to meet a condition.
func (c *cluster) await(pod *podBuilder, what string, met func(*corev1.Pod) bool) {
	c.t.Helper()
	c.Eventually(pod.Name+" to "+what, func() error {
		found, err := c.Client.CoreV1().Pods(pod.Namespace).Get(c.ctx, pod.Name, metav1.GetOptions{})
		if err == nil && !met(found) {
			return fmt.Errorf("its status is %s", &found.Status)
		}
		return err
	})
}

// place creates a pod and waits for it to have a node.
func (c *cluster) place(pod *podBuilder) *corev1.Pod {
	c.t.Helper()
	c.addPods(pod)
	return c.bound(pod)
}

// refused waits for a pod's condition to say all of these things, and fails if it is bound.
func (c *cluster) refused(pod *podBuilder, phrases ...string) {
	c.t.Helper()
	saysAll := func(message string) bool {
		for _, phrase := range phrases {
			if !strings.Contains(message, phrase) {
				return false
			}
		}
		return message != ""
	}
	c.Eventually(fmt.Sprintf("%s to be refused with %q", pod.Name, phrases), func() error {
		found, err := c.Client.CoreV1().Pods(pod.Namespace).Get(c.ctx, pod.Name, metav1.GetOptions{})
		switch {
		case err != nil:
			return err
		case found.Spec.NodeName != "":
			return testenv.Hopeless(fmt.Errorf("it was bound to %s with %v", found.Spec.NodeName, found.Annotations))
		case !saysAll(refusalOf(found)):
			return fmt.Errorf("its condition says %q", refusalOf(found))
		}
		return nil
	})
}

// event waits for an event about a pod that says something.
func (c *cluster) event(pod *podBuilder, phrase string) {
	c.t.Helper()
	c.Eventually(fmt.Sprintf("an event of %s that says %q", pod.Name, phrase), func() error {
		list, err := c.Client.CoreV1().Events(pod.Namespace).List(c.ctx,
			metav1.ListOptions{FieldSelector: "involvedObject.name=" + pod.Name})
		if err != nil {
			return err
		}
		var said []string
		for _, event := range list.Items {
			if strings.Contains(event.Message, phrase) {
				return nil
			}
			said = append(said, event.Message)
		}
		return fmt.Errorf("they say %q", said)
	})
}

func refusalOf(pod *corev1.Pod) string {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return condition.Message
		}
	}
	return ""
}

func (c *cluster) empty() {
	ctx := context.Background()
	core := corev1.SchemeGroupVersion
	var failures []error
	for _, resource := range append(customResources(c.t), core.WithResource("pods"), core.WithResource("nodes"),
		core.WithResource("events")) {
		list, err := c.dynamic.Resource(resource).List(ctx, metav1.ListOptions{})
		c.Must(err)
		namespaces := map[string]bool{}
		for _, item := range list.Items {
			namespaces[item.GetNamespace()] = true
		}
		for namespace := range namespaces {
			failures = append(failures, c.dynamic.Resource(resource).Namespace(namespace).DeleteCollection(ctx,
				metav1.DeleteOptions{GracePeriodSeconds: ptr.To[int64](0)}, metav1.ListOptions{}))
		}
	}
	c.Must(errors.Join(failures...))
}

// customResources lists Headroom's kinds from the names of their files, GROUP_PLURAL.yaml.
func customResources(t *testing.T) (resources []schema.GroupVersionResource) {
	names, err := fs.Glob(crds.Files(), "*.yaml")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range names {
		group, plural, _ := strings.Cut(strings.TrimSuffix(name, ".yaml"), "_")
		resources = append(resources, schema.GroupVersionResource{Group: group, Version: "v1alpha1", Resource: plural})
	}
	return resources
}
