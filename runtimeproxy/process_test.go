package runtimeproxy

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

func TestSIGTERMDrainsCallsInFlight(t *testing.T) {
	b := newEnv(t, "--drain-timeout=1h")
	b.hook("halve", behaviour{container: echoing(halveQuota)})
	podID := b.runPod(podConfig())
	subscribed, _ := b.runtime.block("GetContainerEvents")
	relayed, releaseRelayed := b.runtime.block("Version")
	hooked, releaseHooked := b.runtime.block("CreateContainer")
	events, err := b.cri.GetContainerEvents(b.ctx, &cri.GetEventsRequest{})
	must(t, err)
	results := make(chan error, 2)
	go func() { results <- b.version() }()
	go func() {
		_, err := b.cri.CreateContainer(b.ctx, createRequest(podID))
		results <- err
	}()
	receive(b, subscribed)
	receive(b, relayed)
	receive(b, hooked)

	must(t, b.proxy.cmd.Process.Signal(syscall.SIGTERM))
	_, err = events.Recv()
	same(b, "the end of the event stream", status.Code(err), codes.Unavailable)
	_, err = b.cri.Status(b.ctx, &cri.StatusRequest{})
	same(b, "a new call", status.Code(err), codes.Unavailable)
	releaseRelayed()
	releaseHooked()
	must(t, errors.Join(receive(b, results), receive(b, results)))
	same(b, "exit code", b.exitCode(b.proxy), 0)
	same(b, "files of state", len(b.savedState()), 2)
	if _, err := os.Stat(b.path("proxy.sock")); err == nil {
		t.Error("the socket was left behind")
	}
}

func TestTheDrainHasALimit(t *testing.T) {
	eachPath(t, func(b *env, method, name string) {
		b.crashProxy(func() {}, "--drain-timeout=10ms")
		arrived, _ := b.runtime.block(name)
		result := make(chan error)
		go func() { result <- b.conn.Invoke(b.ctx, method, raw(nil), raw(nil)) }()
		receive(b, arrived)
		must(b.T, b.proxy.cmd.Process.Signal(syscall.SIGTERM))
		same(b, "exit code", b.exitCode(b.proxy), 0)
		same(b, "code", status.Code(receive(b, result)), codes.Unavailable)
	})
}

func TestSocketActivation(t *testing.T) {
	b := newEmptyEnv(t)
	b.runtime.start()
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: b.path("proxy.sock")})
	must(t, err)
	defer listener.Close()
	socket, err := listener.File()
	must(t, err)
	defer socket.Close()
	notices, err := net.ListenPacket("unixgram", b.path("notify.sock"))
	must(t, err)
	defer notices.Close()
	activate := func() {
		cmd := b.command()
		cmd.ExtraFiles = []*os.File{socket}
		cmd.Env = append(cmd.Env, "LISTEN_FDS=1", "NOTIFY_SOCKET="+b.path("notify.sock"), "WATCHDOG_USEC=300000")
		b.proxy = b.spawn(cmd)
	}
	activate()
	must(t, notices.SetReadDeadline(time.Now().Add(testTimeout)))
	for _, want := range []string{"READY=1", "WATCHDOG=1"} {
		notice := make([]byte, 64)
		n, _, err := notices.ReadFrom(notice)
		must(t, err)
		same(b, "notice", string(notice[:n]), want)
	}
	go func() {
		for err := error(nil); err == nil; {
			_, _, err = notices.ReadFrom(make([]byte, 64))
		}
	}()

	// The socket outlives each process, so a client that keeps calling through restarts sees no failure.
	b.connect()
	done, result := make(chan struct{}), make(chan error)
	go func() {
		for {
			select {
			case <-done:
				result <- nil
				return
			default:
			}
			if err := b.version(); err != nil {
				result <- err
				return
			}
		}
	}()
	for range 3 {
		b.awaitLog("code=OK")
		b.proxy.stop(syscall.SIGTERM)
		activate()
	}
	close(done)
	must(t, receive(b, result))
}

func TestASecondInstanceLeavesTheFirstAlone(t *testing.T) {
	b := newEnv(t)
	second := b.spawn(b.command())
	same(b, "exit code", b.exitCode(second), 1)
	if !strings.Contains(second.log(), "in use") {
		t.Errorf("it said %q", second.log())
	}
	must(t, b.version())
	info, err := os.Stat(b.path("proxy.sock"))
	must(t, err)
	same(b, "the socket's mode", info.Mode().Perm(), 0o600)
}

func TestBadFlagsAreExplained(t *testing.T) {
	b := newEmptyEnv(t)
	for flag, want := range map[string]string{
		"--remote-runtime-service-endpoint=tcp://127.0.0.1:1":              "not a Unix socket",
		"--remote-runtime-service-endpoint=unix://" + b.path("proxy.sock"): "the proxy's own socket",
		"--koord-runtimeproxy-endpoint=":                                   "--koord-runtimeproxy-endpoint: it is empty",
		"--koord-runtimeproxy-endpoint=" + b.path(strings.Repeat("x", 99)): "107 at most",
		"--backend-runtime-mode=Docker":                                    "cri-dockerd",
		"--log-level=loud":                                                 "debug, info, warn and error",
	} {
		p := b.spawn(b.command(flag))
		if code := b.exitCode(p); code != 1 || !strings.Contains(p.log(), want) {
			t.Errorf("%s: exit code %d and %q; want 1 and %q", flag, code, p.log(), want)
		}
	}
}

func TestMetricsAndHealth(t *testing.T) {
	b := newEnv(t)
	b.hook("fine", behaviour{})
	b.runContainer()
	b.runtime.refuse("Status")
	_, _ = b.cri.Status(b.ctx, &cri.StatusRequest{})
	for i := range maxMethods {
		must(t, b.conn.Invoke(b.ctx, fmt.Sprint("/made.up/Method", i), raw(nil), raw(nil)))
	}
	for _, line := range []string{
		`requests_total{code="OK",method="/runtime.v1.RuntimeService/CreateContainer"} 1`,
		`requests_total{code="Aborted",method="/runtime.v1.RuntimeService/Status"} 1`,
		`requests_total{code="OK",method="other"} 3`,
		`request_duration_seconds_count{method="/runtime.v1.RuntimeService/Status"} 1`,
		`hook_calls_total{hook="fine.json",result="ok",stage="PreCreateContainer"} 1`,
		`hook_calls_total{hook="fine.json",result="timeout",stage="PreCreateContainer"} 0`,
		`hook_duration_seconds_count{hook="fine.json",stage="PreRunPodSandbox"} 1`,
		`hook_servers 1`, `pods 1`, `containers 1`, `state_write_errors_total 0`,
	} {
		b.awaitMetric(line)
	}
	code, _ := b.get("/healthz")
	same(b, "health", code, http.StatusOK)
	b.runtime.server.Stop()
	if code, reason := b.get("/healthz"); code != http.StatusServiceUnavailable || !strings.Contains(reason, "runtime.sock") {
		t.Errorf("with the runtime down, health is %d %q", code, reason)
	}
}

func TestABusyMetricsPortStopsNothing(t *testing.T) {
	busy, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer busy.Close()
	b := newEnv(t, "--metrics-address="+busy.Addr().String())
	b.awaitLog("cannot serve metrics")
	must(t, b.version())
}
