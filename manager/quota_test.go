package manager_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/internal/testenv"
	"headroom.dev/headroom/internal/testenv/controlplane"
)

// newQuotaCluster removes its quotas after the manager has stopped, since that would refuse to let parents go.
func newQuotaCluster(t *testing.T) *cluster {
	c := newCluster(t)
	t.Cleanup(func() {
		for _, namespace := range []string{c.namespace, "kube-system"} {
			for _, kind := range []string{"ElasticQuotaProfile", "ElasticQuota", "ResourceQuota"} {
				c.Must(c.api.DeleteAllOf(context.Background(), c.object(kind, ""), client.InNamespace(namespace)))
			}
		}
	})
	return c
}

// quota takes labels without their prefix.
func (c *cluster) quota(name, labels, spec string) *unstructured.Unstructured {
	object := c.parse("ElasticQuota", fmt.Sprintf("{metadata: {name: %s}, spec: {%s}}", name, spec))
	all := map[string]string{}
	for pair := range strings.FieldsSeq(labels) {
		key, value, _ := strings.Cut(pair, "=")
		all["quota.scheduling.koordinator.sh/"+key] = value
	}
	object.SetLabels(all)
	return object
}

func (c *cluster) tryCreate(object *unstructured.Unstructured) func() error {
	return func() error { return c.api.Create(c.Context(), object.DeepCopy(), client.DryRunAll) }
}

func (c *cluster) tryQuotaPatch(name, patch string) func() error {
	return func() error {
		return c.api.Patch(c.Context(), c.object("ElasticQuota", name), mergePatch(strings.ReplaceAll(patch, "Q/", "quota.scheduling.koordinator.sh/")), client.DryRunAll)
	}
}

func (c *cluster) tryDelete(object *unstructured.Unstructured) func() error {
	return func() error { return c.api.Delete(c.Context(), object.DeepCopy(), client.DryRunAll) }
}

func TestTheQuotaWebhookKeepsTheTreeSound(t *testing.T) {
	c := newQuotaCluster(t)
	manager := c.start()
	const size = "min: {cpu: 4}, max: {cpu: 10}"
	org, team, leaf := c.quota("org", "is-parent=true", "min: {cpu: 10}, max: {cpu: 10, memory: 1Gi}"), c.quota("team", "is-parent=true parent=org", size), c.quota("leaf", "parent=team", size)
	leaf.SetAnnotations(map[string]string{"quota.scheduling.koordinator.sh/namespaces": `["shop"]`})
	duplicate, claimant, builtIn := c.quota("leaf", "", size), c.quota("claimant", "", size), c.quota("koordinator-root-quota", "is-parent=true", "")
	duplicate.SetNamespace("kube-system")
	claimant.SetAnnotations(leaf.GetAnnotations())
	for _, object := range []*unstructured.Unstructured{org, team, leaf, builtIn} {
		c.Must(c.api.Create(t.Context(), object))
	}
	const inLeaf = "labels: {quota.scheduling.koordinator.sh/name: leaf}"
	c.awaitPod(inLeaf, "", gates, gate)
	c.createPod("name: bound, "+inLeaf, "")
	c.await("Pod", "bound", gates, "")
	c.Must(c.bind("bound", "somewhere"))
	c.createPod("name: queued", "schedulingGates: [{name: queue}]")
	relabel := func(pod, value string) func() error {
		patch := mergePatch("metadata: {labels: {quota.scheduling.koordinator.sh/name: " + value + "}}")
		return func() error { return c.api.Patch(t.Context(), c.object("Pod", pod), patch, client.DryRunAll) }
	}

	for reason, try := range map[string]func() error{
		"there is no quota nobody":                         c.tryCreate(c.quota("orphan", "parent=nobody", size)),
		"would be below a cycle through team":              c.tryQuotaPatch("org", "metadata: {labels: {Q/parent: team}}"),
		"would add up to 11, which is above its own of 10": c.tryCreate(c.quota("big", "parent=org", "min: {cpu: 7}, max: {cpu: 10}")),
		"would add up to 4, which is above its own of 3":   c.tryQuotaPatch("team", "spec: {min: {cpu: 3}}"),
		"team has 1 children, such as leaf":                c.tryDelete(team),
		"leaf still has pods, such as " + c.namespace:      c.tryDelete(leaf),
		"leaf still has pods":                              c.tryQuotaPatch("leaf", `metadata: {labels: {Q/is-parent: "true"}}`),
		"leaf is not a parent":                             c.tryCreate(c.quota("under-leaf", "parent=leaf", "")),
		"names are unique across the cluster":              c.tryCreate(duplicate),
		"namespace shop already belongs to quota leaf":     c.tryCreate(claimant),
		"spec.min.cpu: 4 is above the max of 1":            c.tryCreate(c.quota("upside-down", "", "min: {cpu: 4}, max: {cpu: 1}")),
		"spec.min.memory: there is no max for it":          c.tryCreate(c.quota("open", "", "min: {memory: 1}")),
		"spec.max.cpu: -1 is negative":                     c.tryCreate(c.quota("negative", "", "max: {cpu: -1}")),
		`"yes" is neither`:                                 c.tryCreate(c.quota("unsure", "is-parent=yes", size)),
		`"other" is not that of its ancestor org`:          c.tryQuotaPatch("leaf", "metadata: {labels: {Q/tree-id: other}}"),
		"shared-weight: ":                                  c.tryQuotaPatch("leaf", "metadata: {annotations: {Q/shared-weight: heavy}}"),
		"is built in and cannot be deleted":                c.tryDelete(builtIn),
		"is as large as the cluster":                       c.tryQuotaPatch("koordinator-root-quota", "spec: {max: {cpu: 1}}"),
		"cannot change once a pod has a node":              relabel("bound", "null"),
		"only while the pod has the scheduling gate":       relabel("queued", "leaf"),
		"namespace default may not use quota leaf":         c.tryCreate(c.pod("namespace: default, "+inLeaf, "")),
	} {
		c.refused(reason, try)
	}
	c.Must(c.tryCreate(c.quota("forced", "parent=org allow-force-update=true", "min: {cpu: 7}, max: {cpu: 10}"))())

	manager.stop()
	c.createPod("", "")
	c.refused("failed calling webhook", c.tryCreate(c.pod("namespace: default, "+inLeaf, byKoordScheduler)))
	c.Must(c.tryQuotaPatch("leaf", "spec: {max: {cpu: 8}}")())
}

