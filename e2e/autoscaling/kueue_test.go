//go:build autoscaling

package autoscaling

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/e2e/internal/kwok"
)

func kueueResource(name string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: "kueue.x-k8s.io", Version: "v1beta2", Resource: name}
}

// newQueue returns a pool of nodes that lend 19.1 cores each. The profile for all Jobs applies to its namespace too.
func newQueue(t *testing.T, name string, nodes int) pool {
	t.Helper()
	p := newPool(t, name)
	for i := range nodes {
		p.run(deployment{name: fmt.Sprint("service-", i), requests: "cpu: 30"})
	}
	p.apply(kwok.Queue(name, true))
	p.awaitQuota(nodes * 19_100)
	return p
}

func (p pool) awaitQuota(milliCPU int) {
	p.t.Helper()
	want := fmt.Sprintf(`{"name":"%s-lent","resources":[{"name":"cpu","nominalQuota":"%s"}`, p.name, resource.NewMilliQuantity(int64(milliCPU), resource.DecimalSI))
	p.Eventually("the quota "+want, func() error {
		cohort, err := p.Dynamic.Resource(kueueResource("cohorts")).Get(p.t.Context(), "headroom", metav1.GetOptions{})
		if err != nil {
			return err
		}
		if spec, _ := json.Marshal(cohort.Object["spec"]); !strings.Contains(string(spec), want) {
			return fmt.Errorf("the Cohort has %s", spec)
		}
		return nil
	})
}

// createJob creates a Job that knows nothing of Headroom, and that one failure would end. fields go into its spec, and
// podFields into its template's.
func (p pool) createJob(name string, cores int, fields, podFields string) {
	p.t.Helper()
	p.apply(fmt.Sprintf(`
apiVersion: batch/v1
kind: Job
metadata: {namespace: NAME, name: %[1]s, labels: {kueue.x-k8s.io/queue-name: jobs}}
spec:
  backoffLimit: 0
  %[3]s
  template:
    metadata: {labels: {app: %[1]s}}
    spec: {%[4]s, containers: [{name: main, image: i, resources: {requests: {cpu: %[2]d, memory: 1Gi}}}]}`,
		name, cores, fields, cmp.Or(podFields, "restartPolicy: Never")))
}

// submit creates a Job, and returns its pod once that runs.
func (p pool) submit(name string, cores int) *corev1.Pod {
	p.t.Helper()
	p.createJob(name, cores, "", "")
	return p.awaitPod(name, "to run", running)
}

func (p pool) wantRequests(pod *corev1.Pod, ordinary, lent int64) {
	p.t.Helper()
	requests := extension.PodRequests(pod)
	if got, want := [2]int64{extension.Native(requests).MilliCPU, extension.Batch(requests).MilliCPU}, [2]int64{ordinary, lent}; got != want {
		p.t.Errorf("pod %s requests %v millicores of cpu and batch-cpu, want %v", pod.Name, got, want)
	}
	if extension.IsBatch(pod) != (lent > 0) {
		p.t.Errorf("pod %s has the labels %v", pod.Name, pod.Labels)
	}
}

func TestJobsTakeLentRoomFirstAndThenAnotherFlavor(t *testing.T) {
	t.Parallel()
	p := newQueue(t, "flavors", 1)
	p.wantRequests(p.submit("first", 12), 0, 12_000)
	p.wantNoMoreNodes(1)
	p.wantRequests(p.submit("second", 12), 12_000, 0)

	queue, err := p.Dynamic.Resource(kueueResource("clusterqueues")).Get(t.Context(), p.name, metav1.GetOptions{})
	p.Must(err)
	if queue.GetGeneration() != 1 {
		t.Errorf("the ClusterQueue, which may be kept in Git, has been edited: %v", queue.Object["spec"])
	}
}

func TestAJobThatFitsTheSumButNoNodeTakesAnotherFlavor(t *testing.T) {
	t.Parallel()
	p := newQueue(t, "leftovers", 2)
	p.wantRequests(p.submit("large", 24), 24_000, 0)
}

