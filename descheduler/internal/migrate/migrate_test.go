package migrate_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/apis/extension"
	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	"headroom.dev/headroom/descheduler/internal/config"
	"headroom.dev/headroom/descheduler/internal/fixture"
	"headroom.dev/headroom/descheduler/internal/migrate"
	"headroom.dev/headroom/descheduler/internal/state"
)

// world applies decisions to a fixture. The test plays the scheduler and the controllers.
type world struct {
	*fixture.Cluster
	t       *testing.T
	config  *config.Config
	evicted []string
	// crashes makes each action the last thing that a pass does.
	crashes bool
}

// newWorld has the workloads web and db, each with pods 0 to 19, of which the even ones are on a and the odd on b.
func newWorld(t *testing.T, migration string) *world {
	w := &world{Cluster: fixture.New("a", "b", "c"), t: t, config: fixture.Config("", "MigrationController {"+migration+"}")}
	for _, name := range []string{"web", "db"} {
		for i := range 20 {
			w.Add(fmt.Sprint(name, "-", i), []string{"a", "b"}[i%2], 100, 100)
		}
		w.Scales = append(w.Scales, state.Scale{Workload: state.NewPod(w.Pods[name+"-0"]).Workload, Replicas: 20})
	}
	return w
}

// pass decides and applies once, 10 seconds on.
func (w *world) pass() migrate.Decisions {
	w.Now = w.Now.Add(10 * time.Second)
	snapshot := w.Snapshot()
	d := migrate.Decide(w.config, snapshot)
	if len(d.Steps)+len(d.Expired)+len(d.Unneeded) > 0 && !migrate.Due(w.config, snapshot.Jobs, snapshot.Reservations, w.Now) {
		w.t.Errorf("nothing was due, yet it decided %+v", d)
	}
	for _, step := range d.Steps {
		step.Job.Status = step.Status
		pod := w.Pods[step.Job.Spec.PodRef.Name]
		switch step.Action {
		case migrate.None:
			continue
		case migrate.Evict:
			w.evicted, pod.DeletionTimestamp = append(w.evicted, pod.Name), &metav1.Time{Time: w.Now}
		case migrate.Reserve:
			r, err := migrate.NewReservation(step.Job, pod)
			if err != nil {
				w.t.Fatal(err)
			}
			r.UID, w.Reservations = types.UID(r.Name), append(w.Reservations, r)
		}
		if !w.crashes {
			step.Job.Status = step.Outcome(nil, w.Now)
		}
	}
	w.Reservations = slices.DeleteFunc(w.Reservations, func(r *scheduling.Reservation) bool { return slices.Contains(d.Unneeded, r) })
	return d
}

func (w *world) place(node string) {
	w.Reservations[0].Status.Phase, w.Reservations[0].Status.NodeName = scheduling.ReservationAvailable, node
}

func (w *world) replace() *corev1.Pod {
	r, pod := w.Reservations[0], w.Add("web-new", "c", 0, 0)
	pod.Annotations[extension.AnnotationReservationAllocated] = extension.ReservationAllocated{Name: r.Name, UID: r.UID}.String()
	pod.Status.Conditions, r.Status.Phase = nil, scheduling.ReservationSucceeded
	return pod
}

func (w *world) expect(job *scheduling.PodMigrationJob, phase scheduling.MigrationPhase, reason string) {
	w.t.Helper()
	w.pass()
	if job.Status.Phase != phase || job.Status.Reason != reason {
		w.t.Fatalf("want %s and %s, got %+v", phase, reason, job.Status)
	}
}

const running, failed = scheduling.MigrationRunning, scheduling.MigrationFailed

