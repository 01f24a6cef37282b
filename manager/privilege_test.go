package manager_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/internal/testenv/controlplane"
)

// namespaceEditor may write the pods of the test's namespace, and their status.
func (c *cluster) namespaceEditor() client.Client {
	c.Apply(`
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: editor, namespace: ` + c.namespace + `},
 rules: [{apiGroups: [""], resources: [pods, pods/status], verbs: [create, patch]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: editor, namespace: ` + c.namespace + `},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: editor}, subjects: [{kind: User, name: editor}]}`)
	editor := c.as(controlplane.User{Name: "editor"})
	c.Eventually("the editor's rights", func() error { return editor.Create(c.Context(), c.pod("", ""), client.DryRunAll) })
	return editor
}

func (c *cluster) grant(label string) {
	c.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: c.namespace}}
	c.Must(c.api.Patch(c.Context(), namespace, mergePatch("metadata: {labels: {"+label+": allowed}}")))
}

func TestAnAuthorNeedsAGrantForAKeyThatGivesMore(t *testing.T) {
	c := newQuotaCluster(t)
	running := c.start()
	author, ctx, dry := c.namespaceEditor(), t.Context(), client.DryRunAll
	create := func(metadata string) func() error {
		return func() error { return author.Create(ctx, c.pod(metadata, midPod(1)), dry) }
	}
	const burst = `annotations: {koordinator.sh/cpuBurst: '{"policy": "auto"}'}`
	c.createPod("name: live", midPod(1))
	for _, test := range []struct{ grant, metadata string }{
		{"headroom.dev/burst", burst},
		{"headroom.dev/eviction-protection", "labels: {koordinator.sh/eviction-enabled: 'false'}"},
		{"headroom.dev/eviction-protection", "labels: {quota.scheduling.koordinator.sh/preemptible: 'false'}"},
		{"headroom.dev/qos-overrides", "labels: {koordinator.sh/core-sched-policy: exclusive}"},
		{"headroom.dev/extra-devices", `annotations: {scheduling.koordinator.sh/device-joint-allocate: '{"deviceTypes": ["gpu"]}'}`},
	} {
		c.refused("kubectl label namespace "+c.namespace+" "+test.grant+"=allowed", create(test.metadata))
		c.Must(c.tryCreate(c.pod(test.metadata, midPod(1)))())
	}
	edit := mergePatch("metadata: {" + burst + "}")
	c.refused("above its limit", func() error { return author.Patch(ctx, c.object("Pod", "live"), edit, dry) })
	c.refused("above its limit", func() error { return author.Status().Patch(ctx, c.object("Pod", "live"), edit, dry) })
	c.refused("holds the limits of the pod", func() error {
		return author.Patch(ctx, c.object("Pod", "live"), mergePatch("metadata: {annotations: null}"), dry)
	})

	// What an administrator gives by a profile, or by a quota's min, needs no grant.
	c.refused("has other pods evicted first", create("labels: {koordinator.sh/priority: '1000'}"))
	c.create("ClusterColocationProfile", "{metadata: {name: ranked}, spec: {selector: {matchLabels: {app: job}}, koordinatorPriority: 1000}}")
	c.awaitPod("labels: {app: job}", "", profiles, "ranked")
	c.Must(create("labels: {app: job}")())
	c.refused("has other pods evicted first", create("labels: {koordinator.sh/priority: '1001'}"))
	c.Must(c.api.Create(ctx, c.quota("guaranteed", "", "min: {kubernetes.io/mid-cpu: 1}, max: {kubernetes.io/mid-cpu: 1}")))
	c.Must(create("labels: {quota.scheduling.koordinator.sh/preemptible: 'false', quota.scheduling.koordinator.sh/name: guaranteed}")())

	// A key that is there already stands in the way of no other edit, even with no manager up.
	c.Must(c.api.Patch(ctx, c.object("Pod", "live"), edit))
	running.stop()
	c.Must(author.Patch(ctx, c.object("Pod", "live"), mergePatch("metadata: {annotations: {note: fine}}")))
	c.Must(create("")())
	c.refused(`failed calling webhook "burst.privilege.headroom.dev"`, create(burst))
	c.grant("headroom.dev/burst")
	c.Eventually("the grant", create(burst))
}

// No manager runs in this test.
func TestALabelGivesNoMoreThanThePriorityClass(t *testing.T) {
	c := newCluster(t)
	author := c.namespaceEditor()
	const (
		lse       = "labels: {koordinator.sh/qosClass: LSE}"
		exclusive = "headroom.dev/exclusive-cpus=allowed"
		higher    = "names a higher class"
	)
	class := func(name string) string { return "labels: {koordinator.sh/priority-class: " + name + "}" }
	create := func(metadata, spec string) func() error {
		return func() error { return author.Create(t.Context(), c.pod(metadata, spec), client.DryRunAll) }
	}
	for _, test := range []struct{ metadata, spec, refusal string }{
		{lse, "", exclusive},
		{"annotations: {koordinator.sh/qosClass: ' lſr'}", "", exclusive},
		{"labels: {koordinator.sh/qosClass: LSR, koordinator.sh/priority-class: koord-prod}", "", exclusive},
		{lse, "priorityClassName: koord-prod", ""},
		{class("Product"), "priorityClassName: koord-mid", higher},
		{class("koord-mid"), "priorityClassName: koord-batch", higher},
		{class("koord-prod"), requesting("kubernetes.io/mid-cpu: 1"), higher},
		{class("koord-prod"), requesting("cpu: 1"), ""},
		{class("koord-batch"), requesting("kubernetes.io/batch-cpu: 1"), ""},
		{class("koord-free"), "priorityClassName: koord-batch", ""},
		{class("koord-mid"), requesting("kubernetes.io/mid-cpu: 1"), ""},
	} {
		if test.refusal == "" {
			c.Must(create(test.metadata, test.spec)())
		} else {
			c.refused(test.refusal, create(test.metadata, test.spec))
		}
	}
	c.grant("headroom.dev/exclusive-cpus")
	c.Eventually("the grant", create(lse, ""))
}

// No manager runs in this test.
func TestAPodWithCPUsOfItsOwnKeepsItsCPURequests(t *testing.T) {
	c := newCluster(t)
	const lsr = ", labels: {koordinator.sh/qosClass: LSR}"
	size := requesting("cpu: 2, memory: 1Gi")
	withStatus := func(status string) string {
		return ", annotations: {scheduling.koordinator.sh/resource-status: '" + status + "'}"
	}
	c.createPod("name: pinned"+lsr+withStatus(`{"cpuset":"2-3"}`), size+"nodeName: node")
	c.createPod("name: unlabelled"+withStatus(`{"cpuset":"4-5"}`), size+"nodeName: node")
	c.createPod("name: pending"+lsr, size)
	c.createPod("name: gated"+lsr, size+"schedulingGates: [{name: queue}]")
	c.createPod("name: shared"+lsr+withStatus(`{"numaNodeResources":[{"node":0}]}`), size+"nodeName: node")
	for _, name := range []string{"pinned", "unlabelled", "pending"} {
		c.refused("its CPU set would not follow", c.tryResize(name, `"cpu": "4"`))
		c.refused("its CPU set would not follow", c.tryResize(name, `"cpu": "1"`))
		c.Must(c.tryResize(name, `"cpu": "2000m", "memory": "2Gi"`)())
	}
	c.Must(c.tryResize("gated", `"cpu": "4"`)())
	c.Must(c.tryResize("shared", `"cpu": "4"`)())
}
