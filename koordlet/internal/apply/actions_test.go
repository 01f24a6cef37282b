package apply

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/record"

	inspect "headroom.dev/headroom/apis/inspect/v1alpha1"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/collect/nodetest"
	"headroom.dev/headroom/koordlet/internal/policy"
)

// fakeActions records what a loop asks of its evictor, reclaimer, sampler and audit log.
type fakeActions struct {
	calls  []string
	status policy.EvictionStatus
}

func (f *fakeActions) record(call string)                     { f.calls = append(f.calls, call) }
func (f *fakeActions) Submit(evictions []policy.Eviction)     { f.record("evict " + evictions[0].ID) }
func (f *fakeActions) Status(time.Time) policy.EvictionStatus { return f.status }
func (f *fakeActions) RequestPodStats()                       { f.record("request detail") }
func (f *fakeActions) SampleNow()                             { f.record("sample now") }
func (f *fakeActions) reclaim(reclaims []policy.Reclaim) {
	f.record("reclaim " + string(reclaims[0].Cgroup))
}
func (f *fakeActions) audit(r inspect.Record) {
	f.record("audit " + string(r.Kind) + " " + r.Pod + r.To)
}

func TestTheLoopCarriesOutEachDecisionOnce(t *testing.T) {
	finding := slo.Interference{
		Victim:     slo.InterferingPod{Namespace: "default", Name: "web"},
		Antagonist: &slo.InterferingPod{Namespace: "default", Name: "job"},
		LastSeen:   metav1.Now(), Evidence: "evidence",
	}
	evict := policy.Actions{Evictions: []policy.Eviction{{VictimID: policy.VictimID{ID: "job"}}}}
	for _, test := range []struct {
		name         string
		decision     policy.Decision
		wantCalls    []string
		wantEvents   int
		wantFindings []slo.Interference
	}{
		{name: "nothing"},
		{name: "an eviction", decision: policy.Decision{Actions: evict}, wantCalls: []string{"evict job"}},
		{
			name:      "an eviction in each of two decisions",
			decision:  policy.Decision{Actions: evict, EverySample: true},
			wantCalls: []string{"evict job", "evict job"},
		},
		{
			name:      "reclaim",
			decision:  policy.Decision{Actions: policy.Actions{Reclaims: []policy.Reclaim{{Cgroup: "/pod", Bytes: 1}}}},
			wantCalls: []string{"reclaim /pod"},
		},
		{
			name:      "an early sample with detail",
			decision:  policy.Decision{Actions: policy.Actions{RequestPodStats: true, SampleNow: true}},
			wantCalls: []string{"request detail", "sample now"},
		},
		{
			name:       "a finding",
			decision:   policy.Decision{Actions: policy.Actions{Interference: []slo.Interference{finding}}},
			wantCalls:  []string{"audit interference job", "audit interference web"},
			wantEvents: 2, wantFindings: []slo.Interference{finding},
		},
		{
			name:      "a new cause of suppression",
			decision:  policy.Decision{Suppression: policy.Suppression{Cause: policy.CausePressure}, EverySample: true},
			wantCalls: []string{"audit suppression pressure"},
		},
		{
			name:       "a warning that stays",
			decision:   policy.Decision{Warnings: []policy.Warning{{Reason: "Invalid", Message: "bad"}}, EverySample: true},
			wantEvents: 1,
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			tree, dir := nodetest.Fixture(t, cgroup.V2), t.TempDir()
			must(t, os.WriteFile(filepath.Join(dir, "objects.json"), []byte(`{"version": 1, "objects": {"node": {}, "pods": [
				{"metadata": {"namespace": "default", "name": "job", "uid": "job"}},
				{"metadata": {"namespace": "default", "name": "other", "uid": "other"}},
				{"metadata": {"namespace": "default", "name": "web", "uid": "web"}}]}}`), 0o600))
			loop, _ := newLoop(t, tree, dir, func(in policy.Input) policy.Decision {
				if !in.Evictions.InFlight {
					t.Error("the policy does not get the evictor's status")
				}
				return test.decision
			})
			actions, recorder := loop.options.Evictor.(*fakeActions), record.NewFakeRecorder(10)
			actions.status.InFlight = true
			loop.RecordTo(recorder)

			loop.Reconcile()
			loop.Reconcile()

			if diff := cmp.Diff(test.wantCalls, actions.calls); diff != "" {
				t.Errorf("calls (-want +got):\n%s", diff)
			}
			if got := len(recorder.Events); got != test.wantEvents {
				t.Errorf("got %d events, want %d", got, test.wantEvents)
			}
			var status slo.NodeMetricStatus
			loop.Contribute(&status)
			if diff := cmp.Diff(test.wantFindings, status.Interference); diff != "" {
				t.Errorf("findings (-want +got):\n%s", diff)
			}
		})
	}
}
