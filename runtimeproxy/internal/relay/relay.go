// Package relay forwards gRPC calls as HTTP/2 frames, without assembling messages.
//
// Each client connection is a session with backend connections of its own,
// dialled when a call needs one. The relay is a full HTTP/2 endpoint on every
// connection: settings, pings, header compression and flow control end there,
// and only header fields, data and resets pass through. So a client's
// connection outlives a backend's, and the first call after a backend returns
// reaches it.
//
// Each connection has one goroutine, which reads a frame and acts on it under
// the session's lock. Nothing waits for a peer under that lock, so a
// peer that stops reading delays only the calls that it is part of. The relay
// buffers at most streamWindow bytes of a call in each direction, whatever its size,
// unless the call goes to an Interceptor, which has a goroutine of its own.
package relay

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
)

// Backend is a gRPC server that calls are forwarded to.
type Backend struct {
	// Name stands for the backend in errors, such as "the runtime at /run/x.sock".
	Name string
	// Dial must not wait for the server.
	Dial func() (*net.UnixConn, error)
}

// Route says where a call goes.
type Route struct {
	Backend *Backend
	// Subscription marks a stream that never ends, which Shutdown ends instead of waiting for it.
	Subscription bool
	// Intercept, if set, is given the call before the backend is.
	Intercept Interceptor
}

// Config sets up a Relay. Its functions must not block.
type Config struct {
	// Route is given a full method name, such as "/runtime.v1.RuntimeService/Version".
	Route func(method string) Route
	// Observe is told of each call that has ended.
	Observe func(method string, code codes.Code, took time.Duration)
	Log     *slog.Logger
}

// Relay forwards the calls of any number of clients.
type Relay struct {
	config   Config
	backlogs sync.Pool // of *bytes.Buffer
	running  sync.WaitGroup

	mu       sync.Mutex
	sessions map[*session]struct{}
}

// New returns a relay with no clients.
func New(config Config) *Relay {
	return &Relay{
		config:   config,
		backlogs: sync.Pool{New: func() any { return new(bytes.Buffer) }},
		sessions: map[*session]struct{}{},
	}
}

// Serve accepts clients until the listener is closed.
func (r *Relay) Serve(listener *net.UnixListener) {
	for {
		conn, err := listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			// Descriptors or memory have run out. Both come back as clients leave.
			r.config.Log.Error("cannot accept a connection", "error", err)
			time.Sleep(time.Second)
			continue
		}
		r.startSession(conn)
	}
}

func (r *Relay) startSession(conn *net.UnixConn) {
	s := newSession(r, conn)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sessions[s] = struct{}{}
	r.running.Go(func() {
		s.client.run()
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.sessions, s)
	})
}

// Shutdown refuses new calls and waits for those in flight. If ctx ends
// first, it cuts them off and returns the context's error. Serve must have returned.
func (r *Relay) Shutdown(ctx context.Context) error {
	r.mu.Lock()
	for s := range r.sessions {
		s.drain()
	}
	r.mu.Unlock()

	stopCutoff := context.AfterFunc(ctx, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		for s := range r.sessions {
			s.client.conn.Close()
		}
	})
	r.running.Wait()
	if stopCutoff() {
		return nil
	}
	return ctx.Err()
}

// Check returns once it has seen every session unlocked. Nothing waits under a lock, so it hangs only on a bug.
func (r *Relay) Check() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for s := range r.sessions {
		s.mu.Lock()
		s.flush()
		s.mu.Unlock()
	}
}
