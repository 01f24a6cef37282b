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
	for _, name := range []string{"held", "replica"} {
		c.await("Pod", name, profiles, "jobs")
	}
	c.patchStatus("Pod", "replica", unschedulable)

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
	c.awaitPod(controlledJob, requesting("cpu: 1"), wholePod, ordinaryJobPod)
	c.report("node", "3", 0)
	c.awaitPod(controlledJob, requesting("cpu: 1"), lentCPU, "1k")
	c.awaitPod(controlledJob, requesting("cpu: 90"), profiles, "")
	// Nor is room counted that a pending pod is to have, or that is on a node which it does not tolerate.
	c.awaitPod(controlledJob, requesting("cpu: 40"), lentCPU, "40k")
	c.createPod("name: ahead, "+controlledJob, requesting("cpu: 40"))
	c.awaitPod(controlledJob, requesting("cpu: 40"), profiles, "")
	c.patch("Node", "node", "spec: {taints: [{key: dedicated, effect: NoSchedule}]}")
	c.awaitPod(controlledJob, requesting("cpu: 1"), profiles, "")
	c.awaitPod(controlledJob, requesting("cpu: 1")+"tolerations: [{operator: Exists}]", lentCPU, "1k")
}

func TestAPodOverItsTenantsCapFallsBackOrStaysAsItWas(t *testing.T) {
	c := newCluster(t)
	c.start()
	c.lendToJobs("")
	c.add("{apiVersion: v1, kind: ResourceQuota, metadata: {name: cap}, spec: {hard: {requests.kubernetes.io/batch-cpu: 1k}}}")
	const gates = "{.spec.schedulingGates[*].name}"
	c.awaitPod(controlledJob, requesting("cpu: 1"), gates, extension.SchedulingGateQuota)
	c.awaitPod(controlledJob, requesting("cpu: 2"), gates+profiles, "")

	c.createPod("name: first, "+controlledJob, requesting("cpu: 1")+"schedulerName: absent")
	c.await("Pod", "first", gates, "")
	web := c.addDeployment("web")
	c.createPod("name: second, "+web, requesting("cpu: 1"))
	c.await("Pod", "second", gates, extension.SchedulingGateQuota)
	c.patch("ClusterColocationProfile", "jobs", "spec: {fallbackAfterSeconds: 1}")
	c.awaitGone("second")
	c.awaitPod(web, requesting("cpu: 1"), gates+profiles, "")

	// A pod that may not wait at all is not left at the gate, though a node has room.
	c.report("node", "3", 0)
	c.await("Node", "node", batchCPU, "57k")
	c.patch("ClusterColocationProfile", "jobs", "spec: {fallbackAfterSeconds: 0}")
	c.awaitWarning(c.pod(controlledJob, requesting("cpu: 1")), "ResourceQuota cap use 1k of its hard limit of 1k")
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
			// With no room, a pod that nothing would replace does not begin to wait.
			c.createPod("name: bare, "+jobLabels, requesting("cpu: 1"))
			c.await("Pod", "bare", wholePod, ordinaryJobPod)
			c.report("node", "3", 0)
			metadata := c.addDeployment("web")
			c.createPod("name: running, "+metadata, requesting("cpu: 1"))
			c.Eventually("the binding", func() error { return c.bind("running", "node") })
			c.createPod("name: replica, "+metadata, requesting("cpu: 1"))
			c.await("Pod", "replica", lentCPU, "1k")

			// The next manager finds them.
			first.stop()
			c.start()
			stop(c)
			c.awaitGone("replica")
			c.awaitPod(controlledJob, requesting("cpu: 1"), wholePod, ordinaryJobPod)
			c.await("Pod", "running", lentCPU+"{.metadata.deletionTimestamp}", "1k")
		})
	}
}

// The garbage collector would delete what such a pod owns, which its spec need not name.
func TestAPodWithoutAControllerIsNeverDeleted(t *testing.T) {
	c := newCluster(t)
	c.start()
	c.lendToJobs("")
	c.awaitWarning(c.pod(jobLabels, requesting("cpu: 1")), "no node has the lent resources for it now, and it could not fall back later")

	c.report("node", "3", 0)
	c.awaitPod(jobLabels, requesting("cpu: 1"), lentCPU, "1k")
	c.awaitPod(jobLabels, requesting("cpu: 1")+"schedulingGates: [{name: example.com/queue}]", wholePod, ordinaryJobPod)
	c.createPod("name: owner, "+jobLabels, requesting("cpu: 1"))
	uid := c.get("Pod", "owner", "{.metadata.uid}")

	c.configure(colocation, `{"enable": false}`)
	c.awaitEvent("owner", "FallbackFailed", "it has no controller to replace it; submit it again")
	c.await("Pod", "owner", "{.metadata.uid}{.metadata.deletionTimestamp} "+lentCPU, uid+" 1k")
}

func TestAnUntranslatedPodOfALentFlavorIsGated(t *testing.T) {
	const (
		lent  = "annotations: {headroom.dev/kueue-workload: w}, " + controlled + ", labels: {headroom.dev/lent: batch, app: "
		gates = "{.spec.schedulingGates[*].name}{.spec.nodeName}"
		gated = "headroom.dev/untranslated"
	)
	c := newCluster(t)
	running := c.start()
	c.lendToJobs("")
	for _, test := range []struct{ metadata, spec, want string }{
		{lent + "job}", "", ""},
		{lent + "job}", "nodeName: node", gated},
		{lent + "job}", "priorityClassName: system-node-critical", gated},
		{lent + "job, koordinator.sh/eviction-enabled: 'false'}", "", gated},
		{lent + "no-profile-selects-it}", "", gated},
		{"labels: {app: no-profile-selects-it}", "", ""},
	} {
		c.awaitPod(test.metadata, requesting("cpu: 1")+test.spec, gates, test.want)
	}
	c.add("{apiVersion: v1, kind: LimitRange, metadata: {name: min}, spec: {limits: [{type: Container, min: {cpu: 100m}}]}}")
	c.awaitPod(lent+"job}", requesting("cpu: 1"), gates, gated)

	running.stop()
	c.refused(`failed calling webhook "gate-untranslated.headroom.dev"`, func() error {
		_, err := c.tryPod(lent+"no-profile-selects-it}", requesting("cpu: 1"))
		return err
	})
}