func TestWhenLendingStopsAnEvictedJobTakesAnotherFlavor(t *testing.T) {
	t.Parallel()
	p := newQueue(t, "shrinking", 1)
	pod := p.submit("job", 8)
	p.wantRequests(pod, 0, 8000)

	unmeasured.Store(p.name, true)
	p.awaitQuota(8000)
	p.Must(p.Client.CoreV1().Pods(p.name).EvictV1(t.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}}))
	next := p.awaitPod("job", "to replace it", func(next *corev1.Pod) bool { return next.UID != pod.UID && running(next) })
	p.wantRequests(next, 8000, 0)
	p.awaitQuota(0)
}

// failsWhenEvicted keeps every profile from a Job's pods.
const failsWhenEvicted = "podFailurePolicy: {rules: [{action: FailJob, onPodConditions: [{type: DisruptionTarget}]}]}"

func TestAJobWhosePodsAreNotTranslatedTakesAnotherFlavor(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ name, object, fields, podFields string }{
		{name: "own-rule", fields: failsWhenEvicted},
		{name: "keeps-files", podFields: "restartPolicy: OnFailure, volumes: [{name: scratch, emptyDir: {}}]"},
		{name: "limit-range", object: `
apiVersion: v1
kind: LimitRange
metadata: {namespace: NAME, name: min}
spec: {limits: [{type: Container, min: {cpu: 100m}}]}`},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			p := newPool(t, test.name)
			if test.object != "" {
				p.apply(test.object)
			}
			p = newQueue(t, test.name, 1)
			p.createJob("job", 1, test.fields, test.podFields)
			pod := p.awaitPod("job", "to run", running)
			p.wantRequests(pod, 1000, 0)
			if pod.Labels[extension.LabelLent] != "" {
				t.Errorf("pod %s runs on ordinary capacity, and is charged to the lent flavor", pod.Name)
			}
		})
	}
}

// awaitRejection waits until Kueue has deactivated the namespace's one workload, and told why. None of its pods may have a node.
func (p pool) awaitRejection(app, message string) {
	p.t.Helper()
	p.Eventually("the rejection", func() error {
		for _, pod := range p.Pods() {
			if pod.Namespace == p.name && pod.Labels["app"] == app && pod.Spec.NodeName != "" {
				p.t.Fatalf("pod %s has a node", pod.Name)
			}
		}
		workloads, err := p.Dynamic.Resource(kueueResource("workloads")).Namespace(p.name).List(p.t.Context(), metav1.ListOptions{})
		if err != nil || len(workloads.Items) != 1 {
			return errors.Join(err, errors.New("there is not one workload"))
		}
		if active, set, _ := unstructured.NestedBool(workloads.Items[0].Object, "spec", "active"); active || !set {
			return fmt.Errorf("the workload is active: %v", workloads.Items[0].Object["status"])
		}
		events, err := p.Client.CoreV1().Events(p.name).List(p.t.Context(), metav1.ListOptions{FieldSelector: "reason=AdmissionCheckRejected"})
		if err != nil || len(events.Items) == 0 || !strings.Contains(events.Items[0].Message, message) {
			return errors.Join(err, fmt.Errorf("no event says %q", message))
		}
		return nil
	})
}

func TestAJobWhosePodsAreNotTranslatedIsRejectedIfNoOtherFlavorHasRoom(t *testing.T) {
	t.Parallel()
	p := newQueue(t, "no-other", 1)
	p.apply(strings.Replace(kwok.Queue(p.name, true), "nominalQuota: 100k", "nominalQuota: 0", 1))
	p.createJob("job", 1, failsWhenEvicted, "")
	p.awaitRejection("job", "no other flavor had room for it")
}

func TestAPlainPodThatGetsALentFlavorIsRejected(t *testing.T) {
	t.Parallel()
	p := newQueue(t, "plain", 1)
	p.apply(`
apiVersion: v1
kind: Pod
metadata: {namespace: NAME, name: plain, labels: {app: plain, kueue.x-k8s.io/queue-name: jobs}}
spec: {containers: [{name: main, image: i, resources: {requests: {cpu: 1, memory: 1Gi}}}]}`)
	p.awaitRejection("plain", "created before their admission")
}
