package profile

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"sigs.k8s.io/yaml"

	config "headroom.dev/headroom/apis/config/v1alpha1"
	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/testenv"
)

func admit(t *testing.T, pod *corev1.Pod, draw int, texts ...string) (warnings []string, err error) {
	t.Helper()
	var profiles []*config.ClusterColocationProfile
	for _, text := range texts {
		profiles = append(profiles, testenv.Decode[config.ClusterColocationProfile](t, text))
	}
	err = Apply(pod, profiles, worldOf(draw))
	return Convert(pod, nil), err
}

func worldOf(draw int) Dependencies {
	return Dependencies{
		Draw: func() int { return draw },
		PriorityClass: func(name string) (*schedulingv1.PriorityClass, error) {
			value, ok := map[string]int32{"koord-mid": -3000, "koord-batch": -5000, "koord-free": -7000, "spark": 5500}[name]
			if !ok {
				return nil, errors.New(name + " not found")
			}
			return &schedulingv1.PriorityClass{Value: value, PreemptionPolicy: new(corev1.PreemptNever)}, nil
		},
	}
}

const batch = `{metadata: {name: b}, spec: {qosClass: BE, priorityClassName: koord-batch}}`

func TestEveryFieldAppliesInOrderAndOnlyOnce(t *testing.T) {
	profiles := []string{`
metadata: {name: b}
spec:
  labels: {winner: b}
  annotations: {note: b}
  labelKeysMapping: {team: owner, absent: empty}
  annotationKeysMapping: {note: copy}
  labelSuffixes: {team: -batch, missing: -x}
  schedulerName: koord-scheduler
  qosClass: BE
  priorityClassName: koord-batch
  koordinatorPriority: 1000
  patch: {spec: {schedulerName: patched, containers: [{name: main, workingDir: /job}]}}`,
		`{metadata: {name: a}, spec: {labels: {winner: a, first: a}, qosClass: LS}}`}
	pod := testenv.Decode[corev1.Pod](t, `
metadata: {labels: {team: data}}
spec:
  overhead: {cpu: 100m}
  initContainers: [{name: init, resources: {limits: {memory: 1Gi}}}]
  containers:
    - name: main
      resources: {requests: {cpu: 500m}, limits: {cpu: 1500m, nvidia.com/gpu: 1}}
      env:
        - {name: THREADS, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
        - {name: HEAP, valueFrom: {resourceFieldRef: {containerName: init, resource: limits.memory, divisor: 1Mi}}}`)
	want := testenv.Decode[corev1.Pod](t, `
metadata:
  labels: {winner: b, first: a, team: data-batch, owner: data, empty: "", koordinator.sh/qosClass: BE, koordinator.sh/priority: "1000"}
  annotations:
    note: b
    copy: b
    headroom.dev/profiles: a,b
    headroom.dev/convert-resources: "true"
    node.koordinator.sh/extended-resource-spec: '{"containers":{"init":{"limits":{"kubernetes.io/batch-memory":"1Gi"},"requests":{"kubernetes.io/batch-memory":"1Gi"}},"main":{"limits":{"kubernetes.io/batch-cpu":"1500"},"requests":{"kubernetes.io/batch-cpu":"500"}}}}'
spec:
  schedulerName: patched
  priorityClassName: koord-batch
  priority: -5000
  preemptionPolicy: Never
  overhead: {cpu: 100m}
  initContainers: [{name: init, resources: {requests: {cpu: 0, memory: 0, kubernetes.io/batch-memory: 1Gi}, limits: {cpu: 0, memory: 0, kubernetes.io/batch-memory: 1Gi}}}]
  containers:
    - name: main
      workingDir: /job
      resources:
        requests: {cpu: 0, memory: 0, kubernetes.io/batch-cpu: 500, nvidia.com/gpu: 1}
        limits: {cpu: 0, memory: 0, kubernetes.io/batch-cpu: 1500, nvidia.com/gpu: 1}
      env: [{name: THREADS, value: "2"}, {name: HEAP, value: "1024"}]`)
	for pass := range 3 {
		if _, err := admit(t, pod, 0, profiles...); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, pod, cmpopts.EquateEmpty()); diff != "" {
			t.Fatalf("pass %d: %s", pass, diff)
		}
	}
}

func TestProbabilityIsExact(t *testing.T) {
	for written, want := range map[string]int{`0`: 0, `30`: 30, `"30%"`: 30, `100`: 100} {
		changed := 0
		for draw := range 100 {
			pod := &corev1.Pod{}
			if _, err := admit(t, pod, draw, `{metadata: {name: p}, spec: {qosClass: LS, probability: `+written+`}}`); err != nil {
				t.Fatal(err)
			}
			if len(pod.Labels)+len(pod.Annotations) > 0 {
				changed++
			}
		}
		if changed != want {
			t.Errorf("probability %s changed %d pods in 100", written, changed)
		}
	}
}

