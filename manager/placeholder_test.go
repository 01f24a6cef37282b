package manager_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/apis/extension"
)

// addPlaceholder does what koord-scheduler would for a Reservation of 90 CPUs whose owners take all but 10.
func (c *cluster) addPlaceholder(name, node string, expires time.Time) {
	c.Helper()
	about := fmt.Sprintf(`{"for":"Reservation %s","schedulerNames":["koord-scheduler"],"reserved":{"cpu":"90"},"expires":%q}`,
		name, expires.UTC().Format(time.RFC3339))
	c.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Pod,
		metadata: {name: %[1]s, namespace: headroom-placeholders,
			labels: {headroom.dev/placeholder-for: %[1]s}, annotations: {headroom.dev/placeholder: %[2]q}},
		spec: {%[3]s priorityClassName: headroom-placeholder, schedulingGates: [{name: headroom.dev/placeholder}]}}`,
		name, about, requesting("cpu: 10")))
	_, err := c.Client.CoreV1().Pods(extension.PlaceholderNamespace).Patch(c.Context(), name, types.MergePatchType,
		fmt.Appendf(nil, `{"status":{"nominatedNodeName":%q}}`, node), metav1.PatchOptions{}, "status")
	c.Must(client.IgnoreNotFound(err))
}

func TestBindingsKeepOutOfHeldRoom(t *testing.T) {
	c := newCluster(t)
	t.Cleanup(func() {
		c.Must(c.api.DeleteAllOf(context.Background(), &corev1.Pod{}, client.InNamespace(extension.PlaceholderNamespace)))
	})
	manager := c.start()
	c.addNode("node") // 98 CPUs
	c.addPlaceholder("web", "node", time.Now().Add(time.Hour))
	for name, spec := range map[string]string{
		"fits":     requesting("cpu: 8"),
		"large":    requesting("cpu: 9"),
		"ours":     requesting("cpu: 9") + "schedulerName: koord-scheduler",
		"critical": requesting("cpu: 9") + "priorityClassName: system-node-critical",
	} {
		c.createPod("name: "+name, spec)
	}
	tryBinding := func(pod string) error { return c.bind(pod, "node", client.DryRunAll) }

	// The owners have left, and the placeholder has yet to grow.
	c.refused("node node has 8 of cpu free beside the room that is held for Reservation web", func() error { return tryBinding("large") })
	c.Must(errors.Join(tryBinding("fits"), tryBinding("ours"), tryBinding("critical")))

	c.createPod(`name: owner, annotations: {scheduling.koordinator.sh/reservation-allocated: '{"name":"web","uid":"web"}'}`,
		requesting("cpu: 80")+"nodeName: node")
	c.refused("has 8 of cpu free", func() error { return tryBinding("large") })
	c.Must(tryBinding("fits"))

	c.addPlaceholder("expired", "other", time.Now().Add(-time.Second))
	c.Eventually("the expired placeholder to be deleted", func() error {
		_, err := c.Client.CoreV1().Pods(extension.PlaceholderNamespace).Get(c.Context(), "expired", metav1.GetOptions{})
		if !apierrors.IsNotFound(err) {
			return errors.Join(errors.New("it is there"), err)
		}
		return nil
	})
	c.refused("has 8 of cpu free", func() error { return tryBinding("large") })

	manager.stop()
	c.Must(tryBinding("large"))
}
