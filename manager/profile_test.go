package manager_test

import (
	"context"
	"crypto/tls"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"gomodules.xyz/jsonpatch/v2"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"headroom.dev/headroom/apis/extension"
	hookapi "headroom.dev/headroom/apis/runtime/v1alpha1"
	"headroom.dev/headroom/internal/testenv/controlplane"
	ready "headroom.dev/headroom/packaging/profiles"
)

const (
	profiles = `{.metadata.annotations.headroom\.dev/profiles}`
	class    = `{.metadata.labels.koordinator\.sh/qosClass} {.spec.priority}`
	requests = `{.spec.containers[*].resources.requests}`
	jobs     = `{metadata: {name: jobs}, spec: {selector: {matchLabels: {app: job}}, qosClass: BE, priorityClassName: koord-batch, labelSuffixes: {team: -batch}}}`
)

// awaitPod waits until a pod would be stored showing want.
func (c *cluster) awaitPod(metadata, spec, template, want string) {
	c.Helper()
	c.Eventually("a pod with "+metadata, func() error {
		pod, err := c.tryPod(metadata, spec)
		if err != nil {
			return err
		}
		return differs(pod, template, want)
	})
}

func TestProfilesSelectByWhatArrivesAndApplyByName(t *testing.T) {
	c := newCluster(t)
	c.start()
	long := "z" + strings.Repeat("long.", 49) + "name"
	for _, profile := range []string{
		`{metadata: {name: a}, spec: {selector: {matchLabels: {app: job}}, labels: {app: renamed, last: a}}}`,
		`{metadata: {name: b}, spec: {selector: {matchLabels: {app: job}}, labels: {last: b}}}`,
		`{metadata: {name: c}, spec: {selector: {matchLabels: {app: renamed}}}}`,
		`{metadata: {name: d}, spec: {namespaceSelector: {matchLabels: {no-namespace: has-it}}}}`,
		`{metadata: {name: e}, spec: {probability: 0}}`,
		`{metadata: {name: ` + long + `}, spec: {selector: {}}}`,
	} {
		c.create("ClusterColocationProfile", profile)
	}
	c.awaitPod("labels: {app: job}", "", "{.metadata.labels.last} {.metadata.annotations}", `b {"headroom.dev/profiles":"a,b,`+long+`"}`)
	// Claiming that the work is done does not spare a pod.
	c.awaitPod("labels: {app: job}, annotations: {headroom.dev/profiles: 'a,b'}", "", "{.metadata.labels.last}", "b")
	c.awaitPod("namespace: kube-system, labels: {app: job}", "", profiles, "")

	c.refused("spec.probability", func() error {
		return c.api.Create(t.Context(), c.parse("ClusterColocationProfile", `{metadata: {name: bad}, spec: {probability: 101}}`), client.DryRunAll)
	})
	c.patch("ClusterColocationProfile", "b", "spec: {priorityClassName: missing}")
	c.awaitWarning(c.pod("labels: {app: job}", ""), `ClusterColocationProfile b: priorityClassName: priorityclasses.scheduling.k8s.io "missing" not found`)
	c.awaitPod("labels: {app: job}", "", "{.metadata.labels} {.metadata.annotations}", `{"app":"job"}`)
}

// injectSidecars registers a webhook that the API server calls after the manager's, as a service mesh's would be.
func (c *cluster) injectSidecars() {
	issued, err := c.Issue(controlplane.User{Name: "mesh"}, "127.0.0.1")
	c.Must(err)
	pair, err := tls.X509KeyPair(issued.Certificate, issued.Key)
	c.Must(err)
	authority, err := os.ReadFile(c.CAFile())
	c.Must(err)
	server := httptest.NewUnstartedServer(&admission.Webhook{Handler: admission.HandlerFunc(func(context.Context, admission.Request) admission.Response {
		sidecar := c.pod("", "containers: [{name: mesh, image: i, resources: {limits: {cpu: 100m}}}]").Object["spec"].(map[string]any)["containers"].([]any)[0]
		return admission.Patched("", jsonpatch.NewOperation("add", "/spec/containers/-", sidecar))
	})})
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	server.StartTLS()
	c.Cleanup(server.Close)

	mesh := &admissionv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "mesh"}, Webhooks: []admissionv1.MutatingWebhook{{
		Name: "inject.mesh.example", ClientConfig: admissionv1.WebhookClientConfig{URL: &server.URL, CABundle: authority},
		SideEffects: new(admissionv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
		NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: c.namespace}},
		Rules: []admissionv1.RuleWithOperations{{Operations: []admissionv1.OperationType{admissionv1.Create},
			Rule: admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}}}},
	}}}
	c.Must(c.api.Create(c.Context(), mesh))
	c.Cleanup(func() { c.Must(c.api.Delete(context.Background(), mesh)) })
}

