package relay

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

const testTimeout = time.Minute

// env is a relay with a socket on each side.
type env struct {
	testing.TB
	ctx         context.Context
	relay       *Relay
	front, back string
	observed    atomic.Int64
}

func newEnv(t testing.TB) *env {
	dir, err := os.MkdirTemp("", "relay")
	must(t, err)
	ctx, cancel := context.WithTimeout(context.Background(), testTimeout)
	b := &env{TB: t, ctx: ctx, front: filepath.Join(dir, "front"), back: filepath.Join(dir, "back")}
	backend := &Backend{Name: "the backend", Dial: func() (*net.UnixConn, error) { return dial(b.back) }}
	b.relay = New(Config{
		Route: func(method string) Route {
			if method == "/test/Intercepted" {
				return Route{
					Backend: backend, Intercept: func(ctx context.Context, buffered *BufferedCall) error { return buffered.Forward(ctx) },
				}
			}
			return Route{Backend: backend}
		},
		Observe: func(string, codes.Code, time.Duration) { b.observed.Add(1) },
		Log:     slog.New(slog.DiscardHandler),
	})
	listener, served := b.listen(b.front), make(chan struct{})
	go func() {
		b.relay.Serve(listener)
		close(served)
	}()
	t.Cleanup(func() {
		cancel()
		_ = listener.Close()
		<-served
		_ = b.relay.Shutdown(ctx)
		_ = os.RemoveAll(dir)
	})
	return b
}

func dial(path string) (*net.UnixConn, error) {
	return net.DialUnix("unix", nil, &net.UnixAddr{Name: path})
}

func (b *env) listen(path string) *net.UnixListener {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	must(b, err)
	b.Cleanup(func() { _ = listener.Close() })
	return listener
}

func (b *env) serve(handler grpc.StreamHandler, options ...grpc.ServerOption) *grpc.Server {
	server := grpc.NewServer(append(options, grpc.UnknownServiceHandler(handler))...)
	listener := b.listen(b.back)
	go func() { _ = server.Serve(listener) }()
	b.Cleanup(server.Stop)
	return server
}

func (b *env) client(options ...grpc.DialOption) *grpc.ClientConn {
	conn, err := grpc.NewClient("unix://"+b.front, append(options, grpc.WithTransportCredentials(insecure.NewCredentials()))...)
	must(b, err)
	b.Cleanup(func() { _ = conn.Close() })
	return conn
}

// counts is how much the relay contains.
type counts struct{ sessions, backends, streams, bytes int }

func (b *env) counts() (c counts) {
	b.relay.mu.Lock()
	defer b.relay.mu.Unlock()
	for s := range b.relay.sessions {
		s.mu.Lock()
		c.sessions++
		c.backends += len(s.backends)
		for _, l := range append([]*link{s.client}, s.backends...) {
			c.streams += len(l.streams)
			c.bytes += l.unsent.Len()
			for _, st := range l.streams {
				if st.backlog != nil {
					c.bytes += st.backlog.Len()
				}
			}
		}
		s.mu.Unlock()
	}
	return c
}

