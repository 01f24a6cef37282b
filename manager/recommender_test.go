package manager_test

import (
	"fmt"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/manager"
)

func TestRecommendationOutlivesARolloutAndARestart(t *testing.T) {
	c := newCluster(t)
	// In so long a window the confidence stays at zero, and the sizes are doubled.
	alone := func(o *manager.Options) {
		o.Controllers, o.RecommendationWindow = []string{"recommender"}, 720*time.Hour
	}
	deployment := c.create("Deployment", `{metadata: {name: web}, spec: {selector: {matchLabels: {app: web}},
    template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: i}]}}}}`)
	for _, hash := range []string{"old", "new"} {
		c.createPod(fmt.Sprintf(`name: %[1]s, labels: {pod-template-hash: %[1]s},
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-%[1]s, uid: %[1]s, controller: true}]`, hash), "nodeName: node")
	}
	c.create("Node", "metadata: {name: node, annotations: {node.koordinator.sh/cpu-normalization-ratio: '1.50'}}")
	c.create("NodeMetric", "metadata: {name: node}")
	reported := time.Now().Add(-time.Hour)
	// The recommender sees only the reports that come once it runs, so they are repeated.
	reportUntil := func(pod, container string, mebibytes int, want string) {
		t.Helper()
		c.Eventually("the sizes", func() error {
			reported = reported.Add(time.Second)
			c.patchStatus("NodeMetric", "node", fmt.Sprintf(`updateTime: %q, podsMetric: [{namespace: %s, name: %s, containers: [{name: %s, milliCPU: 100, memoryBytes: %d}]}]`,
				reported.Format(time.RFC3339), c.namespace, pod, container, mebibytes<<20))
			object := c.object("Recommendation", "deployment-web")
			if err := c.api.Get(t.Context(), client.ObjectKeyFromObject(object), object); err != nil {
				return err
			}
			return differs(object, "{.status.podStatus.containerStatuses[*].resources.memory}", want)
		})
	}

	first := c.launch(alone)
	reportUntil("old", "main", 100, "230Mi")
	c.await("Recommendation", "deployment-web", "{.metadata.ownerReferences[0].uid}", string(deployment.GetUID()))
	// Requests are in standard CPUs, and 100m of this node's are 150m of those.
	c.await("Recommendation", "deployment-web", "{..resources.cpu}", "345m")
	first.stop()

	c.launch(alone)
	reportUntil("new", "sidecar", 10, "230Mi 23Mi")
	c.patch("Recommendation", "deployment-web", "spec: {window: soon}")
	c.await("Recommendation", "deployment-web", `{.status.conditions[?(@.type=="ConfigUnsupported")].status} {..resources.memory}`, "True 230Mi 23Mi")
}
