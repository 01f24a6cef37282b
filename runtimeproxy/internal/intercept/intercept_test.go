package intercept

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	hookapi "headroom.dev/headroom/apis/runtime/v1alpha1"
	"headroom.dev/headroom/internal/hookregistry"
	"headroom.dev/headroom/runtimeproxy/internal/chain"
	"headroom.dev/headroom/runtimeproxy/internal/redial"
	"headroom.dev/headroom/runtimeproxy/internal/relay"
	"headroom.dev/headroom/runtimeproxy/internal/state"
)

func TestAPanicIsConfinedToItsCall(t *testing.T) {
	for _, test := range []struct {
		name   string
		stage  hookapi.Stage
		policy hookapi.FailurePolicy
		// panics is how many times the bug strikes.
		panics     int32
		wantCode   codes.Code
		wantStarts int32
	}{
		{"before forwarding, the call fails open", hookapi.PreStartContainer, hookapi.PolicyIgnore, 1, codes.OK, 1},
		{"a required hook is not skipped", hookapi.PreStartContainer, hookapi.PolicyFail, 1, codes.FailedPrecondition, 0},
		{"a second panic fails only the call", hookapi.PreStartContainer, hookapi.PolicyIgnore, 2, codes.Internal, 0},
		{"in a post-hook, the runtime's answer stands", hookapi.PostStartContainer, hookapi.PolicyFail, 1, codes.OK, 1},
	} {
		t.Run(test.name, func(t *testing.T) {
			var observed atomic.Int32
			e := newEnv(t, test.stage, test.policy, func() {
				if observed.Add(1) <= test.panics {
					panic("a bug")
				}
			})
			request := &cri.StartContainerRequest{ContainerId: "c"}

			_, err := e.client.StartContainer(t.Context(), request)
			e.interceptor.Wait(t.Context())
			if got := observed.Load(); got < test.panics {
				t.Fatalf("the bug struck %d times, want %d", got, test.panics)
			}
			if starts := e.starts.Load(); status.Code(err) != test.wantCode || starts != test.wantStarts {
				t.Errorf("got %v and %d starts, want %v and %d", err, starts, test.wantCode, test.wantStarts)
			}
			if _, err := e.client.StartContainer(t.Context(), request); err != nil {
				t.Errorf("the next call: %v", err)
			}
		})
	}
}

// env is a relay and an interceptor on real sockets. It is also their runtime and their hook server.
type env struct {
	cri.UnimplementedRuntimeServiceServer
	hookapi.UnimplementedRuntimeHookServiceServer

	client      cri.RuntimeServiceClient
	interceptor *Interceptor
	starts      atomic.Int32
}

func (e *env) StartContainer(context.Context, *cri.StartContainerRequest) (*cri.StartContainerResponse, error) {
	e.starts.Add(1)
	return &cri.StartContainerResponse{}, nil
}

func (*env) PreStartContainerHook(
	context.Context, *hookapi.ContainerResourceHookRequest,
) (*hookapi.ContainerResourceHookResponse, error) {
	return &hookapi.ContainerResourceHookResponse{}, nil
}

// newEnv registers one hook, and has the chain call observe after each call to it, or each skip.
func newEnv(t *testing.T, stage hookapi.Stage, policy hookapi.FailurePolicy, observe func()) *env {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir, err := os.MkdirTemp("", "intercept") // t.TempDir is too long for a socket's path
	must(err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	front, back := &net.UnixAddr{Name: filepath.Join(dir, "front")}, &net.UnixAddr{Name: filepath.Join(dir, "back")}
	frontListener, err := net.ListenUnix("unix", front)
	must(err)
	backListener, err := net.ListenUnix("unix", back)
	must(err)
	registration := fmt.Appendf(nil, `{"remote-endpoint": %q, "failure-policy": %q, "runtime-hooks": [%q], "timeout": "1m"}`,
		back.Name, policy, stage)
	must(os.WriteFile(filepath.Join(dir, "hook.json"), registration, 0o600))

	log := slog.New(slog.DiscardHandler)
	store := state.Open(filepath.Join(dir, "state"), nil, log, func() { t.Error("a write failed") })
	store.Pods.Put(state.Pod{ID: "p"})
	store.Containers.Put(state.Container{ID: "c", PodID: "p"})
	hooks := chain.New(chain.Config{
		Registry: hookregistry.New(dir, log),
		Observe:  func(string, hookapi.Stage, chain.Result, time.Duration) { observe() },
		Log:      log,
	})
	conn := redial.To(front.Name)
	e := &env{client: cri.NewRuntimeServiceClient(conn), interceptor: New(hooks, store, log)}
	backend := &relay.Backend{Dial: func() (*net.UnixConn, error) { return net.DialUnix("unix", nil, back) }}
	forwarder := relay.New(relay.Config{
		Route: func(method string) relay.Route {
			return relay.Route{Backend: backend, Intercept: e.interceptor.For(method)}
		},
		Observe: func(string, codes.Code, time.Duration) {},
		Log:     log,
	})
	server := grpc.NewServer()
	cri.RegisterRuntimeServiceServer(server, e)
	hookapi.RegisterRuntimeHookServiceServer(server, e)

	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(backListener) })
	serving.Go(func() { forwarder.Serve(frontListener) })
	t.Cleanup(func() {
		conn.Close()
		_ = frontListener.Close()
		server.Stop()
		serving.Wait()
		must(forwarder.Shutdown(context.Background()))
		e.interceptor.Wait(context.Background())
		hooks.Close()
	})
	return e
}
