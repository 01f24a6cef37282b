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
	for name, test := range map[string]struct {
		pod      string
		qos      QoSClass
		priority PriorityClass
	}{
		"nothing asked for is batch":   {`{spec: {containers: [{}]}}`, QoSBE, PriorityBatch},
		"Burstable is LS":              {`{spec: {containers: [{resources: {requests: {cpu: 1}}}]}}`, QoSLS, PriorityProd},
		"limits alone are Guaranteed":  {`{spec: {containers: [{resources: {limits: {cpu: 1, memory: 1}}}]}}`, QoSLSR, PriorityProd},
		"an init container counts":     {`{spec: {initContainers: [{}], containers: [{resources: {limits: {cpu: 1, memory: 1}}}]}}`, QoSLS, PriorityProd},
		"pod-level resources decide":   {`{spec: {resources: {limits: {cpu: 1, memory: 1}}, containers: [{}]}}`, QoSLSR, PriorityProd},
		"mid resources make a service": {`{spec: {containers: [{resources: {requests: {kubernetes.io/mid-cpu: 1}}}]}}`, QoSLS, PriorityMid},
		"the older batch spelling":     {`{spec: {containers: [{resources: {requests: {memory: 1, koordinator.sh/batch-cpu: 1}}}]}}`, QoSLS, PriorityBatch},
		"an annotation in lower case":  {`{metadata: {annotations: {koordinator.sh/qosClass: lse}}, spec: {priority: 9999}}`, QoSLSE, PriorityProd},
		"the label beats the annotation": {
			`{metadata: {labels: {koordinator.sh/qosClass: BE}, annotations: {koordinator.sh/qosClass: LS}}, spec: {priority: 3000}}`, QoSBE, PriorityFree},
		"the class label beats the number": {`{metadata: {labels: {koordinator.sh/priority-class: Product}}, spec: {priority: 5000}}`, QoSBE, PriorityProd},
		"a number between the ranges":      {`{spec: {priority: 8000}, status: {qosClass: Burstable}}`, QoSLS, PriorityProd},
	} {
		pod := podFrom(t, test.pod)
		if qos, priority := QoS(pod), Priority(pod); qos != test.qos || priority != test.priority {
			t.Errorf("%s: got %s and %s, want %s and %s", name, qos, priority, test.qos, test.priority)
		}
	}
}
