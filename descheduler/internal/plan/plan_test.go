package plan_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/descheduler/internal/fixture"
	"headroom.dev/headroom/descheduler/internal/plan"
)

const (
	thresholds = "lowThresholds: {cpu: 30}, highThresholds: {cpu: 60}"
	balance    = "LowNodeLoad {" + thresholds + "}"
	// unlimited leaves the choice of pods to the policy.
	unlimited = "skipCheckExpectedReplicas: true, maxMigratingPerWorkload: 1000"
)

func moves(p *plan.Plan) (all []string) {
	for _, m := range p.Moves {
		all = append(all, m.Pod+">"+m.To)
	}
	return all
}

func text(p *plan.Plan) string {
	var out strings.Builder
	_ = p.WriteText(&out)
	return out.String()
}

// example has a at 80%, with pods of 1, 2.5 and 4 CPUs, and b at 20%.
func example() *fixture.Cluster {
	c := fixture.New("a", "b")
	c.Metrics["a"].Status.NodeMetric.SystemUsage.Resources = fixture.Resources(500, 0)
	c.Add("web-small", "a", 1000, 100)
	c.Add("web-middle", "a", 2500, 100)
	c.Add("web-large", "a", 4000, 100)
	c.Add("db-1", "b", 2000, 100)
	return c
}

func addNode(c *fixture.Cluster, name string) *corev1.Node {
	c.Nodes[name], c.Metrics[name] = fixture.Node(name), fixture.Metric(name, c.Now)
	return c.Nodes[name]
}

func started(c *fixture.Cluster, pod, target string) *scheduling.PodMigrationJob {
	job := c.Job(pod, scheduling.ReservationFirst)
	job.Spec.TargetNode = target
	job.Status = scheduling.PodMigrationJobStatus{
		Phase:      scheduling.MigrationRunning,
		Source:     &scheduling.MigrationSource{UID: c.Pods[pod].UID, NodeName: "a", WorkloadKind: "ReplicaSet", WorkloadName: "web", MilliCPU: 2500},
		Conditions: []scheduling.MigrationCondition{{Type: scheduling.StepArbitration, Status: corev1.ConditionTrue, LastTransitionTime: job.CreationTimestamp}},
	}
	return job
}

func finished(c *fixture.Cluster, pod string) {
	status := &started(c, pod, "b").Status
	status.Phase = scheduling.MigrationSucceeded
	status.Conditions = append(status.Conditions, scheduling.MigrationCondition{Type: scheduling.StepEviction, Reason: scheduling.ReasonEvictComplete})
	delete(c.Pods, pod)
}

func eachWeb(change func(*corev1.Pod)) func(*fixture.Cluster) {
	return func(c *fixture.Cluster) {
		for _, name := range []string{"web-small", "web-middle", "web-large"} {
			change(c.Pods[name])
		}
	}
}

