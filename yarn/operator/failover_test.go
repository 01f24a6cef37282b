package operator

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/testenv/yarntest"
)

func TestAFailoverShutsDownNoNodeManager(t *testing.T) {
	r := newEnv(t)
	// The default cluster's files say nothing of its minimum allocation, and east's give a larger one.
	standard := yarntest.Options{MinimumAllocation: yarntest.DefaultMinimumAllocation()}
	large := yarntest.Options{MinimumAllocation: cores(2)}
	first, second := yarntest.NewResourceManager(t, standard), yarntest.NewResourceManager(t, standard)
	firstEast, secondEast := yarntest.NewResourceManager(t, large), yarntest.NewResourceManager(t, large)
	second.SetFault(yarntest.Standby)
	secondEast.SetFault(yarntest.Standby)
	r.configure("", yarntest.SiteOf(first, second))
	r.configure("east", yarntest.SiteOf(firstEast, secondEast))
	for _, node := range []string{"stale", "full"} {
		first.Register(node+":8041", yarntest.Node{Size: cores(5)})
		r.addNode(node, nil)
	}
	firstEast.Register("small:8041", yarntest.Node{Size: cores(5)})
	r.addNode("small", map[string]string{extension.AnnotationYARNClusterID: "east"})
	r.annotate("stale", map[string]string{extension.AnnotationLending: `{"state": "Degraded"}`})
	r.addPod("full", metav1.ObjectMeta{Name: "job"}, 10)
	r.annotate("small", lend(0))
	r.start()
	r.awaitSize(first, "stale:8041", 1)
	r.awaitSize(first, "full:8041", 1)
	r.awaitSize(firstEast, "small:8041", 2)
	r.awaitNode("full", inSync, 1) // what YARN may fill is kept from new pods

	if shutDown := append(first.FailOver(second), firstEast.FailOver(secondEast)...); len(shutDown) > 0 {
		t.Fatalf("the failover shut down %v", shutDown)
	}
	r.deletePod("job")
	r.awaitSize(second, "full:8041", 10)
}
