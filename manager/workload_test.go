package manager_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"headroom.dev/headroom/apis/extension"
)

const (
	jobLabels = "labels: {app: job}"
	// controlled makes a pod one that may wait for room.
	controlled     = "ownerReferences: [{apiVersion: example.com/v1, kind: Runner, name: runner, uid: runner, controller: true}]"
	controlledJob  = jobLabels + ", " + controlled
	jobTemplate    = "{metadata: {" + jobLabels + "}, spec: {containers: [{name: main, image: i, resources: {requests: {cpu: 1}}}], restartPolicy: %s}}"
	lentCPU        = `{.spec.containers[0].resources.requests.kubernetes\.io/batch-cpu}`
	wholePod       = "{.metadata.labels} {.metadata.annotations} {.spec.priority} {.spec.containers[0].resources}"
	ordinaryJobPod = `{"app":"job"}  0 {"requests":{"cpu":"1"}}`

	vpaDefinition = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: verticalpodautoscalers.autoscaling.k8s.io, annotations: {api-approved.kubernetes.io: unapproved}},
  spec: {group: autoscaling.k8s.io, scope: Namespaced, names: {kind: VerticalPodAutoscaler, plural: verticalpodautoscalers},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`
)

// lend switches lending on for one node. It has no report, and so no room.
func (c *cluster) lend() {
	c.Helper()
	c.configure(colocation, enabled)
	c.addNode("node")
	c.await("Node", "node", batchCPU, "0")
}

// lendToJobs also creates the profile that selects jobLabels, with more fields.
func (c *cluster) lendToJobs(fields string) {
	c.Helper()
	c.lend()
	c.create("ClusterColocationProfile", `{metadata: {name: jobs}, spec: {selector: {matchLabels: {app: job}}, qosClass: BE, priorityClassName: koord-batch, `+fields+`}}`)
	c.awaitPod(controlledJob, requesting("cpu: 1"), lentCPU, "1k")
}

// inNamespace reads YAML that names its own kind.
func (c *cluster) inNamespace(format string, args ...any) *unstructured.Unstructured {
	c.Helper()
	object := &unstructured.Unstructured{}
	c.Must(yaml.Unmarshal(fmt.Appendf(nil, format, args...), &object.Object))
	object.SetNamespace(c.namespace)
	return object
}

// add creates an object for the length of the test.
func (c *cluster) add(format string, args ...any) *unstructured.Unstructured {
	c.Helper()
	object := c.inNamespace(format, args...)
	c.Eventually("the kind "+object.GetKind(), func() error { return c.api.Create(c.Context(), object) })
	c.Cleanup(func() {
		c.Must(client.IgnoreNotFound(c.api.Delete(context.Background(), object, client.PropagationPolicy("Background"))))
	})
	return object
}

func ownedBy(owner *unstructured.Unstructured) string {
	return fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %s, controller: true}]",
		owner.GetAPIVersion(), owner.GetKind(), owner.GetName(), owner.GetUID())
}

// addDeployment returns the metadata of its pods. No controller runs here, so it also creates the ReplicaSet.
func (c *cluster) addDeployment(name string) (podMetadata string) {
	c.Helper()
	const spec = "spec: {selector: {matchLabels: {app: job}}, template: " + jobTemplate + "}"
	deployment := c.add("{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s}, "+spec+"}", name, "Always")
	set := c.add("{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: %s-abc, %s}, "+spec+"}", name, ownedBy(deployment), "Always")
	return "labels: {app: job, pod-template-hash: abc}, " + ownedBy(set)
}

func (c *cluster) addHPA(deployment, target string) {
	c.Helper()
	c.add(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: %s}, spec: {maxReplicas: 3,
		scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: %[1]s}, metrics: [{type: Resource, resource: {name: cpu, target: {%s}}}]}}`,
		deployment, target)
}

type warningLog struct {
	mu    sync.Mutex
	texts []string
}

func (w *warningLog) HandleWarningHeader(_ int, _, text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.texts = append(w.texts, text)
}

// awaitWarning waits until creating an object would succeed, and draw a warning that has the text.
func (c *cluster) awaitWarning(object client.Object, text string) {
	c.Helper()
	config, warnings := rest.CopyConfig(c.Config), &warningLog{}
	config.WarningHandler, config.WarningHandlerWithContext = warnings, nil
	api := c.clientFor(config)
	c.Eventually("a warning that says "+text, func() error {
		warnings.texts = nil
		if err := api.Create(c.Context(), object.DeepCopyObject().(client.Object), client.DryRunAll); err != nil {
			return err
		}
		if !slices.ContainsFunc(warnings.texts, func(warning string) bool { return strings.Contains(warning, text) }) {
			return fmt.Errorf("got %q", warnings.texts)
		}
		return nil
	})
}

