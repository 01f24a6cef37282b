package interference

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/schedplugins/internal/fixture"
)

func podOf(kind, name string) slo.InterferingPod {
	return slo.InterferingPod{Namespace: "default", Name: name + "-old", Workload: extension.Workload{Kind: kind, Name: name}}
}

func incident(at time.Time) *Report {
	metric := fixture.Report("n", at, "cpu=1")
	metric.Status.Interference = []slo.Interference{{Victim: podOf("Deployment", "web"),
		Antagonist: new(podOf("CronJob", "crunch")), LastSeen: metav1.NewTime(at)}}
	return ReadReport(metric)
}

func TestPressed(t *testing.T) {
	now, settings := time.Unix(1e9, 0), NewSettings()
	waiting := func(qos string, detail slo.Detail) *Report {
		pod := fixture.PodUsage("web", "cpu=1")
		pod.QoS, pod.Detail = qos, detail
		return ReadReport(fixture.Report("n", now, "cpu=1", pod))
	}
	cpu := &slo.Pressure{CPU: new(30.0)}
	for _, test := range []struct {
		name   string
		report *Report
		after  time.Duration
		want   string
	}{
		{"a service waits for CPU",
			waiting("LS", slo.Detail{Pressure: cpu}), 0, "default/web waits for CPU 30 percent of the time and the threshold is 25"},
		{"for memory", waiting("LSE", slo.Detail{Pressure: &slo.Pressure{Memory: new(11.0)}}), 0, "waits for memory"},
		{"because of its own limit", waiting("LS", slo.Detail{Pressure: cpu, Throttled: new(40.0)}), 0, ""},
		{"batch may wait", waiting("BE", slo.Detail{Pressure: cpu}), 0, ""},
		{"a stale report says nothing", waiting("LS", slo.Detail{Pressure: cpu}), time.Hour, ""},
		{"a recent victim", incident(now), time.Minute, "default/web-old was slowed"},
		{"no report", nil, 0, ""},
	} {
		if got := settings.UnderPressure(test.report, now.Add(test.after)); (got == nil) != (test.want == "") ||
			got != nil && !strings.Contains(got.String(), test.want) {
			t.Errorf("%s: got %v, want %q", test.name, got, test.want)
		}
	}
}

func TestAntagonistsAndVictimsKeepApart(t *testing.T) {
	now, settings := time.Unix(1e9, 0), NewSettings()
	owned := func(requests, kind, owner string) *corev1.Pod {
		pod := fixture.Pod("p", requests)
		pod.Labels["pod-template-hash"] = "abc"
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: kind, Name: owner, Controller: new(true)}}
		return pod
	}
	web, other := owned("cpu=1", "ReplicaSet", "web-abc"), owned("cpu=1", "ReplicaSet", "other-abc")
	batch, prod := owned("kubernetes.io/batch-cpu=1", "Job", "crunch-29000001"), owned("cpu=1", "Job", "crunch-29000002")
	history := History{}.With(incident(now), now)
	with := func(pod *corev1.Pod) []*corev1.Pod { return []*corev1.Pod{pod} }

	avoidance := settings.AvoidanceFor(batch, history, now)
	if !avoidance.MustAvoidSensitive() || avoidance.Conflict(slices.Values(with(web))) == nil ||
		avoidance.Conflict(slices.Values(with(other))) != nil {
		t.Error("the next run of a CronJob must be barred from its victim's replicas, and only from those")
	}
	if avoidance := settings.AvoidanceFor(prod, history, now); avoidance.MustAvoidSensitive() ||
		avoidance.Score(slices.Values(with(web))) >= avoidance.Score(slices.Values(with(other))) {
		t.Error("a prod antagonist must be steered away, not barred")
	}
	avoidance = settings.AvoidanceFor(web, history, now)
	if avoidance.Score(slices.Values(with(batch))) >= avoidance.Score(slices.Values(with(other))) {
		t.Error("a victim must be steered away from an antagonist")
	}
	if later := now.Add(7 * time.Hour); settings.AvoidanceFor(batch, history, later).Antagonist ||
		settings.AvoidanceFor(web, history, later).Sensitive {
		t.Error("an antagonist must be forgotten in time")
	}
}

func TestKnownIsBounded(t *testing.T) {
	now, full := time.Unix(1e9, 0), map[Workload]time.Time{}
	for i := range maxWorkloads {
		full[Workload{Namespace: fmt.Sprint(i)}] = now
	}
	if history := (History{slowed: full}).With(incident(now), now); len(history.slowed) > maxWorkloads || len(full) != maxWorkloads {
		t.Errorf("%d workloads are known, and the earlier value has %d", len(history.slowed), len(full))
	}
}

func TestCheckOfZeroSeconds(t *testing.T) {
	for _, test := range []struct {
		name string
		zero func(*Settings)
		want string
	}{
		{"no cooldown", func(s *Settings) { s.VictimCooldownSeconds = 0 }, "<nil>"},
		{"no history", func(s *Settings) { s.HistorySeconds = 0 }, "<nil>"},
		{"every report expired", func(s *Settings) { s.NodeMetricExpirationSeconds = 0 },
			"nodeMetricExpirationSeconds: 0 is not from 1 to 604800"},
	} {
		t.Run(test.name, func(t *testing.T) {
			settings := NewSettings()
			test.zero(&settings)
			if got := fmt.Sprint(settings.Check()); got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
	}
}