func TestPlan(t *testing.T) {
	batch := func(pod *corev1.Pod) { pod.Labels[extension.LabelPriorityClass] = "koord-batch" }
	middle := []string{"web-middle>b"}
	for name, test := range map[string]struct {
		settings, policy, migration string
		change                      func(*fixture.Cluster)
		want                        []string
		says                        string
	}{
		"the smallest pod that is enough": {want: middle, says: "cpu is 80%, above 60%; the pod uses 2500m"},
		"the article's name":              {policy: "NodeUtilizationThreshold {" + thresholds + "}", want: middle},
		"a high threshold alone":          {policy: "LowNodeLoad {highThresholds: {cpu: 60}}", want: middle},
		"memory": {policy: "LowNodeLoad {highThresholds: {memory: 50}}", want: []string{"cache-1>b"},
			change: func(c *fixture.Cluster) { c.Add("cache-1", "a", 0, 2000); c.Add("cache-2", "a", 0, 4000) }},
		"prod use alone": {policy: "LowNodeLoad {prodHighThresholds: {cpu: 45}}", want: []string{"web-small>b"}, says: "prod cpu is 50%",
			change: func(c *fixture.Cluster) { batch(c.Pods["web-middle"]) }},
		"deviation from the mean": {policy: "LowNodeLoad {useDeviationThresholds: true, lowThresholds: {cpu: 10}, highThresholds: {cpu: 22}}",
			want: []string{"web-small>b"}, says: "above 72%"},
		"capacity before amplification": {want: middle, change: func(c *fixture.Cluster) {
			c.Nodes["a"].Status.Allocatable = fixture.Resources(20_000, 10_000)
			c.Nodes["a"].Annotations = map[string]string{extension.AnnotationRawAllocatable: `{"cpu":"10"}`}
		}},
		"batch goes before prod": {want: []string{"web-large>b"}, change: func(c *fixture.Cluster) { batch(c.Pods["web-large"]) }},
		"batch stays if prod must go and is enough": {want: middle, change: func(c *fixture.Cluster) {
			addNode(c, "c").Spec.Unschedulable = true
			batch(c.Pods["web-small"])
		}},
		"a costlier pod goes last": {want: []string{"web-large>b"}, change: func(c *fixture.Cluster) {
			c.Pods["web-middle"].Annotations[extension.AnnotationEvictionCost] = "1"
			c.Pods["web-small"].Annotations[corev1.PodDeletionCost] = "1"
		}},
		"the emptiest target": {want: []string{"web-middle>c"}, change: func(c *fixture.Cluster) { addNode(c, "c") }},
		"a pod too big for any node keeps the small ones in place": {says: "would not remove half", change: func(c *fixture.Cluster) {
			delete(c.Pods, "web-middle")
			delete(c.Pods, "web-large")
			c.Add("giant-1", "a", 8000, 0)
		}},
		"a target that would become hot": {policy: "LowNodeLoad {highThresholds: {cpu: 60}}", says: "no node can take it",
			change: func(c *fixture.Cluster) { c.Add("db-2", "b", 3500, 0) }},
		"no low node":                 {says: "is below the low thresholds", change: func(c *fixture.Cluster) { c.Add("db-2", "b", 1001, 0) }},
		"too few low":                 {policy: "LowNodeLoad {numberOfNodes: 1, " + thresholds + "}", says: "numberOfNodes"},
		"paused":                      {policy: "LowNodeLoad {paused: true, " + thresholds + "}"},
		"dry run":                     {settings: "dryRun: true", want: middle, says: "(dry run)"},
		"a stale source":              {says: "fresh NodeMetric: 1, such as a", change: func(c *fixture.Cluster) { c.Metrics["a"].Status.UpdateTime.Time = c.Now.Add(-181 * time.Second) }},
		"a clock far ahead":           {change: func(c *fixture.Cluster) { c.Metrics["a"].Status.UpdateTime.Time = c.Now.Add(time.Hour) }},
		"a target without a report":   {change: func(c *fixture.Cluster) { delete(c.Metrics, "b") }},
		"a target with half a report": {change: func(c *fixture.Cluster) { c.Metrics["b"].Status.NodeMetric.SystemUsage.Resources = nil }},
		"a target that is not Ready":  {change: func(c *fixture.Cluster) { c.Nodes["b"].Status.Conditions = nil }},
		"a cordoned target":           {change: func(c *fixture.Cluster) { c.Nodes["b"].Spec.Unschedulable = true }},
		"a tainted target":            {change: func(c *fixture.Cluster) { c.Nodes["b"].Spec.Taints = []corev1.Taint{{Key: "k", Effect: "NoSchedule"}} }},
		"a target all requested": {change: func(c *fixture.Cluster) {
			c.Pods["db-1"].Spec.Containers[0].Resources.Requests = fixture.Resources(9995, 0)
		}},
		"a target that is not selected": {change: eachWeb(func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{"disk": "ssd"} })},
		"a target without the resource": {change: eachWeb(func(p *corev1.Pod) {
			p.Spec.Containers[0].Resources.Requests[extension.BatchCPU] = resource.MustParse("1")
		})},
		"a target outside nodeSelector": {settings: "nodeSelector: {matchLabels: {kubernetes.io/hostname: a}}"},
		"a target all reserved": {change: func(c *fixture.Cluster) {
			r := &scheduling.Reservation{}
			r.Status.Phase, r.Status.NodeName, r.Status.Allocatable = scheduling.ReservationAvailable, "b", fixture.Resources(9990, 0)
			c.Reservations = append(c.Reservations, r)
		}},
		"a target whose pod has anti-affinity to it": {change: func(c *fixture.Cluster) {
			c.Pods["db-1"].Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
				{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}}}}}
		}},
		"a target's unmeasured pod counts by its request": {change: func(c *fixture.Cluster) {
			pod := c.Add("new-1", "", 0, 0)
			pod.Spec.NodeName, pod.Spec.Containers[0].Resources.Requests = "b", fixture.Resources(2000, 0)
		}},
		"pools do not mix":        {policy: "LowNodeLoad {" + thresholds + ", nodePools: [{name: gpu, nodeSelector: {matchLabels: {kubernetes.io/hostname: a}}}]}", says: "pool gpu"},
		"a pool's own thresholds": {policy: "LowNodeLoad {" + thresholds + ", nodePools: [{highThresholds: {cpu: 75}}]}", want: []string{"web-small>b"}},

		"a departed pod is subtracted":  {change: func(c *fixture.Cluster) { delete(c.Pods, "web-middle") }},
		"a migrating pod is subtracted": {change: func(c *fixture.Cluster) { c.Job("web-middle", "") }},
		"a namesake is not the measured pod": {change: func(c *fixture.Cluster) {
			c.Pods["web-middle"].CreationTimestamp.Time = c.Now.Add(time.Second)
		}},
		"a pod on its way fills its target": {change: func(c *fixture.Cluster) { started(c, "web-middle", "b"); c.Add("more-1", "a", 2000, 0) }},
		"a replacement counts as the pod did": {change: func(c *fixture.Cluster) {
			finished(c, "web-middle")
			c.Add("web-new", "b", 10, 0).CreationTimestamp.Time = c.Now.Add(-time.Minute)
			c.Add("more-1", "a", 2000, 0)
		}},
		"a node that refused the workload is passed over": {want: middle, change: func(c *fixture.Cluster) {
			addNode(c, "c")
			status := &started(c, "web-middle", "c").Status
			status.Phase, status.Reason = scheduling.MigrationFailed, scheduling.ReasonUnschedulable
		}},
		"a pod whose job was aborted is left alone": {want: []string{"web-large>b"}, change: func(c *fixture.Cluster) {
			started(c, "web-middle", "b").Status.Phase = scheduling.MigrationAborted
		}},
		"a workload cools down": {migration: "skipCheckExpectedReplicas: true", says: "objectLimiters", change: func(c *fixture.Cluster) {
			c.Add("web-gone", "a", 0, 0)
			finished(c, "web-gone")
		}},
		"a round's limit":  {settings: "maxNoOfPodsToEvictPerNode: 0", says: "maxNoOfPodsToEvictPerNode"},
		"a single replica": {migration: "maxMigratingPerWorkload: 3, maxUnavailablePerWorkload: 3", says: "too few replicas"},

		"DaemonSet":         {says: "DaemonSet", change: eachWeb(func(p *corev1.Pod) { p.OwnerReferences[0].Kind = "DaemonSet" })},
		"static":            {says: "static", change: eachWeb(func(p *corev1.Pod) { p.Annotations[corev1.MirrorPodAnnotationKey] = "x" })},
		"bare":              {says: "evictAllBarePods", change: eachWeb(func(p *corev1.Pod) { p.OwnerReferences = nil })},
		"bare, allowed":     {migration: "evictAllBarePods: true", want: middle, change: eachWeb(func(p *corev1.Pod) { p.OwnerReferences = nil })},
		"local storage":     {says: "evictLocalStoragePods", change: eachWeb(withEmptyDir)},
		"storage, allowed":  {migration: "evictLocalStoragePods: true", want: middle, change: eachWeb(withEmptyDir)},
		"storage, opted in": {want: middle, change: eachWeb(func(p *corev1.Pod) { withEmptyDir(p); p.Annotations[extension.AnnotationEvict] = "" })},
		"opted out":         {says: "opted out", change: eachWeb(func(p *corev1.Pod) { p.Annotations[extension.AnnotationEvictionCost] = "2147483647" })},
		"unreadable cost":   {says: "32-bit", change: eachWeb(func(p *corev1.Pod) { p.Annotations[extension.AnnotationEvictionCost] = "never" })},
		"soft eviction":     {says: "not supported", change: eachWeb(func(p *corev1.Pod) { p.Labels[extension.LabelEvictPolicy] = "SoftEviction" })},
		"system-critical":   {says: "system-critical", change: eachWeb(func(p *corev1.Pod) { p.Spec.Priority = new(int32(2_000_000_000)) })},
		"another scheduler": {says: "schedulerNames", change: eachWeb(func(p *corev1.Pod) { p.Spec.SchedulerName = "default-scheduler" })},
		"devices":           {says: "resourceClaims", change: eachWeb(withClaim)},
		"devices, directly": {migration: "defaultJobMode: EvictDirectly", says: "resourceClaims", change: eachWeb(withClaim)},
		"devices, failed": {policy: "RemoveFailedPods {}", want: []string{"web-middle>"}, change: func(c *fixture.Cluster) {
			withClaim(c.Pods["web-middle"])
			c.Pods["web-middle"].Status = corev1.PodStatus{Phase: corev1.PodFailed}
		}},
		"priority":     {migration: "priorityThreshold: {value: 0}", says: "priorityThreshold"},
		"namespace":    {migration: "namespaces: {exclude: [default]}", says: "namespaces", change: eachWeb(func(p *corev1.Pod) { p.Annotations[extension.AnnotationEvict] = "" })},
		"pod selector": {policy: "LowNodeLoad {" + thresholds + ", podSelectors: [{selector: {matchLabels: {app: db}}}]}", says: "podSelectors"},

		"inside a window":  {settings: `timeWindows: [{days: [Wed], start: "20:30", end: "06:00", timeZone: Asia/Tokyo}]`, want: middle},
		"outside a window": {settings: `timeWindows: [{days: [Wed], start: "20:30", end: "06:00"}]`, says: "outside its time windows"},

		"lifetime": {policy: "PodLifeTime {maxPodLifeTimeSeconds: 3600}", want: middle,
			change: func(c *fixture.Cluster) { c.Pods["web-middle"].CreationTimestamp.Time = c.Now.Add(-3601 * time.Second) }},
		"lifetime makes no node hot": {policy: "PodLifeTime {maxPodLifeTimeSeconds: 1, labelSelector: {matchLabels: {app: db}}}", says: "no node can take it"},
		"lifetime in a state":        {policy: "PodLifeTime {maxPodLifeTimeSeconds: 1, states: [CrashLoopBackOff]}", want: middle, change: crashing},
		"restarts":                   {policy: "RemovePodsHavingTooManyRestarts {podRestartThreshold: 7}", want: middle, change: crashing},
		"too few restarts":           {policy: "RemovePodsHavingTooManyRestarts {podRestartThreshold: 8}", change: crashing},
		"failed": {policy: "RemoveFailedPods {reasons: [Evicted]}", want: []string{"web-middle>"}, change: func(c *fixture.Cluster) {
			c.Pods["web-middle"].Status = corev1.PodStatus{Phase: corev1.PodFailed, Reason: "Evicted"}
			c.Pods["web-large"].Status = corev1.PodStatus{Phase: corev1.PodFailed, Reason: "Other"}
		}},
		"taints": {policy: "RemovePodsViolatingNodeTaints {excludedTaints: [old=x]}", want: middle, says: "taint new", change: func(c *fixture.Cluster) {
			c.Nodes["a"].Spec.Taints = []corev1.Taint{{Key: "old", Value: "x", Effect: "NoSchedule"}, {Key: "new", Effect: "NoSchedule"}}
			eachWeb(func(p *corev1.Pod) { p.Spec.Tolerations = []corev1.Toleration{{Key: "new", Operator: "Exists"}} })(c)
			c.Pods["web-middle"].Spec.Tolerations = nil
		}},
		"affinity": {policy: "RemovePodsViolatingNodeAffinity {}", want: middle,
			change: func(c *fixture.Cluster) { c.Pods["web-middle"].Spec.NodeSelector = c.Nodes["b"].Labels }},
	} {
		t.Run(name, func(t *testing.T) {
			c := example()
			if test.change != nil {
				test.change(c)
			}
			if test.policy == "" {
				test.policy = balance
			}
			if !strings.Contains(test.migration, "Replicas") && !strings.Contains(test.migration, "PerWorkload") {
				test.migration = unlimited + ", " + test.migration
			}
			p, _ := plan.Make(fixture.Config(test.settings, test.policy, "MigrationController {"+test.migration+"}"), c.Snapshot(), nil)
			if !slices.Equal(moves(p), test.want) || !strings.Contains(text(p), test.says) {
				t.Errorf("want %v and %q, got:\n%s", test.want, test.says, text(p))
			}
		})
	}
}

