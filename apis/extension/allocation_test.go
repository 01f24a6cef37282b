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

func FuzzNodeAndPodAnnotations(f *testing.F) {
	for _, seed := range []string{`{"cpuset":"0-3"}`, `{"reservedCPUs":"1","resources":{"cpu":"1"}}`, `{cpu: 5k}`, `{"gpu":[{"minor":1}]}`, `null`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		in := func(key string) map[string]string { return map[string]string{key: text} }
		named := func(key string, err error) {
			if err != nil && !strings.Contains(err.Error(), key) {
				t.Errorf("%v does not name %s", err, key)
			}
		}
		_, err := ReadResourceStatus(in(AnnotationResourceStatus))
		named(AnnotationResourceStatus, err)
		_, err = ReadDeviceAllocations(in(AnnotationDeviceAllocated))
		named(AnnotationDeviceAllocated, err)
		_, err = ReadExtendedResourceSpec(in(AnnotationExtendedResourceSpec))
		named(AnnotationExtendedResourceSpec, err)
		_, err = ReadSystemQoSResource(in(AnnotationSystemQoSResource))
		named(AnnotationSystemQoSResource, err)
		reservation, err := ReadNodeReservation(in(AnnotationNodeReservation))
		named(AnnotationNodeReservation, err)
		limit, err := ReadResourceLimit(in(AnnotationResourceLimit))
		named(AnnotationResourceLimit, err)
		if sum := limit.Add(reservation.Amount()); sum.MilliCPU < 0 || sum.Memory < 0 {
			t.Errorf("negative amount %+v", sum)
		}
	})
}