func (c *cluster) awaitGone(pod string) {
	c.Helper()
	c.Eventually("pod "+pod+" to go", func() error {
		err := c.api.Get(c.Context(), client.ObjectKey{Namespace: c.namespace, Name: pod}, &corev1.Pod{})
		if apierrors.IsNotFound(err) {
			return nil
		}
		return errors.Join(err, errors.New("it is there"))
	})
}

func TestAutoscaledPodsStayAsTheyWere(t *testing.T) {
	c := newCluster(t)
	c.Apply(vpaDefinition)
	const vpa = "{apiVersion: autoscaling.k8s.io/v1, kind: VerticalPodAutoscaler, metadata: {name: %s}, spec: {targetRef: {kind: Deployment, name: %[1]s}, %s}}"
	c.add(vpa, "vertical", "")
	c.add(vpa, "advised", `updatePolicy: {updateMode: "Off"}`)
	c.addHPA("horizontal", "type: Utilization, averageUtilization: 70")
	c.addHPA("absolute", "type: AverageValue, averageValue: 500m")
	c.start()
	c.lendToJobs("")

	for name, obstacle := range map[string]string{
		"vertical": "VerticalPodAutoscaler vertical", "horizontal": "HorizontalPodAutoscaler horizontal", "advised": "", "absolute": "",
	} {
		metadata := c.addDeployment(name)
		if obstacle == "" {
			c.awaitPod(metadata, requesting("cpu: 1"), lentCPU, "1k")
			continue
		}
		c.createPod("name: "+name+", "+metadata, requesting("cpu: 1"))
		c.await("Pod", name, wholePod, `{"app":"job","pod-template-hash":"abc"}  0 {"requests":{"cpu":"1"}}`)
		c.awaitEvent(name, "ProfileNotApplied", obstacle)
	}

	// Helm creates the autoscaler after the Deployment.
	metadata := c.addDeployment("late")
	c.createPod("name: late, "+metadata, requesting("cpu: 1"))
	c.await("Pod", "late", lentCPU, "1k")
	c.Must(c.api.Status().Patch(t.Context(), c.inNamespace("{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: late-abc}}"),
		mergePatch("status: {replicas: 1, readyReplicas: 1}")))
	c.addHPA("late", "type: Utilization, averageUtilization: 70")
	c.awaitGone("late")
	c.awaitPod(metadata, requesting("cpu: 1"), profiles, "")
}