func TestWhichResourcesAPodEndsUpWith(t *testing.T) {
	const oneCore = `{spec: {containers: [{resources: {requests: {cpu: 1}}}]}}`
	for name, test := range map[string]struct {
		pod      string
		profiles []string
		want     string
	}{
		"mid":              {oneCore, []string{`{metadata: {name: m}, spec: {priorityClassName: koord-mid}}`}, "kubernetes.io/mid-cpu=1k"},
		"class in a patch": {oneCore, []string{`{metadata: {name: m}, spec: {patch: {spec: {priorityClassName: koord-mid}}}}`}, "kubernetes.io/mid-cpu=1k"},
		"free has none":    {oneCore, []string{`{metadata: {name: f}, spec: {priorityClassName: koord-free}}`}, "cpu=1"},
		"one profile says to skip": {oneCore,
			[]string{batch, `{metadata: {name: s, annotations: {config.koordinator.sh/skip-update-resources: ""}}}`}, "cpu=1"},
		"no profile": {`{spec: {priority: 5000, containers: [{resources: {requests: {cpu: 1}}}]}}`, nil, "cpu=1"},
		"a label cannot outrank the profile": {`{metadata: {labels: {koordinator.sh/priority-class: koord-prod}}, spec: {containers: [{resources: {requests: {cpu: 1}}}]}}`,
			[]string{batch}, "kubernetes.io/batch-cpu=1k"},
		"a lent resource beats a default": {`{spec: {containers: [{resources: {requests: {cpu: 1, kubernetes.io/batch-cpu: 7}}}]}}`,
			[]string{batch}, "kubernetes.io/batch-cpu=7"},
		"the older names": {`{spec: {containers: [{resources: {requests: {koordinator.sh/batch-cpu: 5k}}}]}}`, nil, "kubernetes.io/batch-cpu=5k"},
		"pod-level resources": {`{spec: {resources: {limits: {cpu: 2}}, containers: [{resources: {requests: {cpu: 1}}}]}}`,
			[]string{batch}, "kubernetes.io/batch-cpu=1k"},
	} {
		pod := testenv.Decode[corev1.Pod](t, test.pod)
		warnings, err := admit(t, pod, 0, test.profiles...)
		var got []string
		for name, quantity := range pod.Spec.Containers[0].Resources.Requests {
			if !quantity.IsZero() {
				got = append(got, fmt.Sprintf("%s=%s", name, &quantity))
			}
		}
		if len(warnings) > 0 {
			got = append(got, "warned")
		}
		if err != nil || strings.Join(got, " ") != test.want {
			t.Errorf("%s: got %v, %v; want %s", name, got, err, test.want)
		}
	}
}

func TestAnAuthorsOwnResourceAnnotationIsDropped(t *testing.T) {
	pod := testenv.Decode[corev1.Pod](t, `{metadata: {annotations: {node.koordinator.sh/extended-resource-spec: "{"}}}`)
	Convert(pod, nil)
	if pod.Annotations[extension.AnnotationExtendedResourceSpec] != "" {
		t.Errorf("got %v", pod.Annotations)
	}
}

func TestABadProfileIsNamedWithItsField(t *testing.T) {
	for spec, want := range map[string]string{
		`priorityClassName: nope`:                                     "p: priorityClassName: nope not found",
		`probability: "0.3"`:                                          "spec.probability",
		`labels: {a: "b c"}`:                                          "spec.labels",
		`labelSuffixes: {a: "-"}`:                                     "spec.labelSuffixes[a]",
		`labelKeysMapping: {a: "b c"}`:                                "spec.labelKeysMapping",
		`selector: {matchExpressions: [{key: a, operator: In}]}`:      "spec.selector.matchExpressions[0].values",
		`patch: {spec: {terminationGracePeriod: 3}}`:                  `unknown field "spec.terminationGracePeriod"`,
		`patch: [{op: add}]`:                                          "spec.patch",
		`annotations: {scheduling.koordinator.sh/resource-status: x}`: "may not write it",
	} {
		if _, err := admit(t, &corev1.Pod{}, 0, `{metadata: {name: p}, spec: {`+spec+`}}`); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", spec, err, want)
		}
	}
}

func TestAProfileThatCannotApplyToPlainPodsDrawsAWarning(t *testing.T) {
	for spec, want := range map[string]string{
		`qosClass: BE, priorityClassName: koord-batch`: "",
		`qosClass: LS, priorityClassName: koord-mid`:   "",
		`qosClass: LSE`:    "",
		`schedulerName: x`: "",
		`priorityClassName: koord-batch, selector: {matchLabels: {koordinator.sh/qosClass: BE}}`: "",
		`qosClass: BE`:                           "",
		`qosClass: BE, priorityClassName: spark`: "PriorityClass spark (5500) outranks services",
		`qosClass: LSR, probability: 1`:          "QoS LSR cannot go with priority class none",
		`priorityClassName: koord-batch`:         "must have QoS BE",
		`qosClass: BE, priorityClassName: batch`: "batch not found",
		`fallbackAfterSeconds: 60`:               "has no effect",
	} {
		profile := testenv.Decode[config.ClusterColocationProfile](t, `{metadata: {name: p}, spec: {namespaceSelector: {matchLabels: {a: b}}, `+spec+`}}`)
		got := strings.Join(DryRun(profile, worldOf(99).PriorityClass), "\n")
		if !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s: got %q, want %q", spec, got, want)
		}
	}
}

func FuzzProfile(f *testing.F) {
	f.Add(batch)
	f.Add(`{spec: {probability: 30%, labelSuffixes: {a: -b}, patch: {spec: {containers: [{name: c, $patch: delete}]}, metadata: {labels: null}}}}`)
	f.Add(`{spec: {patch: {spec: {overhead: {cpu: 1e-999999999, memory: "1e-999999999"}}}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		var profile config.ClusterColocationProfile
		if yaml.UnmarshalStrict([]byte(text), &profile) != nil || len(Validate(&profile)) > 0 {
			return
		}
		_, _ = admit(t, testenv.Decode[corev1.Pod](t, `{spec: {containers: [{name: c, resources: {limits: {cpu: 1}}}]}}`), 0, text)
	})
}
