package labtest

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/e2e/internal/lab"
	"headroom.dev/headroom/internal/testenv"
)

// Case is one test's use of a lab. Its own methods end the test on an error. When the test ends, its
// pods are deleted, any component that it left stopped is started, and a failure gets the logs.
type Case struct {
	*lab.Lab
	testenv.Checks
	Namespace string

	t testing.TB
}

func newCase(t testing.TB, l *lab.Lab) *Case {
	t.Helper()
	c := &Case{Lab: l, Checks: testenv.ChecksOf(t), t: t}
	namespace, err := l.Client.CoreV1().Namespaces().Create(t.Context(),
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}, metav1.CreateOptions{})
	c.Must(err)
	c.Namespace = namespace.Name
	var running []lab.Component
	for _, component := range lab.Components() {
		if _, err := l.PID(component); err == nil {
			running = append(running, component)
		}
	}
	t.Cleanup(func() {
		if err := c.cleanUp(context.Background(), running); err != nil {
			t.Errorf("cleaning up: %v", err)
		}
	})
	c.Eventually("the namespace's service account", func() error {
		_, err := l.Client.CoreV1().ServiceAccounts(c.Namespace).Get(t.Context(), "default", metav1.GetOptions{})
		return err
	})
	return c
}

func (c *Case) cleanUp(ctx context.Context, running []lab.Component) (err error) {
	if c.t.Failed() {
		state, _ := c.Exec(ctx, "kubectl", "get", "pods,events", "--namespace", c.Namespace, "--request-timeout=10s")
		c.t.Logf("\n%s%s", state, c.Logs(12))
	}
	for _, component := range running {
		err = errors.Join(err, c.Signal(component, syscall.SIGCONT))
		if _, stopped := c.PID(component); stopped != nil {
			c.t.Logf("%v; starting it", stopped)
			err = errors.Join(err, c.Start(ctx, component))
		}
	}
	// The pods end within their short grace period, while the next test begins.
	return errors.Join(err,
		c.Client.CoreV1().Pods(c.Namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}),
		c.Client.CoreV1().Namespaces().Delete(ctx, c.Namespace, metav1.DeleteOptions{}))
}

// Create creates a pod in the test's namespace without waiting for it.
func (c *Case) Create(pod *lab.Pod) *corev1.Pod {
	c.t.Helper()
	created, err := c.CreatePod(c.t.Context(), c.Namespace, pod)
	c.Must(err)
	return created
}

// Await returns the pod as it is once it meets the condition, such as lab.Ready.
func (c *Case) Await(pod *corev1.Pod, condition func(*corev1.Pod) bool) *corev1.Pod {
	c.t.Helper()
	current, err := c.AwaitPod(c.t.Context(), pod, condition)
	c.Must(err)
	return current
}

// Run creates a pod in the test's namespace and returns it once it is Ready.
func (c *Case) Run(pod *lab.Pod) *corev1.Pod {
	c.t.Helper()
	return c.Await(c.Create(pod), lab.Ready)
}

// Output runs a command inside the lab and returns what it printed.
func (c *Case) Output(name string, args ...string) string {
	c.t.Helper()
	output, err := c.Exec(c.t.Context(), name, args...)
	c.Must(err)
	return output
}

// Kubectl is Output for kubectl in the test's namespace.
func (c *Case) Kubectl(args ...string) string {
	c.t.Helper()
	return c.Output("kubectl", append([]string{"--namespace=" + c.Namespace}, args...)...)
}

// Configure sets a key of slo-controller-config until the test ends.
func (c *Case) Configure(key, value string) {
	c.t.Helper()
	previous, err := c.SetConfig(c.t.Context(), key, value)
	c.Must(err)
	c.t.Cleanup(func() {
		if _, err := c.SetConfig(context.Background(), key, previous); err != nil {
			c.t.Errorf("restoring %s: %v", key, err)
		}
	})
}

// Deploy creates a Deployment in the test's namespace without waiting for it.
func (c *Case) Deploy(pod *lab.Pod, replicas int32) {
	c.t.Helper()
	_, err := c.Client.AppsV1().Deployments(c.Namespace).Create(c.t.Context(), pod.Deployment(replicas), metav1.CreateOptions{})
	c.Must(err)
}

// Unprotect switches protection off until the test ends, so that a batch container's cgroup holds its own values.
func (c *Case) Unprotect() {
	c.t.Helper()
	c.Configure("resource-threshold-config", lab.Unprotected)
	c.Eventually("protection to be off", func() error {
		if _, err := c.Allowance(c.t.Context()); err == nil {
			return errors.New("batch still has an allowance")
		}
		return nil
	})
}

// IgnoreLoad has koord-scheduler refuse no pod for the node's load until the test ends. It is for tests of
// something else, since the node is the whole machine, which other tests keep busy.
func (c *Case) IgnoreLoad() {
	c.t.Helper()
	c.Kubectl("annotate", "--overwrite", "node", lab.NodeName, lab.IgnoringLoad)
	c.t.Cleanup(func() {
		if _, err := c.Exec(context.Background(), "kubectl", "annotate", "node", lab.NodeName, extension.AnnotationUsageThresholds+"-"); err != nil {
			c.t.Error(err)
		}
	})
}

// RestartKoordlet runs the koordlet with other flags until the test ends.
func (c *Case) RestartKoordlet(flags ...string) {
	c.t.Helper()
	connections := func() int {
		log, _ := os.ReadFile(c.LogFile(lab.Koordlet))
		return strings.Count(string(log), "connected to the runtime as an NRI plugin")
	}
	before := connections()
	c.Must(c.Restart(c.t.Context(), lab.Koordlet, flags...))
	c.t.Cleanup(func() { c.Must(c.Restart(context.Background(), lab.Koordlet)) })
	c.Eventually("NRI", func() error {
		if slices.Contains(flags, lab.WithNRI) && connections() == before {
			return errors.New("the koordlet has not connected")
		}
		return nil
	})
}

// Pods lists the pods of the test's namespace that a label selector matches.
func (c *Case) Pods(selector string) []corev1.Pod {
	c.t.Helper()
	list, err := c.Client.CoreV1().Pods(c.Namespace).List(c.t.Context(), metav1.ListOptions{LabelSelector: selector})
	c.Must(err)
	return list.Items
}

// AwaitReadmission returns once a kubelet that has just started has admitted its pods again, which it does before it takes a new one.
func (c *Case) AwaitReadmission() {
	c.t.Helper()
	c.Must(c.DeletePod(c.t.Context(), c.Run(lab.NewPod("canary"))))
}
