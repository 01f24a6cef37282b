package observe

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
	inspect "headroom.dev/headroom/apis/inspect/v1alpha1"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/internal/testenv"
)

// expectLines compares with runs of spaces made one.
func expectLines(t *testing.T, r report, lines ...string) {
	t.Helper()
	var out strings.Builder
	if err := writePage(&out, r); err != nil {
		t.Fatal(err)
	}
	got := regexp.MustCompile(` +`).ReplaceAllString(out.String(), " ")
	for _, line := range lines {
		if !strings.Contains(got, line) {
			t.Errorf("no %q in:\n%s", line, &out)
		}
	}
}

func TestTopTellsUnmeasuredFromZero(t *testing.T) {
	objects := &nodeObjects{
		node: testenv.Decode[corev1.Node](t, `{metadata: {name: a}, status: {allocatable: {cpu: 8, memory: 16Gi, kubernetes.io/batch-cpu: 3k}}}`),
		pods: *testenv.Decode[[]corev1.Pod](t, `[
			{metadata: {namespace: x, name: new}, spec: {containers: [{name: c, resources: {requests: {kubernetes.io/batch-cpu: 500}}}]}},
			{metadata: {namespace: x, name: web}, spec: {containers: [{name: c, resources: {requests: {cpu: 2, memory: 1Gi}}}]}},
			{metadata: {namespace: x, name: done}, spec: {containers: [{name: c, resources: {requests: {cpu: 4}}}]}, status: {phase: Succeeded}}]`),
	}
	expectLines(t, topOf(objects, true), "a Disabled 8.00/16.00Gi 2.00/1.00Gi - 3.00/0Mi 0.50/0Mi - -/-/- - -\n")
	objects.metric = testenv.Decode[slo.NodeMetric](t, `{status: {updateTime: "2026-01-01T00:00:00Z",
		nodeMetric: {nodeUsage: {resources: {cpu: 1500m, memory: 2Gi}}, pressure: {cpu: 12.5, io: 0}, memory: {cold: 300Mi}},
		podsMetric: [{namespace: x, name: web, podUsage: {resources: {cpu: 0, memory: 10Mi}}, throttled: 4}]}}`)
	expectLines(t, topOf(objects, true), "1.50/2.00Gi 3.00/0Mi 0.50/0Mi 0.00/0Mi 12.5/-/0.0 300Mi",
		"x/web LS koord-prod 2.00/1.00Gi 0.00/0Mi 0.00/10Mi 4.0 -/-/- -\nx/new BE koord-batch 0.00/0Mi 0.50/0Mi - - -/-/- -\n")
}

func TestANodesRarerTermsAreShown(t *testing.T) {
	expectLines(t, &NodeExplanation{Published: testenv.Decode[extension.Lending](t, `{state: Lending, lendable: {kubernetes.io/batch-cpu: 29k},
		cpu: {capacity: 100000, cap: 20000, ratio: 1.5, thirdParty: 1000}, memory: {}}`)},
		"at most 20.00 - ", "x ratio 1.5 - ", "- third parties 1.00 0Mi", "= batch 29.00 0Mi")
}

func TestAllocatableBeyondWhatIsSparedIsAccountedFor(t *testing.T) {
	for annotations, want := range map[string]string{
		``: "Pods are still placed by it",
		`headroom.dev/lending: '{"state": "Lending", "lendable": {"kubernetes.io/batch-cpu": "1k"}}'`: "No new pod takes their place",
		`headroom.dev/lending: '{"state": "Lending", "lendable": {"kubernetes.io/batch-cpu": "3k"}}'`: "[]",
	} {
		node := testenv.Decode[corev1.Node](t, `{metadata: {annotations: {`+annotations+`}}, status: {allocatable: {kubernetes.io/batch-cpu: 3k}}}`)
		if got := fmt.Sprint(excessOf(node)); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", annotations, got, want)
		}
	}
}

func TestTheLatestEventsAreShownOnceEach(t *testing.T) {
	var events []Event
	for message := range strings.FieldsSeq("a b c d e f c c") {
		events = withLatest(events, Event{Message: message})
	}
	var got string
	for _, event := range events {
		got += event.Message
	}
	if got != "bdefc" {
		t.Errorf("got %s", got)
	}
}

func TestAValueThatIsNotInForceStandsOut(t *testing.T) {
	expectLines(t, &PodExplanation{PodReport: *testenv.Decode[inspect.PodReport](t, `{cgroup: /p, values: [
		{cgroup: /p, control: memory.high, kernel: "9223372036854771712", wanted: "4096", feature: F, error: busy}]}`)},
		"pod memory.high max - F NOT IN FORCE, wants 4096: busy")
}

func TestTheWeightThatIsKeptWithCPUIdleIsNamed(t *testing.T) {
	expectLines(t, &PodExplanation{PodReport: *testenv.Decode[inspect.PodReport](t, `{cgroup: /p, values: [
		{cgroup: /p, control: cpu.idle, kernel: "1", before: "0 2", inForce: true},
		{cgroup: /p, control: cpu.idle, kernel: "1", wanted: "0 100", error: busy},
		{cgroup: /p, control: cpu.quota, kernel: "5000 100000", inForce: true}]}`)},
		"pod cpu.idle 1 0 (weight 2)", "wants 0 (weight 100): busy", "cpu.quota 5000 100000")
	expectLines(t, &Audit{AuditReport: *testenv.Decode[inspect.AuditReport](t, `records: [{control: cpu.idle, from: "0 2", to: "1"}]`)},
		"cpu.idle 0 (weight 2) -> 1")
}

func TestOthersTextCannotMoveTheCursor(t *testing.T) {
	expectLines(t, &PodExplanation{Events: []Event{{Reason: "R", Message: "a\x1b[2Jb\nc\td"}}}, "R a [2Jb c d\n")
}

func TestWhyAPodIsPending(t *testing.T) {
	for pod, want := range map[string]string{
		`{spec: {schedulingGates: [{name: g}]}, status: {conditions: [{type: PodScheduled}]}}`:                          "The scheduling gate g.",
		`{spec: {schedulerName: s}, status: {nominatedNodeName: a, conditions: [{type: PodScheduled, message: full}]}}`: "s says: full It waits for room to be made on a.",
		`{spec: {nodeName: a}}`: "The kubelet of a has not started it yet.",
	} {
		if got := strings.Join(reportedReasons(testenv.Decode[corev1.Pod](t, pod)), " "); got != want {
			t.Errorf("%s: got %q, want %q", pod, got, want)
		}
	}
	s := newSupply(testenv.Decode[corev1.Pod](t, `{spec: {containers: [{name: c, resources: {requests: {kubernetes.io/mid-cpu: 2k}}}]}}`))
	for _, lending := range []string{
		`{"state": "Lending", "lendable": {"kubernetes.io/mid-cpu": "2k"}}`,
		`{"state": "Lending", "lendable": {"kubernetes.io/batch-cpu": "9k"}}`,
		`{"state": "Degraded", "reason": "stale"}`,
	} {
		s.add(testenv.Decode[corev1.Node](t, `{metadata: {name: a, annotations: {headroom.dev/lending: '`+lending+`'}}}`))
	}
	expectLines(t, &PodExplanation{PendingReasons: s.describe()},
		"2.00/0Mi of koord-mid resources. Nodes lending: 2; degraded: 1;", "pods hold: 1.", "a: stale")
}
