//go:build vm

package vmtest

import (
	"fmt"
	"path"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/e2e/internal/lab"
	"headroom.dev/headroom/e2e/internal/vmnode"
)

// The kubelet reads weights back from cgroup v2, and before Linux 6.12 that of an idle cgroup is 0.
func TestAServiceOfAllTheNodesCPUOutlivesKubeletRestartsBesideBatch(t *testing.T) {
	n := enabledNode(t)
	n.Must(n.Configure(t.Context(), everythingOn()))
	n.awaitLending()
	job := batchPod("job")
	job.Spec.Containers[0].Command = []string{"sh", "-c", "cat /sys/fs/cgroup/cpu.max /sys/fs/cgroup/memory.max >/tmp/first; trap exit TERM; sleep inf & wait"}
	job = n.run(job)
	container := n.process(job).Cgroup
	n.expect(batchQuota+"\n134217728", `cat /proc/$(head -n 1 "$1/cgroup.procs")/root/tmp/first`, container)
	n.await("1", `cat "$1/cpu.idle"`, container)
	n.expect("0\n1", `cat "$1/cpu.idle" "$1/cpu.weight"`, path.Dir(container))
	t.Logf("on Linux %s the idle container's weight reads as %s", n.shell("uname -r"), n.shell(`cat "$1/cpu.weight"`, container))

	node, err := n.API.Client.CoreV1().Nodes().Get(t.Context(), vmnode.Name, metav1.GetOptions{})
	n.Must(err)
	admit := func(name string, cpu resource.Quantity) *corev1.Pod {
		pod := vmnode.Pod(name)
		pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: cpu}
		return n.run(pod)
	}
	service := admit("service", node.Status.Allocatable[corev1.ResourceCPU])
	started := n.process(service)

	for i, command := range []string{"systemctl restart kubelet", "koordctl disable", "systemctl restart kubelet"} {
		n.shell(command)
		// The kubelet takes a new pod only after it has admitted the old ones again, and has written their status.
		admit(fmt.Sprint("after-", i), resource.Quantity{})
		if now := n.process(service); now != started {
			t.Fatalf("after %s the service is %+v, and was %+v", command, now, started)
		}
		current, err := n.AwaitRunning(t.Context(), job)
		n.Must(err)
		if err := lab.CountedAsOrdinary(current); err != nil {
			t.Errorf("after %s: %v", command, err)
		}
	}
}

func TestAKilledKoordletLeavesNoPodAtTheMinimum(t *testing.T) {
	n := enabledNode(t)
	config := everythingOn()
	config["resource-threshold-config"] = `{"clusterStrategy": {"cpuSuppressThresholdPercent": 0}}`
	n.Must(n.Configure(t.Context(), config))
	n.awaitLending()
	container := n.process(n.run(batchPod("job"))).Cgroup
	const throttled = `read -r quota period <"$1/cpu.max"; [ "$quota" != max ] && [ "$quota" -lt 10000 ] && echo yes || echo no`
	n.await("yes", throttled, container)

	// It does not come back, as after an upgrade that went wrong.
	const dropIn = "/run/systemd/system/koordlet.service.d/once.conf"
	n.shell(`mkdir -p "${1%/*}"; printf '[Service]\nRestart=no\n' >"$1"; systemctl daemon-reload`, dropIn)
	defer n.shell(`rm "$1"; systemctl daemon-reload; systemctl start koordlet`, dropIn)
	n.await("yes", throttled, container)
	n.shell("systemctl kill --signal KILL koordlet")
	n.await("no", throttled, container)
	n.expect(batchQuota, `cat "$1/cpu.max"`, path.Dir(container))
	n.Must(n.Configure(t.Context(), everythingOn()))
}
