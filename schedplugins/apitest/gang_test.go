package apitest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/apis/extension"
	sigs "headroom.dev/headroom/apis/sigs/v1alpha1"
)

// annotatedGang makes a gang that needs all of its pods.
func annotatedGang(count int, name, requests string, changes ...func(*podBuilder)) []*podBuilder {
	return several(count, name, requests, func(p *podBuilder) {
		p.annotate(extension.AnnotationGangName, name).annotate(extension.AnnotationGangMin, fmt.Sprint(count))
		for _, change := range changes {
			change(p)
		}
	})
}

func nonStrict(p *podBuilder) { p.annotate(extension.AnnotationGangMode, "NonStrict") }

// podGroup creates a PodGroup and returns what makes a pod its member.
func (c *cluster) podGroup(name, annotations, spec string) func(*podBuilder) {
	c.t.Helper()
	c.Apply(fmt.Sprintf(`{apiVersion: scheduling.sigs.k8s.io/v1alpha1, kind: PodGroup, metadata: {name: `+
		`%s, namespace: default, annotations: {%s}}, spec: {%s}}`, name, annotations, spec))
	return func(p *podBuilder) { p.label(extension.LabelPodGroup, name) }
}

func (c *cluster) podGroupShows(name, words string) {
	c.t.Helper()
	sigsShows(c, "podgroups", metav1.NamespaceDefault, name, func(g *sigs.PodGroup) string {
		return fmt.Sprintf("%s scheduled=%d running=%d succeeded=%d",
			g.Status.Phase, g.Status.Scheduled, g.Status.Running, g.Status.Succeeded)
	}, words)
}

// setPhase does what a kubelet would for the bound pods whose names begin with prefix.
func (c *cluster) setPhase(prefix string, phase corev1.PodPhase) {
	c.t.Helper()
	for _, pod := range c.pods() {
		if strings.HasPrefix(pod.Name, prefix) && pod.Spec.NodeName != "" {
			_, err := c.Client.CoreV1().Pods(pod.Namespace).Patch(c.ctx, pod.Name, types.MergePatchType,
				fmt.Appendf(nil, `{"status":{"phase":%q}}`, phase), metav1.PatchOptions{}, "status")
			c.Must(err)
		}
	}
}

// interleave orders two gangs' pods so that each takes every other place.
func interleave(a, b []*podBuilder) (pods []*podBuilder) {
	for i := range a {
		pods = append(pods, a[i], b[i])
	}
	return pods
}

// oneOfTwoStarts waits for one gang to be bound whole, deletes it, and waits for the other.
func (c *cluster) oneOfTwoStarts(a, b []*podBuilder) {
	c.t.Helper()
	prefix := func(gang []*podBuilder) string { return strings.TrimSuffix(gang[0].Name, "0") }
	c.Eventually("one gang to start", func() error {
		if bound, _ := c.podCounts(prefix(b)); bound == len(b) {
			a, b = b, a
		}
		if bound, _ := c.podCounts(prefix(a)); bound != len(a) {
			return fmt.Errorf("the first pod says %q", refusalOf(&c.pods()[0]))
		}
		return nil
	})
	// Not sooner: a scheduler that dies while it binds leaves a part of a gang.
	c.crash()
	c.settle()
	c.awaitPodCounts(prefix(b), 0, 0)
	for _, pod := range a {
		c.deletePod(pod)
	}
	c.awaitPodCounts(prefix(b), len(b), 0)
}

func TestAGangIsBoundWholeOrNotAtAll(t *testing.T) {
	withAndWithoutCrash(t, func(c *cluster) {
		c.addNodes(newNode("two", "cpu=2"))
		pods := several(4, "job", "cpu=1", c.podGroup("job", "", "minMember: 3"))
		c.start()
		c.addPods(pods[:2]...)
		c.refused(pods[0], "gang default/job has 2 of the 3 pods that it needs")
		c.podGroupShows("job", "Pending")
		c.addPods(pods[2:]...)
		c.refused(pods[0], "had places for 2 of the 3 pods that it needs, and gave them up because job-", "does not fit: Insufficient cpu")
		c.crash()

		other := newPod("other", "cpu=2")
		c.place(other)
		c.awaitPodCounts("job", 0, 0)
		c.addNodes(newNode("three", "cpu=3"))
		c.awaitPodCounts("job", 3, 0)
		c.podGroupShows("job", "Scheduled scheduled=3")
		c.setPhase("job", corev1.PodRunning)
		c.podGroupShows("job", "Running running=3")

		// The fourth goes alone, though the others have ended by then.
		c.crash()
		c.setPhase("job", corev1.PodSucceeded)
		c.awaitPodCounts("job", 4, 0)
		c.podGroupShows("job", "Finished succeeded=3")
	})
}

