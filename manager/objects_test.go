package manager_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/jsonpath"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"headroom.dev/headroom/packaging/manifest"
)

func (c *cluster) object(kind, name string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetAPIVersion(map[string]string{
		"Node": "v1", "Pod": "v1", "ConfigMap": "v1", "Secret": "v1", "ResourceQuota": "v1",
		"Deployment": "apps/v1", "Recommendation": "analysis.koordinator.sh/v1alpha1",
		"NodeMetric": "slo.koordinator.sh/v1alpha1", "NodeSLO": "slo.koordinator.sh/v1alpha1",
		"WorkloadHistory": "forecast.headroom.dev/v1alpha1", "NodeForecastInput": "forecast.headroom.dev/v1alpha1",
		"ClusterColocationProfile":       "config.koordinator.sh/v1alpha1",
		"ElasticQuota":                   "scheduling.sigs.k8s.io/v1alpha1",
		"PodGroup":                       "scheduling.sigs.k8s.io/v1alpha1",
		"ElasticQuotaProfile":            "quota.koordinator.sh/v1alpha1",
		"Device":                         "scheduling.koordinator.sh/v1alpha1",
		"NodeResourceTopology":           "topology.node.k8s.io/v1alpha1",
		"MutatingWebhookConfiguration":   "admissionregistration.k8s.io/v1",
		"ValidatingWebhookConfiguration": "admissionregistration.k8s.io/v1",
	}[kind])
	object.SetKind(kind)
	object.SetName(name)
	object.SetNamespace(map[string]string{"Pod": c.namespace, "Deployment": c.namespace, "Recommendation": c.namespace,
		"ElasticQuota": c.namespace, "ElasticQuotaProfile": c.namespace, "PodGroup": c.namespace, "ResourceQuota": c.namespace,
		"WorkloadHistory": c.namespace,
		"ConfigMap":       manifest.Namespace, "Secret": manifest.Namespace}[kind])
	return object
}

// parse reads YAML as an object of a kind.
func (c *cluster) parse(kind, text string) *unstructured.Unstructured {
	c.Helper()
	object := c.object(kind, "")
	namespace := object.GetNamespace()
	c.Must(yaml.Unmarshal([]byte(text), &object.Object))
	object.SetGroupVersionKind(c.object(kind, "").GroupVersionKind())
	object.SetNamespace(cmp.Or(object.GetNamespace(), namespace))
	return object
}

func (c *cluster) create(kind, text string) *unstructured.Unstructured {
	c.Helper()
	object := c.parse(kind, text)
	c.Must(c.api.Create(c.Context(), object))
	return object
}

func mergePatch(text string) client.Patch {
	data, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		panic(err)
	}
	return client.RawPatch(types.MergePatchType, data)
}

func (c *cluster) patch(kind, name, text string) {
	c.Helper()
	c.Must(c.api.Patch(c.Context(), c.object(kind, name), mergePatch(text)))
}

func (c *cluster) patchStatus(kind, name, status string) {
	c.Helper()
	c.Must(c.api.Status().Patch(c.Context(), c.object(kind, name), mergePatch("status: {"+status+"}")))
}

// pod is a pod with these fields, in flow YAML. It gets one container unless spec has some.
func (c *cluster) pod(metadata, spec string) *unstructured.Unstructured {
	if !strings.Contains(spec, "containers:") {
		spec = "containers: [{name: main, image: i}], " + spec
	}
	return c.parse("Pod", "{metadata: {generateName: pod-, "+metadata+"}, spec: {"+spec+"}}")
}

// tryPod returns the pod as it would be stored.
func (c *cluster) tryPod(metadata, spec string) (*unstructured.Unstructured, error) {
	pod := c.pod(metadata, spec)
	return pod, c.api.Create(c.Context(), pod, client.DryRunAll)
}

func (c *cluster) createPod(metadata, spec string) {
	c.Helper()
	c.Must(c.api.Create(c.Context(), c.pod(metadata, spec)))
}

func configMap(keysAndValues ...string) *corev1.ConfigMap {
	config := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: manifest.Namespace, Name: "slo-controller-config"}, Data: map[string]string{}}
	for i := 0; i < len(keysAndValues); i += 2 {
		config.Data[keysAndValues[i]] = keysAndValues[i+1]
	}
	return config
}

// configure replaces slo-controller-config.
func (c *cluster) configure(keysAndValues ...string) {
	c.Helper()
	if err := c.api.Update(c.Context(), configMap(keysAndValues...)); client.IgnoreNotFound(err) != nil {
		c.Fatal(err)
	} else if err != nil {
		c.Must(c.api.Create(c.Context(), configMap(keysAndValues...)))
	}
}

// show fills in a template as kubectl's -o jsonpath does.
func show(object *unstructured.Unstructured, template string) string {
	path, text := jsonpath.New("").AllowMissingKeys(true), new(strings.Builder)
	if err := cmp.Or(path.Parse(template), path.Execute(text, object.Object)); err != nil {
		return err.Error()
	}
	return strings.TrimSpace(text.String())
}

func differs(object *unstructured.Unstructured, template, want string) error {
	if got := show(object, template); got != want {
		annotations, _ := json.Marshal(object.GetAnnotations())
		return fmt.Errorf("got %q, want %q; annotations %s", got, want, annotations)
	}
	return nil
}

// await waits for an object to show want.
func (c *cluster) await(kind, name, template, want string) {
	c.Helper()
	c.Eventually(kind+" "+name+" "+template, func() error {
		object := c.object(kind, name)
		if err := c.api.Get(c.Context(), client.ObjectKeyFromObject(object), object); err != nil {
			return err
		}
		return differs(object, template, want)
	})
}

func (c *cluster) get(kind, name, template string) string {
	c.Helper()
	object := c.object(kind, name)
	c.Must(c.api.Get(c.Context(), client.ObjectKeyFromObject(object), object))
	return show(object, template)
}

func (c *cluster) awaitEvent(object, reason, text string) {
	c.Helper()
	c.Eventually("the event "+reason, func() error {
		var events corev1.EventList
		c.Must(c.api.List(c.Context(), &events, client.MatchingFields{"involvedObject.name": object, "reason": reason}))
		for _, event := range events.Items {
			if event.Type == corev1.EventTypeWarning && strings.Contains(event.Message, text) {
				return nil
			}
		}
		return fmt.Errorf("none of %d says %q", len(events.Items), text)
	})
}
