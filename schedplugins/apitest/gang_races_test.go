package apitest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/testenv"
)

// raceRounds is how often a race between the scheduler's own event handlers is run.
const raceRounds = 15

// halfAGang adds a gang of two, of which only the first, which is returned, can have a place.
func (c *cluster) halfAGang(name string, changes ...func(*podBuilder)) *podBuilder {
	c.t.Helper()
	pods := annotatedGang(2, name, "cpu=1", append(changes, nonStrict)...)
	pods[1].only("absent")
	c.addPods(pods...)
	return pods[0]
}

func TestAGangMemberThatChangesItsQuotaIsJudgedAgain(t *testing.T) {
	c := newCluster(t)
	c.addNodes(newNode("n", "cpu=3"))
	c.putQuotas(newQuota("roomy", "", "cpu=100"), newQuota("tight", "", "cpu=500m"))
	c.start()
	for round := range 2 * raceRounds {
		pod := c.halfAGang(fmt.Sprint("moved", round), inQuota("roomy"))
		// In the other rounds the edit comes at about the time of the pod's attempt.
		if round%2 == 0 {
			c.event(pod, "waits for the rest of gang")
		}
		c.editPod(pod, fmt.Sprintf(`{"labels":{%q:"tight"}}`, extension.LabelQuotaName))
		c.refused(pod, "quota tight uses 0 of its max of 500m")
		c.deletePod(pod)
	}
}

func TestAWaitingPodThatLeavesItsGangIsTriedAgainAtOnce(t *testing.T) {
	c := newCluster(t)
	c.addNodes(newNode("n", "cpu=3"))
	c.start()
	for round := range raceRounds {
		pod, joins := c.halfAGang(fmt.Sprint("left", round)), "null"
		if round%2 == 1 {
			joins = fmt.Sprintf(`"alone%d"`, round)
		}
		c.event(pod, "waits for the rest of gang")
		c.editPod(pod, fmt.Sprintf(`{"annotations":{%q:%s,%q:"1"}}`, extension.AnnotationGangName, joins, extension.AnnotationGangMin))
		c.bound(pod)
		c.Must(c.Client.CoreV1().Pods(pod.Namespace).Delete(c.ctx, pod.Name, *metav1.NewDeleteOptions(0)))
	}
}

func TestAWaitingPodThatLeavesItsGangAndComesBackStartsWithIt(t *testing.T) {
	c := newCluster(t)
	c.addNodes(newNode("n", "cpu=3"))
	c.start()
	pod := c.halfAGang("back")
	c.event(pod, "waits for the rest of gang")
	for _, name := range []string{"null", `"back"`} {
		c.editPod(pod, fmt.Sprintf(`{"annotations":{%q:%s}}`, extension.AnnotationGangName, name))
	}
	c.addNodes(newNode("absent", "cpu=1"))
	c.awaitCensus("back", 2, 0)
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
	c.awaitCensus("grouped", 2, 0)
	c.editPod(annotated[0], fmt.Sprintf(`{"annotations":{%q:null}}`, extension.AnnotationGangName))
	c.bound(annotated[0])
}

func TestAGangThatGivesUpIsNoLongerNominated(t *testing.T) {
	c := newCluster(t)
	c.addNodes(newNode("n", "cpu=1"))
	c.start("--feature-gates=NominatedNodeNameForExpectation=true")
	// kept says of each pod that has given up whether it had been nominated ever since it had its place.
	var withdrawn, kept sync.Map
	informer := coreinformers.NewPodInformer(c.Client, metav1.NamespaceDefault, 0, nil)
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{UpdateFunc: func(old, object any) {
		pod := object.(*corev1.Pod)
		nominated := pod.Status.NominatedNodeName != ""
		if !nominated && old.(*corev1.Pod).Status.NominatedNodeName != "" {
			withdrawn.Store(pod.Name, true)
		}
		if _, again := withdrawn.Load(pod.Name); strings.Contains(refusalOf(pod), "gave them up") {
			kept.LoadOrStore(pod.Name, nominated && !again)
		}
	}})
	c.Must(err)
	go informer.RunWithContext(c.ctx)
	cache.WaitForCacheSync(c.ctx.Done(), informer.HasSynced)

	for round := range raceRounds {
		pods := annotatedGang(2, fmt.Sprint("big", round), "cpu=1")
		c.addPods(pods...)
		for _, pod := range pods {
			c.Eventually(pod.Name+" to give up", func() error {
				switch still, gaveUp := kept.Load(pod.Name); {
				case !gaveUp:
					return errors.New("it has not")
				case still.(bool):
					return testenv.Hopeless(errors.New("it is still nominated to its place"))
				}
				return nil
			})
		}
		for _, pod := range pods {
			c.deletePod(pod)
		}
	}
}