func TestAJobReservesEvictsAndSeesTheReplacementRun(t *testing.T) {
	for _, crashes := range []bool{false, true} {
		w := newWorld(t, "")
		job := w.Job("web-0", "")
		w.crashes = crashes
		w.pass()
		w.expect(job, running, "WaitForScheduler")
		w.place("c")
		w.pass()
		w.expect(job, running, scheduling.ReasonEvicting)
		delete(w.Pods, "web-0")
		w.expect(job, running, "WaitForPodBindReservation")
		pod := w.replace()
		w.expect(job, running, "WaitForBoundPodReady")
		pod.Status = w.Pods["web-1"].Status
		w.expect(job, scheduling.MigrationSucceeded, "Complete")
		var steps []string
		for _, condition := range job.Status.Conditions {
			steps = append(steps, string(condition.Type)+"="+string(condition.Status))
		}
		const want = "Arbitration=True ReservationCreated=True ReservationScheduled=True Eviction=True ReservationBound=True BoundPodReady=True PodBoundReservation=True"
		w.pass()
		if strings.Join(steps, " ") != want || job.Status.PodRef.Name != "web-new" || len(w.evicted) != 1 || len(w.Reservations) > 0 {
			t.Errorf("got %v, evicted %v, and %d reservations left", steps, w.evicted, len(w.Reservations))
		}
		w.Now = w.Now.Add(30 * time.Minute)
		if len(w.pass().Expired) > 0 {
			t.Error("the job went before its time")
		}
		w.Now = w.Now.Add(5 * time.Minute)
		if len(w.pass().Expired) == 0 {
			t.Error("the job is kept for ever")
		}
	}
}

func TestTheTTLCountsAnewFromTheEviction(t *testing.T) {
	for ttl, after := range map[time.Duration]time.Duration{90 * time.Second: 5 * time.Minute, time.Hour: time.Hour} {
		for _, crashes := range []bool{false, true} {
			w := newWorld(t, "")
			job := w.Job("web-0", "")
			job.Spec.TTL = &metav1.Duration{Duration: ttl}
			w.pass()
			w.place("c")
			w.Now, w.crashes = job.CreationTimestamp.Add(ttl-11*time.Second), crashes
			w.pass() // evicts with a second left
			w.expect(job, running, scheduling.ReasonEvicting)
			w.Now = w.Now.Add(after - 21*time.Second)
			w.expect(job, running, scheduling.ReasonEvicting)
			if len(w.Reservations) != 1 || w.Reservations[0].Spec.TTL.Duration != ttl+after {
				t.Fatalf("with a ttl of %v the reservations are %+v", ttl, w.Reservations)
			}
			w.expect(job, failed, scheduling.ReasonTimeout)
			if len(w.pass().Expired) > 0 {
				t.Error("the job went as soon as it failed")
			}
		}
	}
}

func TestAPodWithDevicesGoesOnlyByEvictDirectly(t *testing.T) {
	for mode, evictions := range map[scheduling.MigrationMode]int{scheduling.ReservationFirst: 0, scheduling.EvictDirectly: 1} {
		w := newWorld(t, "")
		w.Pods["web-0"].Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu"}}
		w.Pods["web-0"].Annotations[extension.AnnotationEvict] = ""
		job := w.Job("web-0", mode)
		w.pass()
		if len(w.evicted) != evictions || (job.Status.Reason == scheduling.ReasonForbiddenMigratePod) != (evictions == 0) {
			t.Errorf("%s evicted %v: %+v", mode, w.evicted, job.Status)
		}
	}
}

func TestAJobSaysThatItsTargetNodeIsMissing(t *testing.T) {
	for target, want := range map[string]string{"c": "Insufficient cpu", "d": "there is no node d"} {
		w := newWorld(t, "")
		job := w.Job("web-0", "")
		job.Spec.TargetNode = target
		for len(w.Reservations) == 0 && !job.Status.Phase.Finished() {
			w.pass()
		}
		w.Reservations[0].Status.Conditions = []scheduling.ReservationCondition{{Type: scheduling.ReservationScheduled, Status: corev1.ConditionFalse, Message: "Insufficient cpu"}}
		w.expect(job, running, scheduling.ReasonUnschedulable)
		if !strings.Contains(job.Status.Message, want) {
			t.Errorf("the job for %s says %q, want %q", target, job.Status.Message, want)
		}
	}
}