func TestConversionSurvivesTheRestOfAdmission(t *testing.T) {
	c := newCluster(t)
	c.start()
	c.lend()
	c.create("ClusterColocationProfile", jobs)
	c.injectSidecars()
	c.Must(controlplane.Apply(t.Context(), c.Config, []byte(`
{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: sandboxed}, handler: h, overhead: {podFixed: {cpu: 50m}}}
---
{apiVersion: v1, kind: LimitRange, metadata: {name: defaults, namespace: `+c.namespace+`}, spec: {limits: [{type: Container, default: {cpu: 2}}]}}`)))
	lent := func(cpu string) string { return `{"cpu":"0","kubernetes.io/batch-cpu":"` + cpu + `","memory":"0"}` }
	c.awaitPod("labels: {app: job, team: data}, "+controlled, requesting("cpu: 500m")+"runtimeClassName: sandboxed",
		"{.metadata.labels.team} {.status.qosClass} {.spec.overhead.cpu} "+requests+" {.spec.containers[*].resources.limits}",
		"data-batch BestEffort 50m "+strings.Join([]string{lent("500"), lent("100"), lent("2k"), lent("100")}, " "))
}

func TestReadyProfiles(t *testing.T) {
	const (
		asBatch   = `BE -5000 {"cpu":"0","kubernetes.io/batch-cpu":"2k","kubernetes.io/batch-memory":"4Gi","memory":"0"`
		asMid     = `LS -3000 {"cpu":"0","kubernetes.io/mid-cpu":"2k","kubernetes.io/mid-memory":"4Gi","memory":"0"`
		untouched = `0 {"cpu":"2","memory":"4Gi"`
	)
	c := newCluster(t)
	c.start()
	c.configure(colocation, `{"enable": true, "midUnallocatedPercent": 50}`)
	c.addNode("node")
	c.report("node", "3", 0)
	for _, name := range ready.Names() {
		text, err := ready.Read(name)
		c.Must(err)
		c.create("ClusterColocationProfile", string(text))
	}
	const flink, training = "type: flink-native-kubernetes, app: wordcount, component: ", "training.kubeflow.org/job-name: bert, training.kubeflow.org/replica-type: "
	const jobSet = "batch.kubernetes.io/job-name: bert-0, jobset.sigs.k8s.io/jobset-name: bert, jobset.sigs.k8s.io/replicatedjob-name: "
	for _, shape := range []struct{ labels, device, want string }{
		{training + "worker", "nvidia.com/gpu: 1", asMid + `,"nvidia.com/gpu":"1"`},
		{training + "master", "", untouched},
		{"spark-role: executor, spark-exec-id: '1', spark-app-selector: spark-1", "", asBatch},
		{"spark-role: driver, spark-app-selector: spark-1", "", untouched},
		{flink + "taskmanager", "", asMid},
		{flink + "jobmanager", "", untouched},
		{"app.kubernetes.io/name: hadoop-yarn, app.kubernetes.io/component: node-manager", "", asBatch},
		{"app.kubernetes.io/name: hadoop-yarn, app.kubernetes.io/component: resource-manager", "", untouched},
		{"batch.kubernetes.io/job-name: clip-7, app.kubernetes.io/component: transcode", "", asBatch},
		{"app.kubernetes.io/component: transcode", "", untouched},
		{"batch.kubernetes.io/job-name: nightly-29000000", "", asBatch},
		{jobSet + "node", "nvidia.com/gpu: 1", asMid + `,"nvidia.com/gpu":"1"`},
		{jobSet + "launcher", "", untouched},
		{"ray.io/cluster: a, ray.io/node-type: worker", "", asBatch},
		{"ray.io/cluster: a, ray.io/node-type: head", "", untouched},
		{"ray.io/cluster: a, ray.io/node-type: worker, ray.io/serve: 'true'", "", untouched},
		{"workflows.argoproj.io/workflow: etl", "", asMid},
		{"workflows.argoproj.io/workflow: etl, workflows.argoproj.io/component: agent", "", untouched},
		{"actions.github.com/scale-set-name: a, actions-ephemeral-runner: 'True'", "", asMid},
		{"actions.github.com/scale-set-name: a, app.kubernetes.io/component: runner-scale-set-listener", "", untouched},
		{"job.runner.gitlab.com/pod: runner-a-project-1-concurrent-0", "", asMid},
	} {
		spec := "containers: [{name: main, image: i, resources: {limits: {cpu: 2, memory: 4Gi, " + shape.device + "}}}]"
		c.awaitPod("labels: {"+shape.labels+"}", spec, class+" "+requests, shape.want+"}")
		c.awaitPod("namespace: default, labels: {"+shape.labels+"}", spec, profiles, "")
	}
}

