package manifest_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"headroom.dev/headroom/internal/testenv"
	"headroom.dev/headroom/internal/testenv/controlplane"
	"headroom.dev/headroom/packaging/manifest"
)

// caller makes dry runs, which pass through authorization and admission and change nothing.
type caller struct {
	ctx    context.Context
	config *rest.Config
}

type kind struct{ group, resource, name string }

var (
	nodeMetric = kind{"slo.koordinator.sh", "nodemetrics", "NodeMetric"}
	nodeSLO    = kind{"slo.koordinator.sh", "nodeslos", "NodeSLO"}
	device     = kind{"scheduling.koordinator.sh", "devices", "Device"}
	inquiry    = kind{"inspect.headroom.dev", "nodeinquiries", "NodeInquiry"}
	input      = kind{"forecast.headroom.dev", "nodeforecastinputs", "NodeForecastInput"}
	topology   = kind{"topology.node.k8s.io", "noderesourcetopologies", "NodeResourceTopology"}

	dryRun = []string{metav1.DryRunAll}
)

func (c caller) objects(k kind) dynamic.ResourceInterface {
	return dynamic.NewForConfigOrDie(c.config).Resource(schema.GroupVersionResource{Group: k.group, Version: "v1alpha1", Resource: k.resource})
}

func (c caller) create(k kind, name string, dryRun []string) error {
	object := &unstructured.Unstructured{Object: map[string]any{}}
	if k == topology {
		object.Object["zones"], object.Object["topologyPolicies"] = []any{}, []any{}
	}
	if k == inquiry {
		object.Object["spec"] = map[string]any{}
	}
	object.SetGroupVersionKind(schema.GroupVersionKind{Group: k.group, Version: "v1alpha1", Kind: k.name})
	object.SetName(name)
	_, err := c.objects(k).Create(c.ctx, object, metav1.CreateOptions{DryRun: dryRun})
	return err
}

// read gets or lists, since a program has only the one right that it uses.
func (c caller) read(k kind, name string) (*unstructured.Unstructured, error) {
	if object, err := c.objects(k).Get(c.ctx, name, metav1.GetOptions{}); !apierrors.IsForbidden(err) {
		return object, err
	}
	objects, err := c.objects(k).List(c.ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + name})
	if err != nil {
		return nil, err
	}
	if len(objects.Items) == 0 {
		return nil, fmt.Errorf("there is no %s %s", k.name, name)
	}
	return &objects.Items[0], nil
}

func (c caller) update(k kind, name string) error {
	object, err := c.read(k, name)
	if err == nil {
		_, err = c.objects(k).Update(c.ctx, object, metav1.UpdateOptions{DryRun: dryRun})
	}
	return err
}

func (c caller) report(name string) error {
	status := []byte(`{"status": {"updateTime": "2026-01-01T00:00:00Z"}}`)
	_, err := c.objects(nodeMetric).Patch(c.ctx, name, types.MergePatchType, status, metav1.PatchOptions{DryRun: dryRun}, "status")
	return err
}

func (c caller) answer(name string) error {
	object, err := c.read(inquiry, name)
	if err == nil {
		_, err = c.objects(inquiry).UpdateStatus(c.ctx, object, metav1.UpdateOptions{DryRun: dryRun})
	}
	return err
}

func (c caller) evict(pod string) error {
	return kubernetes.NewForConfigOrDie(c.config).CoreV1().Pods(metav1.NamespaceDefault).EvictV1(c.ctx, &policyv1.Eviction{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: pod}, DeleteOptions: &metav1.DeleteOptions{DryRun: dryRun},
	})
}

func (c caller) deletePod(pod string) error {
	return kubernetes.NewForConfigOrDie(c.config).CoreV1().Pods(metav1.NamespaceDefault).Delete(c.ctx, pod, metav1.DeleteOptions{DryRun: dryRun})
}

const disruptionTarget = `{"status": {"conditions": [{"type": "DisruptionTarget", "status": "True"}]}}`

func (c caller) patchPodStatus(pod, patch string) error {
	_, err := kubernetes.NewForConfigOrDie(c.config).CoreV1().Pods(metav1.NamespaceDefault).
		Patch(c.ctx, pod, types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{DryRun: dryRun}, "status")
	return err
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func refusal(err error, reason string) error {
	if !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), reason) {
		return fmt.Errorf("got %v, want Forbidden with %q", err, reason) //nolint:errorlint // err may be nil
	}
	return nil
}

