package migrate_test

import (
	"fmt"
	"testing"

	"headroom.dev/headroom/apis/extension"
	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
)

// newGang puts web-0, web-1 and db-0 in a gang that can spare one of them.
func newGang(t *testing.T) *world {
	w := newWorld(t, "")
	for _, name := range []string{"web-0", "web-1", "db-0"} {
		w.Pods[name].Labels[extension.LabelPodGroup] = "training"
	}
	w.PodGroup("training", "{minMember: 2}")
	return w
}

func TestJobsTakeTurnsWithAGangsSparePod(t *testing.T) {
	w := newGang(t)
	w.Job("db-0", scheduling.EvictDirectly)
	second := w.Job("web-0", scheduling.EvictDirectly)
	w.expect(second, scheduling.MigrationPending, "GangMinimum")
	w.Pods["db-0"].DeletionTimestamp = nil // the cache of pods is behind
	w.expect(second, scheduling.MigrationPending, "GangMinimum")
	delete(w.Pods, "db-0")
	w.Add("db-new", "c", 0, 0).Labels[extension.LabelPodGroup] = "training"
	w.expect(second, running, scheduling.ReasonEvicting)
	if got := fmt.Sprint(w.evicted); got != "[db-0 web-0]" {
		t.Errorf("evicted %s", got)
	}
}

func TestAGangsMinimumIsCheckedAgainBeforeTheEviction(t *testing.T) {
	w := newGang(t)
	job := w.Job("web-0", "")
	w.expect(job, running, "Created")
	w.place("c")
	delete(w.Pods, "db-0")
	w.expect(job, running, "GangMinimum")
}