func TestIllegalPodsAreRefusedWithTheReason(t *testing.T) {
	c := newCluster(t)
	c.start()
	const lsr = "labels: {koordinator.sh/qosClass: LSR}"
	for reason, pod := range map[string][2]string{
		"BE cannot go with priority class koord-prod": {batchLabels, "priorityClassName: koord-prod"},
		"LSR cannot go with priority class koord-mid": {lsr, requesting("cpu: 1") + "priorityClassName: koord-mid"},
		`"1500m": an LSR pod gets whole CPUs`:         {lsr, requesting("cpu: 1500m") + "priorityClassName: koord-prod"},
		"must have QoS BE":                            {"", "initContainers: [{name: init, image: i, resources: {limits: {kubernetes.io/batch-cpu: 1}}}]"},
		"only the scheduler's reserve pods carry it":  {"annotations: {scheduling.koordinator.sh/reserve-pod: 'true'}", ""},
	} {
		c.refused(reason, func() error { _, err := c.tryPod(pod[0], pod[1]); return err })
	}
	c.createPod("name: pinned, "+lsr, requesting("cpu: 1")+"priorityClassName: koord-prod, nodeName: node")
	c.refused(`cannot change from "LSR" to ""`, func() error {
		return c.api.Patch(t.Context(), c.object("Pod", "pinned"), mergePatch("metadata: {labels: null}"), client.DryRunAll)
	})
	c.refused("whole CPUs", func() error {
		return c.api.SubResource("resize").Patch(t.Context(), c.object("Pod", "pinned"), client.RawPatch("application/strategic-merge-patch+json",
			[]byte(`{"spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": "1500m"}}}]}}`)), client.DryRunAll)
	})
}

// namespaceOwner may do anything in the test's namespace, and nothing outside it.
func (c *cluster) namespaceOwner(name string) client.Client {
	c.Must(controlplane.Apply(c.Context(), c.Config, []byte(`
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: owners, namespace: `+c.namespace+`},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, subjects: [{kind: Group, name: owners}]}`)))
	return c.as(controlplane.User{Name: name, Groups: []string{"owners"}})
}