func (b *env) await(what string, done func(counts) bool) {
	b.Helper()
	for !done(b.counts()) {
		if b.ctx.Err() != nil {
			b.Fatalf("gave up waiting for %s; the relay holds %+v", what, b.counts())
		}
		time.Sleep(time.Millisecond)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func echo(_ any, stream grpc.ServerStream) error {
	for {
		message := &wrapperspb.BytesValue{}
		if err := stream.RecvMsg(message); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := stream.SendMsg(message); err != nil {
			return err
		}
	}
}

func noise(seed uint64, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(data)
	return data
}

func roundTrip(ctx context.Context, conn *grpc.ClientConn, data []byte) error {
	return roundTripTo(ctx, conn, "/test/Echo", data)
}

// methods has one that is relayed and one that is intercepted.
func methods() []string { return []string{"/test/Echo", "/test/Intercepted"} }

func roundTripTo(ctx context.Context, conn *grpc.ClientConn, method string, data []byte) error {
	reply := &wrapperspb.BytesValue{}
	if err := conn.Invoke(ctx, method, wrapperspb.Bytes(data), reply); err != nil {
		return err
	}
	if !bytes.Equal(reply.Value, data) {
		return fmt.Errorf("a message of %d bytes came back changed", len(data))
	}
	return nil
}

func TestConcurrentCallsArriveIntactAndLeaveNothing(t *testing.T) {
	for name, peers := range map[string]struct {
		server []grpc.ServerOption
		client []grpc.DialOption
	}{
		"growing windows": {},
		"smallest windows": {
			[]grpc.ServerOption{grpc.StaticStreamWindowSize(defaultWindow), grpc.StaticConnWindowSize(defaultWindow)},
			[]grpc.DialOption{grpc.WithStaticStreamWindowSize(defaultWindow), grpc.WithStaticConnWindowSize(defaultWindow)},
		},
		"windows larger than the socket": {
			[]grpc.ServerOption{grpc.StaticStreamWindowSize(1 << 30), grpc.StaticConnWindowSize(1 << 30)},
			[]grpc.DialOption{grpc.WithStaticStreamWindowSize(1 << 30), grpc.WithStaticConnWindowSize(1 << 30)},
		},
		"no header table": {server: []grpc.ServerOption{grpc.HeaderTableSize(0)}},
	} {
		t.Run(name, func(t *testing.T) {
			b := newEnv(t)
			b.serve(echo, peers.server...)
			conn := b.client(peers.client...)
			var group errgroup.Group
			for worker := range uint64(16) {
				group.Go(func() error {
					random := rand.New(rand.NewPCG(worker, 0))
					for range 20 {
						data := noise(random.Uint64(), random.IntN(1<<random.IntN(22)))
						if random.IntN(4) == 0 {
							// A call cut off at any point must not disturb its neighbours.
							ctx, cancel := context.WithTimeout(b.ctx, time.Duration(random.IntN(3000))*time.Microsecond)
							_ = roundTripTo(ctx, conn, methods()[worker%2], data)
							cancel()
						} else if err := roundTripTo(b.ctx, conn, methods()[worker%2], data); err != nil {
							return err
						}
					}
					return nil
				})
			}
			must(t, group.Wait())
			b.await("every stream to be dropped", func(c counts) bool { return c == counts{sessions: 1, backends: 1} })
			must(t, conn.Close())
			b.await("the session to end", func(c counts) bool { return c == counts{} })
		})
	}
}

func TestAConnectionCarriesMoreThanItsWindow(t *testing.T) {
	b := newEnv(t)
	b.serve(echo)
	conn, data := b.client(), noise(1, 1<<20)
	must(t, roundTrip(b.ctx, conn, data))
	// Stand just short of the top-up, rather than send half a gigabyte.
	b.eachLink(func(l *link) { l.unacknowledged = connWindow/2 - 1 })
	must(t, roundTrip(b.ctx, conn, data))
	b.eachLink(func(l *link) {
		if l.unacknowledged > 2*len(data) {
			t.Errorf("%s is still owed %d bytes of its window", l.name(), l.unacknowledged)
		}
	})
}

func (b *env) eachLink(visit func(*link)) {
	b.relay.mu.Lock()
	defer b.relay.mu.Unlock()
	for s := range b.relay.sessions {
		s.mu.Lock()
		for _, l := range append([]*link{s.client}, s.backends...) {
			visit(l)
		}
		s.mu.Unlock()
	}
}

func TestStreamIDsRunOutOntoANewConnection(t *testing.T) {
	b := newEnv(t)
	b.serve(echo)
	conn := b.client()
	must(t, roundTrip(b.ctx, conn, nil))
	b.eachLink(func(l *link) {
		if l.backend != nil {
			l.lastID = maxStreamID - 4
		}
	})
	for range 5 {
		must(t, roundTrip(b.ctx, conn, nil))
	}
	b.await("the spent connection to close", func(c counts) bool { return c.backends == 1 })
}

func TestASlowReaderDelaysOnlyItself(t *testing.T) {
	b := newEnv(t)
	const messages, size = 64, 1 << 20
	b.serve(func(_ any, stream grpc.ServerStream) error {
		if method, _ := grpc.MethodFromServerStream(stream); method != "/test/Flood" {
			return echo(nil, stream)
		}
		for i := range uint64(messages) {
			if err := stream.SendMsg(wrapperspb.Bytes(noise(i, size))); err != nil {
				return err
			}
		}
		return nil
	})
	conn := b.client(grpc.WithStaticStreamWindowSize(defaultWindow))
	flood, err := conn.NewStream(b.ctx, &grpc.StreamDesc{ServerStreams: true}, "/test/Flood")
	must(t, err)
	b.await("a backlog", func(c counts) bool { return c.bytes > streamWindow/2 })
	for range 50 {
		must(t, roundTrip(b.ctx, conn, noise(0, 100)))
	}
	if buffered := b.counts().bytes; buffered > streamWindow+ioSize {
		t.Errorf("the relay buffers %d bytes of a flood", buffered)
	}
	for i := range uint64(messages) {
		message := &wrapperspb.BytesValue{}
		must(t, flood.RecvMsg(message))
		if !bytes.Equal(message.Value, noise(i, size)) {
			t.Fatalf("message %d changed", i)
		}
	}
}

func TestCallsSurviveAGracefulRestartOfTheBackend(t *testing.T) {
	b := newEnv(t)
	old := b.serve(echo)
	conn := b.client()
	stream, err := conn.NewStream(b.ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/test/Echo")
	must(t, err)
	converse := func() {
		must(t, stream.SendMsg(wrapperspb.Bytes([]byte("hello"))))
		must(t, stream.RecvMsg(&wrapperspb.BytesValue{}))
	}
	converse()
	stopped := make(chan struct{})
	go func() {
		old.GracefulStop()
		close(stopped)
	}()
	b.await("the GOAWAY", func(counts) (draining bool) {
		b.eachLink(func(l *link) { draining = draining || l.draining })
		return draining
	})
	b.serve(func(any, grpc.ServerStream) error { return status.Error(codes.AlreadyExists, "the new one") })
	if err := roundTrip(b.ctx, conn, nil); status.Code(err) != codes.AlreadyExists {
		t.Errorf("a new call got %v; want the new backend's answer", err)
	}
	converse()
	must(t, stream.CloseSend())
	<-stopped
	b.await("the old connection to close", func(c counts) bool { return c.backends == 1 })
}

func TestABackendsStreamLimitIsKept(t *testing.T) {
	b := newEnv(t)
	b.serve(echo, grpc.MaxConcurrentStreams(2))
	conn := b.client()
	for range 5 {
		stream, err := conn.NewStream(b.ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/test/Echo",
			grpc.MaxRetryRPCBufferSize(0))
		must(t, err)
		must(t, stream.SendMsg(wrapperspb.Bytes([]byte("hello"))))
		must(t, stream.RecvMsg(&wrapperspb.BytesValue{}))
	}
	if got := b.counts().backends; got != 3 {
		t.Errorf("5 calls use %d connections; want 3", got)
	}
}

func TestAnEarlyAnswerEndsALongRequest(t *testing.T) {
	b := newEnv(t)
	b.serve(echo, grpc.MaxRecvMsgSize(10))
	for _, method := range methods() {
		if err := roundTripTo(b.ctx, b.client(), method, noise(0, 4<<20)); status.Code(err) != codes.ResourceExhausted {
			t.Errorf("%s: got %v; want the backend's refusal", method, err)
		}
	}
	b.await("the calls to be dropped", func(c counts) bool { return c.streams == 0 && b.observed.Load() == 2 })
}

func TestAnInterceptedCallHasASizeLimit(t *testing.T) {
	b := newEnv(t)
	if err := roundTripTo(b.ctx, b.client(), "/test/Intercepted", make([]byte, maxBuffered)); status.Code(err) != codes.ResourceExhausted {
		t.Errorf("got %v; want a refusal", err)
	}
}

// net/http shares no connection logic with gRPC, and polices flow control strictly.
func TestAnotherHTTP2ImplementationAgrees(t *testing.T) {
	b := newEnv(t)
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	config := &http.HTTP2Config{
		MaxReceiveBufferPerStream: 1000, MaxReceiveBufferPerConnection: math.MaxUint16, MaxDecoderHeaderTableSize: 64,
	}
	server := &http.Server{Protocols: &protocols, HTTP2: config, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(body)
		w.Header().Set(http.TrailerPrefix+"Echo", r.Trailer.Get("Sum"))
	})}
	listener := b.listen(b.back)
	go func() { _ = server.Serve(listener) }()
	defer server.Close()
	client := &http.Client{Transport: &http.Transport{Protocols: &protocols, HTTP2: config,
		DialContext: func(context.Context, string, string) (net.Conn, error) {
			return dial(b.front)
		}}}
	defer client.CloseIdleConnections()

	// The first is small, because this server enforces its window before the relay can know it.
	for i, size := range []int{1, 300 << 10, 2 << 20} {
		sent := noise(uint64(i), size)
		request, err := http.NewRequestWithContext(b.ctx, http.MethodPost, "http://relay/", bytes.NewReader(sent))
		must(t, err)
		request.Trailer = http.Header{"Sum": {fmt.Sprint(size)}}
		response, err := client.Do(request)
		must(t, err)
		got, err := io.ReadAll(response.Body)
		must(t, errors.Join(err, response.Body.Close()))
		if !bytes.Equal(got, sent) || size > 1 && response.Trailer.Get("Echo") != fmt.Sprint(size) {
			t.Errorf("sent %d bytes; got %d, and trailer %v", size, len(got), response.Trailer)
		}
	}
}
