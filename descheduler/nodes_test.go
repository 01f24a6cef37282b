package descheduler_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/descheduler/internal/fixture"
)

// The nodes are stand-ins: the test does what their kubelets and koordlets would.

// startUp is how long a bound pod takes to become ready.
const startUp = 500 * time.Millisecond

// history follows every change of pods and jobs, in the API server's order.
type history struct {
	mu   sync.Mutex
	pods map[types.UID]*corev1.Pod
	jobs map[string]*scheduling.PodMigrationJob
	// removed are the pods that have been evicted or deleted.
	removed    map[types.UID]bool
	jobChanges int
	// The extremes since reset.
	leastReady, mostRunning, mostRunningOnANode int
}

func (h *history) read(use func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	use()
}

func isReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodRunning
}

func (h *history) ready() (pods []*corev1.Pod) {
	h.read(func() { pods = h.readyLocked() })
	return pods
}

func (h *history) readyLocked() []*corev1.Pod {
	return slices.DeleteFunc(slices.Collect(maps.Values(h.pods)), func(pod *corev1.Pod) bool { return !isReady(pod) })
}

func (h *history) removals() (count int) {
	h.read(func() { count = len(h.removed) })
	return count
}

func (c *cluster) follow(list client.ObjectList, see func(watch.Event)) {
	c.Must(c.api.List(c.ctx, list))
	watcher, err := watchtools.NewRetryWatcherWithContext(c.ctx, list.GetResourceVersion(), &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return c.api.Watch(ctx, list, &client.ListOptions{Raw: &options})
		}})
	c.Must(err)
	go func() {
		for event := range watcher.ResultChan() {
			if event.Type != watch.Error {
				see(event)
			}
		}
	}()
}

func (c *cluster) playKubelets() *history {
	h := &history{pods: map[types.UID]*corev1.Pod{}, jobs: map[string]*scheduling.PodMigrationJob{}, removed: map[types.UID]bool{}}
	c.follow(&corev1.PodList{}, func(event watch.Event) {
		pod := event.Object.(*corev1.Pod)
		h.read(func() {
			h.pods[pod.UID] = pod
			if event.Type == watch.Deleted {
				delete(h.pods, pod.UID)
			}
			// One that never ran is a late replacement for a pod of the previous test.
			if (event.Type == watch.Deleted || pod.DeletionTimestamp != nil) && pod.Status.Phase != corev1.PodPending {
				h.removed[pod.UID] = true
			}
			h.leastReady = min(h.leastReady, len(h.readyLocked()))
		})
		// Either call fails only for a pod that has gone or changed, and a change comes here again.
		pod = pod.DeepCopy()
		switch {
		case event.Type == watch.Deleted:
		case pod.DeletionTimestamp != nil:
			go func() {
				_ = c.api.Delete(c.ctx, pod, client.GracePeriodSeconds(0), client.Preconditions{UID: &pod.UID})
			}()
		case pod.Spec.NodeName != "" && !isReady(pod):
			pod.Status.Phase = corev1.PodRunning
			pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue})
			time.AfterFunc(startUp, func() { _ = c.api.Status().Update(c.ctx, pod) })
		}
	})
	c.follow(&scheduling.PodMigrationJobList{}, func(event watch.Event) {
		job := event.Object.(*scheduling.PodMigrationJob)
		h.read(func() {
			h.jobs[job.Name] = job
			if event.Type == watch.Deleted {
				delete(h.jobs, job.Name)
			}
			h.jobChanges++
			running, onNode := 0, map[string]int{}
			for _, job := range h.jobs {
				if job.Status.Phase == scheduling.MigrationRunning {
					running++
					onNode[job.Status.Source.NodeName]++
					h.mostRunning, h.mostRunningOnANode = max(h.mostRunning, running), max(h.mostRunningOnANode, onNode[job.Status.Source.NodeName])
				}
			}
		})
	})
	return h
}

// addNodes returns once the controller manager has found the nodes ready.
func (c *cluster) addNodes(prefix string, count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprintf("%s-%02d", prefix, i))
		c.Must(c.api.Create(c.ctx, fixture.Node(names[i])))
	}
	go func() {
		for time.Sleep(time.Minute); c.ctx.Err() == nil; time.Sleep(time.Minute) {
			for _, name := range names {
				beat := fmt.Sprintf(`[{"op":"add","path":"/status/conditions/0/lastHeartbeatTime","value":%q}]`, time.Now().Format(time.RFC3339))
				_ = c.api.Status().Patch(c.ctx, fixture.Node(name), client.RawPatch(types.JSONPatchType, []byte(beat)))
			}
		}
	}()
	c.Eventually("the nodes to lose their taints", func() error {
		nodes := &corev1.NodeList{}
		c.Must(c.api.List(c.ctx, nodes))
		if i := slices.IndexFunc(nodes.Items, func(node corev1.Node) bool { return len(node.Spec.Taints) > 0 }); i >= 0 {
			return fmt.Errorf("%s has %v", nodes.Items[i].Name, nodes.Items[i].Spec.Taints)
		}
		return nil
	})
	return names
}

// useOf reads a pod's millicores from its label.
func useOf(pod *corev1.Pod) int64 {
	milliCPU, _ := strconv.ParseInt(pod.Labels["use"], 10, 64)
	return milliCPU
}

// report writes the NodeMetrics of the nodes in system, which gives what each uses besides these pods.
func (c *cluster) report(system map[string]int64, pods []*corev1.Pod) {
	for node, milliCPU := range system {
		metric := fixture.Metric(node, time.Now())
		metric.Status.NodeMetric.SystemUsage.Resources = fixture.Resources(milliCPU, 0)
		for _, pod := range pods {
			if pod.Spec.NodeName == node {
				fixture.Measure(metric, pod, useOf(pod), 10)
				milliCPU += useOf(pod)
			}
		}
		metric.Status.NodeMetric.NodeUsage.Resources = fixture.Resources(milliCPU, 0)
		if c.reported[node] == nil {
			c.reported[node] = &slo.NodeMetric{ObjectMeta: metric.ObjectMeta}
			c.Must(c.api.Create(c.ctx, c.reported[node]))
		}
		c.reported[node].Status = metric.Status
		c.Must(c.api.Status().Update(c.ctx, c.reported[node]))
	}
}

// workload is the manifest of a Deployment or StatefulSet whose pods use and request so many millicores.
func workload(kind, name string, replicas, use, request int) string {
	return fmt.Sprintf(`---
{apiVersion: apps/v1, kind: %s, metadata: {name: %s}, spec: {replicas: %d, selector: {matchLabels: {app: %[2]s}}, template: {
  metadata: {labels: {app: %[2]s, use: "%[4]d"}},
  spec: {schedulerName: koord-scheduler, containers: [{name: main, image: none, env: [{name: PASSWORD, value: hunter2}], resources: {requests: {cpu: %dm, memory: 10Mi}}}]}}}}
`, kind, name, replicas, use, request)
}

func budget(app string, maxUnavailable int) string {
	return fmt.Sprintf("---\n{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %s}, spec: {maxUnavailable: %d, selector: {matchLabels: {app: %[1]s}}}}\n", app, maxUnavailable)
}

// awaitPods waits until just so many pods are ready, and returns them.
func (c *cluster) awaitPods(count int) (pods []*corev1.Pod) {
	c.t.Helper()
	c.Eventually(fmt.Sprint(count, " ready pods"), func() error {
		pods = c.history.ready()
		if len(pods) != count {
			return fmt.Errorf("there are %d", len(pods))
		}
		return nil
	})
	return pods
}
