package descheduler_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	"headroom.dev/headroom/descheduler/internal/fixture"
	"headroom.dev/headroom/descheduler/preview"
	"headroom.dev/headroom/internal/testenv"
	"headroom.dev/headroom/koordctl"
)

const high = 6000

func balancing(settings, migration string) string {
	return fixture.File("deschedulingInterval: 200ms\nclientConnection: {qps: 500, burst: 500}\n"+settings,
		"NodeUtilizationThreshold {lowThresholds: {cpu: 30}, highThresholds: {cpu: 60}, anomalyCondition: {consecutiveAbnormalities: 2}}",
		"MigrationController {"+brisk+", "+migration+"}")
}

func loads(system map[string]int64, pods []*corev1.Pod) map[string]int64 {
	total := maps.Clone(system)
	for _, pod := range pods {
		total[pod.Spec.NodeName] += useOf(pod)
	}
	return total
}

// koordlets returns a function that reports, though at most once a second since that is a stamp's precision.
// Each report is of the pods at the time of the one before, as a mean over the past would be.
func (c *cluster) koordlets(system map[string]int64) (report func()) {
	pods, last := c.history.ready(), time.Time{}
	return func() {
		time.Sleep(time.Second - time.Since(last))
		c.report(system, pods)
		pods, last = c.history.ready(), time.Now()
	}
}

func (c *cluster) jobs() []scheduling.PodMigrationJob {
	list := &scheduling.PodMigrationJobList{}
	c.Must(c.api.List(c.ctx, list))
	return list.Items
}

func (c *cluster) koordctlPlan(args ...string) (p preview.Plan) {
	c.t.Helper()
	var out, complaints strings.Builder
	if koordctl.Run(c.ctx, append([]string{"plan", "--kubeconfig", c.AdminKubeconfig(), "-o", "json"}, args...), &out, &complaints) != 0 {
		c.t.Fatal(complaints.String())
	}
	c.Must(json.Unmarshal([]byte(out.String()), &p))
	return p
}

func TestHotNodesSettleAndStaySettled(t *testing.T) {
	c := newCluster(t)
	hot := c.addNodes("hot", 10)
	for i := range 10 {
		c.Apply(workload("Deployment", fmt.Sprint("app", i), 10, 200+110*i, 10))
	}
	pods, system := c.awaitPods(100), map[string]int64{}
	least, used := 0, loads(system, pods)
	for i, node := range hot {
		// From 70% to 97%.
		system[node] = max(7000+300*int64(i)-used[node], 0)
		own := slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return pod.Spec.NodeName != node })
		slices.SortFunc(own, func(a, b *corev1.Pod) int { return int(useOf(b) - useOf(a)) })
		for load := system[node] + used[node]; load > high; load, own = load-useOf(own[0]), own[1:] {
			least++
		}
	}
	for i, node := range c.addNodes("cool", 40) {
		system[node] = 1000 + 100*int64(i) // half of them are low
	}
	report, config := c.koordlets(system), balancing("", "defaultJobTTL: 1h, objectLimiters: {workload: {duration: 5m, maxMigrating: 10}}")
	report()
	c.Apply(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: koord-descheduler-config, namespace: %s}, data: {koord-descheduler-config: %q}}", preview.Namespace, config))
	previewed := c.koordctlPlan()
	if before, after := previewed.Hot(); before != 10 || after != 0 || len(c.jobs()) > 0 {
		t.Errorf("koordctl plan finds %d hot nodes, leaves %d, and made %d jobs", before, after, len(c.jobs()))
	}

	p := c.start(config)
	p.awaitRounds(3)
	if len(c.jobs()) > 0 {
		t.Error("one hot report was enough to move a pod")
	}
	c.Eventually("the nodes to settle", func() error {
		report()
		pods := c.history.ready()
		if worst := slices.Max(slices.Collect(maps.Values(loads(system, pods)))); worst > high || len(pods) != 100 {
			return fmt.Errorf("%d pods are ready, and a node uses %dm", len(pods), worst)
		}
		return nil
	})
	for range 10 {
		report()
		p.awaitRounds(1)
	}
	jobs := c.jobs()
	t.Logf("%d moves; the least possible is %d", len(jobs), least)
	if len(jobs) != least || len(previewed.Moves) != least {
		t.Errorf("%d jobs were made and koordctl plan showed %d moves, want %d", len(jobs), len(previewed.Moves), least)
	}
	for _, move := range previewed.Moves {
		i := slices.IndexFunc(jobs, func(job scheduling.PodMigrationJob) bool { return job.Spec.PodRef.UID == move.UID })
		// The targets may differ, as the nodes' reports come in over several rounds.
		if i < 0 {
			t.Fatalf("no job moves the pod that koordctl plan showed: %+v", move)
		}
		job := c.awaitJob(jobs[i].Name, "Complete")
		c.requireInReservation(job, string(job.UID))
		if job.Status.NodeName != job.Spec.TargetNode {
			t.Errorf("job %s went to %s, not %s", job.Name, job.Status.NodeName, job.Spec.TargetNode)
		}
	}
	c.requireRemovals(least)
	c.awaitReservations(0)
}

