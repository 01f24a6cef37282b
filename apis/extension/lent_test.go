package extension

import (
	"math"
	"strings"
	"testing"
)

func TestPodRequestCountsAsKubernetesDoes(t *testing.T) {
	pod := podFrom(t, `
spec:
  overhead: {kubernetes.io/batch-cpu: 10}
  initContainers:
  - {restartPolicy: Always, resources: {requests: {kubernetes.io/batch-cpu: 100, kubernetes.io/batch-memory: 1k}}}
  - {resources: {requests: {kubernetes.io/batch-cpu: 2k}}}
  containers:
  - {resources: {requests: {koordinator.sh/batch-cpu: 500, koordinator.sh/batch-memory: 4k}}}
  - {resources: {requests: {kubernetes.io/batch-cpu: 500, kubernetes.io/mid-cpu: 7}}}`)
	if got, want := PodRequest(pod, Batch), (Amount{MilliCPU: 2110, Memory: 5000}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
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
	for _, text := range []string{`{cpu: 2}`, `{cpu: 500m}`, `{cpu: -100}`, `{gpu: 1}`, `five`, `{cpu: "1e999999999"}`, strings.Repeat(" ", MaxAnnotationBytes+1)} {
		if _, err := ReadResourceLimit(map[string]string{AnnotationResourceLimit: text}); err == nil || !strings.Contains(err.Error(), AnnotationResourceLimit) {
			t.Errorf("%.20q: got %v, want an error that names the annotation", text, err)
		}
	}
}
