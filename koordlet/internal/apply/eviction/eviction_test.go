package eviction

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
	"google.golang.org/grpc"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/record"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"headroom.dev/headroom/apis/extension"
	inspect "headroom.dev/headroom/apis/inspect/v1alpha1"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	tasks "headroom.dev/headroom/apis/tasks/v1alpha1"
	"headroom.dev/headroom/hooks"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/policy"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fakeNode is the API server, the runtime and a task plugin.
type fakeNode struct {
	cri.RuntimeServiceClient
	// apiErr is the response to an eviction, by the API server or the plugin. With apiHangs there is none.
	apiErr   error
	apiHangs bool
	// running is the IDs of the pod's containers.
	running []string
	stopErr error
	// deleteErr is the response to a pod's deletion.
	deleteErr error

	mu      sync.Mutex
	calls   []string
	audited []inspect.Record
	samples int
}

func (f *fakeNode) called(call string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.calls = append(f.calls, call)
}

func (f *fakeNode) Evict(ctx context.Context, pod *corev1.ObjectReference, options metav1.DeleteOptions) error {
	call := "evict " + string(pod.UID)
	if grace := options.GracePeriodSeconds; grace != nil {
		call += " within " + (time.Duration(*grace) * time.Second).String()
	}
	f.called(call)
	if f.apiHangs {
		<-ctx.Done()
		return ctx.Err()
	}
	return f.apiErr
}

func (f *fakeNode) DeletePod(_ context.Context, pod *corev1.ObjectReference, _ string, options metav1.DeleteOptions) error {
	f.called("delete " + string(pod.UID) + " within " + (time.Duration(*options.GracePeriodSeconds) * time.Second).String())
	return f.deleteErr
}

func (f *fakeNode) ListContainers(
	_ context.Context, request *cri.ListContainersRequest, _ ...grpc.CallOption,
) (*cri.ListContainersResponse, error) {
	ids := append([]string{"of-another-pod"}, f.running...)
	if request.GetFilter().GetLabelSelector()["io.kubernetes.pod.uid"] == "job-uid" {
		ids = f.running
	}
	response := &cri.ListContainersResponse{}
	for _, id := range ids {
		response.Containers = append(response.Containers, &cri.Container{Id: id})
	}
	return response, nil
}

func (f *fakeNode) StopContainer(
	_ context.Context, request *cri.StopContainerRequest, _ ...grpc.CallOption,
) (*cri.StopContainerResponse, error) {
	f.called("stop " + request.GetContainerId())
	return &cri.StopContainerResponse{}, f.stopErr
}

// start runs an Evictor until the test ends.
func (f *fakeNode) start(t *testing.T, stopWhenRefused, dryRun bool) *Evictor {
	spec := slo.NodeSLOSpec{ResourceUsedThresholdWithBE: &slo.ResourceThresholdStrategy{StopContainersWhenRefused: &stopWhenRefused}}
	evictor := New(slog.New(slog.DiscardHandler), Options{
		Inventory: func() *inventory.Snapshot { return &inventory.Snapshot{SLO: spec} },
		Runtime:   f,
		DryRun:    dryRun,
		EvictTask: func(_ context.Context, plugin string, eviction tasks.Eviction) error {
			f.called("evict " + plugin + "/" + eviction.ID)
			return f.apiErr
		},
		SampleNow: func() {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.samples++
		},
		Audit: func(r inspect.Record) {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.audited = append(f.audited, r)
		},
	})
	go evictor.Run(t.Context())
	return evictor
}

func podEviction(urgent bool) policy.Eviction {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "job", UID: "job-uid"}}
	return policy.Eviction{
		VictimID: policy.VictimID{ID: "job-uid"}, Pod: &inventory.Pod{Pod: pod, Info: &hooks.Pod{UID: pod.UID}},
		Policy: extension.EvictBEMemory, Reason: "why", Urgent: urgent,
	}
}

func disruptionBudget() error {
	err := apierrors.NewTooManyRequests("budget", 10)
	err.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: "DisruptionBudget"}}
	return err
}