func withEmptyDir(pod *corev1.Pod) {
	pod.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
}

func withClaim(pod *corev1.Pod) { pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu"}} }

func crashing(c *fixture.Cluster) {
	c.Pods["web-middle"].Status.ContainerStatuses = []corev1.ContainerStatus{
		{RestartCount: 7, State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}}}
}

func TestTextShowsTheLoadBeforeAndAfter(t *testing.T) {
	p, _ := plan.Make(fixture.Config("", balance), example().Snapshot(), nil)
	const want = `POD                 FROM  TO  POLICY       REASON
default/web-middle  a     b   LowNodeLoad  the node's cpu is 80%, above 60%; the pod uses 2500m and 100Mi

NODE  CPU         MEMORY    HOT
a     80% -> 55%  3% -> 2%  yes -> no
b     20% -> 45%  1% -> 2%  no -> no

Moves: 1. Hot nodes: 1 before, 0 after. Nothing was changed.
`
	if diff := cmp.Diff(want, text(p)); diff != "" {
		t.Error(diff)
	}
}

func TestAJobEndsWithItsWindow(t *testing.T) {
	p, _ := plan.Make(fixture.Config(`timeWindows: [{start: "09:00", end: "12:02"}]`, balance), example().Snapshot(), nil)
	if len(p.Moves) != 1 || p.Moves[0].TTL != 2*time.Minute {
		t.Errorf("got %+v, want one move with a TTL of 2m", p.Moves)
	}
}

