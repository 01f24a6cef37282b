package descheduler_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/apis/extension"
	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	"headroom.dev/headroom/descheduler/internal/fixture"
	"headroom.dev/headroom/internal/testenv"
)

// brisk spares the tests the default pace.
const brisk = "arbitrationArgs: {interval: 30ms}, evictQPS: 100"

func briskConfig(migration string) string {
	return fixture.File("clientConnection: {qps: 500, burst: 500}", "MigrationController {"+brisk+", "+migration+"}")
}

func (c *cluster) addJob(name string, pod *corev1.Pod, spec scheduling.PodMigrationJobSpec) *scheduling.PodMigrationJob {
	c.t.Helper()
	spec.PodRef = corev1.ObjectReference{Namespace: pod.Namespace, Name: pod.Name}
	job := &scheduling.PodMigrationJob{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}
	c.Must(c.api.Create(c.ctx, job))
	return job
}

// awaitJob waits for a job to give a reason, and fails if it ends with another.
func (c *cluster) awaitJob(name, reason string) *scheduling.PodMigrationJob {
	c.t.Helper()
	job := &scheduling.PodMigrationJob{}
	c.Eventually(name+" to be "+reason, func() error {
		c.Must(c.api.Get(c.ctx, client.ObjectKey{Name: name}, job))
		err := fmt.Errorf("it is %s, %s: %s", job.Status.Phase, job.Status.Reason, job.Status.Message)
		switch {
		case job.Status.Reason == reason:
			return nil
		case job.Status.Phase == scheduling.MigrationFailed || job.Status.Phase == scheduling.MigrationSucceeded:
			return testenv.Hopeless(err)
		default:
			return err
		}
	})
	return job
}

func merge(text string) client.Patch { return client.RawPatch(types.MergePatchType, []byte(text)) }

func (c *cluster) awaitReservations(count int) []scheduling.Reservation {
	c.t.Helper()
	list := &scheduling.ReservationList{}
	c.Eventually(fmt.Sprint(count, " reservations"), func() error {
		c.Must(c.api.List(c.ctx, list))
		if len(list.Items) != count {
			return fmt.Errorf("there are %d", len(list.Items))
		}
		return nil
	})
	return list.Items
}

// requireInReservation checks that a job's replacement is ready on another node, in the reservation of that UID.
func (c *cluster) requireInReservation(job *scheduling.PodMigrationJob, reservation string) {
	c.t.Helper()
	pod := &corev1.Pod{}
	c.Must(c.api.Get(c.ctx, client.ObjectKey{Namespace: job.Status.PodRef.Namespace, Name: job.Status.PodRef.Name}, pod))
	taken, err := extension.ReadReservationAllocated(pod)
	if err != nil || taken.Name != reservation || !isReady(pod) || pod.Spec.NodeName != job.Status.NodeName || pod.Spec.NodeName == job.Status.Source.NodeName {
		c.t.Errorf("job %s: %+v; its replacement is %s on %s in %+v (%v)", job.Name, job.Status, pod.Status.Phase, pod.Spec.NodeName, taken, err)
	}
}

func (c *cluster) requireRemovals(want int) {
	c.t.Helper()
	if got := c.history.removals(); got != want {
		c.t.Errorf("%d pods were removed, want %d", got, want)
	}
}

func TestAHundredJobsKeepEveryLimitThroughKills(t *testing.T) {
	c := newCluster(t)
	c.addNodes("node", 10)
	c.Apply(workload("Deployment", "web", 100, 0, 10) + budget("web", 3))
	pods := c.awaitPods(100)
	h := c.history
	h.read(func() { h.leastReady = len(pods) })
	for i, pod := range pods {
		mode := []scheduling.MigrationMode{scheduling.ReservationFirst, scheduling.EvictDirectly}[i%2]
		c.addJob(fmt.Sprint(strings.ToLower(string(mode)), "-", i), pod, scheduling.PodMigrationJobSpec{Mode: mode})
	}
	p := c.start(briskConfig("maxMigratingPerWorkload: 4, maxUnavailablePerWorkload: 5%, maxMigratingPerNode: 1"))

	random, kills := rand.New(rand.NewPCG(1, 2)), 0
	for unfinished := len(pods); unfinished > 0; kills++ {
		var from int
		h.read(func() { from = h.jobChanges })
		changes := 1 + random.IntN(60)
		c.Eventually("the jobs to advance", func() (err error) {
			h.read(func() {
				unfinished = len(pods)
				for _, job := range h.jobs {
					if job.Status.Phase.Finished() {
						unfinished--
					}
				}
				if unfinished > 0 && h.jobChanges < from+changes {
					err = fmt.Errorf("%d are unfinished", unfinished)
				}
			})
			return err
		})
		p.End(os.Kill)
		p.launch()
	}
	c.awaitPods(100)
	c.awaitReservations(0)
	c.requireRemovals(100)
	h.read(func() {
		t.Logf("%d kills; at worst %d pods were ready, %d jobs ran, and %d on one node", kills, h.leastReady, h.mostRunning, h.mostRunningOnANode)
		if h.leastReady < 97 || h.mostRunning > 4 || h.mostRunningOnANode > 1 {
			t.Error("a limit was broken")
		}
		if slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return !h.removed[pod.UID] }) {
			t.Error("a pod was not evicted")
		}
		for _, job := range h.jobs {
			if job.Status.Phase != scheduling.MigrationSucceeded {
				t.Errorf("%s is %s: %s", job.Name, job.Status.Phase, job.Status.Message)
			} else if job.Spec.Mode == scheduling.ReservationFirst {
				c.requireInReservation(job, string(job.UID))
			}
		}
	})
}

