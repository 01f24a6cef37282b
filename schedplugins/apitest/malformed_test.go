package apitest

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/apis/extension"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/internal/testenv/controlplane"
	"headroom.dev/headroom/schedplugins/internal/fixture"
)

func TestWhatIsMalformedBlocksNoOtherPod(t *testing.T) {
	c := newCluster(t)
	c.addMachine(newNode("n", machineSize), fixture.GPU(0, 0, "a"))
	unreadable := func(node string) {
		c.report(fixture.Report(node, fresh(), "cpu=0"))
		_, err := c.dynamic.Resource(slo.GroupVersion.WithResource("nodemetrics")).Patch(c.ctx, node, types.MergePatchType,
			[]byte(`{"status":{"nodeMetric":{"aggregatedNodeUsages":[{"duration":"five minutes"}]}}}`), metav1.PatchOptions{}, "status")
		c.Must(err)
	}
	unreadable("listed")
	c.report(fixture.Report("n", fresh(), "cpu=16"))
	const endless = `{apiVersion: scheduling.sigs.k8s.io/v1alpha1, kind: PodGroup, metadata: {name: g, namespace: ` +
		`default}, spec: {minResources: {cpu: "1e-999999999"}}}`
	if err := controlplane.Apply(c.ctx, c.Config, []byte(endless)); err == nil || !strings.Contains(err.Error(), "minResources") {
		t.Fatalf("a PodGroup that would hang the scheduler gave %v", err)
	}
	c.start()
	unreadable("watched")

	const garbage = `{"cpuset": [`
	asked := []string{
		extension.AnnotationResourceSpec, extension.AnnotationNUMATopologySpec, extension.AnnotationDeviceAllocateHint,
		extension.AnnotationDeviceJointAllocate, extension.AnnotationReservationAffinity, extension.AnnotationGangMin,
	}
	bound := newPod("bound", "cpu=1").running("n").annotate(extension.AnnotationGangName, "g")
	for _, key := range append(extension.ProtectedAnnotations(), asked...) {
		bound.annotate(key, garbage)
	}
	c.addPods(bound)
	for i, key := range asked {
		pod := pinned(fmt.Sprint("bad", i), "cpu=2 koordinator.sh/gpu=100").annotate(key, garbage)
		if key == extension.AnnotationGangMin {
			pod.annotate(extension.AnnotationGangName, "g")
		}
		c.addPods(pod)
		c.refused(pod, key)
	}
	for _, pod := range c.pods() {
		// What a stock PostFilter says when its PreFilter has not run.
		if strings.Contains(refusalOf(&pod), "not found") {
			t.Errorf("%s is refused with %q", pod.Name, refusalOf(&pod))
		}
	}

	// Its refusal, and then its place, show that reports still arrive.
	good := pinned("good", "cpu=2 koordinator.sh/gpu=100")
	c.addPods(good)
	c.refused(good, "cpu usage exceed threshold")
	c.report(fixture.Report("n", fresh(), "cpu=0"))
	if given := c.allocations(c.bound(good)); len(given) != 3 {
		t.Errorf("the sound pod has %v, want two CPUs and the GPU", given)
	}
}
