package descheduler_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"
	"syscall"
	"testing"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/descheduler"
	"headroom.dev/headroom/internal/testenv"
	"headroom.dev/headroom/internal/testenv/controlplane"
	"headroom.dev/headroom/packaging/manifest"
)

// asDescheduler is set in the environment of a process that is to be the descheduler, so that it can be killed.
const asDescheduler = "HEADROOM_TEST_AS_DESCHEDULER"

// The tests run one at a time, with the real controller manager and koord-scheduler.
var (
	env       = controlplane.Shared{Options: controlplane.Options{Controllers: true}}
	installed sync.Once
)

func TestMain(m *testing.M) {
	if os.Getenv(asDescheduler) == "" {
		ctrllog.SetLogger(logr.Discard())
		env.Main(m)
		return
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	err := descheduler.Command().ExecuteContext(ctx)
	stop()
	if err != nil {
		os.Exit(1)
	}
}

// cluster is the test environment during one test, which has the default namespace to itself.
type cluster struct {
	controlplane.Case
	t        *testing.T
	ctx      context.Context
	api      client.WithWatch
	history  *history
	reported map[string]*slo.NodeMetric
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{Case: env.Use(t), t: t, ctx: t.Context(), reported: map[string]*slo.NodeMetric{}}
	scheme := runtime.NewScheme()
	c.Must(errors.Join(clientscheme.AddToScheme(scheme), scheduling.AddToScheme(scheme), slo.AddToScheme(scheme)))
	var err error
	c.api, err = client.NewWithWatch(c.Config, client.Options{Scheme: scheme})
	c.Must(err)
	installed.Do(c.install)
	t.Cleanup(c.empty)
	c.history = c.playKubelets()
	return c
}

func (c *cluster) install() {
	c.Apply(string(manifest.Render(manifest.Options{NoWorkloads: true})))
	for _, program := range []string{"koord-scheduler", "koord-descheduler"} {
		config, err := controlplane.ServiceAccountConfig(c.ctx, c.Config, manifest.Namespace, program, nil)
		c.Must(err)
		c.Must(controlplane.WriteKubeconfig(filepath.Join(c.Dir, program), config))
	}
	root, err := testenv.SourceRoot()
	c.Must(err)
	if said, err := exec.CommandContext(c.ctx, "make", "-s", "-C", root, "bin/koord-scheduler").CombinedOutput(); err != nil {
		c.t.Fatalf("building the scheduler: %v\n%s", err, said)
	}
	_, err = controlplane.Spawn(exec.Command(filepath.Join(root, "bin/koord-scheduler"), "--kubeconfig="+filepath.Join(c.Dir, "koord-scheduler"), "--addr=", "--leader-elect=false"),
		c.LogFile("koord-scheduler"))
	c.Must(err)
}

func (c *cluster) empty() {
	ctx := context.Background()
	for _, kind := range []client.Object{&appsv1.Deployment{}, &appsv1.StatefulSet{}, &appsv1.ReplicaSet{}, &policyv1.PodDisruptionBudget{}, &corev1.Pod{},
		&scheduling.PodMigrationJob{}, &scheduling.Reservation{}, &slo.NodeMetric{}, &corev1.Node{}} {
		c.Must(c.api.DeleteAllOf(ctx, kind, client.InNamespace(metav1.NamespaceDefault), client.GracePeriodSeconds(0)))
	}
	// A controller may not have heard yet that its workload is gone.
	c.Must(testenv.Await(ctx, "the pods to be gone", func() error {
		pods := &corev1.PodList{}
		if err := c.api.List(ctx, pods); err != nil || len(pods.Items) == 0 {
			return err
		}
		return errors.Join(errors.New("some are left"), c.api.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(metav1.NamespaceDefault), client.GracePeriodSeconds(0)))
	}))
}

// process is a descheduler with the rights that the chart gives it. It is killed when the test ends.
type process struct {
	*controlplane.Process
	c             *cluster
	file, logFile string
	flags         []string
}

// start runs a descheduler, without leader election unless a flag says otherwise. With "" it has no configuration.
func (c *cluster) start(config string, flags ...string) *process {
	dir := c.t.TempDir()
	p := &process{c: c, file: filepath.Join(dir, "config.yaml"), logFile: filepath.Join(dir, "log")}
	p.flags = append([]string{"--kubeconfig=" + filepath.Join(c.Dir, "koord-descheduler"), "--addr=127.0.0.1:0", "--leader-elect=false"}, flags...)
	if config != "" {
		p.flags = append(p.flags, "--config="+p.file)
		p.configure(config)
	}
	p.launch()
	c.t.Cleanup(func() {
		p.End(os.Kill)
		if c.t.Failed() {
			c.t.Logf("the descheduler's log ends:\n%s\nand the scheduler's:\n%s", testenv.Tail(p.logFile, 30), testenv.Tail(c.LogFile("koord-scheduler"), 10))
		}
	})
	return p
}

func (p *process) configure(config string) {
	p.c.Must(errors.Join(os.WriteFile(p.file+".new", []byte(config), 0o600), os.Rename(p.file+".new", p.file)))
}

func (p *process) launch() {
	self, err := os.Executable()
	p.c.Must(err)
	command := exec.Command(self, p.flags...)
	command.Env = append(os.Environ(), asDescheduler+"=1")
	p.Process, err = controlplane.Spawn(command, p.logFile)
	p.c.Must(err)
}

// metric returns a series of a process that has been launched once.
func (p *process) metric(series string) (value float64) {
	p.c.t.Helper()
	p.c.Eventually("the metric "+series, func() error {
		address := regexp.MustCompile(`address=(127\.0\.0\.1:\d+)`).FindStringSubmatch(testenv.Tail(p.logFile, 1<<20))
		if address == nil {
			return errors.New("it does not listen yet")
		}
		response, err := http.Get("http://" + address[1] + "/metrics")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		page, _ := io.ReadAll(response.Body)
		line := regexp.MustCompile(`(?m)^headroom_descheduler_` + regexp.QuoteMeta(series) + ` (.*)$`).FindSubmatch(page)
		if line == nil {
			return errors.New("it is absent")
		}
		value, err = strconv.ParseFloat(string(line[1]), 64)
		return err
	})
	return value
}

func (p *process) awaitMetric(series string, met func(float64) bool) {
	p.c.t.Helper()
	p.c.Eventually(series, func() error {
		if value := p.metric(series); !met(value) {
			return fmt.Errorf("it is %v", value)
		}
		return nil
	})
}

func (p *process) awaitRounds(more float64) {
	p.c.t.Helper()
	wanted := p.metric("plan_seconds_count") + more
	p.awaitMetric("plan_seconds_count", func(rounds float64) bool { return rounds >= wanted })
}
