package nri

import (
	"context"
	"log/slog"
	"net"
	"path/filepath"
	"testing"
	"time"

	"github.com/containerd/nri/pkg/api"
	"github.com/containerd/nri/pkg/net/multiplex"
	"github.com/containerd/ttrpc"

	"headroom.dev/headroom/internal/testenv"
)

// dyingRuntime accepts a plugin's registration, and never configures it.
type dyingRuntime struct {
	api.RuntimeService
	registered chan struct{}
}

func (r dyingRuntime) RegisterPlugin(context.Context, *api.RegisterPluginRequest) (*api.Empty, error) {
	close(r.registered)
	return &api.Empty{}, nil
}

func register(t *testing.T, listener net.Listener) multiplex.Mux {
	conn, err := listener.Accept()
	if err != nil {
		t.Fatalf("the plugin did not connect: %v", err)
	}
	mux, runtime := multiplex.Multiplex(conn, multiplex.WithBlockedRead()), dyingRuntime{registered: make(chan struct{})}
	calls, err := mux.Listen(multiplex.RuntimeServiceConn)
	if err != nil {
		t.Fatal(err)
	}
	server, err := ttrpc.NewServer()
	if err != nil {
		t.Fatal(err)
	}
	api.RegisterRuntimeService(server, runtime)
	go func() { _ = server.Serve(t.Context(), calls) }()
	mux.Unblock()
	<-runtime.registered
	time.Sleep(100 * time.Millisecond) // for the answer to arrive; without it the test only proves less
	return mux
}

func TestARuntimeThatDiesHalfwayThroughTheGreetingIsTriedAgain(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "s")
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	_ = listener.SetDeadline(time.Now().Add(testenv.Patience))
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		ended <- Run(ctx, slog.New(slog.DiscardHandler), Options{Socket: socket, Name: "test", Index: "00"}, nil)
	}()

	_ = register(t, listener).Close()
	defer register(t, listener).Close()
	stop()
	select {
	case err := <-ended:
		if err != nil {
			t.Error(err)
		}
	case <-time.After(testenv.Patience):
		t.Error("it does not stop while the runtime is silent")
	}
}