func TestANonStrictGangKeepsItsPlacesUntilItsTimeout(t *testing.T) {
	withAndWithoutCrash(t, func(c *cluster) {
		c.addNodes(newNode("patient", "cpu=2").label("pool", "a"), newNode("hasty", "cpu=2"))
		member := c.podGroup("patient", extension.AnnotationGangMode+": NonStrict", "minMember: 3")
		patient := several(4, "patient", "cpu=1", func(p *podBuilder) { member(p); p.Spec.NodeSelector = map[string]string{"pool": "a"} })
		c.addPods(patient[:3]...)
		c.start()
		c.podGroupShows("patient", "Scheduling")
		c.crash()
		c.settle()
		c.addPods(patient[3])
		c.refused(patient[3], "Insufficient cpu", "gang default/patient starts when 1 more of its pods have places")
		outsider := newPod("outsider", "cpu=1").only("patient")
		c.addPods(outsider)
		c.refused(outsider, "Insufficient cpu")
		c.addNodes(newNode("more", "cpu=1").label("pool", "a"))
		c.awaitPodCounts("patient", 3, 0)

		hasty := annotatedGang(3, "hasty", "cpu=1",
			nonStrict, func(p *podBuilder) { p.only("hasty").annotate(extension.AnnotationGangWaitingTime, "1s") })
		c.addPods(hasty...)
		c.refused(hasty[0], "had places for 2 of the 3 pods that it needs, and gave them up because the rest found none within 1s")
		c.place(newPod("after", "cpu=2").only("hasty"))
		c.awaitPodCounts("hasty", 0, 0)
	})
}

func TestGangsOfAGroupStartTogether(t *testing.T) {
	withAndWithoutCrash(t, func(c *cluster) {
		c.addNodes(newNode("n", "cpu=3"))
		const group = `["default/servers","default/workers"]`
		// The second server must not take a worker's place. The workers use the older labels.
		servers := several(2, "server", "cpu=1",
			c.podGroup("servers", extension.AnnotationGangGroups+": '"+group+"'", "minMember: 1, minResources: {cpu: 4}"))
		workers := several(2, "worker", "cpu=1", func(p *podBuilder) {
			p.label(extension.LabelGangName, "workers").label(extension.LabelGangMin, "2").annotate(extension.AnnotationGangGroups, group)
		})
		c.start()
		c.addPods(servers...)
		c.refused(servers[0], "gang default/workers has no pods yet")
		c.addPods(workers...)
		c.refused(workers[0], "come to cpu 4, and the nodes have 3 free")
		c.crash()
		c.awaitPodCounts("", 0, 0)

		c.podGroup("servers", extension.AnnotationGangGroups+": '"+group+"'", "minMember: 1")
		c.awaitPodCounts("worker", 2, 0)
		c.awaitPodCounts("server", 1, 0)
	})
}

func TestMinResourcesCountsPodsToo(t *testing.T) {
	c := newCluster(t)
	c.addNodes(newNode("n", "cpu=4"))
	pods := several(1, "job", "cpu=1", c.podGroup("job", "", "minMember: 1, minResources: {pods: 5000}"))
	c.addPods(pods...)
	c.start()
	c.refused(pods[0], "come to pods 5k")
}

func TestTwoGangsDoNotWaitForEachOther(t *testing.T) {
	withAndWithoutCrash(t, func(c *cluster) {
		c.addNodes(newNode("n", "cpu=4"))
		a, b := annotatedGang(3, "a", "cpu=1", nonStrict), annotatedGang(3, "b", "cpu=1", nonStrict)
		c.addPods(interleave(a, b)...)
		c.start()
		c.oneOfTwoStarts(a, b)
	})
}

func TestAGangAndItsQuotaDoNotWaitForEachOther(t *testing.T) {
	withAndWithoutCrash(t, func(c *cluster) {
		c.addNodes(newNode("n", "cpu=10"))
		c.putQuotas(newQuota("left", "", "cpu=10"), newQuota("right", "", "cpu=10"), newQuota("small", "", "cpu=4"))
		// Each quota's share is 5, and each gang needs 6.
		left, right := annotatedGang(3, "left", "cpu=2", inQuota("left"), nonStrict),
			annotatedGang(3, "right", "cpu=2", inQuota("right"), nonStrict)
		c.addPods(interleave(left, right)...)
		c.start()
		c.oneOfTwoStarts(left, right)

		a, b := annotatedGang(3, "a", "cpu=1", inQuota("small"), nonStrict), annotatedGang(3, "b", "cpu=1", inQuota("small"), nonStrict)
		c.addPods(interleave(a, b)...)
		c.oneOfTwoStarts(a, b)
	})
}

