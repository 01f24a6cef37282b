package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/e2e/internal/lab"
	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/internal/testenv/controlplane"
	"headroom.dev/headroom/internal/testenv/yarntest"
	"headroom.dev/headroom/packaging/manifest"
)

const (
	yarnOperator lab.Component = "koord-yarn-operator"
	yarnCopilot  lab.Component = "koord-yarn-copilot"

	yarnNode   = lab.NodeIP + ":8041"
	yarnCgroup = "/kubepods/besteffort/hadoop-yarn"
	taskPeriod = 30 * time.Second
)

// yarn is the stand-ins for Hadoop that the two YARN daemons talk to. Their tasks are real processes.
type yarn struct {
	resourceManager *yarntest.ResourceManager
	nodeManager     *yarntest.NodeManager
	tasks           int
}

// asTest lends the run to helpers that are written for tests. What they start ends with the process.
type asTest struct {
	testing.TB
	ctx      context.Context
	findings *findings
}

func (asTest) Helper()                             {}
func (asTest) Cleanup(func())                      {}
func (t asTest) Context() context.Context          { return t.ctx }
func (t asTest) Error(args ...any)                 { t.Errorf("%s", fmt.Sprint(args...)) }
func (t asTest) Errorf(format string, args ...any) { t.findings.miss(yarnAdrift, format, args...) }
func (asTest) Fatal(args ...any)                   { panic(fmt.Sprint(args...)) }

func (s *soak) listen() (listener net.Listener, err error) {
	err = s.Inside(func() error {
		listener, err = net.Listen("tcp", "127.0.0.1:0")
		return err
	})
	return listener, err
}

func (s *soak) startYARN(ctx context.Context) error {
	t := asTest{ctx: ctx, findings: s.findings}
	rights, err := controlplane.RenderChart(t, `yarn: {enabled: true, operator: {deploy: false, configMap: unused}}`, "yarn-operator.yaml")
	if err != nil {
		return err
	}
	if err := s.Apply(ctx, rights); err != nil {
		return err
	}
	account, err := controlplane.ServiceAccountConfig(ctx, s.Config, manifest.Namespace, string(yarnOperator), nil)
	if err != nil {
		return err
	}
	web, err := s.listen()
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	s.yarn = &yarn{
		resourceManager: yarntest.NewResourceManager(t, yarntest.Options{Listen: s.listen}),
		nodeManager:     &yarntest.NodeManager{Hierarchy: yarnCgroup},
	}
	s.yarn.resourceManager.Register(yarnNode, yarntest.Node{Used: yarntest.Size{Mebibytes: 64}})
	go func() { _ = http.Serve(web, s.yarn.nodeManager) }()

	kubeconfig := filepath.Join(s.Dir(), "operator.kubeconfig")
	program := func(c lab.Component) string { return filepath.Join(filepath.Dir(self), string(c)) }
	return errors.Join(
		s.Inside(func() (err error) {
			s.yarn.nodeManager.Mount, err = cgroup.Detect("/sys/fs/cgroup")
			return err
		}),
		controlplane.WriteKubeconfig(kubeconfig, account),
		s.WriteFile("/etc/hadoop/conf/yarn-site.xml", yarntest.SiteOf(s.yarn.resourceManager)),
		s.Define(yarnOperator, program(yarnOperator), "--kubeconfig="+kubeconfig, "--node-manager-namespaces="+namespace, "--leader-elect=false"),
		s.Define(yarnCopilot, program(yarnCopilot), "--node-manager="+web.Addr().String()),
		s.Launch(yarnOperator), s.Launch(yarnCopilot))
}

func (s *soak) launchTask() {
	s.yarn.tasks++
	err := s.Inside(func() error {
		_, err := s.yarn.nodeManager.Launch(fmt.Sprintf("container_1700000000000_0001_01_%06d", s.yarn.tasks), yarntest.Size{VCores: 1, Mebibytes: 64}, "exec sleep 20")
		return err
	})
	if err != nil {
		s.findings.miss(yarnAdrift, "launch a task: %v", err)
	}
}

// checkYARN wants YARN to have some of what batch pods leave and no more, and the finished tasks' cgroups gone.
func (s *soak) checkYARN(ctx context.Context) {
	err := await(ctx, "YARN", func() error {
		node, err := s.Node(ctx)
		if err != nil {
			return err
		}
		origin, err := extension.ReadOriginExtendedAllocatable(node.Annotations)
		if origin == nil {
			return errors.Join(errors.New("the node lends nothing"), err)
		}
		pods, err := s.Client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		size, left := s.yarn.resourceManager.Node(yarnNode).Size, extension.Batch(origin.Resources).Memory
		for i := range pods.Items {
			if pod := &pods.Items[i]; pod.Spec.NodeName != "" && !finished(pod) {
				left -= extension.PodRequest(pod, extension.Batch).Memory
			}
		}
		if size.Mebibytes == 0 || size.Mebibytes<<20 > left || !slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == extension.NodeYARNInSync && c.Status == corev1.ConditionTrue
		}) {
			return fmt.Errorf("it has %+v of %d bytes, and the node is %v", size, left, node.Status.Conditions)
		}
		if tasks, _ := filepath.Glob(filepath.Join(filepath.Dir(s.Cgroup(yarnCgroup).File("cpu.stat")), "container_*")); len(tasks) > 0 {
			return fmt.Errorf("cgroups are left: %v", tasks)
		}
		return nil
	})
	if err != nil {
		s.findings.miss(yarnAdrift, "%v", err)
	}
}