// serverError is a 500 as the API server sends it for an error of etcd and for a pod with several budgets: with no reason.
func serverError(message string) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{Status: metav1.StatusFailure, Code: 500, Message: message}}
}

func TestOutcomes(t *testing.T) {
	const (
		evict, evictNow = "evict job-uid", "evict job-uid within 1s"
		deleteNow       = "delete job-uid within 1s"
		success         = "Warning evictPodSuccess"
		failure         = "Warning evictPodFail"
	)
	ordinary, urgent := podEviction(false), podEviction(true)
	withEmptyDir := urgent
	withEmptyDir.StopContainers = true
	forDisk, forPIDs, optedIn := urgent, urgent, urgent
	forDisk.Policy, forPIDs.Policy, optedIn.Policy = extension.EvictBEDisk, extension.EvictBEPIDs, extension.EvictMemory
	task := policy.Eviction{VictimID: policy.VictimID{Plugin: "yarn", ID: "t1"}, Policy: extension.EvictBEMemory}
	pods, unavailable := corev1.Resource("pods"), apierrors.NewServiceUnavailable("down")
	denied := apierrors.NewForbidden(pods, "job", errors.New("denied"))
	stopBoth := []string{evictNow, "stop a", "stop b"}
	for _, test := range []struct {
		name                                string
		eviction                            policy.Eviction
		apiErr, stopErr, deleteErr          error
		apiHangs, notConnected, noneRunning bool
		stopWhenRefused, dryRun             bool

		wantCalls   []string
		wantOutcome outcome
		wantEvent   string
	}{
		{
			name: "an ordinary eviction leaves the pod its grace period", eviction: ordinary,
			wantCalls: []string{evict}, wantOutcome: evicted, wantEvent: success,
		},
		{
			name: "an urgent one does not", eviction: urgent,
			wantCalls: []string{evictNow}, wantOutcome: evicted, wantEvent: success,
		},
		{
			name: "a pod with an emptyDir in memory is then killed", eviction: withEmptyDir,
			wantCalls: stopBoth, wantOutcome: evicted, wantEvent: success,
		},
		{
			name: "but not against its disruption budget", eviction: withEmptyDir, apiErr: disruptionBudget(),
			wantCalls: []string{evictNow}, wantOutcome: refused, wantEvent: failure,
		},
		{
			name: "a pod that is gone counts as evicted", eviction: urgent, apiErr: apierrors.NewNotFound(pods, "job"),
			wantCalls: []string{evictNow}, wantOutcome: evicted, wantEvent: success,
		},
		{
			name: "without stopContainersWhenRefused, a budget stops an urgent eviction", eviction: urgent, apiErr: disruptionBudget(),
			wantCalls: []string{evictNow}, wantOutcome: refused, wantEvent: failure,
		},
		{
			name: "so does a webhook", eviction: urgent, apiErr: denied,
			wantCalls: []string{evictNow}, wantOutcome: refused, wantEvent: failure,
		},
		{
			name: "stopContainersWhenRefused overrides a budget", eviction: urgent, apiErr: disruptionBudget(), stopWhenRefused: true,
			wantCalls: stopBoth, wantOutcome: stopped, wantEvent: success,
		},
		{
			name: "but only if it is urgent", eviction: ordinary, apiErr: disruptionBudget(), stopWhenRefused: true,
			wantCalls: []string{evict}, wantOutcome: refused, wantEvent: failure,
		},
		{
			name: "for disk space, which a stop does not free, it deletes the pod", eviction: forDisk, apiErr: disruptionBudget(), stopWhenRefused: true,
			wantCalls: []string{evictNow, deleteNow}, wantOutcome: evicted, wantEvent: success,
		},
		{
			name: "and stops nothing if that is refused too", eviction: forDisk, apiErr: disruptionBudget(), stopWhenRefused: true, deleteErr: denied,
			wantCalls: []string{evictNow, deleteNow}, wantOutcome: refused, wantEvent: failure,
		},
		{
			name: "for PIDs it deletes the pod", eviction: forPIDs, apiErr: disruptionBudget(), stopWhenRefused: true,
			wantCalls: []string{evictNow, deleteNow}, wantOutcome: evicted, wantEvent: success,
		},
		{
			name: "or else stops its containers", eviction: forPIDs, apiErr: disruptionBudget(), stopWhenRefused: true, deleteErr: denied,
			wantCalls: []string{evictNow, deleteNow, "stop a", "stop b"}, wantOutcome: stopped, wantEvent: success,
		},
		{
			name: "for an emptyDir in memory it deletes the pod and kills it", eviction: withEmptyDir, apiErr: disruptionBudget(), stopWhenRefused: true,
			wantCalls: []string{evictNow, deleteNow, "stop a", "stop b"}, wantOutcome: evicted, wantEvent: success,
		},
		{
			name: "without stopContainersWhenRefused, a budget holds disk space", eviction: forDisk, apiErr: disruptionBudget(),
			wantCalls: []string{evictNow}, wantOutcome: refused, wantEvent: failure,
		},
		{
			name: "a budget always holds for a pod that is not batch", eviction: optedIn, apiErr: disruptionBudget(), stopWhenRefused: true,
			wantCalls: []string{evictNow}, wantOutcome: refused, wantEvent: failure,
		},
		{
			name: "an ordinary eviction waits for the API server", eviction: ordinary, apiErr: unavailable,
			wantCalls: []string{evict}, wantOutcome: failed, wantEvent: failure,
		},
		{
			name: "an urgent one stops the containers", eviction: urgent, apiErr: unavailable,
			wantCalls: stopBoth, wantOutcome: stopped, wantEvent: success,
		},
		{
			name: "also when the API server is overloaded", eviction: urgent, apiErr: apierrors.NewTooManyRequests("busy", 1),
			wantCalls: stopBoth, wantOutcome: stopped, wantEvent: success,
		},
		{
			name: "also when etcd times out", eviction: urgent, apiErr: serverError("etcdserver: request timed out"),
			wantCalls: stopBoth, wantOutcome: stopped, wantEvent: success,
		},
		{
			name: "also on an internal error", eviction: urgent, apiErr: apierrors.NewInternalError(errors.New("etcdserver: leader changed")),
			wantCalls: stopBoth, wantOutcome: stopped, wantEvent: success,
		},
		{
			name: "several disruption budgets are a refusal", eviction: urgent,
			apiErr:    serverError("This pod has more than one PodDisruptionBudget, which the eviction subresource does not support."),
			wantCalls: []string{evictNow}, wantOutcome: refused, wantEvent: failure,
		},
		{
			name: "an ordinary eviction fails with etcd", eviction: ordinary, apiErr: serverError("etcdserver: leader changed"),
			wantCalls: []string{evict}, wantOutcome: failed, wantEvent: failure,
		},
		{
			name: "also when the API server does not respond", eviction: urgent, apiHangs: true,
			wantCalls: stopBoth, wantOutcome: stopped, wantEvent: success,
		},
		{
			name: "also without credentials", eviction: urgent, notConnected: true,
			wantCalls: []string{"stop a", "stop b"}, wantOutcome: stopped,
		},
		{
			name: "the runtime fails too", eviction: urgent, apiErr: unavailable, stopErr: errors.New("stuck"),
			wantCalls: stopBoth, wantOutcome: failed, wantEvent: failure,
		},
		{
			name: "no container is running", eviction: urgent, apiErr: unavailable, noneRunning: true,
			wantCalls: []string{evictNow}, wantOutcome: failed, wantEvent: failure,
		},
		{name: "a dry run", eviction: urgent, dryRun: true, wantOutcome: dryRun},
		{name: "a task", eviction: task, wantCalls: []string{"evict yarn/t1"}, wantOutcome: evicted},
		{
			name: "a task whose plugin fails", eviction: task, apiErr: unavailable,
			wantCalls: []string{"evict yarn/t1"}, wantOutcome: failed,
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				node := &fakeNode{apiErr: test.apiErr, apiHangs: test.apiHangs, stopErr: test.stopErr, deleteErr: test.deleteErr}
				if !test.noneRunning {
					node.running = []string{"a", "b"}
				}
				evictor, recorder := node.start(t, test.stopWhenRefused, test.dryRun), record.NewFakeRecorder(10)
				if !test.notConnected {
					evictor.Connect(node, recorder)
				}

				evictor.Submit([]policy.Eviction{test.eviction})
				time.Sleep(evictTimeout)
				synctest.Wait()

				if diff := cmp.Diff(test.wantCalls, node.calls); diff != "" {
					t.Errorf("calls (-want +got):\n%s", diff)
				}
				if len(node.audited) != 1 || node.audited[0].Outcome != string(test.wantOutcome) {
					t.Fatalf("audited %+v, want the outcome %s", node.audited, test.wantOutcome)
				}
				if got := node.audited[0].Error; test.apiErr != nil && test.wantOutcome != evicted && !strings.Contains(got, test.apiErr.Error()) {
					t.Errorf("audited the error %q, want %q in it", got, test.apiErr)
				}
				var event string
				if len(recorder.Events) > 0 {
					event = strings.Join(strings.Fields(<-recorder.Events)[:2], " ")
				}
				if event != test.wantEvent {
					t.Errorf("the event is %q, want %q", event, test.wantEvent)
				}
				// After a failure, an immediate sample would make a busy loop.
				if got, want := node.samples > 0, test.wantOutcome != failed; got != want {
					t.Errorf("asked for a sample: %v, want %v", got, want)
				}
			})
		})
	}
}

