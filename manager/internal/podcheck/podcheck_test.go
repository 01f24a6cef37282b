package podcheck

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func pod(t *testing.T, metadata string, priority int, requests ...string) *corev1.Pod {
	t.Helper()
	var containers []string
	for _, request := range requests {
		containers = append(containers, "{resources: {requests: {"+request+"}}}")
	}
	parsed := &corev1.Pod{}
	text := fmt.Sprintf("{metadata: {%s}, spec: {priority: %d, containers: [%s]}}", metadata, priority, strings.Join(containers, ","))
	if err := yaml.UnmarshalStrict([]byte(text), parsed); err != nil {
		t.Fatal(err)
	}
	return parsed
}

func qos(class string) string { return "labels: {koordinator.sh/qosClass: '" + class + "'}" }

func TestEveryPairOfQoSAndPriority(t *testing.T) {
	// The columns are prod, mid, batch, free and none.
	for class, want := range map[string]string{"LSR": "ynnnn", "BE": "nyyyn", "LSE": "yyyyy", "LS": "yyyyy", "SYSTEM": "yyyyy", "": "yyyyy"} {
		for i, priority := range []int{9000, 7999, 5000, 3500, 0} {
			if errs, _ := Create(pod(t, qos(class), priority, "cpu: 1")); (len(errs) == 0) != (want[i] == 'y') {
				t.Errorf("%s at %d: %v", class, priority, errs)
			}
		}
	}
}

func TestCreate(t *testing.T) {
	const batch = "labels: {koordinator.sh/qosClass: BE, koordinator.sh/priority-class: koord-batch}"
	for _, test := range []struct {
		pod  *corev1.Pod
		want string
	}{
		{pod(t, qos("LSR"), 9000, "cpu: 1500m", "cpu: 500m"), "[] []"},
		{pod(t, qos("LSR"), 9000, "cpu: 1500m"), `"1500m": an LSR pod gets whole CPUs`},
		{pod(t, qos("LSE"), 9000, "memory: 1Gi"), `"0m": an LSE pod gets whole CPUs`},
		{pod(t, "annotations: {koordinator.sh/qosClass: LSR}", 0, "cpu: 1"), "LSR cannot go with priority class none"},
		{pod(t, "annotations: {koordinator.sh/qosClass: BE}", 0, ""), "[] [a service cannot preempt this pod"},
		{pod(t, qos("LS"), 5000, "kubernetes.io/batch-cpu: 1"), "must have QoS BE, and this one has LS"},
		{pod(t, "annotations: {scheduling.koordinator.sh/reserve-pod: 'true'}", 0, ""), "create a Reservation"},
		{pod(t, "labels: {koordinator.sh/priority: high}", 0, ""), "32-bit whole number"},
		{pod(t, "annotations: {koordinator.sh/resource-limit: '{cpu: 5}'}", 0, ""), "write cpu in millicores"},
		{pod(t, "annotations: {koordinator.sh/resource-limit: '{cpu: 5k}'}", 0, ""), "[] [annotation koordinator.sh/resource-limit has no effect"},
		{pod(t, batch, -5000, "kubernetes.io/batch-cpu: 500, kubernetes.io/batch-memory: 5", "kubernetes.io/batch-cpu: 0"), "[] []"},
		{pod(t, batch, -5000, "kubernetes.io/batch-cpu: 500m"), "kubernetes.io/batch-cpu is a plain number of millicores, so 500m is 1 of them; for 0.5 cores write 500]"},
		{pod(t, batch, -5000, "kubernetes.io/batch-cpu: 2"), "so 2 is 2 of them; for 2 cores write 2000]"},
		{pod(t, qos("LS"), -3000, "kubernetes.io/mid-cpu: 12.5"), "so 12500m is 13 of them; for 12.5 cores write 12500]"},
		{pod(t, "annotations: {headroom.dev/convert-resources: 'true'}", -3000, "kubernetes.io/mid-cpu: 5"), "[] []"},
		{pod(t, qos("Batch"), 0, ""), "[] [label koordinator.sh/qosClass has no effect"},
	} {
		if got := fmt.Sprintln(Create(test.pod)); !strings.Contains(got, test.want) {
			t.Errorf("got %s want %s", got, test.want)
		}
	}
}

func TestUpdateJudgesOnlyTheChange(t *testing.T) {
	illegal := pod(t, qos("LSR"), 0, "cpu: 500m")
	for _, test := range []struct {
		updated *corev1.Pod
		want    string
	}{
		{illegal, "[]"},
		{pod(t, qos("LS"), 0, "cpu: 500m"), `cannot change from "LSR" to "LS"`},
		{pod(t, qos("LSR"), 0, "cpu: 1500m"), "whole CPUs"},
		{pod(t, "labels: {koordinator.sh/qosClass: LSR, koordinator.sh/priority-class: koord-prod}", 0, "cpu: 500m"), `to "koord-prod"`},
		{pod(t, "labels: {koordinator.sh/qosClass: LSR, koordinator.sh/priority: '1'}", 0, "cpu: 500m"), `to "1"`},
	} {
		if got := fmt.Sprint(Update(illegal, test.updated)); !strings.Contains(got, test.want) {
			t.Errorf("got %s, want %s", got, test.want)
		}
	}
}
