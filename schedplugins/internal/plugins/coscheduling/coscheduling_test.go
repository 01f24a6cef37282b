package coscheduling

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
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
