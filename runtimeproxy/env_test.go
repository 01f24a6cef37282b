package runtimeproxy

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/testing/protocmp"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	hookapi "headroom.dev/headroom/apis/runtime/v1alpha1"
)

// testTimeout bounds every wait. It is long because only a broken proxy uses it up.
const testTimeout = time.Minute

// asProxy makes the test binary run the real command, so that tests can signal and kill it.
const asProxy = "HEADROOM_TEST_AS_PROXY"

func TestMain(m *testing.M) {
	if os.Getenv(asProxy) == "" {
		goleak.VerifyTestMain(m) // exits
	}
	if os.Getenv("LISTEN_FDS") != "" {
		_ = os.Setenv("LISTEN_PID", fmt.Sprint(os.Getpid()))
	}
	if Command().Execute() != nil {
		os.Exit(1)
	}
	// A proxy that has drained must have ended all of its goroutines.
	if err := goleak.Find(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// env is a proxy process between a client and a stand-in runtime, joined by real sockets.
type env struct {
	*testing.T
	ctx     context.Context
	dir     string
	runtime *fakeRuntime
	proxy   *process
	conn    *grpc.ClientConn
	cri     cri.RuntimeServiceClient
}

func newEnv(t *testing.T, flags ...string) *env {
	b := newEmptyEnv(t)
	b.runtime.start()
	b.startProxy(flags...)
	return b
}

func newEmptyEnv(t *testing.T) *env {
	t.Parallel()
	// t.TempDir is too long for a socket's path.
	dir, err := os.MkdirTemp("", "proxy")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	t.Cleanup(cancel)
	b := &env{T: t, ctx: ctx, dir: dir}
	b.runtime = newFakeRuntime(t, b.path("runtime.sock"))
	return b
}

func (b *env) path(parts ...string) string { return filepath.Join(b.dir, filepath.Join(parts...)) }

func (b *env) command(flags ...string) *exec.Cmd {
	cmd := exec.Command(os.Args[0], append([]string{
		"--koord-runtimeproxy-endpoint=unix://" + b.path("proxy.sock"),
		"--remote-runtime-service-endpoint=" + b.path("runtime.sock"),
		"--registration-dir=" + b.path("hooks"),
		"--state-dir=" + b.path("state"),
		"--metrics-address=127.0.0.1:0",
		"--log-level=debug",
	}, flags...)...)
	cmd.Env = []string{asProxy + "=1", "GORACE=atexit_sleep_ms=0"}
	return cmd
}

func (b *env) startProxy(flags ...string) {
	b.proxy = b.spawn(b.command(flags...))
	b.awaitLog("serving the CRI")
	b.connect()
}

func (b *env) connect() {
	conn, err := grpc.NewClient("unix://"+b.path("proxy.sock"), grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithUserAgent("kubelet"),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	must(b.T, err)
	b.Cleanup(func() { _ = conn.Close() })
	b.conn, b.cri = conn, cri.NewRuntimeServiceClient(conn)
}

// crashProxy kills the proxy, lets a test do some damage, and starts another.
func (b *env) crashProxy(meanwhile func(), flags ...string) {
	b.proxy.stop(syscall.SIGKILL)
	meanwhile()
	b.startProxy(flags...)
}

type process struct {
	cmd    *exec.Cmd
	exited chan struct{}

	mu     sync.Mutex
	output bytes.Buffer
}

func (b *env) spawn(cmd *exec.Cmd) *process {
	p := &process{cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = p, p
	must(b.T, cmd.Start())
	go func() {
		_ = cmd.Wait()
		close(p.exited)
	}()
	b.Cleanup(func() {
		p.stop(syscall.SIGKILL)
		if log := p.log(); b.Failed() || strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic") {
			b.Errorf("the end of the proxy's log:\n%s", log[max(0, len(log)-8000):])
		}
	})
	return p
}

func (p *process) Write(text []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.Write(text)
}

func (p *process) log() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

func (p *process) stop(signal syscall.Signal) {
	_ = p.cmd.Process.Signal(signal)
	<-p.exited
}

func (b *env) exitCode(p *process) int {
	b.Helper()
	receive(b, p.exited)
	return p.cmd.ProcessState.ExitCode()
}

func (b *env) await(what string, done func() bool) {
	b.Helper()
	for !done() {
		if b.ctx.Err() != nil {
			b.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func (b *env) awaitLog(text string) {
	b.Helper()
	b.await(fmt.Sprintf("%q in the log", text), func() bool { return strings.Contains(b.proxy.log(), text) })
}

func receive[T any](b *env, from <-chan T) (value T) {
	b.Helper()
	select {
	case value = <-from:
	case <-b.ctx.Done():
		b.Fatal("gave up waiting")
	}
	return value
}

// get fetches a page from the proxy's metrics port.
func (b *env) get(page string) (int, string) {
	b.Helper()
	b.awaitLog("serving metrics")
	address := regexp.MustCompile(`serving metrics and health" address=(\S+)`).FindStringSubmatch(b.proxy.log())[1]
	response, err := http.Get("http://" + address + page)
	must(b.T, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(b.T, err)
	return response.StatusCode, string(body)
}

func (b *env) awaitMetric(line string) {
	b.Helper()
	b.await(line, func() bool {
		_, page := b.get("/metrics")
		return strings.Contains(page, "\nkoord_runtime_proxy_"+line+"\n")
	})
}

// savedState returns the content of every state file, by its path.
func (b *env) savedState() map[string]string {
	paths, err := filepath.Glob(b.path("state", "*", "*"))
	must(b.T, err)
	files := map[string]string{}
	for _, path := range paths {
		if content, err := os.ReadFile(path); err == nil {
			files[path] = string(content)
		}
	}
	return files
}

func (b *env) register(name string, registration hookapi.Registration) {
	content, err := json.Marshal(registration)
	must(b.T, err)
	must(b.T, os.MkdirAll(b.path("hooks"), 0o755))
	must(b.T, os.WriteFile(b.path("hooks", name), content, 0o644))
}

func podConfig() *cri.PodSandboxConfig {
	return &cri.PodSandboxConfig{
		Metadata:    &cri.PodSandboxMetadata{Name: "web", Namespace: "shop", Uid: "uid-1", Attempt: 1},
		Labels:      map[string]string{"koordinator.sh/qosClass": "BE"},
		Annotations: map[string]string{"team": "payments"},
		Linux:       &cri.LinuxPodSandboxConfig{CgroupParent: "/kubepods/besteffort/poduid-1"},
	}
}

func limits() *cri.LinuxContainerResources {
	return &cri.LinuxContainerResources{
		CpuPeriod: 100000, CpuQuota: 200000, CpuShares: 1024, MemoryLimitInBytes: 1 << 30, OomScoreAdj: 900, CpusetCpus: "0-3",
	}
}

func createRequest(podID string) *cri.CreateContainerRequest {
	return &cri.CreateContainerRequest{
		PodSandboxId:  podID,
		SandboxConfig: podConfig(),
		Config: &cri.ContainerConfig{
			Metadata:    &cri.ContainerMetadata{Name: "app", Attempt: 2},
			Annotations: map[string]string{"hash": "abc"},
			Envs:        []*cri.KeyValue{{Key: "MODE", Value: []byte("fast")}},
			Linux:       &cri.LinuxContainerConfig{Resources: limits()},
		},
	}
}

func (b *env) runPod(config *cri.PodSandboxConfig) string {
	b.Helper()
	reply, err := b.cri.RunPodSandbox(b.ctx, &cri.RunPodSandboxRequest{Config: config, RuntimeHandler: "runc"})
	must(b.T, err)
	return reply.PodSandboxId
}

func (b *env) create(request *cri.CreateContainerRequest) string {
	b.Helper()
	reply, err := b.cri.CreateContainer(b.ctx, request)
	must(b.T, err)
	return reply.ContainerId
}

// runContainer creates the usual container in the usual pod.
func (b *env) runContainer() (podID, id string) {
	b.Helper()
	podID = b.runPod(podConfig())
	return podID, b.create(createRequest(podID))
}

func (b *env) start(id string) error {
	_, err := b.cri.StartContainer(b.ctx, &cri.StartContainerRequest{ContainerId: id})
	return err
}

func (b *env) update(id string, resources *cri.LinuxContainerResources) error {
	_, err := b.cri.UpdateContainerResources(b.ctx, &cri.UpdateContainerResourcesRequest{ContainerId: id, Linux: resources})
	return err
}

func (b *env) stop(podID, id string) {
	b.Helper()
	_, err := b.cri.StopContainer(b.ctx, &cri.StopContainerRequest{ContainerId: id})
	must(b.T, err)
	_, err = b.cri.StopPodSandbox(b.ctx, &cri.StopPodSandboxRequest{PodSandboxId: podID})
	must(b.T, err)
}

func (b *env) version() error {
	_, err := b.cri.Version(b.ctx, &cri.VersionRequest{})
	return err
}

func serve(t *testing.T, server *grpc.Server, path string) {
	_ = os.Remove(path)
	listener, err := net.Listen("unix", path)
	must(t, err)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](b *env, what string, got, want T) {
	b.Helper()
	if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" {
		b.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