func TestWhatStopsAnEviction(t *testing.T) {
	unschedulable := func(w *world, _ *scheduling.PodMigrationJob) {
		w.Reservations[0].Status = scheduling.ReservationStatus{Conditions: []scheduling.ReservationCondition{{Type: scheduling.ReservationScheduled, Status: corev1.ConditionFalse}}}
	}
	byPolicy := map[string]string{extension.AnnotationEvictTrigger: "LowNodeLoad"}
	for _, test := range []struct {
		phase  scheduling.MigrationPhase
		reason string
		change func(*world, *scheduling.PodMigrationJob)
	}{
		{running, scheduling.ReasonUnschedulable, unschedulable},
		{failed, scheduling.ReasonUnschedulable, func(w *world, job *scheduling.PodMigrationJob) { unschedulable(w, job); job.Annotations = byPolicy }},
		{running, "StaleMetrics", func(w *world, job *scheduling.PodMigrationJob) { delete(w.Metrics, "a"); job.Annotations = byPolicy }},
		{running, "Paused", func(_ *world, job *scheduling.PodMigrationJob) { job.Spec.Paused = true }},
		{running, "DryRun", func(w *world, _ *scheduling.PodMigrationJob) { w.config.DryRun = true }},
		{running, "MaxUnavailablePerWorkload", func(w *world, _ *scheduling.PodMigrationJob) {
			delete(w.Pods, "web-1")
			w.Pods["web-2"].Status.Conditions = nil
		}},
		{scheduling.MigrationAborted, "Aborted", func(_ *world, job *scheduling.PodMigrationJob) { job.Status.Phase = scheduling.MigrationAborted }},
		{failed, scheduling.ReasonTimeout, func(_ *world, job *scheduling.PodMigrationJob) {
			job.Spec.TTL = &metav1.Duration{Duration: time.Minute}
		}},
		{failed, scheduling.ReasonMissingPod, func(w *world, _ *scheduling.PodMigrationJob) { w.Pods["web-0"].UID = "namesake" }},
		{failed, scheduling.ReasonMissingReservation, func(w *world, _ *scheduling.PodMigrationJob) { w.Reservations = nil }},
		{failed, scheduling.ReasonReservationLapsed, func(w *world, _ *scheduling.PodMigrationJob) {
			w.Reservations[0].Status.Phase = scheduling.ReservationFailed
		}},
		{failed, scheduling.ReasonForbiddenMigratePod, func(w *world, _ *scheduling.PodMigrationJob) { w.place("a") }},
		{failed, scheduling.ReasonForbiddenMigratePod, func(w *world, _ *scheduling.PodMigrationJob) { w.replace() }},
		{failed, scheduling.ReasonForbiddenMigratePod, func(w *world, _ *scheduling.PodMigrationJob) {
			w.Pods["web-0"].Annotations[extension.AnnotationPreferNoEviction] = ""
		}},
	} {
		t.Run(test.reason, func(t *testing.T) {
			w := newWorld(t, "")
			job := w.Job("web-0", "")
			w.pass()
			w.place("c")
			test.change(w, job)
			w.expect(job, test.phase, test.reason)
			w.pass()
			if len(w.evicted) > 0 || (len(w.Reservations) == 0) != test.phase.Finished() {
				t.Errorf("evicted %v, with %d reservations left", w.evicted, len(w.Reservations))
			}
		})
	}
}

func TestJobsThatCannotStart(t *testing.T) {
	template := func(text string) *scheduling.ReservationOptions {
		return &scheduling.ReservationOptions{Template: &runtime.RawExtension{Raw: []byte(text)}}
	}
	for says, change := range map[string]func(*scheduling.PodMigrationJobSpec, *corev1.Pod){
		"namespace and name": func(spec *scheduling.PodMigrationJobSpec, _ *corev1.Pod) { spec.PodRef.Namespace = "" },
		"is gone":            func(spec *scheduling.PodMigrationJobSpec, _ *corev1.Pod) { spec.PodRef.UID = "earlier" },
		"of its name": func(_ *scheduling.PodMigrationJobSpec, pod *corev1.Pod) {
			pod.CreationTimestamp.Time = fixture.New().Now
		},
		"DaemonSet":   func(_ *scheduling.PodMigrationJobSpec, pod *corev1.Pod) { pod.OwnerReferences[0].Kind = "DaemonSet" },
		"target node": func(spec *scheduling.PodMigrationJobSpec, _ *corev1.Pod) { spec.TargetNode = "a" },
		"spec.deleteOptions": func(spec *scheduling.PodMigrationJobSpec, _ *corev1.Pod) {
			spec.DeleteOptions = &metav1.DeleteOptions{DryRun: []string{"All"}}
		},
		`"spec.owner"`: func(spec *scheduling.PodMigrationJobSpec, _ *corev1.Pod) {
			spec.ReservationOptions = template(`{"spec":{"owner":[]}}`)
		},
		"allocateOnce": func(spec *scheduling.PodMigrationJobSpec, _ *corev1.Pod) {
			spec.ReservationOptions = template(`{"spec":{"allocateOnce":false}}`)
		},
		"preemptionOptions": func(spec *scheduling.PodMigrationJobSpec, _ *corev1.Pod) {
			spec.ReservationOptions = &scheduling.ReservationOptions{PreemptionOptions: &scheduling.PreemptionOptions{}}
		},
	} {
		w := newWorld(t, "")
		job := w.Job("web-0", "")
		change(&job.Spec, w.Pods["web-0"])
		w.pass()
		if job.Status.Phase != failed || !strings.Contains(job.Status.Message, says) {
			t.Errorf("want a failure that says %q, got %+v", says, job.Status)
		}
	}
}

