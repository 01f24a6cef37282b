package operator

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
	rm "headroom.dev/headroom/internal/hadoop/resourcemanager"
	"headroom.dev/headroom/internal/testenv"
	"headroom.dev/headroom/internal/testenv/controlplane"
	"headroom.dev/headroom/yarn/internal/share"
)

func TestWhatARequestForPreemptionChanges(t *testing.T) {
	const timeout = 10 * time.Minute
	now := time.Unix(1e9, 0)
	for _, test := range []struct {
		name                      string
		capacity, has, used, keep int32
		expiresIn                 time.Duration
		neverKill                 bool
		want                      rm.Size
		wantTimeout               time.Duration
	}{
		{name: "what is not to stay is killed at once", capacity: 10, has: 10, used: 6, keep: 4, expiresIn: time.Second,
			want: rm.Size{VCores: 10, Mebibytes: 4 << 10}},
		{name: "the room stays empty afterwards", capacity: 10, has: 10, used: 4, keep: 4, expiresIn: time.Second,
			want: rm.Size{VCores: 10, Mebibytes: 4 << 10}, wantTimeout: timeout},
		{name: "no more than that on a node that is overcommitted", capacity: 2, has: 2, used: 6, keep: 5, expiresIn: time.Second,
			want: rm.Size{VCores: 6, Mebibytes: 5 << 10}},
		{name: "never below the minimum allocation", capacity: 10, has: 10, used: 6, keep: 0, expiresIn: time.Second,
			want: rm.Size{VCores: 10, Mebibytes: 1 << 10}},
		{name: "an expired request", capacity: 10, has: 9, used: 6, keep: 4, expiresIn: -time.Second, want: cores(10), wantTimeout: timeout},
		{name: "a clock far ahead", capacity: 10, has: 9, used: 6, keep: 4, expiresIn: time.Hour, want: cores(10), wantTimeout: timeout},
		{name: "YARN is never to kill", capacity: 10, has: 9, used: 6, keep: 4, expiresIn: time.Second, neverKill: true,
			want: cores(10), wantTimeout: timeout},
	} {
		t.Run(test.name, func(t *testing.T) {
			report := rm.Node{ID: rm.NodeID{Host: "worker"}, Running: true, Size: cores(test.has), Used: cores(test.used)}
			request := &extension.YARNPreemption{KeepMebibytes: uint32(test.keep) << 10, Expires: metav1.NewTime(now.Add(test.expiresIn))}
			p := planInput{
				node:      &node{capacity: share.Amount(cores(test.capacity))},
				snapshots: map[string]clusterSnapshot{"": {byHost: indexByHost([]rm.Node{report}), minimumAllocation: cores(1)}},
				pods:      []*pod{{manager: &nodeManager{names: []string{"worker"}, preemption: request}}},
				now:       now, mayPreempt: !test.neverKill,
			}.plan()
			change, due := new(update).next(p.targets[0], now, options{OverCommitTimeout: timeout})
			if !due || change.Size != test.want || change.OverCommit != test.wantTimeout {
				t.Errorf("due %t, with %+v and a timeout of %v", due, change.Size, change.OverCommit)
			}
		})
	}
}

func TestAPreemptionKillsOnceAndKeepsTheDeadline(t *testing.T) {
	options, now := options{SettleTime: 10 * time.Second, OverCommitTimeout: time.Minute}, time.Unix(1e9, 0)
	report, last := rm.Node{Running: true, Size: cores(8), Used: cores(6)}, update{}
	var timeouts []string
	poll := func(wanted target) {
		now, wanted.report = now.Add(time.Second), &report
		// The ResourceManager ignores an unchanged size.
		if change, due := last.next(wanted, now, options); due && change.Size != report.Size {
			report.Size = change.Size
			timeouts = append(timeouts, change.OverCommit.String())
		}
	}
	poll(target{size: cores(4)})
	for range 4 {
		poll(target{size: cores(4), preempt: true})
	}
	poll(target{size: cores(3)})
	if got, want := strings.Join(timeouts, " "), "1m0s 0s 0s 55s"; got != want {
		t.Errorf("the timeouts were %s, want %s", got, want)
	}
}

func TestACopilotMayWriteOnlyItsRequestOnItsOwnPod(t *testing.T) {
	const account, request = "koord-yarn-copilot", `{"metadata": {"annotations": {"` + extension.AnnotationYARNPreemption + `": "{}"}}}`
	r := newEnv(t)
	objects, err := controlplane.RenderChart(t,
		`{namespace: `+namespace+`, yarn: {enabled: true, yarnSite: {a: b}, nodeManager: {enabled: true, image: none}}}`, "yarn-nodemanager.yaml")
	r.Must(err)
	r.Must(controlplane.Apply(t.Context(), r.Config, objects))
	r.addPod("two", metav1.ObjectMeta{Name: "other"}, 0)
	own, err := r.Client.CoreV1().Pods(namespace).Create(t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "own", Annotations: map[string]string{"kept": "yes"}},
		Spec:       corev1.PodSpec{ServiceAccountName: account, Containers: []corev1.Container{{Name: "c", Image: "none"}}},
	}, metav1.CreateOptions{})
	r.Must(err)
	config, err := controlplane.ServiceAccountConfig(t.Context(), r.Config, namespace, account, own)
	r.Must(err)
	client, err := corev1client.NewForConfig(config)
	r.Must(err)
	for _, test := range []struct{ name, pod, patch, refusal string }{
		{"another pod", "other", request, "only its own pod"},
		{"its request", "own", request, ""},
		{"another annotation", "own", `{"metadata": {"annotations": {"` + extension.AnnotationYARNNodeID + `": "b:1"}}}`, "only the annotation"},
		{"an annotation's removal", "own", `{"metadata": {"annotations": {"kept": null}}}`, "only the annotation"},
		{"a label", "own", `{"metadata": {"labels": {"a": "b"}}}`, "only the annotation"},
		{"the status", "own", `{"status": {"message": "b"}}`, "only the annotation"},
	} {
		// Rights and policies take a moment to come into force.
		r.Must(testenv.Await(t.Context(), "the answer for "+test.name, func() error {
			_, err := client.Pods(namespace).Patch(t.Context(), test.pod, types.MergePatchType, []byte(test.patch),
				metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}, "status")
			if (err == nil) != (test.refusal == "") || !strings.Contains(fmt.Sprint(err), test.refusal) {
				return fmt.Errorf("got %w, want %q", err, test.refusal)
			}
			return nil
		}))
	}
}
