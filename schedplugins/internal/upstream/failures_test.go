package upstream

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

func TestASlowFailureDelaysOnlyItsOwnPodsNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		written := make(chan string, 3)
		handle := serializePerPod(func(_ context.Context, _ framework.Framework, _ *framework.QueuedPodInfo,
			status *fwk.Status, _ *fwk.NominatingInfo, _ time.Time) {
			if status.Message() == "slow" {
				time.Sleep(time.Second)
			}
			written <- status.Message()
		})
		fail := func(uid types.UID, message string) {
			pod := &framework.QueuedPodInfo{PodInfo: &framework.PodInfo{Pod: &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: uid}}}}
			go handle(t.Context(), nil, pod, fwk.NewStatus(fwk.Unschedulable, message), nil, time.Now())
			synctest.Wait()
		}
		fail("a", "slow")
		fail("a", "next")
		fail("b", "another pod's")
		if got, want := []string{<-written, <-written, <-written}, []string{"another pod's", "slow", "next"}; !slices.Equal(got, want) {
			t.Errorf("written in the order %q, want %q", got, want)
		}
	})
}