func TestAGangTakesItsQuotaBackForAllItsPodsOrNone(t *testing.T) {
	withAndWithoutCrash(t, func(c *cluster) {
		c.addNodes(newNode("x", "cpu=3"), newNode("y", "cpu=3"))
		c.putQuotas(newQuota("lender", "cpu=6", "cpu=6"), newQuota("borrower", "", "cpu=6"))
		on := func(node string) func(*podBuilder) {
			return func(p *podBuilder) { p.in("borrower").slow().running(node) }
		}
		c.addPods(slices.Concat(several(3, "borrower-x", "cpu=1", on("x")), several(3, "borrower-y", "cpu=1", on("y")))...)
		c.start()

		// It is within its min, but no node holds two of its pods.
		misfit := annotatedGang(3, "misfit", "cpu=2", inQuota("lender"))
		c.addPods(misfit...)
		c.refused(misfit[2], "the gang's 3 pods need cpu 6, and quota lender has a right to it", "would not make room")
		c.awaitPodCounts("borrower", 6, 0)
		for _, pod := range misfit {
			c.deletePod(pod)
		}

		c.addPods(annotatedGang(2, "job", "cpu=2", inQuota("lender"))...)
		c.awaitPodCounts("borrower", 2, 4)
		c.crash()
		c.settle()
		c.finishDeleting()
		c.awaitPodCounts("job", 2, 0)
		c.awaitPodCounts("borrower", 2, 0)
	})
}

func TestAGangThatWasHalfBoundIsFinishedByTheNextScheduler(t *testing.T) {
	c := newCluster(t)
	c.addNodes(newNode("n", "cpu=6"))
	for _, policy := range []extension.GangMatchPolicy{extension.MatchOnceSatisfied, extension.MatchWaitingAndRunning} {
		pods := annotatedGang(3, string(policy), "cpu=1",
			func(p *podBuilder) { p.annotate(extension.AnnotationGangMatchPolicy, string(policy)) })
		pods[0].running("n")
		c.addPods(pods...)
	}
	c.start()
	c.awaitPodCounts("", 6, 0)
}

func TestAGangEvictsNothingUnlessItsMinResourcesComeFree(t *testing.T) {
	c := newCluster(t)
	c.addNodes(newNode("n", "cpu=4"))
	c.putQuotas(newQuota("lender", "cpu=4", "cpu=4"), newQuota("borrower", "", "cpu=4"))
	c.addPods(several(4, "borrower", "cpu=1", func(p *podBuilder) { p.in("borrower").running("n") })...)
	member := c.podGroup("job", "", "minMember: 2, minResources: {cpu: 3}")
	pods := several(2, "job", "cpu=1", func(p *podBuilder) { member(p.in("lender")) })
	c.addPods(pods...)
	c.start()
	c.refused(pods[1], "would not make room")
	c.awaitPodCounts("borrower", 4, 0)

	c.podGroup("job", "", "minMember: 2, minResources: {cpu: 2}")
	c.awaitPodCounts("job", 2, 0)
	c.awaitPodCounts("borrower", 2, 0)
}

func TestAGangThatShrinksIntoItsQuotaStarts(t *testing.T) {
	c := newCluster(t)
	c.addNodes(newNode("n", "cpu=8"))
	c.putQuotas(newQuota("first", "", "cpu=2"), newQuota("second", "", "cpu=2"))
	member := c.podGroup("grouped", "", "minMember: 3")
	grouped := several(3, "grouped", "cpu=1", func(p *podBuilder) { member(p.in("first")) })
	annotated := annotatedGang(3, "annotated", "cpu=1", inQuota("second"))
	c.start()
	c.quotaShows("second", "valid=True")
	c.addPods(slices.Concat(grouped, annotated)...)
	for _, pod := range slices.Concat(grouped, annotated) {
		c.refused(pod, "the gang's 3 pods need cpu 3")
	}

	c.podGroup("grouped", "", "minMember: 2")
	c.awaitPodCounts("grouped", 2, 0)
}

// The race with the informer is tested in packages upstream and coscheduling. This is the same on a real API server.
func TestAGangThatGivesUpIsNoLongerNominated(t *testing.T) {
	c := newCluster(t)
	c.addNodes(newNode("n", "cpu=1"))
	c.start("--feature-gates=NominatedNodeNameForExpectation=true")
	pods := annotatedGang(2, "job", "cpu=1")
	c.addPods(pods...)
	for _, pod := range pods {
		c.await(pod, "give up its node and its nomination", func(pod *corev1.Pod) bool {
			return strings.Contains(refusalOf(pod), "gave them up") && pod.Status.NominatedNodeName == ""
		})
	}
}
