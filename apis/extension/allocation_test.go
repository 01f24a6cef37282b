package extension

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestResourceStatusRoundTrips(t *testing.T) {
	const text = `{"cpuset":"0-3,8","numaNodeResources":[{"node":1,"resources":{"cpu":"5"}}]}`
	status, err := ReadResourceStatus(map[string]string{AnnotationResourceStatus: text})
	if err != nil || status.CPUSet.Size() != 5 {
		t.Fatalf("got %+v, %v", status, err)
	}
	if again, _ := json.Marshal(status); string(again) != text {
		t.Errorf("wrote %s", again)
	}
}

func TestInputsThatWouldExhaustTheReaderAreRefused(t *testing.T) {
	for _, text := range []string{
		`{"cpuset":"0-99999999999"}`,
		`{"cpuset":"` + strings.Repeat("0-8191,", 9000) + `0"}`,
		`{"numaNodeResources":[{"resources":{"cpu":"1e-999999999"}}]}`,
	} {
		if _, err := ReadResourceStatus(map[string]string{AnnotationResourceStatus: text}); err == nil {
			t.Errorf("%.40s was accepted", text)
		}
	}
}

func TestNormalizationRatio(t *testing.T) {
	for text, want := range map[string]float64{"": 1, "0.82": 0.82, " 1.29\n": 1.29} {
		if got, err := ReadCPUNormalizationRatio(map[string]string{AnnotationCPUNormalizationRatio: text}); got != want || err != nil {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"NaN", "0", "-1", "1,29", "6"} {
		if got, err := ReadCPUNormalizationRatio(map[string]string{AnnotationCPUNormalizationRatio: text}); got != 1 || err == nil {
			t.Errorf("%q: got %v, %v; want 1 and an error", text, got, err)
		}
	}
}
