package coscheduling

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	fwk "k8s.io/kube-scheduler/framework"
)

func TestANominationThatTheInformerHasNotSeenIsCleared(t *testing.T) {
	pod := func(node, nominated string) *corev1.Pod {
		return &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "p"},
			Spec:       corev1.PodSpec{NodeName: node},
			Status:     corev1.PodStatus{NominatedNodeName: nominated},
		}
	}
	for _, tc := range []struct {
		name string
		seen *corev1.Pod
		want string
	}{
		{"the informer lags", pod("", ""), ""},
		{"the informer shows it, so kube-scheduler will clear it", pod("", "n"), "n"},
		{"the pod is bound", pod("n", ""), "n"},
		{"the pod has been replaced by another of its name", nil, "n"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			client := fake.NewClientset(pod("", "n"))
			if err := clearUnseenNomination(t.Context(), client, tc.seen); err != nil {
				t.Fatal(err)
			}
			got, err := client.CoreV1().Pods("ns").Get(t.Context(), "p", metav1.GetOptions{})
			if err != nil {
				t.Fatal(err)
			}
			if got.Status.NominatedNodeName != tc.want {
				t.Errorf("nominatedNodeName is %q, want %q", got.Status.NominatedNodeName, tc.want)
			}
		})
	}
}

func TestEveryEventThatFreesRoomIsRegistered(t *testing.T) {
	events, err := (&Plugin{}).EventsToRegister(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for _, tc := range []struct {
		name     string
		resource fwk.EventResource
		action   fwk.ActionType
	}{
		{"a pod is deleted", fwk.AssignedPod, fwk.Delete},
		{"a pod is resized down", fwk.AssignedPod, fwk.UpdatePodScaleDown},
		{"a node is added", fwk.Node, fwk.Add},
		{"a node grows", fwk.Node, fwk.UpdateNodeAllocatable},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if !slices.ContainsFunc(events, func(e fwk.ClusterEventWithHint) bool {
				return e.Event.Resource == tc.resource && e.Event.ActionType&tc.action != 0
			}) {
				t.Error("a gang that is short of its minResources would not be requeued")
			}
		})
	}
}
