package extension

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func podFrom(t *testing.T, text string) *corev1.Pod {
	t.Helper()
	pod := &corev1.Pod{}
	if err := yaml.UnmarshalStrict([]byte(text), pod); err != nil {
		t.Fatal(err)
	}
	return pod
}

func TestClasses(t *testing.T) {
	for _, test := range []struct {
		name, pod string
		qos       QoSClass
		priority  PriorityClass
	}{
		{"plain BestEffort is a service", `{spec: {containers: [{}]}}`, QoSLS, PriorityProd},
		{"Burstable is LS", `{spec: {containers: [{resources: {requests: {cpu: 1}}}]}}`, QoSLS, PriorityProd},
		{"limits alone are Guaranteed", `{spec: {containers: [{resources: {limits: {cpu: 1, memory: 1}}}]}}`, QoSLSR, PriorityProd},
		{"an init container counts", `{spec: {initContainers: [{}], containers: [{resources: {limits: {cpu: 1, memory: 1}}}]}}`, QoSLS, PriorityProd},
		{"pod-level resources decide", `{spec: {resources: {limits: {cpu: 1, memory: 1}}, containers: [{}]}}`, QoSLSR, PriorityProd},
		{"mid resources are not batch", `{spec: {containers: [{resources: {requests: {kubernetes.io/mid-cpu: 1}}}]}}`, QoSLS, PriorityMid},
		{"batch resources beside memory", `{spec: {containers: [{resources: {requests: {memory: 1, kubernetes.io/batch-cpu: 1}}}]}}`, QoSBE, PriorityBatch},
		{"an annotation in lower case", `{metadata: {annotations: {koordinator.sh/qosClass: lse}}, spec: {priority: 9999}}`, QoSLSE, PriorityProd},
		{
			"the label beats the annotation",
			`{metadata: {labels: {koordinator.sh/qosClass: BE}, annotations: {koordinator.sh/qosClass: LS}}, spec: {priority: 3000}}`, QoSBE, PriorityFree,
		},
		{"the class label beats the number", `{metadata: {labels: {koordinator.sh/priority-class: Product}}, spec: {priority: 5000}}`, QoSLS, PriorityProd},
		{"a number between the ranges", `{spec: {priority: 8000}, status: {qosClass: Burstable}}`, QoSLS, PriorityProd},
		{"koord-batch is known by its name", `{spec: {priorityClassName: koord-batch, priority: -5000}}`, QoSBE, PriorityBatch},
		{"with ordinary requests it is not BE", `{spec: {priorityClassName: koord-batch}, status: {qosClass: Burstable}}`, QoSLS, PriorityBatch},
		{"another class of that value is not", `{spec: {priorityClassName: batch, priority: -5000}}`, QoSLS, PriorityProd},
		{"a value in batch's range throttles nothing", `{spec: {priorityClassName: high, priority: 5000}}`, QoSLS, PriorityBatch},
		{"a critical pod is never BE", `{metadata: {labels: {koordinator.sh/qosClass: BE}}, spec: {priority: 2000001000}}`, QoSLS, PriorityProd},
	} {
		t.Run(test.name, func(t *testing.T) {
			pod := podFrom(t, test.pod)
			if qos, priority := QoS(pod), Priority(pod); qos != test.qos || priority != test.priority {
				t.Errorf("got %s and %s, want %s and %s", qos, priority, test.qos, test.priority)
			}
		})
	}
}

func TestThresholdsOfPriorityKeepTheirMeaning(t *testing.T) {
	const mid, batch = `{spec: {priorityClassName: koord-mid, priority: -3000}}`, `{spec: {priorityClassName: koord-batch, priority: -5000}}`
	for _, test := range []struct {
		name, pod string
		threshold int32
		want      bool
	}{
		{"5999 takes batch", batch, 5999, true},
		{"5999 leaves mid", mid, 5999, false},
		{"7999 takes mid", mid, 7999, true},
		{"a negative one is the real value", mid, -3000, true},
		{"and leaves what is above it", mid, -4000, false},
		{"it takes batch of the older value", `{spec: {priorityClassName: koord-batch, priority: 5000}}`, -4000, true},
		{"another class counts by its value", `{spec: {priorityClassName: low, priority: -3000}}`, 0, true},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got := WithinThreshold(podFrom(t, test.pod), test.threshold); got != test.want {
				t.Errorf("got %t", got)
			}
		})
	}
}
