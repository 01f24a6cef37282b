package manager_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/apis/extension"
)

const rank = `{.spec.priorityClassName} {.spec.priority}`

func (c *cluster) addPriorityClass(class *schedulingv1.PriorityClass) {
	c.Helper()
	c.Must(c.api.Create(c.Context(), class))
	c.Cleanup(func() { c.Must(c.api.Delete(context.Background(), class)) })
}

func TestLentWorkThatNamesNoPriorityClassRanksBelowServices(t *testing.T) {
	c := newCluster(t)
	c.start()
	check := func(ordinary string) {
		t.Helper()
		c.awaitPod("", requesting("cpu: 1"), rank, ordinary)
		c.awaitPod("", "", rank, ordinary)
		c.awaitPod("labels: {koordinator.sh/qosClass: BE}", requesting("kubernetes.io/batch-cpu: 100"), rank, "koord-batch -5000")
		c.awaitPod("labels: {koordinator.sh/qosClass: BE, koordinator.sh/priority-class: koord-free}", requesting("cpu: 1"), rank, "koord-free -7000")
		c.awaitPod("", requesting("kubernetes.io/mid-cpu: 100"), rank, "koord-mid -3000")
	}
	check("0")
	c.addPriorityClass(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "normal"}, Value: 100, GlobalDefault: true})
	check("normal 100")
}

// warnings keeps what an API server warns of.
type warnings []string

func (w *warnings) HandleWarningHeaderWithContext(_ context.Context, _ int, _, text string) {
	*w = append(*w, text)
}

func TestAClassInKoordinatorsRangesDrawsWarnings(t *testing.T) {
	c := newCluster(t)
	c.start()
	said := &warnings{}
	config := rest.CopyConfig(c.Config)
	config.WarningHandlerWithContext = said
	warned := func(object func() client.Object) {
		t.Helper()
		c.Eventually("a warning", func() error {
			*said = nil
			err := c.clientFor(config).Create(t.Context(), object(), client.DryRunAll)
			if err == nil && !strings.Contains(strings.Join(*said, ";"), "PriorityClass spark (5500) outranks services") {
				return fmt.Errorf("got %q", *said)
			}
			return err
		})
	}
	spark := &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "spark"}, Value: 5500}
	warned(func() client.Object { return spark.DeepCopy() })
	c.addPriorityClass(spark)
	warned(func() client.Object {
		return c.pod("labels: {koordinator.sh/qosClass: BE}", "priorityClassName: spark,")
	})
}

func TestOnlyHeadroomsOwnOutrankingClassesAreReplaced(t *testing.T) {
	c := newCluster(t)
	revert := func(class extension.PriorityClass, value int32, labels map[string]string) {
		old := &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: string(class), Labels: labels}, Value: value}
		c.Must(c.api.Delete(context.Background(), old))
		c.Must(c.api.Create(context.Background(), old))
	}
	ours := map[string]string{"app.kubernetes.io/part-of": "headroom", "app.kubernetes.io/managed-by": "Helm"}
	revert(extension.PriorityMid, 7000, nil)
	defer revert(extension.PriorityMid, extension.PriorityMid.Value(), ours)
	revert(extension.PriorityBatch, 5000, ours)
	revert(extension.PriorityFree, 3000, ours)

	c.start()
	for _, want := range []struct {
		class     extension.PriorityClass
		value     int32
		managedBy string
	}{{extension.PriorityBatch, -5000, "Helm"}, {extension.PriorityFree, -7000, "Helm"}, {extension.PriorityMid, 7000, ""}} {
		c.Eventually(string(want.class), func() error {
			class := &schedulingv1.PriorityClass{}
			err := c.api.Get(t.Context(), client.ObjectKey{Name: string(want.class)}, class)
			if err == nil && (class.Value != want.value || class.Labels["app.kubernetes.io/managed-by"] != want.managedBy) {
				return fmt.Errorf("it is %d with %v", class.Value, class.Labels)
			}
			return err
		})
	}
}

// No manager runs in this test.
func TestAbsurdQuantitiesAreRefused(t *testing.T) {
	c := newCluster(t)
	try := func(spec string) error {
		_, err := c.tryPod(batchLabels, spec)
		return err
	}
	for _, spec := range []string{
		requesting("kubernetes.io/batch-cpu: '1e19'"),
		requesting(fmt.Sprint("kubernetes.io/mid-cpu: ", extension.MaxLentMilliCPU+1)),
		requesting(fmt.Sprintf("kubernetes.io/batch-memory: '%d'", extension.MaxLentMemory+1)),
		"initContainers: [{name: i, image: i, resources: {requests: {kubernetes.io/batch-cpu: 1}, limits: {kubernetes.io/batch-cpu: 9E}}}],",
	} {
		c.refused("more lent CPU or memory than any node could have", func() error { return try(spec) })
	}
	c.Must(try(requesting(fmt.Sprintf("kubernetes.io/batch-cpu: %d, kubernetes.io/batch-memory: '%d'", extension.MaxLentMilliCPU, extension.MaxLentMemory))))
}