func TestHeatMustBeSustained(t *testing.T) {
	// A letter is a round: a new Hot or Calm report, the Same report again, or a hot one after a Gap. Capitals move a pod.
	for rounds, interval := range map[string]string{"hhH": "20s", "hssshsH": "20s", "hhchhH": "20s", "hhHcH": "20s", "hhHcchhH": "20s", "hhghH": "20s", "ggG": "6m"} {
		settings := fixture.Config("deschedulingInterval: "+interval, "LowNodeLoad {anomalyCondition: {consecutiveAbnormalities: 3, consecutiveNormalities: 2}, "+thresholds+"}")
		memory, now, got := &plan.History{}, example().Now, ""
		for _, round := range strings.Split(strings.ToLower(rounds), "") {
			c := example()
			now = now.Add(map[string]time.Duration{"h": 20 * time.Second, "c": 20 * time.Second, "g": 6 * time.Minute}[round])
			c.Now, c.Metrics["a"].Status.UpdateTime.Time, c.Metrics["b"].Status.UpdateTime.Time = now, now, now
			if round == "c" {
				delete(c.Pods, "web-large")
			}
			var p *plan.Plan
			p, memory = plan.Make(settings, c.Snapshot(), memory)
			if len(p.Moves) > 0 {
				round = strings.ToUpper(round)
			}
			got += round
		}
		if got != rounds {
			t.Errorf("got %s, want %s", got, rounds)
		}
	}
}

