package apitest

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/apis/extension"
)

// ofJob gives a pod a controller. The Job itself does not exist.
func ofJob(name string) func(*podBuilder) {
	return func(p *podBuilder) {
		p.OwnerReferences = []metav1.OwnerReference{{
			APIVersion: "batch/v1", Kind: "Job", Name: name, UID: types.UID(name), Controller: new(true),
		}}
	}
}

func onlyOn(node string) func(*podBuilder) { return func(p *podBuilder) { p.only(node) } }

// step runs a part of a test that shares the test's scheduler.
func (c *cluster) step(name string, run func(*cluster)) {
	c.t.Run(name, func(t *testing.T) {
		inner := *c
		inner.Case, inner.t = env.Use(t), t
		run(&inner)
	})
}

func TestAGangIsWholeForItsWholeLife(t *testing.T) {
	c := newCluster(t)
	c.Apply(`{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: patient}, value: 100, preemptionPolicy: Never}`)
	c.addNodes(newNode("resumed", "cpu=3"), newNode("full", "cpu=2"))
	held := c.holdBindingsAfterTheFirst("half-bound")
	c.addPods(annotatedGang(3, "half-bound", "cpu=1", onlyOn("resumed"))...)
	scheduler := c.start()
	c.awaitPodCounts("half-bound", 1, 0)
	held.await(2)
	scheduler.kill()
	held.refuse()
	c.awaitPodCounts("half-bound", 1, 0)

	urgent := newPod("urgent", "cpu=1").only("resumed").priority("patient")
	// Admission may not have seen the class yet.
	c.Eventually("a pod of the new class to be created", func() error {
		_, err := c.Client.CoreV1().Pods(urgent.Namespace).Create(c.ctx, urgent.Pod, metav1.CreateOptions{})
		return err
	})
	earlier, rival, filler := newPod("earlier", "cpu=1").only("resumed"), newPod("rival", "cpu=1").only("full"), newPod("filler", "cpu=1")
	short := annotatedGang(2, "short", "cpu=1", onlyOn("full"))
	c.addPods(earlier, rival, filler.running("full"), short[0].running("full"))
	c.addNodes(newNode("left", "cpu=1"), newNode("right", "cpu=1"))
	victims := annotatedGang(2, "victim", "cpu=1")
	c.addPods(victims[0].running("left"), victims[1].running("right"))
	scheduler.launch()

	c.step("a gang that was being bound comes before all else", func(c *cluster) {
		c.refused(urgent)
		c.refused(earlier)
		c.awaitPodCounts("half-bound", 3, 0)
	})

	c.step("a replacement gets the next room that comes free", func(c *cluster) {
		c.refused(rival, "Insufficient cpu")
		c.addPods(short[1])
		c.refused(short[1], "Insufficient cpu")
		c.event(short[1], "gang default/short is running with 1 of the 2 pods that it needs")
		c.deletePod(filler)
		c.bound(short[1])
	})

	c.step("a lost pod's place is kept for its replacement", func(c *cluster) {
		c.addNodes(newNode("kept", "cpu=2"))
		member := c.podGroup("kept", "", "minMember: 2")
		pods := several(3, "kept", "cpu=1", func(p *podBuilder) { member(p.only("kept")); ofJob("kept")(p) })
		c.addPods(pods[0].running("kept"), pods[1].running("kept").slow())
		newer := newPod("newer", "cpu=1").only("kept")
		c.addPods(newer)
		c.podGroupShows("kept", "scheduled=2")
		c.deletePod(pods[1])
		c.podGroupShows("kept", "scheduled=1")
		c.finishDeleting()
		c.refused(newer, "room kept for a running gang")
		c.place(pods[2])
	})

	// The other scheduler's pod is created on the node, since a real one would win the race only sometimes.
	loseRoom := func(c *cluster, name string, options func(*podBuilder)) (taker, replacement *podBuilder) {
		c.addNodes(newNode(name, "cpu=2"))
		member := c.podGroup(name, "", "minMember: 2")
		pods := several(3, name, "cpu=1", func(p *podBuilder) { member(p.only(name)); ofJob(name)(p); options(p) })
		c.addPods(pods[0].running(name), pods[1].running(name))
		c.podGroupShows(name, "scheduled=2")
		c.deletePod(pods[1])
		taker = newPod("taker-of-"+name, "cpu=1").stock().running(name)
		c.addPods(taker, pods[2])
		return taker, pods[2]
	}

	c.step("a gang whose room another scheduler has taken runs on, and is whole again when room comes free", func(c *cluster) {
		taker, replacement := loseRoom(c, "raced", func(*podBuilder) {})
		c.refused(replacement, "Insufficient cpu")
		c.event(replacement, "gang default/raced is running with 1 of the 2 pods that it needs")
		c.awaitPodCounts("raced", 1, 0)
		c.deletePod(taker)
		c.awaitPodCounts("raced", 2, 0)
	})

	c.step("a gang takes its room back from another scheduler's pod of lower priority", func(c *cluster) {
		taker, _ := loseRoom(c, "outranks", func(p *podBuilder) { p.priority(extension.PriorityProd) })
		c.awaitPodCounts("outranks", 2, 0)
		c.awaitPodCounts(taker.Name, 0, 0)
	})

	c.step("a Job's gang starts whole after an earlier Job's has succeeded", func(c *cluster) {
		c.addNodes(newNode("nightly", "cpu=2"))
		member := c.podGroup("nightly", "", "minMember: 2")
		run := func(job string) []*podBuilder {
			return several(2, job, "cpu=1", func(p *podBuilder) { member(p.only("nightly")); ofJob(job)(p) })
		}
		c.addPods(run("first")...)
		c.awaitPodCounts("first", 2, 0)
		c.setPhase("first", corev1.PodSucceeded)
		c.podGroupShows("nightly", "Finished")
		c.place(newPod("other", "cpu=1").only("nightly"))
		second := run("second")
		c.addPods(second...)
		for _, pod := range second {
			c.refused(pod, "had places for 1 of the 2 pods")
		}
	})

	c.step("a pod of higher priority takes a gang whole", func(c *cluster) {
		c.place(newPod("service", "cpu=1").only("left").priority(extension.PriorityProd))
		c.awaitPodCounts("victim", 0, 0)
	})

	c.step("a gang on lent resources whose replacement finds no room starts again whole", func(c *cluster) {
		const size = "kubernetes.io/batch-cpu=1000"
		c.addNodes(newNode("lends", "cpu=4 kubernetes.io/batch-cpu=2000"), newNode("reclaimed", "cpu=4"))
		member := c.podGroup("evicted", "", "minMember: 3, scheduleTimeoutSeconds: 2")
		pods := several(6, "evicted", size, func(p *podBuilder) {
			member(p.qos(extension.QoSBE).priority(extension.PriorityBatch))
			ofJob("evicted")(p)
		})
		c.addPods(pods[0].running("lends").slow(), pods[1].running("lends").slow(), pods[2].running("reclaimed"))
		c.podGroupShows("evicted", "scheduled=3")
		c.deletePod(pods[2])
		c.addPods(pods[3])
		for _, pod := range pods[:2] {
			c.event(pod, "it has 2 of the 3 pods that it needs, and evicted-3 has found no room for 2s")
			c.await(pod, "be a disruption's target", func(found *corev1.Pod) bool {
				return slices.ContainsFunc(found.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.DisruptionTarget })
			})
		}
		c.finishDeleting()
		c.refused(pods[3], "has 1 of the 3 pods")
		c.addNodes(newNode("lends-too", "cpu=4 "+size))
		c.addPods(pods[4:]...)
		c.awaitPodCounts("evicted", 3, 0)
	})

	c.step("a gang that is ignored gets an event", func(c *cluster) {
		stock, volcano := annotatedGang(1, "stock", "")[0], newPod("volcano", "").annotate("scheduling.k8s.io/group-name", "g")
		stock.Spec.SchedulerName = corev1.DefaultSchedulerName
		c.addPods(stock, volcano)
		c.event(stock, "set spec.schedulerName to koord-scheduler")
		c.event(volcano, "is Volcano's")
	})
}

func TestReclaimTakesAGangWholeOrLeavesItsMinimum(t *testing.T) {
	c := newCluster(t)
	c.putQuotas(newQuota("lender", "cpu=2", "cpu=4"), newQuota("borrower", "cpu=2", "cpu=4"))
	member := c.podGroup("job", "", "minMember: 3")
	for i, pod := range several(4, "job", "cpu=1", func(p *podBuilder) { member(p.in("borrower")) }) {
		c.addNodes(newNode(fmt.Sprint("n", i), "cpu=1"))
		c.addPods(pod.running(fmt.Sprint("n", i)))
	}
	c.start()

	owners := several(2, "owner", "cpu=1", inQuota("lender"))
	for i, left := range []int{3, 0} {
		c.place(owners[i])
		c.awaitPodCounts("job", left, 0)
	}
}
