package apitest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/testenv"
	"headroom.dev/headroom/internal/testenv/controlplane"
	"headroom.dev/headroom/internal/testenv/programs"
)

// startStock runs the kube-scheduler of the API server's release until it is stopped or the test ends.
func (c *cluster) startStock() (stop func()) {
	c.t.Helper()
	path, err := programs.Oldest.Path(c.ctx, programs.Scheduler)
	c.Must(err)
	logFile := filepath.Join(c.t.TempDir(), "log")
	command := exec.Command(path, append(c.Args(programs.Scheduler), "--kube-api-qps=1000", "--kube-api-burst=1000")...)
	process, err := controlplane.Spawn(command, logFile)
	c.Must(err)
	stop = func() { process.End(os.Kill) }
	c.t.Cleanup(func() {
		stop()
		if c.t.Failed() {
			c.t.Logf("kube-scheduler's log ends:\n%s", testenv.Tail(logFile, 5))
		}
	})
	c.awaitStock()
	return stop
}

// awaitStock returns once kube-scheduler has seen every pending pod, and so every placeholder, as it is now.
func (c *cluster) awaitStock() {
	c.t.Helper()
	c.keptOut(newPod("probe", "").stock().only("nowhere"), "")
}

// stock gives a pod to kube-scheduler.
func (p *podBuilder) stock() *podBuilder {
	p.Spec.SchedulerName = corev1.DefaultSchedulerName
	return p
}

// keptOut checks that a pod gets no node, and deletes it.
func (c *cluster) keptOut(pod *podBuilder, phrase string) {
	c.t.Helper()
	c.addPods(pod)
	c.refused(pod, phrase)
	c.deletePod(pod)
}

// placeholders describes those that have their status, as in "Reservation web: cpu=3 on n".
func (c *cluster) placeholders() (described []string) {
	c.t.Helper()
	list, err := c.Client.CoreV1().Pods(extension.PlaceholderNamespace).List(c.ctx, metav1.ListOptions{})
	c.Must(err)
	for _, pod := range list.Items {
		about, err := extension.ReadPlaceholder(pod.Annotations)
		c.Must(err)
		if pod.Status.Conditions[0].Reason == corev1.PodReasonUnschedulable {
			requests := extension.PodRequests(&pod)
			described = append(described,
				fmt.Sprintf("%s: cpu=%s on %s; renewal %s", about.For, requests.Cpu(), pod.Status.NominatedNodeName, about.Renewal))
		}
	}
	return described
}

// awaitPlaceholders waits for so many placeholders to have a phrase in their descriptions.
func (c *cluster) awaitPlaceholders(count int, phrase string) {
	c.t.Helper()
	c.Eventually(fmt.Sprintf("%d placeholders with %q", count, phrase), func() error {
		all := c.placeholders()
		if len(slices.DeleteFunc(slices.Clone(all), func(one string) bool { return !strings.Contains(one, phrase) })) != count {
			return fmt.Errorf("there are %q", all)
		}
		return nil
	})
}

// endPod does what a kubelet would once a deleted pod's containers have stopped.
func (c *cluster) endPod(name string) {
	c.t.Helper()
	c.Must(c.Client.CoreV1().Pods(metav1.NamespaceDefault).Delete(c.ctx, name, *metav1.NewDeleteOptions(0)))
}