func TestAnAntagonistMovesWhenCaughtAgain(t *testing.T) {
	c := fixture.New("a", "b", "c")
	c.Add("db-1", "a", 100, 0)
	c.Add("db-2", "b", 0, 0)
	c.Add("noisy-1", "a", 1000, 0)
	c.Add("noisy-2", "c", 3000, 0)
	interfering := func(name string) slo.InterferingPod {
		return slo.InterferingPod{Namespace: "default", Name: name, Workload: extension.WorkloadOf(c.Pods[name])}
	}
	c.Metrics["a"].Status.Interference = []slo.Interference{{Victim: interfering("db-1"), Antagonist: new(interfering("noisy-1")), Evidence: "it\x1b[2J rose"}}
	settings, memory := fixture.Config("", "RemoveAntagonists {}"), &plan.History{}
	round := func(caught time.Duration, want ...string) {
		t.Helper()
		c.Metrics["a"].Status.Interference[0].LastSeen.Time = c.Now.Add(-caught)
		var p *plan.Plan
		p, memory = plan.Make(settings, c.Snapshot(), memory)
		if !slices.Equal(moves(p), want) || strings.Contains(text(p), "\x1b") {
			t.Errorf("caught %v ago: want %v, got:\n%s", caught, want, text(p))
		}
	}
	round(10 * time.Minute)
	round(10 * time.Minute)
	round(time.Minute, "noisy-1>c") // b is emptier, but has a pod of the victim's workload
	delete(c.Pods, "db-1")
	round(time.Second)
}
