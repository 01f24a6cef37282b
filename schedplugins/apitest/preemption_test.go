package apitest

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/packaging/manifest"
	"headroom.dev/headroom/schedplugins/internal/fixture"
)

// low makes a pod that any koord-prod one may preempt, and that can still own CPUs.
func low(name, requests string) *podBuilder { return newPod(name, requests).qos(extension.QoSLSR) }

// wantLeft checks which pods are on a node.
func (c *cluster) wantLeft(node, want string) {
	c.t.Helper()
	var names []string
	for _, pod := range c.pods() {
		if pod.Spec.NodeName == node && pod.DeletionTimestamp == nil {
			names = append(names, pod.Name)
		}
	}
	slices.Sort(names)
	if strings.Join(names, " ") != want {
		c.t.Errorf("%s has %v, want %s", node, names, want)
	}
}

func TestPreemptionFreesOnlyWhatHelps(t *testing.T) {
	c := newCluster(t)
	const wholeCores = `{"requiredCPUBindPolicy":"FullPCPUs"}`
	// By requests there is room on every node.
	c.addMachine(newNode("cores", machineSize))
	c.addPods(pinned("keeps-halves", "cpu=6").owning("cores", "0,2,4,6,8,10"),
		low("splits-cores", "cpu=2").owning("cores", "12,14"), low("harmless", "cpu=1").owning("cores", "1"))
	c.addMachine(newNode("hopeless", machineSize))
	c.addPods(pinned("keeps-all-halves", "cpu=8").owning("hopeless", "0,2,4,6,8,10,12,14"),
		low("spared", "cpu=2").owning("hopeless", "1,3"))
	c.addMachine(newNode("hot", machineSize))
	c.addPods(newPod("hog", "cpu=100m").running("hot"), newPod("idle", "cpu=100m").running("hot"))
	c.report(fixture.Report("hot", fresh(), "cpu=12", fixture.PodUsage("hog", "cpu=10"), fixture.PodUsage("idle", "cpu=100m")))
	c.addMachine(newNode("system", machineSize))
	c.addPods(newPod("innocent", "cpu=100m").running("system"))
	c.report(fixture.Report("system", fresh(), "cpu=12", fixture.PodUsage("innocent", "cpu=100m")))
	c.start()

	c.wantCPUs(c.place(pinned("wants-cores", "cpu=4").only("cores").annotate(extension.AnnotationResourceSpec, wholeCores)), "12-15")
	c.wantLeft("cores", "harmless keeps-halves wants-cores")
	c.place(newPod("wants-calm", "cpu=1").priority(extension.PriorityProd).only("hot"))
	c.wantLeft("hot", "idle wants-calm")

	noCores, noCalm := pinned("no-cores", "cpu=2").only("hopeless").annotate(extension.AnnotationResourceSpec,
		wholeCores), newPod("no-calm", "cpu=1").priority(extension.PriorityProd).only("system")
	c.addPods(noCores, noCalm)
	c.refused(noCores, "free whole cores hold 0", "preemption: 0/4")
	c.refused(noCalm, "cpu usage exceed threshold", "preemption: 0/4")
	c.wantLeft("hopeless", "keeps-all-halves spared")
	c.wantLeft("system", "innocent")
}

func TestPreemptionOnAnAmplifiedNodeSparesBatchPods(t *testing.T) {
	c := newCluster(t)
	c.addMachine(newNode("n",
		"cpu=24 memory=64Gi kubernetes.io/batch-cpu=8000").annotate(extension.AnnotationAmplificationRatio, `{"cpu":1.5}`))
	c.addPods(newPod("service", "cpu=10").priority(extension.PriorityProd).running("n"),
		newPod("in-the-way", "cpu=4").priority(extension.PriorityMid).running("n"))
	for _, name := range []string{"batch-1", "batch-2", "batch-3"} {
		c.addPods(newPod(name, "kubernetes.io/batch-cpu=2000").qos(extension.QoSBE).priority(extension.PriorityBatch).running("n"))
	}
	c.start()
	// It fits by its request, and not at what owned CPUs cost there.
	c.place(pinned("dear", "cpu=8"))
	c.wantLeft("n", "batch-1 batch-2 batch-3 dear service")
}

func TestAPreemptorsDevicesAreKeptWhileItsVictimLeaves(t *testing.T) {
	c := newCluster(t)
	c.addMachine(newNode("n", machineSize), fixture.GPU(0, 0, "a"), fixture.GPU(1, 0, "a"))
	c.start()
	victim := newPod("victim", "koordinator.sh/gpu=100")
	victim.Spec.TerminationGracePeriodSeconds = new(int64(time.Hour.Seconds()))
	c.place(victim)

	preemptor, thief := newPod("preemptor", "koordinator.sh/gpu=200").priority(extension.PriorityProd),
		newPod("thief", "koordinator.sh/gpu=100")
	c.addPods(preemptor)
	c.await(preemptor, "be nominated", func(pod *corev1.Pod) bool { return pod.Status.NominatedNodeName == "n" })
	c.await(victim, "be preempted", func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	c.addPods(thief)
	c.refused(thief, "default/preemptor waits for its devices")
	c.Must(c.Client.CoreV1().Pods("default").Delete(c.ctx, victim.Name, *metav1.NewDeleteOptions(0)))
	c.wantAllocations(c.bound(preemptor), "n/gpu0 n/gpu1")
}

func TestAPreemptorThatWaitsOnlyForDevicesKeepsNobodyFromCPUs(t *testing.T) {
	c := newCluster(t)
	c.addMachine(newNode("n", machineSize), fixture.GPU(0, 0, "a"))
	c.start()
	victim := newPod("victim", "koordinator.sh/gpu=100")
	victim.Spec.TerminationGracePeriodSeconds = new(int64(time.Hour.Seconds()))
	c.place(victim)

	preemptor := pinned("preemptor", "cpu=4 koordinator.sh/gpu=100")
	c.addPods(preemptor)
	c.await(preemptor, "be nominated", func(pod *corev1.Pod) bool { return pod.Status.NominatedNodeName == "n" })
	c.place(pinned("other", "cpu=4"))
}

func TestARefusedPodIsTriedAgainForAnEditAndNotForItsOwnStatus(t *testing.T) {
	c := newCluster(t)
	c.addMachine(newNode("n", machineSize))
	s := c.start("-v=5")
	// The default quota's arrival has its pods tried again.
	c.quotaShows(manifest.Namespace+"/"+extension.DefaultQuota, "valid=True")
	pod := pinned("odd", "cpu=3").annotate(extension.AnnotationResourceSpec, `{"requiredCPUBindPolicy":"FullPCPUs"}`)
	c.addPods(pod)
	c.refused(pod)
	// The scheduler has seen the status by the time it sees a later pod.
	c.place(newPod("later", "cpu=1"))
	requeued := regexp.MustCompile(`default/odd.*TargetPodUpdate`)
	if line := requeued.FindString(s.log()); line != "" {
		t.Errorf("before any edit: %s", line)
	}
	c.editPod(pod, `{"annotations":null}`)
	c.bound(pod)
	if !requeued.MatchString(s.log()) {
		t.Error("the log does not show the edit")
	}
}
