package quota

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/schedplugins/internal/fixture"
	"headroom.dev/headroom/schedplugins/internal/resources"
)

func TestAPodStopsPreemptingWhenReplacementsKeepTakingItsRoom(t *testing.T) {
	for _, tc := range []struct {
		name           string
		otherScheduler bool
		priority       int32 // the borrower's
		wantRounds     int
	}{
		{name: "another scheduler's", otherScheduler: true, wantRounds: maxOvertaken},
		{name: "at once if they could preempt it back", otherScheduler: true, priority: 1, wantRounds: 0},
		{name: "not for this scheduler's own pods", priority: 1, wantRounds: 10},
	} {
		t.Run(tc.name, func(t *testing.T) {
			tree, cpu := New(), resources.Amounts{corev1.ResourceCPU: 1000}
			tree.SetNode("n", nil, cpu)
			tree.SetQuota(Spec{Name: "owner", Parent: extension.RootQuota, Lends: true, Min: cpu, Max: cpu})
			tree.SetQuota(Spec{Name: "borrower", Parent: extension.RootQuota, Lends: true, Max: cpu})
			podIn := func(quota, name string) *corev1.Pod {
				pod := fixture.Pod(name, "cpu=1")
				pod.UID, pod.Labels[extension.LabelQuotaName] = types.UID(name), quota
				return pod
			}
			bindBorrower := func(round int) *corev1.Pod {
				pod := podIn("borrower", fmt.Sprint("borrower-", round))
				pod.Spec.Priority = &tc.priority
				tree.SetPod(Pod{Pod: pod, Charge: cpu, State: Assigned, NodeName: "n", OtherScheduler: tc.otherScheduler})
				return pod
			}

			preemptor, borrower := podIn("owner", "preemptor"), bindBorrower(0)
			rounds := 0
			for rounds < 10 {
				tree.SetPod(Pod{Pod: preemptor, Charge: cpu, State: Pending})
				victims := tree.Reclaim([]*corev1.Pod{preemptor}).Candidates(nil, []*corev1.Pod{borrower})
				if len(victims) == 0 {
					break
				}
				rounds++
				tree.SetPod(Pod{Pod: preemptor, Charge: cpu, State: Nominated, NodeName: "n", Victims: victims})
				tree.RemovePod(borrower.UID)
				borrower = bindBorrower(rounds)
			}
			if rounds != tc.wantRounds {
				t.Errorf("it preempted %d times, want %d", rounds, tc.wantRounds)
			}
		})
	}
}

func TestAPodThatHasGoneSinceTheSnapshotIsACandidateAndANewOneIsNot(t *testing.T) {
	gone, arrived := fixture.Pod("gone", "cpu=1"), fixture.Pod("arrived", "cpu=1")
	gone.DeletionTimestamp = new(metav1.Now())
	if got := New().Reclaim(nil).Candidates(nil, []*corev1.Pod{arrived, gone}); len(got) != 1 || got[0] != gone {
		t.Errorf("the candidates are %v, want only the pod that has gone", got)
	}
}
