package extension

import (
	"math"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/equality"

	"headroom.dev/headroom/apis/internal/annotation"
)

func TestPodRequestCountsAsKubernetesDoes(t *testing.T) {
	pod := podFrom(t, `
spec:
  overhead: {kubernetes.io/batch-cpu: 10}
  initContainers:
  - {restartPolicy: Always, resources: {requests: {kubernetes.io/batch-cpu: 100, kubernetes.io/batch-memory: 1k}}}
  - {resources: {requests: {kubernetes.io/batch-cpu: 2k}}}
  containers:
  - {resources: {requests: {kubernetes.io/batch-cpu: 500, kubernetes.io/batch-memory: 4k}}}
  - {resources: {requests: {kubernetes.io/batch-cpu: 500, kubernetes.io/mid-cpu: 7}}}`)
	// CPU peaks while the init container runs, and memory afterwards.
	if got, want := PodRequest(pod, Batch), (Amount{MilliCPU: 2110, Memory: 5000}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestPodRequestFollowsAResize(t *testing.T) {
	const (
		has32      = `containerStatuses: [{name: c, allocatedResources: {memory: 32}, resources: {requests: {memory: 32}}}]`
		shrinking  = `containerStatuses: [{name: c, allocatedResources: {memory: 8}, resources: {requests: {memory: 32}}}]`
		deferred   = `conditions: [{type: PodResizePending, status: "True", reason: Deferred}], `
		infeasible = `conditions: [{type: PodResizePending, status: "True", reason: Infeasible}], `
	)
	asking := func(requests, status string) string {
		return `{spec: {containers: [{name: c, resources: {requests: {` + requests + `}}}]}, status: {` + status + `}}`
	}
	for _, test := range []struct {
		name, pod string
		want      Amount
	}{
		{"what is not yet given back counts", asking("memory: 8", shrinking), Amount{Memory: 32}},
		{"what is waited for counts", asking("memory: 64", deferred+has32), Amount{Memory: 64}},
		{"what can never be had does not", asking("memory: 64", infeasible+has32), Amount{Memory: 32}},
		{
			"a resize of the whole pod",
			`{spec: {resources: {requests: {memory: 8}}}, status: {allocatedResources: {memory: 8}, resources: {requests: {memory: 32}}}}`,
			Amount{Memory: 32},
		},
		{
			"lent CPU that was read back is no cpu",
			asking("kubernetes.io/batch-cpu: 1800", `allocatedResources: {}, resources: {requests: {cpu: 1800m}},
				containerStatuses: [{name: c, resources: {requests: {cpu: 1800m, kubernetes.io/batch-cpu: 1800}}}]`), Amount{},
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			pod := podFrom(t, test.pod)
			before := pod.DeepCopy()
			if got := PodRequest(pod, Native); got != test.want || !equality.Semantic.DeepEqual(pod, before) {
				t.Errorf("got %+v, want %+v and the pod unchanged", got, test.want)
			}
		})
	}
}

func TestHugeQuantitiesSaturate(t *testing.T) {
	pod := podFrom(t, `{spec: {containers: [{resources: {requests: {cpu: 9E, memory: 7Ei}}}, {resources: {requests: {memory: 7Ei}}}]}}`)
	if got, want := PodRequest(pod, Native), (Amount{math.MaxInt64, math.MaxInt64}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestReadResourceLimit(t *testing.T) {
	for text, want := range map[string]Amount{
		``:                                    {},
		`{cpu: "5k"}`:                         {MilliCPU: 5000},
		"\ufeffcpu: 500\r\nmemory: 1Ki\r\n":   {MilliCPU: 500, Memory: 1024},
		`{"CPU": "1500"} # a core and a half`: {MilliCPU: 1500},
	} {
		if got, err := ReadResourceLimit(map[string]string{AnnotationResourceLimit: text}); err != nil || got != want {
			t.Errorf("%q: got %+v, %v; want %+v", text, got, err, want)
		}
	}
	for _, text := range []string{
		`{cpu: 2}`, `{cpu: 500m}`, `{cpu: -100}`, `{gpu: 1}`, `five`, `{cpu: "1e999999999"}`, strings.Repeat(" ", annotation.MaxBytes+1),
	} {
		if _, err := ReadResourceLimit(map[string]string{AnnotationResourceLimit: text}); err == nil ||
			!strings.Contains(err.Error(), AnnotationResourceLimit) {
			t.Errorf("%.20q: got %v, want an error that names the annotation", text, err)
		}
	}
}