func TestANamespaceThatHoldsAQuotaTreeCanBeDeleted(t *testing.T) {
	c := newQuotaCluster(t)
	c.start()
	for _, quota := range [][2]string{{"shop", "is-parent=true"}, {"jobs", "parent=shop"}, {"web", "parent=shop"}} {
		c.Must(c.api.Create(t.Context(), c.quota(quota[0], quota[1], "")))
	}
	c.refused("shop has 2 children", c.tryDelete(c.object("ElasticQuota", "shop")))
	c.Must(c.Client.CoreV1().Namespaces().Delete(t.Context(), c.namespace, metav1.DeleteOptions{}))
	// This is the namespace controller's request.
	c.Must(c.api.DeleteAllOf(t.Context(), c.object("ElasticQuota", ""), client.InNamespace(c.namespace)))
}

func TestARootQuotaFollowsItsProfilesNodes(t *testing.T) {
	c := newQuotaCluster(t)
	manager := c.start()
	node := func(name, pool string) *unstructured.Unstructured {
		return c.create("Node", `{metadata: {name: `+name+`, labels: {pool: `+pool+`}}, status: {allocatable: {cpu: 10, memory: 10Gi, nvidia.com/gpu: 2}, conditions: [{type: Ready, status: "True"}]}}`)
	}
	first := node("first", "a")
	node("second", "b")
	const spec, size = `spec: {quotaName: pool-a, nodeSelector: {matchLabels: {pool: a}}, resourceRatio: "0.9", quotaLabels: {team: x}}`, "{.spec.min.cpu} {.spec.min.memory}"
	profile := c.create("ElasticQuotaProfile", "{metadata: {name: a}, "+spec+"}")
	c.await("ElasticQuota", "pool-a", size+` {.spec.max.cpu} {.metadata.labels.team} {.metadata.annotations.headroom\.dev/node-selector}`, "9 9Gi 4611686018427387 x pool=a")
	c.Must(c.api.Create(t.Context(), c.quota("child", "parent=pool-a", "min: {cpu: 9}, max: {cpu: 20}")))
	c.refused("cannot move to another tree", c.tryQuotaPatch("child", "metadata: {labels: {Q/parent: null}}"))

	c.patch("Node", "second", "{metadata: {labels: {pool: a}}, spec: {unschedulable: true}}")
	c.await("ElasticQuota", "pool-a", size+` {.metadata.annotations.quota\.scheduling\.koordinator\.sh/unschedulable-resource}`, `18 18Gi {"cpu":"9","memory":"9Gi"}`)
	c.await("ElasticQuotaProfile", "a", "{.status.nodes} {.status.total.cpu}", "2 18")

	// It catches up after a restart, and may shrink below what its children were promised.
	manager.stop()
	c.Must(c.api.Delete(t.Context(), first))
	c.patch("ElasticQuotaProfile", "a", `{metadata: {annotations: {quota.scheduling.koordinator.sh/resource-keys: '["cpu","koordinator.sh/gpu"]'}}, spec: {resourceRatio: "0.5", quotaLabels: null}}`)
	c.start()
	c.await("ElasticQuota", "pool-a", `{.spec.min} {.metadata.labels.team}`, `{"cpu":"5","koordinator.sh/gpu":"100"}`)

	c.refused("spec.resourceRatio", c.tryCreate(c.parse("ElasticQuotaProfile", `{metadata: {name: bad}, spec: {quotaName: q, nodeSelector: {}, resourceRatio: "90"}}`)))
	rival := c.create("ElasticQuotaProfile", "{metadata: {name: rival}, "+spec+"}")
	c.await("ElasticQuotaProfile", "rival", "{.status.fault}", "spec.quotaName: pool-a is the root of profile a; choose another name")
	c.Must(c.api.Delete(t.Context(), rival))
	c.Must(c.api.Delete(t.Context(), profile))
	c.await("ElasticQuota", "pool-a", "{.spec.min.cpu}", "5")
}