// No manager runs in this test.
func TestAnAuthorCannotTakeAClass(t *testing.T) {
	c := newCluster(t)
	author, ctx, dry := c.namespaceOwner("author"), t.Context(), client.DryRunAll
	c.Eventually("the author's rights", func() error { return author.Create(ctx, c.pod("name: own, "+batchLabels, "")) })
	const skip, remedy = "labels: {" + hookapi.SkipHooksLabel + ": 'true'}", "headroom.dev/system-pods=allowed"
	reserved := []string{
		skip, "labels: {koordinator.sh/qosClass: SYSTEM}", "labels: {koordinator.sh/qosClass: system}",
		`annotations: {koordinator.sh/qosClass: " SYSTEM\n"}`, "annotations: {koordinator.sh/qosClass: ſystem}",
	}
	for _, metadata := range reserved {
		c.refused(remedy, func() error { return author.Create(ctx, c.pod(metadata, ""), dry) })
		c.Must(c.api.Create(ctx, c.pod(metadata, ""), dry))
	}
	c.refused(remedy, func() error {
		return author.Patch(ctx, c.object("Pod", "own"), mergePatch("metadata: {"+skip+"}"), dry)
	})
	c.refused(remedy, func() error {
		return author.Status().Patch(ctx, c.object("Pod", "own"), mergePatch("metadata: {"+skip+"}"), dry)
	})
	c.refused("cannot change on a live pod", func() error {
		name := metav1.ObjectMeta{Namespace: c.namespace, Name: "own", Labels: map[string]string{extension.LabelQoSClass: "LS"}}
		return author.SubResource("binding").Create(ctx, &corev1.Pod{ObjectMeta: name}, &corev1.Binding{ObjectMeta: name, Target: corev1.ObjectReference{Name: "a"}}, dry)
	})
	c.refused("must have QoS BE", func() error {
		return author.Create(ctx, c.pod("labels: {koordinator.sh/qosClass: LS}", requesting("kubernetes.io/batch-cpu: 1")), dry)
	})
	c.Must(author.Create(ctx, c.pod("", ""), dry))
	c.Must(author.Create(ctx, c.pod("labels: {koordinator.sh/qosClass: LS}", requesting("cpu: 1")), dry))
	c.Must(author.Create(ctx, c.pod(batchLabels, requesting("kubernetes.io/batch-cpu: 1")), dry))

	// What an administrator made, its owner can still edit.
	c.createPod("name: agent, labels: {koordinator.sh/qosClass: SYSTEM, "+hookapi.SkipHooksLabel+": 'true'}", "")
	c.Must(author.Patch(ctx, c.object("Pod", "agent"), mergePatch("metadata: {labels: {note: fine}}")))

	c.Must(c.api.Patch(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: c.namespace}}, mergePatch("metadata: {labels: {headroom.dev/system-pods: allowed}}")))
	for _, metadata := range reserved {
		c.Eventually("the namespace's grant", func() error { return author.Create(ctx, c.pod(metadata, ""), dry) })
	}
}

// No manager runs in this test.
func TestAnAuthorCannotWriteAllocations(t *testing.T) {
	c := newCluster(t)
	c.Must(controlplane.Apply(t.Context(), c.Config, []byte(`
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: scheduler},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: headroom-allocator}, subjects: [{kind: User, name: scheduler}]}`)))
	author, scheduler := c.namespaceOwner("author"), c.namespaceOwner("scheduler")
	ctx, dry := t.Context(), client.DryRunAll
	c.Eventually("the author's rights", func() error { return author.Create(ctx, c.pod("name: own, "+batchLabels, "")) })

	for _, key := range extension.ProtectedAnnotations() {
		reason := "annotation " + key + " may be written only by the scheduler"
		set := func(value string) client.Patch {
			return mergePatch("metadata: {annotations: {" + key + ": " + value + "}}")
		}
		c.refused(reason, func() error { return author.Create(ctx, c.pod("annotations: {"+key+": x}", ""), dry) })
		c.refused(reason, func() error { return author.Patch(ctx, c.object("Pod", "own"), set("x"), dry) })
		c.refused(reason, func() error { return author.Status().Patch(ctx, c.object("Pod", "own"), set("x"), dry) })
		c.refused(reason, func() error {
			name := metav1.ObjectMeta{Namespace: c.namespace, Name: "own", Annotations: map[string]string{key: "x"}}
			return author.SubResource("binding").Create(ctx, &corev1.Pod{ObjectMeta: name}, &corev1.Binding{ObjectMeta: name, Target: corev1.ObjectReference{Name: "a"}}, dry)
		})
		c.Eventually("the scheduler's rights", func() error { return scheduler.Patch(ctx, c.object("Pod", "own"), set("allocated")) })
		for _, value := range []string{"x", "null"} {
			c.refused(reason, func() error { return author.Patch(ctx, c.object("Pod", "own"), set(value), dry) })
		}
	}
	c.Must(author.Patch(ctx, c.object("Pod", "own"), mergePatch("metadata: {annotations: {note: fine}, labels: {note: fine}}")))
	c.refused("only by a kubelet", func() error {
		return author.Create(ctx, c.pod("annotations: {kubernetes.io/config.mirror: hash}", "nodeName: a,"), dry)
	})
	c.refused("cannot change on a live pod", func() error {
		return author.Patch(ctx, c.object("Pod", "own"), mergePatch("metadata: {labels: {koordinator.sh/qosClass: LS}}"), dry)
	})
}
