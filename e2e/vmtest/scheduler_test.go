//go:build vm

package vmtest

import (
	"context"
	"path/filepath"
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/cpuset"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/e2e/internal/vmnode"
	"headroom.dev/headroom/internal/testenv/controlplane"
	"headroom.dev/headroom/packaging/manifest"
)

// startScheduler runs koord-scheduler's unit until the test ends.
func (n node) startScheduler() {
	config, err := controlplane.ServiceAccountConfig(n.t.Context(), n.API.Config, manifest.Namespace, "koord-scheduler", nil)
	n.Must(err)
	kubeconfig := filepath.Join(n.t.TempDir(), "kubeconfig")
	n.Must(controlplane.WriteKubeconfig(kubeconfig, config))
	n.Must(n.Copy(n.t.Context(), kubeconfig, "/etc/headroom/koord-scheduler.kubeconfig"))
	n.t.Cleanup(func() {
		log, err := n.Shell(context.Background(), "systemctl stop koord-scheduler; journalctl --unit koord-scheduler --lines 20")
		if err != nil || n.t.Failed() {
			n.t.Errorf("stopping koord-scheduler: %v\n%s", err, log)
		}
	})
	// An emulated guest is always busy, and may be too slow to renew a lease.
	_, err = n.Kubectl(n.t.Context(), "annotate", "--overwrite", "node", vmnode.Name, extension.AnnotationUsageThresholds+`={"usageThresholds":{}}`)
	n.Must(err)
	n.shell(`echo ARGS=--leader-elect=false >/etc/headroom/koord-scheduler.env; systemctl start koord-scheduler`)
}

func TestScheduledLSEPodOwnsOneCoreAndItsMemoryNode(t *testing.T) {
	n := enabledNode(t)
	n.Must(n.Configure(t.Context(), map[string]string{"colocation-config": everythingOn()["colocation-config"]}))
	n.startScheduler()
	n.awaitLending()
	service, batch := n.run(servicePod("shared-service")), n.run(batchPod("shared-batch"))

	pod := vmnode.Pod("exclusive")
	pod.Labels[extension.LabelQoSClass] = "LSE"
	pod.Annotations = map[string]string{extension.AnnotationNUMATopologySpec: `{"numaTopologyPolicy":"SingleNUMANode"}`}
	pod.Spec.NodeName, pod.Spec.SchedulerName, pod.Spec.PriorityClassName = "", "koord-scheduler", "koord-prod"
	size := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2"), corev1.ResourceMemory: resource.MustParse("128Mi")}
	pod.Spec.Containers[0].Resources = corev1.ResourceRequirements{Requests: size, Limits: size}
	pod = n.run(pod)

	given, err := extension.ReadResourceStatus(pod.Annotations)
	if err != nil || given == nil || given.CPUSet.Size() != 2 || len(given.NUMANodeResources) != 1 {
		t.Fatalf("the pod was given %+v (%v), want two CPUs on one NUMA node", given, err)
	}
	cpus, first := given.CPUSet.CPUSet, strconv.Itoa(given.CPUSet.List()[0])
	numaNode, pid := strconv.Itoa(int(given.NUMANodeResources[0].Node)), n.process(pod).PID
	t.Logf("CPUs %s on NUMA node %s", cpus, numaNode)
	const allowed = `sed -n "s/^$1_allowed_list:\t//p" "/proc/$2/status"`
	n.expect(cpus.String(), allowed, "Cpus", pid)
	n.expect(numaNode, allowed, "Mems", pid)
	n.expect(cpus.String(), `cat "/sys/devices/system/cpu/cpu$1/topology/thread_siblings_list"`, first)
	n.expect("node"+numaNode, `basename /sys/devices/system/cpu/cpu$1/node?`, first)
	n.expect("N"+numaNode, `grep -E ' (stack|heap) ' "/proc/$1/numa_maps" | grep -o 'N[0-9]*=' | tr -d = | sort -u`, pid)

	all, err := cpuset.Parse(n.shell("cat /sys/devices/system/cpu/online"))
	n.Must(err)
	for _, other := range []*corev1.Pod{service, batch} {
		n.await(all.Difference(cpus).String(), allowed, "Cpus", n.process(other).PID)
	}
}