func TestCredentials(t *testing.T) {
	env, ctx := controlplane.New(t, controlplane.Options{NoCRDs: true}), t.Context()
	must(0, controlplane.Apply(ctx, env.Config, manifest.Render(manifest.Options{Koordlet: true})))
	admin := caller{ctx, env.Config}
	podOn := func(node, namespace, name, account string) *corev1.Pod {
		return must(env.Client.CoreV1().Pods(namespace).Create(ctx, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec:       corev1.PodSpec{NodeName: node, ServiceAccountName: account, Containers: []corev1.Container{{Name: "c", Image: "none"}}},
		}, metav1.CreateOptions{}))
	}
	for _, node := range []string{"a", "b"} {
		must(env.Client.CoreV1().Nodes().Create(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node}}, metav1.CreateOptions{}))
		podOn(node, metav1.NamespaceDefault, "on-"+node, "")
		for _, k := range []kind{nodeMetric, nodeSLO, device, topology, inquiry} {
			must(0, admin.create(k, node, nil))
		}
	}
	podOn("", metav1.NamespaceDefault, "unscheduled", "")
	account := func(name string, pod *corev1.Pod) caller {
		return caller{ctx, must(controlplane.ServiceAccountConfig(ctx, env.Config, manifest.Namespace, name, pod))}
	}
	daemon := account("koordlet", podOn("a", manifest.Namespace, "koordlet-a", "koordlet"))
	must(0, testenv.Await(ctx, "the rights and policies to load", func() error {
		return errors.Join(refusal(daemon.report("b"), "named after itself"), refusal(daemon.evict("on-b"), "only the pods of the node"),
			refusal(daemon.deletePod("on-b"), "only the pods of the node"))
	}))

	for name, a := range map[string]caller{"kubelet's certificate": {ctx, must(env.ConfigFor(controlplane.Node("a")))}, "pod's token": daemon} {
		t.Run(name, func(t *testing.T) {
			for action, err := range map[string]error{
				"report":             a.report("a"),
				"answer":             a.answer("a"),
				"update its Device":  a.update(device, "a"),
				"update its zones":   a.update(topology, "a"),
				"evict its own pod":  a.evict("on-a"),
				"delete its own pod": a.deletePod("on-a"),
				"mark its own pod":   a.patchPodStatus("on-a", disruptionTarget),
			} {
				if err != nil {
					t.Errorf("%s: %v", action, err)
				}
			}
			const notItsOwn, noRight = "node a may write only objects named after itself", "cannot"
			for action, err := range map[string]error{
				"report for another":       refusal(a.report("b"), notItsOwn),
				"answer for another":       refusal(a.answer("b"), notItsOwn),
				"write its own input":      refusal(a.create(input, "a", dryRun), noRight),
				"ask a question":           refusal(a.create(inquiry, "a", dryRun), noRight),
				"update another's Device":  refusal(a.update(device, "b"), notItsOwn),
				"update another's zones":   refusal(a.update(topology, "b"), notItsOwn),
				"create another's Device":  refusal(a.create(device, "c", dryRun), notItsOwn),
				"create another's zones":   refusal(a.create(topology, "c", dryRun), notItsOwn),
				"change its report policy": refusal(a.update(nodeMetric, "a"), noRight),
				"change its NodeSLO":       refusal(a.update(nodeSLO, "a"), noRight),
				"delete its NodeMetric":    refusal(a.objects(nodeMetric).Delete(ctx, "a", metav1.DeleteOptions{DryRun: dryRun}), noRight),
				"evict another's pod":      refusal(a.evict("on-b"), "only"),
				"evict an unscheduled pod": refusal(a.evict("unscheduled"), "only"),
				"delete another's pod":     refusal(a.deletePod("on-b"), "only"),
				"mark another's pod":       refusal(a.patchPodStatus("on-b", disruptionTarget), "only"),
				"label its own pod":        refusal(a.patchPodStatus("on-a", `{"metadata": {"labels": {"app": "web"}}}`), "labels"),
			} {
				if err != nil {
					t.Errorf("%s: %v", action, err)
				}
			}
		})
	}

	t.Run("a new node creates its own objects", func(t *testing.T) {
		c := caller{ctx, must(env.ConfigFor(controlplane.Node("c")))}
		if err := errors.Join(c.create(device, "c", dryRun), c.create(topology, "c", dryRun)); err != nil {
			t.Error(err)
		}
	})

	t.Run("a token that is bound to no pod writes nothing", func(t *testing.T) {
		unbound := account("koordlet", nil)
		if err := errors.Join(refusal(unbound.report("a"), "name no node"), refusal(unbound.evict("unscheduled"), "only"),
			refusal(unbound.deletePod("unscheduled"), "only")); err != nil {
			t.Error(err)
		}
	})

	t.Run("others are not held to a node", func(t *testing.T) {
		if err := errors.Join(account("koord-manager", nil).update(nodeSLO, "b"), admin.report("b"), admin.evict("on-b")); err != nil {
			t.Error(err)
		}
	})

	t.Run("the manager evicts no pod in a system namespace", func(t *testing.T) {
		pods := kubernetes.NewForConfigOrDie(account("koord-manager", nil).config).CoreV1()
		evict := func(namespace string) error {
			return pods.Pods(namespace).EvictV1(ctx, &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "absent"}})
		}
		err := testenv.Await(ctx, "the policy", func() error {
			return errors.Join(refusal(evict(manifest.Namespace), "system namespace"), refusal(evict("kube-system"), "system namespace"))
		})
		if err != nil {
			t.Error(err)
		}
		if err := evict("default"); !apierrors.IsNotFound(err) {
			t.Errorf("in another namespace, got %v, want that the pod is not found", err)
		}
	})

	t.Run("a Reservation that any namespace can take draws a warning", func(t *testing.T) { testOwnerWarnings(t, admin) })

	t.Run("the manager has no rights beyond its job", func(t *testing.T) {
		reviews := kubernetes.NewForConfigOrDie(account("koord-manager", nil).config).AuthorizationV1().SelfSubjectAccessReviews()
		const admission = "admissionregistration.k8s.io"
		for _, action := range []authorizationv1.ResourceAttributes{
			{Verb: "get", Resource: "secrets", Namespace: "kube-system"},
			{Verb: "get", Resource: "secrets", Namespace: manifest.Namespace, Name: "registry-password"},
			{Verb: "create", Resource: "pods", Namespace: "default"},
			{Verb: "delete", Resource: "nodes"},
			{Verb: "create", Group: admission, Resource: "mutatingwebhookconfigurations"},
			{Verb: "update", Group: admission, Resource: "validatingwebhookconfigurations", Name: "someone-else"},
		} {
			review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &action}}
			if must(reviews.Create(ctx, review, metav1.CreateOptions{})).Status.Allowed {
				t.Errorf("it may %+v", action)
			}
		}
	})
}
