package karpenter

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Karpenter keeps the node for 26 hours, which outlasts every pause.
// Each pass knows only the node's annotation, as a new manager would.
func TestHowOftenANodeLosesItsBatchPods(t *testing.T) {
	always := func(time.Duration) bool { return true }
	before := func(end time.Duration) func(time.Duration) bool {
		return func(at time.Duration) bool { return at < end }
	}
	after := func(start time.Duration) func(time.Duration) bool {
		return func(at time.Duration) bool { return at >= start }
	}
	quarterly := func(at time.Duration) bool { return at%(15*time.Minute) == 14*time.Minute }
	for _, test := range []struct {
		name string
		// These say what holds at each time. Nil is never.
		hasService, hasBatch, isNeeded, hasObstacle func(at time.Duration) bool
		// want has the minutes at which the node loses its batch pods, and wantLends the first at which it lends again.
		want      []float64
		wantLends float64
	}{
		{name: "only batch", hasBatch: always, want: []float64{10}, wantLends: 20},
		{name: "with a service", hasService: always, hasBatch: always, want: []float64{10}, wantLends: 20},
		{name: "its service leaves", hasService: before(time.Hour), hasBatch: always, want: []float64{10, 90}, wantLends: 20},
		{name: "a service arrives", hasService: after(time.Hour), hasBatch: always, want: []float64{10}, wantLends: 20},
		{name: "it is needed for a moment, time and again", hasBatch: always, isNeeded: quarterly, want: []float64{10}, wantLends: 14},
		{name: "it had none to lose at first", hasBatch: after(time.Hour), want: []float64{90}, wantLends: 20},
		{name: "an obstacle goes late", hasBatch: always, hasObstacle: before(19 * time.Minute), want: []float64{19}, wantLends: 29},
		{name: "an obstacle stays", hasBatch: always, hasObstacle: always, wantLends: 20},
	} {
		t.Run(test.name, func(t *testing.T) {
			start, p := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), policy{drainDelay: DefaultDrainDelay}
			var object metav1.ObjectMeta
			var got []float64
			var lends float64
			var wasEvicting bool
			for at := time.Duration(0); at < 26*time.Hour; at += time.Minute {
				holds := func(condition func(time.Duration) bool) bool { return condition != nil && condition(at) }
				n, now := newNode("a"), start.Add(at)
				if holds(test.hasService) {
					n = newNode("a", 1)
				}
				n.mark, n.hasBatch, n.pinned = readMark(object.Annotations), holds(test.hasBatch), holds(test.isNeeded)
				next, evict := n.mark.withdrawn(now), false
				if n.mayGo(p, now) {
					next, evict = n.next(p, now, func() bool { return !holds(test.hasObstacle) })
				}
				next.writeTo(&object)
				if evict && !wasEvicting {
					got = append(got, at.Minutes())
				}
				wasEvicting = evict
				if lends == 0 && !next.InForce(now) {
					lends = at.Minutes()
				}
			}
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Error(diff)
			}
			if lends != test.wantLends {
				t.Errorf("it lends again after %v minutes, want %v", lends, test.wantLends)
			}
		})
	}
}

func TestANodeThatMayNotLoseItsBatchPodsAgainWaitsForThem(t *testing.T) {
	const annotation = `{"since":"2030-01-02T09:00:00Z","until":"2030-01-02T09:20:00Z","evicted":{"time":"2030-01-01T09:10:00Z","reason":"Empty"}}`
	now := time.Date(2030, 1, 2, 9, 19, 0, 0, time.UTC)
	for _, test := range []struct {
		name     string
		node     *node
		hasBatch bool
		want     time.Duration
	}{
		{name: "while they run", node: newNode("a"), hasBatch: true, want: patience},
		{name: "not once they have ended", node: newNode("a"), want: time.Minute},
		{name: "not beside a service", node: newNode("a", 1), hasBatch: true, want: time.Minute},
	} {
		t.Run(test.name, func(t *testing.T) {
			test.node.mark, test.node.hasBatch = readMark(map[string]string{"headroom.dev/unneeded": annotation}), test.hasBatch
			next, evict := test.node.next(policy{drainDelay: DefaultDrainDelay}, now, func() bool { return true })
			if left := next.Until.Sub(now); left != test.want || evict {
				t.Errorf("it is unneeded for %v more, want %v; evict is %v", left, test.want, evict)
			}
		})
	}
}
