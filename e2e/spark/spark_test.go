//go:build spark

// Package spark runs the commands of docs/spark.md in a lab, with Apache Spark itself: make test-spark.
package spark

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/e2e/internal/lab"
	"headroom.dev/headroom/e2e/internal/labtest"
	"headroom.dev/headroom/internal/testenv"
	"headroom.dev/headroom/internal/testenv/programs"
)

const (
	namespace, driver = "analytics", "report-driver"
	// executorMemory is spark.executor.memory and Spark's least overhead.
	executorMemory = (512 + 384) << 20
	n              = 100_000
	sumOfSquares   = n * (n + 1) * (2*n + 1) / 6
)

// The page's shell blocks, in order.
const (
	makeNamespace = iota
	applyProfile
	submit
	inspect
	evict
	readResult
	steps
)

// walkThrough runs the page's blocks in one directory.
type walkThrough struct {
	*labtest.Case
	t           *testing.T
	blocks      [][]string
	dir         string
	environment []string
}

func (w *walkThrough) run(step int, variables ...string) string {
	w.t.Helper()
	var output strings.Builder
	command := w.Command(w.t.Context(), "bash", "-euo", "pipefail", "-c", `PATH=$SPARK_HOME/bin:$PATH; `+w.blocks[step][1])
	command.Dir, command.Stdout, command.Stderr = w.dir, &output, &output
	command.Env = slices.Concat(command.Env, w.environment, variables)
	if err := command.Run(); err != nil {
		w.t.Fatalf("%s\n%v: %s", w.blocks[step][1], err, &output)
	}
	return output.String()
}

func (w *walkThrough) executors() []corev1.Pod {
	list, err := w.Client.CoreV1().Pods(namespace).List(w.t.Context(), metav1.ListOptions{LabelSelector: "spark-role=executor"})
	w.Must(err)
	return list.Items
}

// awaitHeldTask returns the executor whose task the job holds, once both executors run.
func (w *walkThrough) awaitHeldTask() (holder *corev1.Pod) {
	w.Eventually("two executors, one of them in the middle of a task", func() error {
		if phase := w.Output("kubectl", "-n", namespace, "get", "pod", driver, "-o", "jsonpath={.status.phase}"); phase == "Failed" || phase == "Succeeded" {
			return testenv.Hopeless(errors.New("the driver has " + phase))
		}
		running := slices.DeleteFunc(w.executors(), func(pod corev1.Pod) bool { return !lab.Ready(&pod) })
		for i := range running {
			if log, _ := w.PodLog(w.t.Context(), &running[i], ""); len(running) == 2 && strings.Contains(log, "holding a task") {
				holder = &running[i]
				return nil
			}
		}
		return fmt.Errorf("%d are running", len(running))
	})
	return holder
}

func TestTheManualsWalkThrough(t *testing.T) {
	page, err := os.ReadFile("../../docs/spark.md")
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	if err != nil || len(blocks) != steps {
		t.Fatalf("docs/spark.md has %d shell blocks, and this test knows %d (%v)", len(blocks), steps, err)
	}
	sparkHome, sparkErr := programs.SparkHome(t.Context())
	javaHome, javaErr := programs.JavaHome(t.Context())
	if err := errors.Join(sparkErr, javaErr); err != nil {
		t.Fatal(err)
	}
	c := labtest.New(t, lab.Options{Without: []lab.Component{lab.KoordScheduler, lab.Descheduler}, KubeletConfig: kubeletDNS})
	// The node is the whole machine. If other work keeps that busy, protection would leave the executors no CPU at all.
	c.Configure("resource-threshold-config", `{"clusterStrategy": {"cpuSuppressMinPercent": 50}}`)
	serveDNS(t, c)
	loadImage(t, c, sparkHome, javaHome)
	service := c.Run(lab.NewPod("web").CPU("500m", "").Memory("64Mi", "64Mi"))
	w := &walkThrough{Case: c, t: t, blocks: blocks, dir: t.TempDir(), environment: []string{
		"SPARK_HOME=" + sparkHome, "JAVA_HOME=" + javaHome, "SPARK_SCALA_VERSION=2.13", "SPARK_LOCAL_IP=127.0.0.1", javaOptions,
		"IMAGE=" + image, "JAR=" + jar, "MAIN_CLASS=" + mainClass,
	}}
	defer func() {
		if t.Failed() {
			state, _ := c.Exec(t.Context(), "kubectl", "-n", namespace, "get", "pods,events")
			logs, _ := c.Exec(t.Context(), "kubectl", "-n", namespace, "logs", "--selector=spark-role", "--prefix", "--tail=40")
			t.Log(state, logs)
		}
	}()

	w.run(makeNamespace)
	w.run(applyProfile)
	w.run(submit)
	holder := w.awaitHeldTask()

	shown := w.run(inspect)
	t.Log("\n" + shown)
	for _, want := range []string{`report-driver +<none> +Burstable`, `(?s)(-exec-\d+ +koord-batch +BestEffort.*){2}`, `requests.cpu: 500m/1, requests.memory: 896Mi/2Gi`} {
		if !regexp.MustCompile(want).MatchString(shown) {
			t.Errorf("nothing that it shows matches %s", want)
		}
	}
	for _, executor := range w.executors() {
		if got, want := extension.PodRequest(&executor, extension.Batch), (extension.Amount{MilliCPU: 500, Memory: executorMemory}); got != want {
			t.Errorf("%s borrows %+v, want %+v", executor.Name, got, want)
		}
		// Its CPU limit is the LimitRange's default.
		c.Must(c.PodCgroup(&executor).Check(lab.Limits{Shares: 2, QuotaMicros: 100_000, MemoryBytes: executorMemory}))
	}

	w.run(evict, "EXECUTOR="+holder.Name)
	log := w.run(readResult)
	for _, want := range []string{"Lost executor " + holder.Labels["spark-exec-id"], fmt.Sprintf("sum of squares: %d\n", sumOfSquares)} {
		if !strings.Contains(log, want) {
			t.Errorf("the driver's log lacks %q", want)
		}
	}
	if restarts := c.Await(service, lab.Ready).Status.ContainerStatuses[0].RestartCount; restarts != 0 {
		t.Errorf("the service restarted %d times", restarts)
	}
}