func TestAJobWaitsOnABudgetAndCanBePaused(t *testing.T) {
	c := newCluster(t)
	c.addNodes("node", 2)
	c.Apply(workload("Deployment", "web", 2, 0, 10) + budget("web", 0))
	pods := c.awaitPods(2)
	p := c.start(briskConfig(""))
	job := c.addJob("first", pods[0], scheduling.PodMigrationJobSpec{})
	c.awaitJob("first", scheduling.ReasonWaitForDisruptionBudget)
	if template := c.awaitReservations(1)[0].Spec.Template.Raw; strings.Contains(string(template), "hunter2") {
		t.Errorf("the reservation shows the pod's environment: %s", template)
	}
	second := c.addJob("second", pods[1], scheduling.PodMigrationJobSpec{})
	if blocked := c.awaitJob("second", "MaxMigratingPerWorkload"); !strings.Contains(blocked.Status.Message, "Deployment default/web is at its limit of 1") {
		t.Errorf("the second job says %q", blocked.Status.Message)
	}
	c.Must(c.api.Delete(c.ctx, second))

	c.Must(c.api.Patch(c.ctx, job, merge(`{"spec":{"paused":true}}`)))
	c.awaitJob("first", "Paused")
	c.Apply(budget("web", 1))
	later := p.metric("last_pass_timestamp_seconds") + 3 // beyond the next try
	p.awaitMetric("last_pass_timestamp_seconds", func(at float64) bool { return at > later })
	c.requireRemovals(0)
	c.Must(c.api.Patch(c.ctx, job, merge(`{"spec":{"paused":false}}`)))
	job = c.awaitJob("first", "Complete")
	c.requireInReservation(job, string(job.UID))
	c.awaitReservations(0)
	c.Eventually("the events", func() error {
		events, reasons := &corev1.EventList{}, []string{}
		c.Must(c.api.List(c.ctx, events))
		for _, event := range events.Items {
			if event.InvolvedObject.UID == job.UID || event.InvolvedObject.UID == pods[0].UID {
				reasons = append(reasons, event.Reason)
			}
		}
		for _, want := range []string{scheduling.ReasonWaitForDisruptionBudget, "Paused", "Descheduled", "Complete"} {
			if !slices.Contains(reasons, want) {
				return fmt.Errorf("%v lacks %s", reasons, want)
			}
		}
		return nil
	})
}

func TestAJobWaitsUntilItsGangCanSpareThePod(t *testing.T) {
	c := newCluster(t)
	c.addNodes("node", 2)
	c.Apply(workload("Deployment", "web", 2, 0, 10))
	podGroup := func(minMember int) string {
		return fmt.Sprintf(`{apiVersion: scheduling.sigs.k8s.io/v1alpha1, kind: PodGroup,
			metadata: {namespace: default, name: spare}, spec: {minMember: %d}}`, minMember)
	}
	c.Apply(podGroup(2))
	pods := c.awaitPods(2)
	for _, pod := range pods {
		c.Must(c.api.Patch(c.ctx, pod.DeepCopy(), merge(`{"metadata":{"labels":{"pod-group.scheduling.sigs.k8s.io":"spare"}}}`)))
	}
	c.start(briskConfig(""))
	c.addJob("member", pods[0], scheduling.PodMigrationJobSpec{Mode: scheduling.EvictDirectly})
	c.awaitJob("member", "GangMinimum")
	c.requireRemovals(0)
	c.Apply(podGroup(1))
	c.awaitJob("member", "Complete")
}

