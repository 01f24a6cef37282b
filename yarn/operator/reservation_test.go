package operator

import (
	"context"
	"log/slog"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"headroom.dev/headroom/apis/extension"
	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	"headroom.dev/headroom/internal/kube"
	"headroom.dev/headroom/internal/testenv/yarntest"
)

func batchResources(n int64) corev1.ResourceList {
	return corev1.ResourceList{
		extension.BatchCPU:    *resource.NewQuantity(n*1000, resource.DecimalSI),
		extension.BatchMemory: *resource.NewQuantity(n<<30, resource.BinarySI),
	}
}

func TestReservedRoomIsNotOfferedToYARN(t *testing.T) {
	const id = "one:8041"
	r, server := newEnv(t), yarntest.NewResourceManager(t, yarntest.Options{})
	server.Register(id, yarntest.Node{Size: cores(1)})
	r.configure("", yarntest.SiteOf(server))
	r.addNode("one", nil)
	client, err := kube.New(slog.New(slog.DiscardHandler), r.Config, scheduling.AddToScheme)
	r.Must(err)
	reservations := kube.For[scheduling.Reservation](client, scheduling.GroupVersion.WithResource("reservations"))
	object, err := reservations.Create(t.Context(), &scheduling.Reservation{
		ObjectMeta: metav1.ObjectMeta{Name: "spike"},
		Spec: scheduling.ReservationSpec{
			Template: &runtime.RawExtension{Raw: []byte(`{"spec": {}}`)}, Owners: []scheduling.ReservationOwner{{}},
		},
	}, metav1.CreateOptions{})
	r.Must(err)
	t.Cleanup(func() { r.Must(reservations.Delete(context.Background(), "spike", metav1.DeleteOptions{})) })
	setStatus := func(phase scheduling.ReservationPhase, taken int64) {
		object.Status.Phase, object.Status.NodeName = phase, "one"
		object.Status.Allocatable, object.Status.Allocated = batchResources(4), batchResources(taken)
		object, err = reservations.UpdateStatus(t.Context(), object, metav1.UpdateOptions{})
		r.Must(err)
	}
	setStatus(scheduling.ReservationAvailable, 0)
	r.start()
	r.awaitSize(server, id, 6)

	// An owner of 3 is counted once, beside a stranger of 1.
	r.addPod("one", metav1.ObjectMeta{Name: "owner"}, 3)
	r.addPod("one", metav1.ObjectMeta{Name: "stranger"}, 1)
	setStatus(scheduling.ReservationAvailable, 3)
	r.awaitSize(server, id, 5)

	setStatus(scheduling.ReservationFailed, 3)
	r.awaitSize(server, id, 6)
}
