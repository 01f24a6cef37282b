package install

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/internal/testenv"
)

func says(err error, want string) bool {
	if want == "" {
		return err == nil
	}
	return err != nil && strings.Contains(err.Error(), want)
}

func TestMayApply(t *testing.T) {
	const (
		ours = "labels: {app.kubernetes.io/part-of: headroom}"
		kept = "annotations: {helm.sh/resource-policy: keep}"
		helm = "annotations: {meta.helm.sh/release-name: h, meta.helm.sh/release-namespace: ops}"
	)
	for _, test := range []struct {
		name, kind, object, wanted, live string
		want                             bool
		refusal                          string
	}{
		{name: "the manifest's role", kind: "ClusterRole", object: "r", live: ours, want: true},
		{name: "a stranger's role", kind: "ClusterRole", object: "r", refusal: "remove Koordinator first"},
		{name: "Helm's role", kind: "ClusterRole", object: "r", live: ours + ", " + helm, refusal: "helm upgrade h --namespace ops"},
		{name: "Flux's role", kind: "ClusterRole", object: "r", refusal: "Flux manages",
			live: "labels: {app.kubernetes.io/part-of: headroom, helm.toolkit.fluxcd.io/name: h}, " + helm},
		{name: "Argo CD's role", kind: "ClusterRole", object: "r", live: ours + ", managedFields: [{manager: argocd-controller}]",
			refusal: "Argo CD manages"},
		{name: "a release's CRD", kind: kindCRD, object: "nodeslos.slo.koordinator.sh", wanted: kept, live: kept, want: true},
		{name: "Koordinator's CRD", kind: kindCRD, object: "nodeslos.slo.koordinator.sh", wanted: kept, refusal: "remove Koordinator first"},
		{name: "another project's CRD", kind: kindCRD, object: "podgroups.scheduling.sigs.k8s.io", wanted: kept},
		{name: "another chart's CRD", kind: kindCRD, object: "podgroups.scheduling.sigs.k8s.io", wanted: kept,
			live: "annotations: {helm.sh/resource-policy: keep, meta.helm.sh/release-name: scheduler-plugins}"},
		{name: "the operator's class", kind: kindPriorityClass, object: "koord-batch", wanted: kept},
		{name: "a class that Helm left", kind: kindPriorityClass, object: "koord-batch", wanted: kept, live: ours + ", " + helm, want: true},
		{name: "the operator's namespace", kind: kindNamespace, object: "koordinator-system", wanted: kept, want: true},
	} {
		t.Run(test.name, func(t *testing.T) {
			build := func(metadata string) *object {
				return testenv.Decode[object](t, "{apiVersion: v1, kind: "+test.kind+", metadata: {name: "+test.object+", "+metadata+"}}")
			}
			got, err := mayApply(build(test.wanted), build(test.live))
			if !says(err, test.refusal) || (err == nil && got != test.want) {
				t.Errorf("got %t, %v", got, err)
			}
		})
	}
}

func TestWhyStuck(t *testing.T) {
	for _, test := range []struct{ name, status, want string }{
		{"starting", "{containerStatuses: [{state: {waiting: {reason: ContainerCreating}}}]}", ""},
		{"running after a crash", "{containerStatuses: [{ready: true, lastState: {terminated: {exitCode: 1}}}]}", ""},
		{"restored", "{initContainerStatuses: [{state: {terminated: {exitCode: 0}}}]}", ""},
		{"no node", "{conditions: [{type: PodScheduled, status: 'False', message: no free ports}]}", "cannot be scheduled: no free ports"},
		{"no image", "{containerStatuses: [{state: {waiting: {reason: ImagePullBackOff, message: denied}}}]}", "(ImagePullBackOff): denied"},
		{"crashing", "{containerStatuses: [{lastState: {terminated: {exitCode: 2}}}]}", "exited with status 2; see kubectl logs"},
		{"restore fails", "{initContainerStatuses: [{name: restore, state: {terminated: {exitCode: 1}}}]}", "--container restore"},
		{"no Secret", "{containerStatuses: [{state: {waiting: {reason: CreateContainerConfigError, message: gone}}}]}", "cannot start"},
	} {
		t.Run(test.name, func(t *testing.T) {
			if err := whyStuck(testenv.Decode[corev1.Pod](t, "status: "+test.status)); !says(err, test.want) {
				t.Errorf("got %v, want %q", err, test.want)
			}
		})
	}
}

func TestTemplateNeedsHeadroom(t *testing.T) {
	const (
		plain = "template: {spec: {containers: [{resources: {limits: {cpu: 1}}}]}}"
		batch = "template: {spec: {containers: [{resources: {limits: {kubernetes.io/batch-cpu: 100}}}]}}"
	)
	for _, test := range []struct {
		name, kind, fields string
		want               bool
	}{
		{"a CronJob on lent resources", "CronJob", "spec: {jobTemplate: {spec: {" + batch + "}}}", true},
		{"a CronJob that only a profile moves", "CronJob", "spec: {jobTemplate: {spec: {" + plain + "}}}", false},
		{"a Deployment that is scaled to 0", "Deployment", "spec: {replicas: 0, template: {spec: {schedulerName: koord-scheduler}}}", true},
		{"an old name", "StatefulSet", "spec: {template: {spec: {containers: [{resources: {limits: {koordinator.sh/batch-cpu: 1}}}]}}}", true},
		{"a suspended Job", "Job", "spec: {" + batch + "}, status: {conditions: [{type: Suspended, status: 'True'}]}", true},
		{"a complete Job", "Job", "spec: {" + batch + "}, status: {conditions: [{type: Complete, status: 'True'}]}", false},
		{"a failed Job", "Job", "spec: {" + batch + "}, status: {conditions: [{type: Failed, status: 'True'}]}", false},
		{"one that is being deleted", "Job", "metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}, spec: {" + batch + "}", false},
		{"a placeholder", "DaemonSet", "metadata: {namespace: headroom-placeholders}, spec: {" + batch + "}", false},
	} {
		t.Run(test.name, func(t *testing.T) {
			got, err := templateNeedsHeadroom(testenv.Decode[object](t, "{apiVersion: v1, kind: "+test.kind+", "+test.fields+"}"))
			if got != test.want || err != nil {
				t.Errorf("got %t, %v", got, err)
			}
		})
	}
}