func TestANamesakeIsSpared(t *testing.T) {
	c := newCluster(t)
	c.addNodes("node", 2)
	c.Apply(workload("StatefulSet", "db", 1, 0, 10))
	pod := c.awaitPods(1)[0]
	p := c.start(briskConfig(""))
	job := c.addJob("late", pod, scheduling.PodMigrationJobSpec{Paused: true, Mode: scheduling.EvictDirectly})
	c.awaitJob("late", "Paused")
	p.End(os.Kill)
	c.Must(c.api.Delete(c.ctx, pod.DeepCopy()))
	c.Eventually("a new pod", func() error {
		if pods := c.history.ready(); len(pods) == 0 || pods[0].UID == pod.UID {
			return errors.New("there is none")
		}
		return nil
	})
	c.Must(c.api.Patch(c.ctx, job, merge(`{"spec":{"paused":false}}`)))
	p.launch()
	c.awaitJob("late", scheduling.ReasonMissingPod)
	c.requireRemovals(1)

	c.addJob("timely", pod, scheduling.PodMigrationJobSpec{})
	job = c.awaitJob("timely", "Complete")
	c.requireInReservation(job, string(job.UID))
	c.requireRemovals(2)
}

func TestTheAPIServerRefusesAJobThatCouldNotBeRead(t *testing.T) {
	c := newCluster(t)
	job := c.addJob("job", &corev1.Pod{}, scheduling.PodMigrationJobSpec{TTL: &metav1.Duration{Duration: 90 * time.Minute}})
	for _, spec := range []string{`{"ttl":"5 minutes"}`, `{"ttl":"1d"}`, `{"ttl":"-5m"}`, `{"ttl":"99999999999h"}`, `{"mode":"Evict"}`, `{"podRef":{"name":"other"}}`} {
		if c.api.Patch(c.ctx, job, merge(`{"spec":`+spec+`}`)) == nil {
			t.Errorf("%s was accepted", spec)
		}
	}
}

func TestAStandbyTakesOver(t *testing.T) {
	c := newCluster(t)
	leads := func(value float64) bool { return value == 1 }
	// The lease is long enough for a starved machine, so only its release lets the standby in.
	config := fixture.Header + "leaderElection: {leaseDuration: 10m, renewDeadline: 5m, retryPeriod: 200ms}"
	first := c.start(config, "--leader-elect=true")
	first.awaitMetric("leader", leads)
	second := c.start(config, "--leader-elect=true")
	c.addJob("first", &corev1.Pod{}, scheduling.PodMigrationJobSpec{})
	c.awaitJob("first", scheduling.ReasonInvalidPodRef)
	if leads(second.metric("leader")) {
		t.Error("both lead")
	}
	first.End(syscall.SIGTERM)
	c.addJob("second", &corev1.Pod{}, scheduling.PodMigrationJobSpec{})
	c.awaitJob("second", scheduling.ReasonInvalidPodRef)
	second.End(syscall.SIGTERM)
}

// The descheduler has no configuration here.
func TestKoordinatorsExamples(t *testing.T) {
	example := func(name string) string { return testenv.ReadShared(t, "data/manifests/"+name+".yaml") }
	deployment := example("pod-migration-job-58")
	c := newCluster(t)
	nodes := c.addNodes("node", 2)
	c.Apply(deployment)
	c.start("")
	for _, name := range []string{"59", "61", "62"} {
		pod := c.awaitPods(1)[0]
		if name == "62" {
			other := nodes[1-slices.Index(nodes, pod.Spec.NodeName)]
			c.Apply(`{apiVersion: scheduling.koordinator.sh/v1alpha1, kind: Reservation, metadata: {name: reservation-0}, spec: {
owners: [{labelSelector: {matchLabels: {app: pod-demo}}}],
template: {spec: {nodeName: ` + other + `, containers: [{name: main, resources: {requests: {cpu: 200m, memory: 400Mi}}}]}}}}`)
		}
		c.Apply(strings.Replace(example("pod-migration-job-"+name), "pod-demo-5f9b977566-c7lvk", pod.Name, 1))
		job := c.awaitJob("migrationjob-demo", "Complete")
		if reservation, reserved := map[string]string{"59": string(job.UID), "62": "reservation-0"}[name]; reserved {
			c.requireInReservation(job, reservation)
		}
		c.Must(c.api.Delete(c.ctx, job))
	}
	if left := c.awaitReservations(1)[0]; left.Name != "reservation-0" {
		t.Errorf("%s is left", left.Name)
	}
	c.requireRemovals(3)
}