func TestJobsOnLentResourcesIgnoreDisruptions(t *testing.T) {
	const (
		job     = "{apiVersion: batch/v1, kind: Job, metadata: {name: %s}, spec: {%s template: " + jobTemplate + "}}"
		policy  = "{.spec.template.spec.restartPolicy} {.spec.podReplacementPolicy} {.spec.podFailurePolicy.rules[*].action}"
		onExit  = "podFailurePolicy: {rules: [{action: FailJob, onExitCodes: {operator: NotIn, values: [1]}}]},"
		onEvict = "podFailurePolicy: {rules: [{action: FailJob, onPodConditions: [{type: DisruptionTarget}]}]},"
	)
	c := newCluster(t)
	c.start()
	earlier := c.add(job, "earlier", "", "Never")
	c.lendToJobs("")
	c.awaitWarning(c.inNamespace(job, "restarting", "", "OnFailure"), "restartPolicy is now Never")

	for _, test := range []struct{ name, fields, restartPolicy, want, wantLent string }{
		{"plain", "", "Never", "Never Failed Ignore", "1k"},
		{"restarting", "", "OnFailure", "Never Failed Ignore", "1k"},
		{"with-a-rule", onExit, "Never", "Never Failed Ignore FailJob", "1k"},
		{"fails-when-evicted", onEvict, "Never", "Never Failed FailJob", ""},
	} {
		// The author applies the same manifest twice.
		var stored *unstructured.Unstructured
		for range 2 {
			stored = c.inNamespace(job, test.name, test.fields, test.restartPolicy)
			c.Eventually("the Job "+test.name, func() error {
				return c.api.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(stored), client.FieldOwner("author"))
			})
			c.Must(differs(stored, policy, test.want))
		}
		c.awaitPod(jobLabels+", "+ownedBy(stored), requesting("cpu: 1"), lentCPU, test.wantLent)
	}

	const withScratch = "OnFailure, volumes: [{name: scratch, emptyDir: {}}]"
	c.awaitWarning(c.inNamespace(job, "resumes", "", withScratch), "a retry would lose the files in volume scratch")
	resumes := c.add(job, "resumes", "", withScratch)
	c.Must(differs(resumes, policy, "OnFailure TerminatingOrFailed"))
	c.awaitPod(jobLabels+", "+ownedBy(resumes), requesting("cpu: 1"), wholePod, ordinaryJobPod)

	service := c.add("{apiVersion: batch/v1, kind: Job, metadata: {name: ordinary}, spec: {template: {spec: {containers: [{name: c, image: i}], restartPolicy: OnFailure}}}}")
	c.Must(differs(service, policy, "OnFailure TerminatingOrFailed"))
	direct := c.add(`{apiVersion: batch/v1, kind: Job, metadata: {name: direct}, spec: {template: {metadata: {%s},
		spec: {%s restartPolicy: Never, priorityClassName: koord-batch}}}}`, batchLabels, requesting("kubernetes.io/batch-cpu: 100"))
	c.Must(differs(direct, policy, "Never Failed Ignore"))

	c.createPod("name: earlier, "+jobLabels+", "+ownedBy(earlier), requesting("cpu: 1"))
	c.await("Pod", "earlier", wholePod, ordinaryJobPod)
	c.awaitEvent("earlier", "ProfileNotApplied", "counts an evicted pod as a failure")

	for name, message := range map[string]string{"stopped": extension.StoppedMessage, "crashed": "no space left"} {
		c.createPod("name: "+name+", labels: {"+batchv1.JobNameLabel+": direct}, "+ownedBy(direct), "restartPolicy: Never")
		c.patchStatus("Pod", name, fmt.Sprintf("phase: Failed, containerStatuses: [{name: main, state: {terminated: {exitCode: 137, message: %q}}}]", message))
	}
	const disrupted = `{.status.conditions[?(@.type=="DisruptionTarget")].status}`
	c.await("Pod", "stopped", disrupted, "True")
	c.await("Pod", "crashed", disrupted, "")

	lent := "priorityClassName: koord-batch, "
	for _, test := range []struct{ name, spec, reason, want string }{
		{"no-room", lent, "OutOfkubernetes.io/batch-cpu", "True"},
		{"under-pressure", lent, "Evicted", "True"},
		{"never-admitted", lent, "SysctlForbidden", ""},
		{"named-its-node", lent + "nodeName: node, ", "OutOfkubernetes.io/batch-cpu", ""},
		{"borrows-nothing", "", "OutOfcpu", ""},
	} {
		c.createPod("name: "+test.name+", "+ownedBy(direct), test.spec+"restartPolicy: Never")
		if !strings.Contains(test.spec, "nodeName") {
			c.Must(c.bind(test.name, "node"))
		}
		c.patchStatus("Pod", test.name, "phase: Failed, conditions: null, message: 'Pod was rejected: why', reason: "+test.reason)
		c.await("Pod", test.name, disrupted, test.want)
	}
}

func TestMistakesReachTheirAuthor(t *testing.T) {
	c := newCluster(t)
	c.start()
	const (
		inCores = "{metadata: {labels: {app: a, koordinator.sh/qosClass: BE}}, spec: {priorityClassName: koord-batch, restartPolicy: %s, " +
			"containers: [{name: c, image: i, resources: {limits: {kubernetes.io/batch-cpu: 500m}}}]}}"
		selector = "selector: {matchLabels: {app: a}}, "
	)
	for _, workload := range []string{
		"apiVersion: apps/v1, kind: Deployment, spec: {" + selector + "template: " + fmt.Sprintf(inCores, "Always") + "}",
		"apiVersion: apps/v1, kind: StatefulSet, spec: {" + selector + "template: " + fmt.Sprintf(inCores, "Always") + "}",
		"apiVersion: batch/v1, kind: Job, spec: {template: " + fmt.Sprintf(inCores, "Never") + "}",
		"apiVersion: batch/v1, kind: CronJob, spec: {schedule: '@daily', jobTemplate: {spec: {template: " + fmt.Sprintf(inCores, "Never") + "}}}",
	} {
		c.awaitWarning(c.inNamespace("{metadata: {name: a}, %s}", workload), "for 0.5 cores write 500")
	}
	c.awaitWarning(c.inNamespace("{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: a}, spec: {%s template: {metadata: {labels: {app: a}}, spec: {%s}}}}",
		selector, requesting("kubernetes.io/batch-cpu: 500")), "its pods will be refused: metadata.labels[koordinator.sh/qosClass]")

	c.awaitWarning(c.parse("ClusterColocationProfile", "{metadata: {name: all}, spec: {qosClass: BE, priorityClassName: koord-batch}}"),
		"also selects the cluster's services")
	c.awaitWarning(configMap(colocation, `{"enable": true, "memoryReclaimThresholdPercent": 650}`), "lends memory that it does not have")
	c.lend()
	c.patch("Node", "node", "metadata: {labels: {node.koordinator.sh/memory-reclaim-ratio: '6.5'}}")
	c.awaitEvent("node", "LendingTooHigh", "memoryReclaimThresholdPercent is 650")
}
