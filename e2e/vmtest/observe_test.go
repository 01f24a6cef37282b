//go:build vm

package vmtest

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/e2e/internal/vmnode"
)

// kubeletFiles lists the name, mode, owner and digest of all that configures the
// kubelet. A file added beside them shows too.
func (n node) kubeletFiles() string {
	n.t.Helper()
	return n.shell(`shopt -s nullglob
		describe() { find "$@" -printf '%p %M %u:%g %l\n' -type f -exec sha256sum {} +; }
		{
			describe /etc/kubernetes /etc/default /etc/systemd/system/kubelet* /usr/lib/systemd/system/kubelet*
			describe /var/lib/kubelet -maxdepth 1 -not -type d -not -name '*_state'
		} | sort`)
}

// cgroupValues lists every setting of the pods' cgroups and of those above them.
// Containers go by their pod's place in the list, since a reboot gives them new IDs.
func (n node) cgroupValues(pods ...*corev1.Pod) string {
	n.t.Helper()
	const root = "/sys/fs/cgroup/kubepods.slice"
	cgroups := []string{"all", root, "burstable", root + "/kubepods-burstable.slice", "besteffort", root + "/kubepods-besteffort.slice"}
	for i, pod := range pods {
		container := n.process(pod).Cgroup
		cgroups = append(cgroups, fmt.Sprint("pod", i), path.Dir(container), fmt.Sprint("container", i), container)
	}
	return n.shell(`while [ $# -gt 0 ]; do
			cd "$2"
			for file in $(find . -maxdepth 1 -type f -perm -600 -not -name 'cgroup.*' -not -name '*.pressure' -not -name '*.peak' | sort); do
				# The kernel never lets a cpuset with processes be empty again, so what counts is its effect.
				case $file in ./cpuset.cpus | ./cpuset.mems) file=$file.effective ;; esac
				# The kubelet derives this one from the machine's memory, which differs by a few pages between boots of Debian's kernel.
				[ "$1 $file" != "all ./memory.max" ] || continue
				mapfile -t lines <"$file"
				echo "$1 ${file#./} = ${lines[*]}"
			done
			shift 2
		done`, cgroups...)
}

// processes identifies the running containers, sandboxes included, by ID and process.
// With none it fails, since no test of restarts would then prove anything.
func (n node) processes() string {
	n.t.Helper()
	return n.shell(`cd /sys/fs/cgroup/kubepods.slice; grep -r . --include=cgroup.procs | sort`)
}

func (n node) unchanged(what, before, after string) {
	n.t.Helper()
	if diff := cmp.Diff(strings.Split(before, "\n"), strings.Split(after, "\n")); diff != "" {
		n.t.Errorf("%s changed (-before +after):\n%s", what, diff)
	}
}

// undisturbed fails the test if, during the step, a container restarts or the
// node reports itself not Ready.
func (n node) undisturbed(step func()) {
	n.t.Helper()
	ctx, cancel := context.WithCancel(n.t.Context())
	defer cancel()
	before := n.processes()
	updates, err := n.API.Client.CoreV1().Nodes().Watch(ctx, metav1.ListOptions{ResourceVersion: "0"})
	n.Must(err)
	var lapses []error
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		for update := range updates.ResultChan() {
			if node, ok := update.Object.(*corev1.Node); ok && vmnode.NotReady(node) != nil {
				lapses = append(lapses, vmnode.NotReady(node))
			}
		}
	}()

	step()
	// A restarted kubelet acts on its pods some time after it is healthy. By the
	// time it has started and finished one more, it has been through them all.
	probe, err := n.RunPod(ctx, vmnode.Pod("probe"))
	n.Must(err)
	n.Must(n.DeletePod(ctx, probe))

	select {
	case <-watched:
		n.t.Fatal("the watch on the node ended early")
	default:
	}
	cancel()
	<-watched
	if len(lapses) > 0 {
		n.t.Errorf("the node was not Ready: %v", lapses)
	}
	n.unchanged("the containers' processes", before, n.processes())
}

// usesProxy reports whether the proxy has a client, which can only be the kubelet.
func (n node) usesProxy() bool {
	n.t.Helper()
	return n.shell(`ss --unix --no-header state established src /run/koord-runtimeproxy/runtimeproxy.sock`) != ""
}
