package reservationaware

import (
	"cmp"
	"log/slog"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	"headroom.dev/headroom/schedplugins/internal/cluster"
	"headroom.dev/headroom/schedplugins/internal/fixture"
	"headroom.dev/headroom/schedplugins/internal/upstream"
)

// handle has what the plugin's constructor asks of the framework. Its informers never run: tests fill their stores.
type handle struct {
	fwk.Handle
	informers informers.SharedInformerFactory
	server    string
}

func (h *handle) KubeConfig() *rest.Config { return &rest.Config{Host: h.server} }

func (h *handle) SharedInformerFactory() informers.SharedInformerFactory { return h.informers }
func (*handle) EventRecorder() events.EventRecorderLogger                { return &events.FakeRecorder{} }
func (*handle) ProfileName() string                                      { return "koord-scheduler" }

// startPlugin builds the plugin and runs its controller until the test ends, as in a scheduler that leads.
func startPlugin(t *testing.T, server string) *Plugin {
	h := &handle{informers: informers.NewSharedInformerFactory(fake.NewClientset(), 0), server: server}
	clusterState, err := cluster.New(slog.New(slog.DiscardHandler), &rest.Config{Host: server}, h.informers)
	if err != nil {
		t.Fatal(err)
	}
	p, err := New(t.Context(), nil, h, clusterState)
	if err != nil {
		t.Fatal(err)
	}
	for _, job := range clusterState.Informers().Jobs {
		go job(t.Context())
	}
	return p
}

// placedOn gives a Reservation of one CPU a node.
func placedOn(node string, r *scheduling.Reservation) *scheduling.Reservation {
	r.UID, r.CreationTimestamp = "uid", metav1.Now()
	r.Status.Phase = scheduling.ReservationAvailable
	r.Status.NodeName, r.Status.Allocatable = node, fixture.Resources("cpu=1")
	return r
}

func TestAntiAffinitySelectsNamespacesByAnyLabel(t *testing.T) {
	avoiding := func(key string, operator metav1.LabelSelectorOperator, value string) *corev1.Affinity {
		return &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
				TopologyKey:   corev1.LabelHostname,
				LabelSelector: &metav1.LabelSelector{},
				NamespaceSelector: &metav1.LabelSelector{
					MatchExpressions: []metav1.LabelSelectorRequirement{{Key: key, Operator: operator, Values: []string{value}}},
				},
			}},
		}}
	}
	const in, notIn = metav1.LabelSelectorOpIn, metav1.LabelSelectorOpNotIn
	for _, tc := range []struct {
		name                 string
		ofReservation, ofPod *corev1.Affinity
		reservationNamespace string
		wantRejected         bool
	}{
		{name: "the Reservation avoids the pod's team", ofReservation: avoiding("team", in, "blue"), wantRejected: true},
		{name: "the Reservation avoids another team", ofReservation: avoiding("team", in, "red")},
		{name: "the Reservation avoids all but the pod's team", ofReservation: avoiding("team", notIn, "blue")},
		{name: "the pod avoids the Reservation's team", ofPod: avoiding("team", in, "red"), wantRejected: true},
		{name: "the pod avoids another team", ofPod: avoiding("team", in, "blue")},
		{
			name:  "a namespace that does not exist yet has its name as a label",
			ofPod: avoiding(corev1.LabelMetadataName, in, "future"), reservationNamespace: "future", wantRejected: true,
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			p := startPlugin(t, "http://127.0.0.1:0") // the controller is given no work, so it makes no request
			namespaces := p.handle.SharedInformerFactory().Core().V1().Namespaces().Informer().GetStore()
			for _, team := range []string{"red", "blue"} {
				meta := metav1.ObjectMeta{Name: team, Labels: map[string]string{"team": team}}
				if err := namespaces.Add(&corev1.Namespace{ObjectMeta: meta}); err != nil {
					t.Fatal(err)
				}
			}
			template := &corev1.PodTemplateSpec{Spec: fixture.Pod("", "cpu=1").Spec}
			template.Namespace = cmp.Or(tc.reservationNamespace, "red")
			template.Spec.Affinity = tc.ofReservation
			r := placedOn("n", fixture.Reservation("web", "cpu=1"))
			r.Spec.SetPodTemplate(template)
			p.controller.apply(r.Name, r)

			pod := fixture.Pod("other", "cpu=1")
			pod.Namespace, pod.Spec.Affinity = "blue", tc.ofPod
			node := framework.NewNodeInfo()
			node.SetNode(&corev1.Node{
				ObjectMeta: metav1.ObjectMeta{Name: "n", Labels: map[string]string{corev1.LabelHostname: "n"}},
				Status:     corev1.NodeStatus{Allocatable: fixture.Resources("cpu=8 pods=10")},
			})
			state := upstream.NewCycleState()
			if _, status := p.PreFilter(t.Context(), state, pod, nil); !status.IsSuccess() {
				t.Fatalf("PreFilter: %v", status)
			}
			if status := p.Filter(t.Context(), state, pod, node); status.IsRejected() != tc.wantRejected {
				t.Errorf("Filter gives %v, want rejected: %t", status, tc.wantRejected)
			}
		})
	}
}
