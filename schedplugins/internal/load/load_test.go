package load

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"headroom.dev/headroom/apis/extension"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/schedplugins/internal/fixture"
)

// scene is a node of 16 CPUs and 64 GiB that uses 8 and 30, of which a pod bound just now uses 500m and 1 GiB.
type scene struct {
	now      time.Time
	node     *corev1.Node
	metric   *slo.NodeMetric
	pods     []*corev1.Pod
	incoming *corev1.Pod
}

func (s *scene) bind(pod *corev1.Pod, age time.Duration, usage string) {
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionTrue,
		LastTransitionTime: metav1.NewTime(s.now.Add(-age))}}
	s.pods = append(s.pods, pod)
	if usage != "" {
		s.metric.Status.PodsMetric = append(s.metric.Status.PodsMetric, fixture.PodUsage(pod.Name, usage))
	}
}

func (s *scene) fillWithBatch() {
	s.bind(fixture.Pod("job", "kubernetes.io/batch-cpu=7000"), time.Hour, "cpu=7 memory=30Gi")
	s.metric.Status.NodeMetric.NodeUsage = fixture.Usage("cpu=15 memory=60Gi")
}

func (s *scene) ask(requests string) { s.incoming = fixture.Pod("incoming", requests) }

func (s *scene) age(by time.Duration) {
	s.pods[0].Status.Conditions[0].LastTransitionTime.Time = s.now.Add(-by)
}

func (s *scene) windows() {
	p95 := func(length time.Duration, usage string) slo.AggregatedUsage {
		return slo.AggregatedUsage{Duration: metav1.Duration{Duration: length},
			Usage: map[slo.AggregationType]slo.ResourceMap{slo.P95: fixture.Usage(usage)}}
	}
	s.metric.Status.NodeMetric.AggregatedNodeUsages = []slo.AggregatedUsage{p95(5*time.Minute, "cpu=9"),
		p95(10*time.Minute, "cpu=12"), p95(30*time.Minute, "")}
}

func (s *scene) traffic(bytes, speed string) {
	s.metric.Status.NodeMetric.Network = &slo.NetworkUsage{Transmit: resource.MustParse(bytes), Speed: new(resource.MustParse(speed))}
}

