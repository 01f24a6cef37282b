// Package repoint runs koordctl enable and disable against a real kubelet, containerd, proxy and koordlet.
// Only systemd is a stand-in; the VM tests use the real one.
package repoint

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/e2e/internal/lab"
	"headroom.dev/headroom/e2e/internal/labtest"
)

type node struct {
	*labtest.Case
	t *testing.T
}

func newNode(t *testing.T) node {
	n := node{labtest.New(t, lab.Options{Without: []lab.Component{lab.Proxy, lab.Koordlet, lab.Manager}}), t}
	pid, err := n.PID(lab.Kubelet)
	n.Must(err)
	cmdline, err := os.ReadFile(n.Path(fmt.Sprintf("/proc/%d/cmdline", pid)))
	n.Must(err)
	for unit, command := range map[string]string{
		"kubelet.service":             strings.ReplaceAll(string(cmdline), "\x00", " "),
		"koord-runtime-proxy.socket":  "sleep 3600",
		"koord-runtime-proxy.service": "koord-runtime-proxy --remote-runtime-service-endpoint=${RUNTIME_ENDPOINT}",
		"koordlet.service":            "koordlet --kubeconfig=${KUBELET_KUBECONFIG} --kubelet-root-dir=${KUBELET_ROOT_DIR}",
	} {
		n.Must(n.WriteFile("/etc/systemd/system/"+unit, []byte("[Service]\nExecStart="+command+"\n")))
	}
	n.Must(n.WriteFile("/run/systemd/system/kubelet.service.pid", fmt.Appendln(nil, pid)))
	standIn, err := os.ReadFile("testdata/systemctl")
	n.Must(err)
	n.Must(os.WriteFile(filepath.Join(n.Dir(), "bin", "systemctl"), standIn, 0o755))
	// The lab would start a second kubelet in place of the one that koordctl has restarted.
	t.Cleanup(func() { _, _ = n.Exec(context.Background(), "systemctl", "stop", "kubelet.service") })
	return n
}

func (n node) koordctl(status int, args ...string) string {
	n.t.Helper()
	var out bytes.Buffer
	command := n.Command(n.t.Context(), "koordctl", args...)
	command.Stdout, command.Stderr = &out, &out
	err := command.Run()
	n.t.Logf("koordctl %s:\n%s", strings.Join(args, " "), &out)
	if command.ProcessState.ExitCode() != status {
		n.t.Fatalf("got %v, want status %d", err, status)
	}
	return out.String()
}

func (n node) advertise(batchCPU int) {
	amounts := `{"kubernetes.io/batch-cpu": "` + strconv.Itoa(batchCPU) + `", "kubernetes.io/batch-memory": "1Gi", "example.com/licence": "1"}`
	n.Kubectl("patch", "node", lab.NodeName, "--subresource=status", "--patch", `{"status": {"capacity": `+amounts+`, "allocatable": `+amounts+`}}`)
}

func (n node) kubeletFiles() string {
	return n.Output("sh", "-c", "sha256sum /var/lib/kubelet/config.yaml /etc/systemd/system/kubelet.service; find /etc/kubernetes -type f | sort | xargs sha256sum")
}

func TestEnableAndDisable(t *testing.T) {
	n := newNode(t)
	n.advertise(1000)
	n.Kubectl("label", "node", lab.NodeName, "pool=batch")
	pods := []*corev1.Pod{
		n.Create(lab.NewPod("small").Batch("100", "100", "64Mi")),
		n.Create(lab.NewPod("licensed").Resource("example.com/licence", "1", "1")),
		n.Create(lab.NewPod("large").Batch("800", "800", "64Mi")),
		n.Create(lab.NewPod("picky").With(func(pod *corev1.Pod, _ *corev1.Container) { pod.Spec.NodeSelector = map[string]string{"pool": "batch"} })),
	}
	for i := range pods {
		pods[i] = n.Await(pods[i], lab.Ready)
	}
	n.advertise(500)
	n.Kubectl("label", "node", lab.NodeName, "pool-")
	files := n.kubeletFiles()

	refusal := n.koordctl(3, "enable")
	if n.kubeletFiles() != files {
		t.Fatal("a refusal changed the kubelet's files")
	}
	n.koordctl(0, "enable", "--force", "--settle=2s")
	if report := n.koordctl(1, "doctor"); !regexp.MustCompile(`(?m)^ok +route `).MatchString(report) {
		t.Error("the kubelet does not use the proxy")
	}

	// The pods that were named are exactly those that the kubelet then kills.
	n.Run(lab.NewPod("through-the-proxy"))
	survivors, victims := pods[:2], pods[2:]
	for _, pod := range pods {
		if named := strings.Contains(refusal, pod.Namespace+"/"+pod.Name+": "); named != slices.Contains(victims, pod) {
			t.Errorf("pod %s: named is %v", pod.Name, named)
		}
	}
	for _, pod := range victims {
		n.Await(pod, func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodFailed })
	}

	n.koordctl(0, "disable", "--settle=2s")
	if diff := cmp.Diff(files, n.kubeletFiles()); diff != "" {
		t.Errorf("the kubelet's files (-before +after):\n%s", diff)
	}
	n.Run(lab.NewPod("without-the-proxy"))
	for _, before := range survivors {
		after, err := n.Client.CoreV1().Pods(n.Namespace).Get(t.Context(), before.Name, metav1.GetOptions{})
		n.Must(err)
		if after.Status.Phase != corev1.PodRunning || after.Status.ContainerStatuses[0].ContainerID != before.Status.ContainerStatuses[0].ContainerID {
			t.Errorf("pod %s did not run on: %+v", before.Name, after.Status)
		}
	}
}
