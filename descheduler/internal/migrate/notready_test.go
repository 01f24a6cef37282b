package migrate_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	"headroom.dev/headroom/descheduler/internal/config"
)

// jobOnDeadNode has a policy move web-0 from a node that is not Ready and has no report.
func jobOnDeadNode(t *testing.T, policy string) (*world, *scheduling.PodMigrationJob) {
	w := newWorld(t, "")
	w.Nodes["a"].Status.Conditions = nil
	delete(w.Metrics, "a")
	job := w.Job("web-0", "")
	job.Annotations = map[string]string{extension.AnnotationEvictTrigger: policy}
	return w, job
}

func TestAJobSucceedsThoughNoKubeletRemovesItsPod(t *testing.T) {
	w, job := jobOnDeadNode(t, config.NamePodLifeTime)
	w.expect(job, running, "Created")
	w.place("c")
	w.expect(job, running, scheduling.ReasonEvicting)
	w.expect(job, running, "WaitForPodBindReservation")
	w.replace().Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	w.expect(job, scheduling.MigrationSucceeded, "Complete")
}

func TestAJobForLoadStillNeedsItsNodesReport(t *testing.T) {
	w, job := jobOnDeadNode(t, config.NameLowNodeLoad)
	w.expect(job, scheduling.MigrationPending, "StaleMetrics")
}
