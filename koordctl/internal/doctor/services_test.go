package doctor

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

func TestClassesInKoordinatorsRangesAreNamed(t *testing.T) {
	class := func(name string, value int32) schedulingv1.PriorityClass {
		return schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Value: value}
	}
	sound := []schedulingv1.PriorityClass{class("koord-prod", 9000), class("koord-batch", -5000), class("high", 100_000)}
	if check := priorityClassesCheck(sound); check.Status != OK {
		t.Errorf("got %+v", check)
	}
	check := priorityClassesCheck(append(sound, class("spark", 5500), class("koord-mid", 7000)))
	if check.Status != Warn || !strings.HasSuffix(check.Detail, "name no class: spark (5500), koord-mid (7000)") {
		t.Errorf("got %+v", check)
	}
}

func TestPodsThatCanCostAServiceItsPlaceAreNamed(t *testing.T) {
	const job = `spec: {priority: -5000, containers: [{name: c, resources: {requests: {kubernetes.io/batch-cpu: 400}}}]}`
	for _, test := range []struct{ name, pod, want string }{
		{"a sound one, with the limits of its cgroup", `{` + job + `, status: {resources: {limits: {cpu: 800m}}}}`, ""},
		{
			"read back from the runtime",
			`{` + job + `, status: {containerStatuses: [{name: c, resources: {requests: {cpu: 400m}, limits: {memory: 64Mi}}}]}}`,
			"its status has requests.cpu 400m, its status has limits.memory 64Mi",
		},
		{"read back from its cgroup", `{` + job + `, status: {resources: {requests: {cpu: 3m}}}}`, "its status has requests.cpu 3m"},
		{"of the older priority", `{` + strings.Replace(job, "-5000", "5000", 1) + `}`, "has priority 5000"},
		{"one that has ended", `{` + strings.Replace(job, "-5000", "5000", 1) + `, status: {phase: Succeeded}}`, ""},
		{"a service", `{spec: {priority: 5000, containers: [{name: c}]}}`, ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			var pod corev1.Pod
			if err := yaml.UnmarshalStrict([]byte(test.pod), &pod); err != nil {
				t.Fatal(err)
			}
			if check := lentPodsCheck([]corev1.Pod{pod}); (check.Status == OK) != (test.want == "") ||
				!strings.HasSuffix(check.Detail, test.want) {
				t.Errorf("got %+v", check)
			}
		})
	}
}
