package podqos

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"headroom.dev/headroom/apis/extension"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/internal/testenv"
)

func TestKoordinatorsPodsGetWhatTheyAskFor(t *testing.T) {
	type effect struct {
		class     extension.QoSClass
		burst     slo.CPUBurstPolicy
		coreGroup string
		memoryQoS bool
	}
	for name, want := range map[string]effect{
		"cpu-burst-25":    {extension.QoSLS, slo.CPUBurstAuto, "", false},
		"cpu-evict-29":    {extension.QoSBE, slo.CPUBurstNone, "", false},
		"cpu-qos-31":      {extension.QoSLS, slo.CPUBurstNone, "", false},
		"cpu-qos-32":      {extension.QoSBE, slo.CPUBurstNone, "", false},
		"cpu-qos-34":      {extension.QoSLS, slo.CPUBurstNone, "xxx-yyy-zzz", false},
		"cpu-qos-35":      {extension.QoSBE, slo.CPUBurstNone, "xxx-yyy-zzz", false},
		"memory-evict-53": {extension.QoSBE, slo.CPUBurstNone, "", false},
		"memory-qos-55":   {extension.QoSLS, slo.CPUBurstNone, "", true},
		"memory-qos-56":   {extension.QoSBE, slo.CPUBurstNone, "", true},
	} {
		var pod corev1.Pod
		for document := range strings.SplitSeq(testenv.ReadManifest(t, name+".yaml"), "\n---") {
			if strings.Contains(document, "kind: Pod") {
				if err := yaml.Unmarshal([]byte(document), &pod); err != nil {
					t.Fatal(name, err)
				}
			}
		}
		burst, burstErr := CPUBurst(pod.Annotations, defaults().CPUBurstStrategy.CPUBurstConfig)
		group, _, groupErr := CoreScheduling(pod.Labels)
		memory, memoryErr := Memory(pod.Annotations, defaults().ResourceQOSStrategy.LSClass.MemoryQOS)
		got := effect{extension.QoS(&pod), burst.Policy, group, memory.WmarkRatio != nil}
		if got != want || burstErr != nil || groupErr != nil || memoryErr != nil {
			t.Errorf("%s: got %+v, want %+v; errors: %v, %v, %v", name, got, want, burstErr, groupErr, memoryErr)
		}
	}
}