func TestKoordinatorsQuotaManifestsAreTakenOrRefusedAsItsManualSays(t *testing.T) {
	c := newQuotaCluster(t)
	decode := func(stream string) []*unstructured.Unstructured {
		objects, err := controlplane.Decode([]byte(stream))
		c.Must(err)
		for _, object := range objects {
			object.SetNamespace(c.namespace)
		}
		return objects
	}
	read := func(number int) []*unstructured.Unstructured {
		return decode(testenv.ReadManifest(t, fmt.Sprintf("capacity-scheduling-%d.yaml", number)))
	}
	c.Must(c.tryCreate(read(8)[0])())
	c.start()
	c.Must(c.tryCreate(read(8)[0])())
	c.refused("there is no quota parent", c.tryCreate(read(10)[0]))
	c.Must(c.api.Create(t.Context(), read(11)[0]))
	child := read(14)[0]
	c.refused("has a max for test and its parent quota-parent-example has none", c.tryCreate(child))
	unstructured.RemoveNestedField(child.Object, "spec", "max", "test")
	c.Must(c.api.Create(t.Context(), child))
	c.refused("quota-parent-example is a parent and takes no pods", c.tryCreate(read(16)[0]))
	c.refused("quota-parent-example has children", func() error {
		return c.api.Patch(t.Context(), read(17)[0], client.Merge, client.DryRunAll)
	})
	c.refused("has 1 children", c.tryDelete(read(19)[0]))
	c.Must(c.tryCreate(read(7)[0])())

	c.create("Node", `{metadata: {name: k, labels: {kubernetes.io/arch: arm64, topology.kubernetes.io/region: cn-hangzhou, topology.kubernetes.io/zone: cn-hangzhou-k}},
		status: {allocatable: {cpu: 8, memory: 16Gi}}}`)
	for _, profile := range append(read(20), decode(printed(t, "v1.4-features.txt", "apiVersion: quota.koordinator.sh/v1alpha1", "quotaName: arm64-root-quota"))...) {
		c.Must(c.api.Create(t.Context(), profile))
	}
	for name, want := range map[string]string{"cn-hangzhou-k": "8 16Gi cn-hangzhou-k", "cn-hangzhou-g": "0 0 cn-hangzhou-g", "arm64": "8 16Gi", "amd64": "0 0"} {
		c.await("ElasticQuota", name+"-root-quota", `{.spec.min.cpu} {.spec.min.memory} {.metadata.labels.topology\.kubernetes\.io/zone}`, want)
	}
}