func TestWithNoRoomNothingIsEvicted(t *testing.T) {
	c := newCluster(t)
	nodes := c.addNodes("node", 2)
	c.Apply(workload("Deployment", "web", 4, 3500, 4900))
	pods := c.awaitPods(4)
	// The third node is idle enough to be a target, but too small by what is requested.
	small := fixture.Node("small")
	small.Status.Allocatable[corev1.ResourceCPU] = fixture.Resources(4000, 0)[corev1.ResourceCPU]
	c.Must(c.api.Create(c.ctx, small))
	report := c.koordlets(map[string]int64{nodes[0]: 0, nodes[1]: 0, "small": 0})
	p := c.start(balancing("", ""))
	for range 4 {
		report()
		p.awaitRounds(2)
	}
	if stuck, planned := p.metric(`nodes{state="stuck"}`), c.koordctlPlan("--config", p.file); stuck != 2 || len(c.jobs()) > 0 || !strings.Contains(fmt.Sprint(planned.Skipped), "no node can take it") {
		t.Errorf("%v nodes are stuck, %d jobs were made, and the plan is %+v", stuck, len(c.jobs()), planned)
	}

	// A user's job waits for room until it is aborted, deleted or out of time.
	job := c.addJob("aborted", pods[0], scheduling.PodMigrationJobSpec{})
	c.awaitJob("aborted", scheduling.ReasonUnschedulable)
	c.Must(c.api.Status().Patch(c.ctx, job, merge(`{"status":{"phase":"Aborted"}}`)))
	c.awaitJob("aborted", "Aborted")
	c.awaitReservations(0)

	job = c.addJob("deleted", pods[0], scheduling.PodMigrationJobSpec{})
	c.awaitJob("deleted", scheduling.ReasonUnschedulable)
	c.Must(c.api.Delete(c.ctx, job))
	c.awaitReservations(0)

	c.addJob("brief", pods[0], scheduling.PodMigrationJobSpec{TTL: &metav1.Duration{Duration: 2 * time.Second}})
	c.awaitJob("brief", scheduling.ReasonTimeout)
	c.awaitReservations(0)
	c.requireRemovals(0)
}

// This follows Koordinator's example of load-aware descheduling, whose Deployment has two pods on one node.
func TestTheFileIsFollowedAndAWrongOneChangesNothing(t *testing.T) {
	deployment := testenv.ReadShared(t, "data/manifests/load-aware-descheduling-49.yaml")
	c := newCluster(t)
	hot := c.addNodes("hot", 1)[0]
	c.Apply(strings.Replace(deployment, "        app: stress-demo\n    spec:", "        app: stress-demo\n        use: '2000'\n    spec:", 1))
	c.awaitPods(2)
	report := c.koordlets(map[string]int64{hot: 3000, c.addNodes("cool", 1)[0]: 0})
	p := c.start(balancing("dryRun: true", ""))
	p.awaitRounds(1)
	p.configure(balancing("dryRun: flase", ""))
	p.awaitMetric("config_valid", func(valid float64) bool { return valid == 0 })
	for range 3 {
		report()
		p.awaitRounds(2)
	}
	if len(c.jobs()) > 0 || !strings.Contains(testenv.Tail(p.logFile, 100), "would move") {
		t.Fatal("the dry run made a job, or did not say what it would move")
	}
	p.configure(balancing("", ""))
	p.awaitMetric(`jobs_finished_total{phase="Succeeded",reason="Complete"}`, func(jobs float64) bool { return jobs == 1 })
	c.requireRemovals(1)
}
