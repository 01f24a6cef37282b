package apitest

import (
	"testing"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/schedplugins/internal/fixture"
)

func batchPod(name, requests string) *podBuilder {
	return newPod(name, requests).qos(extension.QoSBE).priority(extension.PriorityBatch)
}

func TestBatchNeitherRefusesNorPreemptsAService(t *testing.T) {
	c := newCluster(t)
	c.addNodes(newNode("n", "cpu=16 memory=64Gi kubernetes.io/batch-cpu=16000 pods=4"))
	c.addPods(newPod("shop", "cpu=2").running("n"), batchPod("crunch", "kubernetes.io/batch-cpu=2000").running("n"))
	c.report(fixture.Report("n", fresh(), "cpu=15", fixture.PodUsage("shop", "cpu=5"), fixture.PodUsage("crunch", "cpu=10")))
	c.start()

	next := batchPod("next", "kubernetes.io/batch-cpu=500")
	c.addPods(next)
	c.refused(next, "cpu usage exceed threshold", "preemption: 0/1")
	c.place(newPod("web", "cpu=1"))
	c.place(newPod("plain", ""))
	c.wantLeft("n", "crunch plain shop web")

	// Every slot is taken.
	c.place(newPod("last", "cpu=1"))
	c.wantLeft("n", "last plain shop web")
}

func TestBatchTakesItsQuotaBackFromBatchAndNeverFromAService(t *testing.T) {
	c := newCluster(t)
	const one = "kubernetes.io/batch-cpu=100 example.com/card=1"
	c.addNodes(newNode("n", "cpu=16 memory=64Gi kubernetes.io/batch-cpu=16000 example.com/card=2"))
	c.putQuotas(newQuota("owner", "example.com/card=2", "example.com/card=2"),
		newQuota("borrower", "example.com/card=0", "example.com/card=2"))
	c.start()
	c.place(newPod("service", "example.com/card=1").in("borrower"))
	c.place(batchPod("job", one).in("borrower"))

	c.place(batchPod("first", one).in("owner"))
	second := batchPod("second", one).in("owner")
	c.addPods(second)
	c.refused(second)
	c.wantLeft("n", "first service")
}
