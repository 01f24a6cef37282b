package suite

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"strings"
	"testing"

	"google.golang.org/grpc"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	hookapi "headroom.dev/headroom/apis/runtime/v1alpha1"
	"headroom.dev/headroom/e2e/internal/lab"
	"headroom.dev/headroom/e2e/internal/labtest"
)

func TestKubeletFeaturesWorkThroughTheProxy(t *testing.T) {
	t.Parallel()
	c := shared.Use(t)
	image, err := c.GoImage(t.Context(), "./e2e/internal/webserver")
	c.Must(err)
	pod := c.Run(lab.NewPod("web").Image(image).With(func(_ *corev1.Pod, container *corev1.Container) {
		container.StartupProbe = &corev1.Probe{PeriodSeconds: 1, TimeoutSeconds: 30, FailureThreshold: 120,
			ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Port: intstr.FromInt32(80)}}}
		container.ReadinessProbe = &corev1.Probe{PeriodSeconds: 1, TimeoutSeconds: 30, FailureThreshold: 1,
			ProbeHandler: corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"sh", "-c", "test ! -e /tmp/sick"}}}}
	}))
	contains := func(what, got, want string) {
		t.Helper()
		if !strings.Contains(got, want) {
			t.Errorf("%s gave %q; want %q", what, got, want)
		}
	}

	contains("logs", c.Kubectl("logs", "web"), "listening")
	contains("port-forward", getForwarded(t, c, "web", "/page"), "you asked for /page")
	contains("exec", c.Kubectl("exec", "web", "--", "sh", "-c", "touch /tmp/sick; hostname"), "web")
	c.Await(pod, func(pod *corev1.Pod) bool { return !lab.Ready(pod) })
	c.Eventually("the container in /stats/summary", func() error { return findInSummary(t.Context(), c, pod) })

	metrics, err := c.Get(t.Context(), lab.ProxyURL+"/metrics")
	c.Must(err)
	for _, method := range []string{"Exec", "ExecSync", "PortForward", "ContainerStatus", "ListContainerStats", "ImageFsInfo"} {
		if !regexp.MustCompile(`requests_total\{code="OK",method="[^"]*/` + method + `"`).MatchString(metrics) {
			t.Errorf("no %s call went through the proxy", method)
		}
	}
}

func getForwarded(t *testing.T, c *labtest.Case, pod, path string) string {
	ctx, stop := context.WithCancel(t.Context())
	forward := c.Command(ctx, "kubectl", "--namespace="+c.Namespace, "port-forward", "--address=127.0.0.1", pod, ":80")
	output, err := forward.StdoutPipe()
	c.Must(errors.Join(err, forward.Start()))
	defer func() {
		stop()
		_ = forward.Wait()
	}()
	var address string
	_, err = fmt.Fscanf(bufio.NewReader(output), "Forwarding from %s", &address)
	c.Must(err)
	page, err := c.Get(ctx, "http://"+address+path)
	c.Must(err)
	return page
}

func findInSummary(ctx context.Context, c *labtest.Case, pod *corev1.Pod) error {
	encoded, err := c.Client.CoreV1().RESTClient().Get().AbsPath("/api/v1/nodes", lab.NodeName, "proxy/stats/summary").DoRaw(ctx)
	if err != nil {
		return err
	}
	var summary struct {
		Pods []struct {
			PodRef     struct{ UID string }
			Containers []struct {
				CPU    struct{ UsageCoreNanoSeconds uint64 }
				Memory struct{ WorkingSetBytes uint64 }
			}
		}
	}
	if err := json.Unmarshal(encoded, &summary); err != nil {
		return err
	}
	for _, p := range summary.Pods {
		if p.PodRef.UID == string(pod.UID) && len(p.Containers) == 1 && p.Containers[0].CPU.UsageCoreNanoSeconds > 0 && p.Containers[0].Memory.WorkingSetBytes > 0 {
			return nil
		}
	}
	return fmt.Errorf("it has %+v", summary.Pods)
}

// halver is a hook server that halves the quota of one namespace's containers.
type halver struct {
	hookapi.UnimplementedRuntimeHookServiceServer
	namespace string
	updates   chan *hookapi.ContainerResourceHookRequest
}

func (h halver) PreCreateContainerHook(_ context.Context, request *hookapi.ContainerResourceHookRequest) (*hookapi.ContainerResourceHookResponse, error) {
	if request.PodMeta.Namespace != h.namespace {
		return &hookapi.ContainerResourceHookResponse{}, nil
	}
	request.ContainerResources.CpuQuota /= 2
	return &hookapi.ContainerResourceHookResponse{ContainerResources: request.ContainerResources}, nil
}

func (h halver) PreUpdateContainerResourcesHook(ctx context.Context, request *hookapi.ContainerResourceHookRequest) (*hookapi.ContainerResourceHookResponse, error) {
	if request.PodMeta.Namespace == h.namespace {
		h.updates <- request
	}
	return h.PreCreateContainerHook(ctx, request)
}

func TestProxyRebuildsItsStateFromContainerd(t *testing.T) {
	c := shared.Use(t)
	hook := halver{namespace: c.Namespace, updates: make(chan *hookapi.ContainerResourceHookRequest, 8)}
	listener, err := net.Listen("unix", c.Dir()+"/halver.sock")
	c.Must(err)
	server := grpc.NewServer()
	hookapi.RegisterRuntimeHookServiceServer(server, hook)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	const registration = lab.HookConfigDir + "/zz-halver.json"
	c.Must(c.WriteFile(registration, fmt.Appendf(nil,
		`{"remote-endpoint": %q, "failure-policy": "Fail", "timeout": "30s", "runtime-hooks": ["PreCreateContainer", "PreUpdateContainerResources"]}`, listener.Addr())))
	defer os.Remove(c.Path(registration))

	pod := c.Run(lab.NewPod("halved").Label("tier", "web").Annotation("team", "payments").CPU("250m", "800m").Memory("32Mi", "64Mi"))
	cgroup := c.ContainerCgroup(pod, "main")
	id := strings.TrimPrefix(pod.Status.ContainerStatuses[0].ContainerID, "containerd://")
	for _, loseState := range []bool{false, true} {
		c.Must(c.Kill(t.Context(), lab.Proxy))
		if loseState {
			c.Must(os.RemoveAll(c.Path("/var/lib/koord-runtimeproxy")))
		}
		c.Must(c.Start(t.Context(), lab.Proxy))
		c.Output("crictl", "update", "--cpuset-mems=0", id[:13])
		if len(hook.updates) != 1 {
			t.Fatalf("the hook got %d updates", len(hook.updates))
		}
		shown := <-hook.updates
		if shown.PodLabels["tier"] != "web" || shown.PodAnnotations["team"] != "payments" ||
			shown.PodCgroupParent != c.PodCgroup(pod).Name || shown.ContainerMeta.Id != id || shown.ContainerMeta.Name != "main" {
			t.Errorf("state lost: %v; the hook was shown %v", loseState, shown)
		}
		c.Must(cgroup.Check(lab.Limits{Shares: 256, QuotaMicros: 40_000, MemoryBytes: 64 << 20}))
	}
}
