package kueue

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	config "headroom.dev/headroom/apis/config/v1alpha1"
	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/testenv"
)

func amount(cores, gib int64) extension.Amount {
	return extension.Amount{MilliCPU: cores * 1000, Memory: gib << 30}
}

func isLent(flavor string) bool { return flavor == "lent" }

func TestLentQuotas(t *testing.T) {
	const lends = `"state": "Lending", "lendable": {"kubernetes.io/batch-cpu": "10k", "kubernetes.io/batch-memory": "20Gi"}`
	const tainted = "taints: [{key: gpu, effect: NoSchedule}]"
	for _, test := range []struct {
		name, flavor, lending, spec, ready string
		requests                           nodeRequests
		want                               extension.Amount
	}{
		{name: "an empty node", lending: lends, want: amount(10, 20)},
		{name: "Kueue's own pods leave it as it is", lending: lends, requests: nodeRequests{amount(4, 4), amount(4, 4)}, want: amount(10, 20)},
		{name: "other batch comes off", lending: lends, requests: nodeRequests{amount(7, 6), amount(4, 4)}, want: amount(7, 18)},
		{name: "lending has shrunk below what runs", lending: lends, requests: nodeRequests{amount(12, 4), amount(12, 4)}, want: amount(12, 4)},
		{name: "CPU without memory is no room", lending: lends, requests: nodeRequests{all: amount(1, 20)}},
		{name: "stale metrics", lending: `"state": "Degraded"`, requests: nodeRequests{amount(4, 4), amount(4, 4)}, want: amount(4, 4)},
		{name: "evicting", lending: lends + `, "evicting": "BEMemoryEvict"`},
		{name: "an unreadable annotation", lending: "x"},
		{name: "not ready", lending: lends, ready: "Unknown"},
		{name: "cordoned", lending: lends, spec: "unschedulable: true"},
		{name: "tainted", lending: lends, spec: tainted},
		{name: "a taint of the flavor's", flavor: "nodeTaints: [{key: gpu, effect: NoSchedule}]", lending: lends, spec: tainted, want: amount(10, 20)},
		{name: "a taint that it tolerates", flavor: "tolerations: [{key: gpu, operator: Exists}]", lending: lends, spec: tainted, want: amount(10, 20)},
		{name: "other labels", flavor: "nodeLabels: {arch: arm64}", lending: lends},
	} {
		t.Run(test.name, func(t *testing.T) {
			if test.ready == "" {
				test.ready = "True"
			}
			node := testenv.Decode[corev1.Node](t, fmt.Sprintf(`{metadata: {annotations: {headroom.dev/lending: '{%s}'}}, spec: {%s},
 status: {conditions: [{type: Ready, status: "%s"}]}}`, test.lending, test.spec, test.ready))
			flavors := []*resourceFlavor{
				testenv.Decode[resourceFlavor](t, "{metadata: {name: first}, spec: {"+test.flavor+"}}"),
				testenv.Decode[resourceFlavor](t, "{metadata: {name: overlapping}, spec: {"+test.flavor+"}}"),
			}
			got := lentQuotas(flavors, []corev1.Node{*node}, func(string) nodeRequests { return test.requests })
			if diff := cmp.Diff(quotas{"first": test.want, "overlapping": {}}, got.spec().quotas()); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestWorthWriting(t *testing.T) {
	for _, test := range []struct {
		name   string
		wanted quotas
		since  time.Duration
		want   bool
	}{
		{"no change", quotas{"lent": amount(1000, 1000)}, time.Hour, false},
		{"a small change waits", quotas{"lent": amount(995, 1005)}, time.Second, false},
		{"but not for long", quotas{"lent": amount(995, 1005)}, time.Minute, true},
		{"less CPU", quotas{"lent": amount(980, 1000)}, time.Second, true},
		{"more memory", quotas{"lent": amount(1000, 1020)}, time.Second, true},
		{"the flavor is no longer lent", quotas{}, time.Second, true},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got := worthWriting(quotas{"lent": amount(1000, 1000)}, test.wanted, test.since); got != test.want {
				t.Errorf("got %v", got)
			}
		})
	}
}

func TestReadyLabelsOnlyThePodSetsOnALentFlavor(t *testing.T) {
	const status = "status: {admission: {podSetAssignments: [{name: driver, flavors: {cpu: ordinary}}, {name: workers, flavors: {cpu: lent}}]}}"
	want := []podSetUpdate{{"workers", map[string]string{"headroom.dev/lent": "batch"}, map[string]string{"headroom.dev/kueue-workload": "w"}}}
	if diff := cmp.Diff(want, answerTo(testenv.Decode[workload](t, "metadata: {name: w}\n"+status), isLent).PodSetUpdates); diff != "" {
		t.Error(diff)
	}
}

func TestPodsThatExistAlreadyGetNoLentFlavor(t *testing.T) {
	for _, test := range []struct {
		owner, flavor string
		want          state
	}{
		{"Pod", "lent", stateRejected},
		{"StatefulSet", "lent", stateRejected},
		{"Pod", "ordinary", stateReady},
		{"Job", "lent", stateReady},
	} {
		t.Run(test.owner+" on "+test.flavor, func(t *testing.T) {
			w := testenv.Decode[workload](t, "metadata: {ownerReferences: [{kind: "+test.owner+"}]}\n"+
				"status: {admission: {podSetAssignments: [{name: main, flavors: {cpu: "+test.flavor+"}}]}}")
			if got := answerTo(w, isLent).State; got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
	}
}

func TestIsStuck(t *testing.T) {
	const refused = `status: {conditions: [{type: PodScheduled, status: "False"}]}`
	profiles := []*config.ClusterColocationProfile{testenv.Decode[config.ClusterColocationProfile](t, "{metadata: {name: p}, spec: {fallbackAfterSeconds: 60}}")}
	for _, test := range []struct {
		name   string
		pods   []string
		waited time.Duration
		want   bool
	}{
		{"refused for long enough", []string{refused}, time.Minute, true},
		{"not yet", []string{refused}, 59 * time.Second, false},
		{"its profile is gone", []string{refused + "\nmetadata: {annotations: {headroom.dev/profiles: gone}}"}, 5 * time.Minute, true},
		{"no scheduler has tried it", []string{""}, time.Hour, false},
		{"another pod runs", []string{refused, "spec: {nodeName: a}"}, time.Hour, false},
		{"another pod's room is being cleared", []string{refused, "status: {nominatedNodeName: a}"}, time.Hour, false},
		{"another pod has ended", []string{refused, "spec: {nodeName: a}\nstatus: {phase: Succeeded}"}, time.Hour, true},
		{"no pods", nil, time.Hour, false},
	} {
		t.Run(test.name, func(t *testing.T) {
			now := time.Now()
			var pods []*corev1.Pod
			for _, text := range test.pods {
				pod := testenv.Decode[corev1.Pod](t, text)
				if pod.Annotations == nil {
					pod.Annotations = map[string]string{extension.AnnotationProfiles: "p"}
				}
				pod.CreationTimestamp = metav1.NewTime(now.Add(-test.waited))
				pods = append(pods, pod)
			}
			if got := isStuck(pods, profiles, now); got != test.want {
				t.Errorf("got %v", got)
			}
		})
	}
}

func TestIsUntranslated(t *testing.T) {
	const (
		ordinary   = "spec: {containers: [{resources: {requests: {memory: 1Gi}}}], "
		translated = "spec: {containers: [{resources: {requests: {cpu: 0, kubernetes.io/batch-cpu: 1k}}}], "
	)
	for _, test := range []struct {
		name string
		pods []string
		want bool
	}{
		{"translated", []string{translated + "}"}, false},
		{"with an overhead", []string{translated + "overhead: {cpu: 50m}}"}, false},
		{"ordinary", []string{ordinary + "}"}, true},
		{"with pod-level requests", []string{"spec: {resources: {requests: {cpu: 1}}}"}, true},
		{"beside one that waits", []string{ordinary + "}", translated + "}"}, true},
		{"beside one that runs", []string{ordinary + "}", translated + "nodeName: a}"}, false},
		{"it runs itself", []string{ordinary + "nodeName: a}", translated + "nodeName: a}"}, true},
		{"it has ended", []string{ordinary + "}\nstatus: {phase: Failed}"}, false},
	} {
		t.Run(test.name, func(t *testing.T) {
			var pods []*corev1.Pod
			for _, text := range test.pods {
				pod := testenv.Decode[corev1.Pod](t, text)
				trimPod(pod)
				pods = append(pods, pod)
			}
			if got := isUntranslated(pods); got != test.want {
				t.Errorf("got %v", got)
			}
		})
	}
}

func TestExcludeLeavesRoomOnlyForSmallerWorkloads(t *testing.T) {
	holding := func(uid, cpu, conditions string) *workload {
		return testenv.Decode[workload](t, fmt.Sprintf(`{metadata: {uid: %s}, status: {conditions: [%s],
 admission: {podSetAssignments: [{flavors: {cpu: lent}, resourceUsage: {cpu: %s}}]}}}`, uid, conditions, cpu))
	}
	stuck := holding("stuck", "24", "")
	got := quotas{"lent": amount(40, 100)}
	got.exclude(map[types.UID]*requeue{stuck.UID: {usage: stuck.usage()}},
		[]*workload{stuck, holding("running", "5", ""), holding("finished", "9", `{type: Finished, status: "True"}`)})
	if diff := cmp.Diff(quotas{"lent": {MilliCPU: 28_999, Memory: 100 << 30}}, got); diff != "" {
		t.Error(diff)
	}
}

func TestAQueuesFault(t *testing.T) {
	const check = "admissionChecksStrategy: {admissionChecks: [{name: headroom, onFlavors: [%s]}]}, "
	const flavor = "resourceGroups: [{flavors: [{name: %s, resources: [{name: cpu, nominalQuota: %d}]}]}]"
	for _, test := range []struct{ name, spec, want string }{
		{"as the manual has it", fmt.Sprintf("cohortName: headroom, "+check+flavor, "lent", "lent", 0), ""},
		{"the check is on all flavors", fmt.Sprintf("cohortName: headroom, "+check+flavor, "", "lent", 0), ""},
		{"no lent flavor", fmt.Sprintf(flavor, "ordinary", 9), ""},
		{"no check", fmt.Sprintf("cohortName: headroom, "+flavor, "lent", 0), "onFlavors: [lent]"},
		{"the check is on another flavor", fmt.Sprintf("cohortName: headroom, "+check+flavor, "ordinary", "lent", 0), "onFlavors: [lent]"},
		{"no cohort", fmt.Sprintf(check+flavor, "lent", "lent", 0), "spec.cohortName"},
		{"a quota of its own", fmt.Sprintf("cohortName: headroom, "+check+flavor, "lent", "lent", 9), "nominalQuota"},
	} {
		t.Run(test.name, func(t *testing.T) {
			got := testenv.Decode[clusterQueue](t, "spec: {"+test.spec+"}").fault(isLent)
			if !strings.Contains(got, test.want) || (got == "") != (test.want == "") {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}
