package manager_test

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/apis/extension"
)

const unschedulable = "conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable}]"

func TestAPodThatWaitsTooLongFallsBack(t *testing.T) {
	c := newCluster(t)
	c.start()
	c.lendToJobs("fallbackAfterSeconds: 1")
	waiting, other := c.addDeployment("waiting"), c.addDeployment("other")
	c.createPod("name: held, "+other, requesting("cpu: 1")+"schedulingGates: [{name: example.com/queue}]")
	c.createPod("name: replica, "+waiting, requesting("cpu: 1"))
	c.createPod("name: bare, "+jobLabels, "containers: [{name: main, image: i, resources: {requests: {cpu: 250m}, limits: {memory: 1Gi}}}], priorityClassName: koord-prod")
	for _, name := range []string{"held", "replica", "bare"} {
		c.await("Pod", name, profiles, "jobs")
	}
	c.patchStatus("Pod", "replica", unschedulable)
	c.patchStatus("Pod", "bare", unschedulable)

	c.await("Pod", "bare", wholePod, `{"app":"job"}  9000 {"limits":{"memory":"1Gi"},"requests":{"cpu":"250m","memory":"1Gi"}}`)
	c.awaitGone("replica")
	c.awaitPod(waiting, requesting("cpu: 1"), profiles+lentCPU, "")
	c.awaitPod(other, requesting("cpu: 1"), lentCPU, "1k")
	c.await("Pod", "held", lentCPU, "1k")
	c.Eventually("the event", func() error {
		var events corev1.EventList
		c.Must(c.api.List(t.Context(), &events, client.InNamespace(c.namespace), client.MatchingFields{"involvedObject.name": "waiting", "reason": "FellBack"}))
		if len(events.Items) == 0 {
			return errors.New("there is none")
		}
		return nil
	})

	// A pod that may not wait at all is converted only while there is room.
	c.patch("ClusterColocationProfile", "jobs", "spec: {fallbackAfterSeconds: 0}")
	c.awaitPod(jobLabels, requesting("cpu: 1"), wholePod, ordinaryJobPod)
	c.report("node", "3", 0)
	c.awaitPod(jobLabels, requesting("cpu: 1"), lentCPU, "1k")
	c.awaitPod(jobLabels, requesting("cpu: 90"), profiles, "")
}

func TestAPodOverItsTenantsCapFallsBackOrStaysAsItWas(t *testing.T) {
	c := newCluster(t)
	c.start()
	c.lendToJobs("")
	c.add("{apiVersion: v1, kind: ResourceQuota, metadata: {name: cap}, spec: {hard: {requests.kubernetes.io/batch-cpu: 1k}}}")
	const gates = "{.spec.schedulingGates[*].name}"
	c.awaitPod(jobLabels, requesting("cpu: 1"), gates, extension.SchedulingGateQuota)
	c.awaitPod(jobLabels, requesting("cpu: 2"), gates+profiles, "")

	c.createPod("name: first, "+jobLabels, requesting("cpu: 1")+"schedulerName: absent")
	c.await("Pod", "first", gates, "")
	c.createPod("name: second, "+jobLabels, requesting("cpu: 1"))
	c.await("Pod", "second", gates, extension.SchedulingGateQuota)
	c.patch("ClusterColocationProfile", "jobs", "spec: {fallbackAfterSeconds: 1}")
	c.await("Pod", "second", gates+wholePod, ordinaryJobPod)
}

func TestNoPodIsStranded(t *testing.T) {
	for name, stop := range map[string]func(*cluster){
		"lending stops":          func(c *cluster) { c.configure(colocation, `{"enable": false}`) },
		"the profile is deleted": func(c *cluster) { c.Must(c.api.Delete(c.Context(), c.object("ClusterColocationProfile", "jobs"))) },
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			first := c.start()
			c.lendToJobs("")
			c.report("node", "3", 0)
			metadata := c.addDeployment("web")
			c.createPod("name: running, "+metadata, requesting("cpu: 1"))
			c.Eventually("the binding", func() error { return c.bind("running", "node") })
			c.createPod("name: replica, "+metadata, requesting("cpu: 1"))
			c.createPod("name: bare, "+jobLabels, requesting("cpu: 1"))
			c.await("Pod", "bare", lentCPU, "1k")

			// The next manager finds them.
			first.stop()
			c.start()
			stop(c)
			c.await("Pod", "bare", wholePod, ordinaryJobPod)
			c.awaitGone("replica")
			c.awaitPod(jobLabels, requesting("cpu: 1"), wholePod, ordinaryJobPod)
			c.await("Pod", "running", lentCPU+"{.metadata.deletionTimestamp}", "1k")
		})
	}
}