func TestFilterAndScore(t *testing.T) {
	const p95 = "aggregated: {usageThresholds: {cpu: 60}, usageAggregationType: p95"
	for _, test := range []struct {
		name, args string
		change     func(*scene)
		refusal    string
		score      int64
	}{
		{name: "a new pod counts by its estimate", score: 42},
		{name: "over the threshold", change: func(s *scene) { s.ask("cpu=2 memory=2Gi") },
			refusal: "cpu usage would be 68 percent (10900m of 16000m with 1700m for this pod) and the threshold is 65"},
		{name: "an old pod counts as measured", change: func(s *scene) { s.age(time.Hour) }, score: 47},
		{name: "unless told to wait", args: "estimatedSecondsAfterPodScheduled: 7200",
			change: func(s *scene) { s.age(time.Hour) }, score: 42},
		{name: "or the pod says so", args: "allowCustomizeEstimation: true", score: 42, change: func(s *scene) {
			s.age(time.Hour)
			s.pods[0].Annotations = map[string]string{extension.AnnotationEstimatedSecondsAfterScheduled: "7200"}
		}},
		{name: "an unreported pod counts in full",
			change: func(s *scene) { s.bind(fixture.Pod("dark", "cpu=1"), time.Hour, "") }, refusal: "10900m"},
		{name: "a limit beats a request",
			change: func(s *scene) { s.incoming.Spec.Containers[0].Resources.Limits = fixture.Resources("cpu=4") }, refusal: "with 3400m"},
		{name: "batch resources are read", change: func(s *scene) { s.ask("kubernetes.io/batch-cpu=2000") }, refusal: "with 1700m"},
		{name: "a pod without requests is not free", args: "usageThresholds: {cpu: 50}",
			change: func(s *scene) { s.ask("") }, refusal: "with 250m"},
		{name: "a departed pod takes its use along", score: 55, change: func(s *scene) {
			s.metric.Status.PodsMetric = append(s.metric.Status.PodsMetric, fixture.PodUsage("gone", "cpu=4"))
		}},
		{name: "the pods' sum beats a lagging mean",
			change: func(s *scene) { s.bind(fixture.Pod("young", "cpu=1"), 2*time.Minute, "cpu=10") }, refusal: "12550m"},
		{name: "memory", args: "usageThresholds: {memory: 50}", refusal: "memory usage would be 52 percent"},
		{name: "a node's own thresholds", change: func(s *scene) {
			s.node.Annotations[extension.AnnotationUsageThresholds] = `{"usageThresholds":{"cpu":62}}`
		}, refusal: "threshold is 62"},
		{name: "broken ones leave the scheduler's", args: "usageThresholds: {cpu: 50}", refusal: "threshold is 50",
			change: func(s *scene) {
				s.node.Annotations[extension.AnnotationUsageThresholds] = `{"usageThresholds":{"cpu":620}}`
			}},
		{name: "capacity is before amplification",
			change: func(s *scene) { s.node.Annotations[extension.AnnotationRawAllocatable] = `{"cpu":"12"}` }, refusal: "of 12000m"},
		{name: "a prod pod is judged by prod use",
			args:   "{prodUsageThresholds: {cpu: 30}, scoreAccordingProdUsage: true}",
			change: func(s *scene) { s.ask("cpu=2 memory=2Gi") }, score: 85},
		{name: "with the system's if asked", args: "{prodUsageThresholds: {cpu: 30}, prodUsageIncludeSys: true}",
			refusal: "prod cpu usage would be 35 percent",
			change:  func(s *scene) { s.metric.Status.NodeMetric.SystemUsage = fixture.Usage("cpu=3") }},
		{name: "a batch pod never is", args: "prodUsageThresholds: {cpu: 30}",
			change: func(s *scene) { s.ask("kubernetes.io/batch-cpu=2000") }, refusal: "threshold is 65"},
		{name: "the longest filled window", args: p95 + "}", change: (*scene).windows, refusal: "p95 cpu usage would be 88 percent"},
		{name: "a named window", args: p95 + ", usageAggregatedDuration: 5m}", change: (*scene).windows, refusal: "11050m"},
		{name: "a missing window means estimates",
			args: "aggregated: {scoreAggregationType: p95, scoreAggregatedDuration: 1h}", change: (*scene).windows, score: 88},
		{name: "no windows mean the mean", args: p95 + "}", refusal: "10050m"},
		{name: "the dominant resource", args: "{resourceWeights: {cpu: 1, memory: 1}, dominantResourceWeight: 2}", score: 39},
		{name: "a busy disk", change: func(s *scene) { s.metric.Status.NodeMetric.Disk = &slo.DiskUsage{Busy: new(97.0)} }, refusal: "disk is 97 percent busy"},
		{name: "a less busy one lowers the score",
			change: func(s *scene) { s.metric.Status.NodeMetric.Disk = &slo.DiskUsage{Busy: new(95.0)} }, score: 38},
		{name: "a full link", change: func(s *scene) { s.traffic("1200M", "10G") }, refusal: "links are 96 percent full"},
		{name: "a stated bandwidth beats the link's", score: 43, change: func(s *scene) {
			s.traffic("1200M", "10G")
			s.node.Annotations[extension.AnnotationNetworkBandwidth] = "20G"
		}},
		{name: "an expired report", change: func(s *scene) { s.now = s.now.Add(180 * time.Second) }, refusal: "over 180 seconds old"},
		{name: "is not used even where allowed",
			args: "{enableScheduleWhenNodeMetricsExpired: true, " +
				"usageThresholds: {cpu: 1}}", change: func(s *scene) { s.now = s.now.Add(time.Hour) }},
		{name: "no report yet", change: func(s *scene) { s.metric.Status = slo.NodeMetricStatus{} }},
		{name: "no NodeMetric", change: func(s *scene) { s.metric = nil }},
		{name: "batch is no load to a service", score: 42, change: (*scene).fillWithBatch},
		{name: "nor is its use of the disk", score: 42, change: func(s *scene) {
			s.fillWithBatch()
			s.metric.Status.NodeMetric.Disk = &slo.DiskUsage{Busy: new(97.0)}
		}},
		{name: "nor batch that has ended, where the parts are reported", score: 42, change: func(s *scene) {
			s.metric.Status.NodeMetric.NodeUsage, s.metric.Status.NodeMetric.SystemUsage = fixture.Usage("cpu=15 memory=60Gi"), fixture.Usage("cpu=7500m memory=29Gi")
		}},
		{name: "nor YARN's tasks", score: 42, change: func(s *scene) {
			s.metric.Status.NodeMetric.NodeUsage = fixture.Usage("cpu=15 memory=60Gi")
			s.metric.Status.HostApplicationMetric = []slo.HostApplicationMetricInfo{{QoS: "BE", Usage: fixture.Usage("cpu=7 memory=30Gi")}}
		}},
		{name: "batch is load to batch", refusal: "cpu usage would be 102 percent", change: func(s *scene) {
			s.fillWithBatch()
			s.ask("kubernetes.io/batch-cpu=100")
		}},
		{name: "an absurd request", change: func(s *scene) { s.ask("cpu=9e18") }, refusal: "cpu usage exceed"},
	} {
		t.Run(test.name, func(t *testing.T) {
			settings := NewSettings()
			if err := yaml.UnmarshalStrict([]byte(test.args), &settings); err != nil || settings.Complete() != nil {
				t.Fatal(err, settings.Complete())
			}
			s := &scene{now: time.Unix(1e9, 0), node: &corev1.Node{}}
			s.node.Annotations, s.node.Status.Allocatable = map[string]string{}, fixture.Resources("cpu=16 memory=64Gi")
			s.metric = fixture.Report("n", s.now, "cpu=8 memory=30Gi")
			s.bind(fixture.Pod("new", "cpu=2 memory=4Gi"), 0, "cpu=500m memory=1Gi")
			s.ask("cpu=1 memory=2Gi")
			if test.change != nil {
				test.change(s)
			}

			read := func(pod *corev1.Pod) *Pod { p, _ := settings.ReadPod(pod); return &p }
			var pods []*Pod
			for _, pod := range s.pods {
				pods = append(pods, read(pod))
			}
			var report *Report
			if s.metric != nil {
				report = ReadReport(s.metric)
			}
			limits, _ := settings.ReadLimits(s.node)
			node := settings.NewNode(limits, report, slices.Values(pods))
			rejection := settings.Filter(&node, read(s.incoming), s.now.UnixNano())
			if (rejection != nil) != (test.refusal != "") || rejection != nil && !strings.Contains(rejection.String(), test.refusal) {
				t.Fatalf("refusal %v, want %q", rejection, test.refusal)
			}
			if score := settings.Score(&node, read(s.incoming), s.now.UnixNano()); rejection == nil && score != test.score {
				t.Errorf("score %d, want %d", score, test.score)
			}
		})
	}
}
