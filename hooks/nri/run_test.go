package nri

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/containerd/nri/pkg/api"
	"github.com/containerd/nri/pkg/net/multiplex"
	"github.com/containerd/ttrpc"
	"go.uber.org/goleak"

	"headroom.dev/headroom/internal/testenv"
)

// After a dyingRuntime the NRI library's Start never returns, which leaves its server and its connClosed waiting too.
func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m,
		goleak.IgnoreTopFunction(stubType+".Start"),
		goleak.IgnoreTopFunction("github.com/containerd/nri/pkg/net.(*connListener).Accept"),
		goleak.IgnoreAnyFunction(stubType+".connClosed"),
	)
}

const stubType = "github.com/containerd/nri/pkg/stub.(*stub)"

// awaitingConfiguration counts the plugins that have had their registration answered, and are blocked in Start.
// The library has no other sign of that state.
func awaitingConfiguration() int {
	stacks := make([]byte, 1<<20)
	return strings.Count(string(stacks[:runtime.Stack(stacks, true)]), "]:\n"+stubType+".Start(")
}

// dyingRuntime accepts a plugin's registration, and never configures it.
type dyingRuntime struct {
	api.RuntimeService
}

func (dyingRuntime) RegisterPlugin(context.Context, *api.RegisterPluginRequest) (*api.Empty, error) {
	return &api.Empty{}, nil
}

func register(t *testing.T, listener net.Listener) multiplex.Mux {
	before := awaitingConfiguration()
	conn, err := listener.Accept()
	if err != nil {
		t.Fatalf("the plugin did not connect: %v", err)
	}
	mux := multiplex.Multiplex(conn, multiplex.WithBlockedRead())
	calls, err := mux.Listen(multiplex.RuntimeServiceConn)
	if err != nil {
		t.Fatal(err)
	}
	server, err := ttrpc.NewServer()
	if err != nil {
		t.Fatal(err)
	}
	api.RegisterRuntimeService(server, dyingRuntime{})
	t.Cleanup(func() { _ = server.Close() })
	go func() { _ = server.Serve(t.Context(), calls) }()
	mux.Unblock()
	err = testenv.Await(t.Context(), "the plugin to register", func() error {
		if awaitingConfiguration() == before {
			return errors.New("it is not waiting for its configuration")
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return mux
}

func TestARuntimeThatExitsBeforeConfiguringThePluginIsRetried(t *testing.T) {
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