func TestAReplacementThatGoesElsewhereEndsTheJob(t *testing.T) {
	w := newWorld(t, "")
	job := w.Job("web-0", "")
	w.pass()
	w.place("c")
	w.pass()
	delete(w.Pods, "web-0")
	w.Add("web-new", "b", 0, 0)
	w.expect(job, failed, scheduling.ReasonReplacedElsewhere)
}

func TestAPodWithoutANodeIsNotEvicted(t *testing.T) {
	w := newWorld(t, "")
	pod := w.Add("web-0", "", 0, 0)
	pod.Status = corev1.PodStatus{Phase: corev1.PodPending}
	job := w.Job("web-0", "")
	w.pass()
	w.place("c")
	w.expect(job, running, "WaitForPodBindReservation")
	if owner := w.Reservations[0].Spec.Owners[0].Object; owner == nil || owner.Name != "web-0" {
		t.Errorf("the reservation is for %+v", w.Reservations[0].Spec.Owners)
	}
	pod.Spec.NodeName = "c"
	w.expect(job, scheduling.MigrationSucceeded, "Complete")
	if len(w.evicted) > 0 {
		t.Error("it was evicted")
	}
}

func TestArbitration(t *testing.T) {
	const one, direct = "maxMigratingGlobally: 1", scheduling.EvictDirectly
	newer := func(job *scheduling.PodMigrationJob) {
		job.CreationTimestamp.Time = job.CreationTimestamp.Add(time.Second)
	}
	lower := func(w *world, pod string) { w.Pods[pod].Spec.Priority = new(int32(-1)) }
	for name, test := range map[string]struct {
		migration string
		// jobs names the pod of each, with the reason that is to block it.
		jobs  []string
		first func(*world)
	}{
		"the newest first":      {one, []string{"db-0 MaxMigratingGlobally", "web-0"}, func(w *world) { newer(w.Jobs[1]) }},
		"priority over age":     {one, []string{"db-0 MaxMigratingGlobally", "web-0"}, func(w *world) { newer(w.Jobs[0]); lower(w, "web-0") }},
		"a workload together":   {"maxMigratingGlobally: 2", []string{"db-0 MaxMigratingGlobally", "web-0", "web-1"}, func(w *world) { newer(w.Jobs[0]); lower(w, "web-0") }},
		"a migrating workload":  {"maxMigratingGlobally: 2", []string{"db-0 MaxMigratingGlobally", "web-0"}, func(w *world) { w.runAhead("web-1"); lower(w, "db-0") }},
		"per node":              {"", []string{"db-0", "db-2", "web-0 MaxMigratingPerNode", "web-1"}, nil},
		"per target":            {"maxMigratingPerNode: 1", []string{"db-0", "web-1 MaxMigratingPerNode"}, func(w *world) { w.Jobs[0].Spec.TargetNode, w.Jobs[1].Spec.TargetNode = "c", "c" }},
		"per namespace":         {"maxMigratingPerNamespace: 1", []string{"db-0", "web-1 MaxMigratingPerNamespace"}, nil},
		"per workload":          {"maxMigratingPerWorkload: 5%", []string{"web-0", "web-1 MaxMigratingPerWorkload"}, nil},
		"unready and migrating": {"", []string{"web-0", "web-1 MaxUnavailablePerWorkload"}, func(w *world) { w.Pods["web-9"].Status.Conditions = nil }},
		"unready and about to go": {"", []string{"web-0", "web-1 MaxUnavailablePerWorkload"}, func(w *world) {
			w.Jobs[0].Spec.Mode, w.Pods["web-9"].Status.Conditions = scheduling.ReservationFirst, nil
		}},
		"missing replicas":      {"", []string{"web-0 MaxUnavailablePerWorkload"}, func(w *world) { w.Scales[0].Replicas = 22 }},
		"an unready pod may go": {"", []string{"web-0"}, func(w *world) { w.Scales[0].Replicas, w.Pods["web-0"].Status.Conditions = 22, nil }},
		"one job for a pod":     {"", []string{"web-0", "web-0 PodMigrating"}, func(w *world) { w.Jobs[1].Name, w.Jobs[1].UID = "z", "z" }},
		"one open reservation":  {"", []string{"web-0", "web-1 WaitForReplacement"}, func(w *world) { w.Jobs[0].Spec.Mode = scheduling.ReservationFirst }},
		"a pod yet to be placed": {"", []string{"web-0 WaitForReplacement"}, func(w *world) {
			w.Jobs[0].Spec.Mode, w.Pods["web-9"].Spec.NodeName = scheduling.ReservationFirst, ""
		}},
		"a workload's rate": {"objectLimiters: {workload: {duration: 1m, maxMigrating: 1}}", []string{"db-0", "web-0 WorkloadRate"}, func(w *world) {
			w.runAhead("web-1").Status.Phase = scheduling.MigrationSucceeded
		}},
		"a namespace's rate": {"objectLimiters: {namespace: {duration: 1m, maxMigrating: 1}}", []string{"db-0", "web-1 NamespaceRate"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, test.migration)
			for _, text := range test.jobs {
				w.Job(strings.Fields(text)[0], direct)
			}
			jobs := slices.Clone(w.Jobs)
			if test.first != nil {
				test.first(w)
			}
			w.pass()
			var got []string
			for _, job := range jobs {
				got = append(got, job.Spec.PodRef.Name)
				if job.Status.Phase != running {
					got[len(got)-1] += " " + job.Status.Reason
				}
			}
			if diff := cmp.Diff(test.jobs, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

// runAhead starts a job before the others are seen.
func (w *world) runAhead(pod string) *scheduling.PodMigrationJob {
	others := w.Jobs
	w.Jobs = nil
	job := w.Job(pod, scheduling.EvictDirectly)
	w.pass()
	w.Jobs = append(w.Jobs, others...)
	return job
}

func TestTheReservationFollowsThePodAndTheTemplate(t *testing.T) {
	w := newWorld(t, "")
	pod, job := w.Pods["web-0"], w.Job("web-0", "")
	pod.Annotations = map[string]string{extension.AnnotationResourceStatus: "{}", extension.AnnotationResourceSpec: "{}", "secret": "x"}
	zone := func(name string) corev1.NodeSelectorTerm {
		return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "zone", Operator: "In", Values: []string{name}}}}
	}
	pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{zone("east"), zone("west")}}}}
	job.Spec.ReservationOptions = &scheduling.ReservationOptions{Template: &runtime.RawExtension{Raw: []byte(`{"metadata":{"labels":{"team":"x"}},"spec":{"ttl":"1m"}}`)}}
	r, err := migrate.NewReservation(job, pod)
	if err != nil {
		t.Fatal(err)
	}
	template, err := r.Spec.PodTemplate()
	if err != nil || r.Labels["team"] != "x" || r.Spec.TTL.Duration != time.Minute || r.Spec.Owners[0].Controller.Name != "web" ||
		template.Spec.NodeName != "" || !cmp.Equal(template.Annotations, map[string]string{extension.AnnotationResourceSpec: "{}"}) {
		t.Fatalf("got %+v with %+v, %v", r, template, err)
	}
	for _, term := range template.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		if len(term.MatchExpressions) != 1 || fmt.Sprint(term.MatchFields) != "[{metadata.name NotIn [a]}]" {
			t.Errorf("the term %+v allows the pod's own node, or has lost its zone", term)
		}
	}
}