func TestStatus(t *testing.T) {
	type status struct{ Accepted, BackedOff, InFlight, UrgentInFlight bool }
	unavailable := apierrors.NewServiceUnavailable("down")
	for _, test := range []struct {
		name             string
		urgent, apiHangs bool
		apiErr           error
		after            time.Duration
		want             status
	}{
		{name: "in flight", apiHangs: true, want: status{InFlight: true}},
		{name: "urgent and in flight", urgent: true, apiHangs: true, want: status{InFlight: true, UrgentInFlight: true}},
		{name: "accepted", after: evictedTTL, want: status{Accepted: true}},
		{name: "accepted long ago", after: evictedTTL + time.Second},
		{name: "refused", apiErr: disruptionBudget(), after: refusedBackoff, want: status{BackedOff: true}},
		{name: "refused long ago", apiErr: disruptionBudget(), after: refusedBackoff + time.Second},
		{name: "failed", apiErr: unavailable, want: status{BackedOff: true}},
		{name: "failed a moment ago", apiErr: unavailable, after: failedBackoff + time.Second},
		{name: "stopped, and so still a candidate", urgent: true, apiErr: unavailable},
	} {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				node := &fakeNode{apiErr: test.apiErr, apiHangs: test.apiHangs, running: []string{"a"}}
				evictor, eviction := node.start(t, false, false), podEviction(test.urgent)
				evictor.Connect(node, nil)

				evictor.Submit([]policy.Eviction{eviction})
				synctest.Wait()

				s := evictor.Status(time.Now().Add(test.after))
				_, accepted := s.Accepted[eviction.VictimID]
				got := status{accepted, s.BackedOff[eviction.VictimID], s.InFlight, s.UrgentInFlight}
				if got != test.want {
					t.Errorf("got %+v, want %+v", got, test.want)
				}
			})
		})
	}
}

func TestAnUrgentEvictionDoesNotWaitBehindAnOrdinaryOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := &fakeNode{apiHangs: true}
		evictor := node.start(t, false, false)
		evictor.Connect(node, nil)
		for _, urgent := range []bool{false, true} {
			evictor.Submit([]policy.Eviction{podEviction(urgent)})
			synctest.Wait()
		}
		node.mu.Lock()
		defer node.mu.Unlock()
		if want := []string{"evict job-uid", "evict job-uid within 1s"}; !slices.Equal(node.calls, want) {
			t.Errorf("got %v, want %v", node.calls, want)
		}
	})
}
