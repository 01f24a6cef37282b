// Package redial is a gRPC client for a Unix socket whose server comes and goes.
//
// A stock client that has failed to connect fails every call until its
// back-off has passed. This one starts afresh for any call that finds it
// unconnected, so a call fails only if the server is down at that moment.
package redial

import (
	"context"
	"errors"
	"math"
	"net"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials/insecure"
)

// window is fixed to switch off gRPC's bandwidth probing, which doubles the traffic of a small call.
const window = 1 << 20

// Conn makes unary calls. It is safe for concurrent use, also during and after Close.
type Conn struct {
	path string

	mu      sync.Mutex
	current *client
	closed  bool
}

type client struct {
	*grpc.ClientConn
	users int
}

// To returns a Conn for the socket at path. It connects on first use.
func To(path string) *Conn { return &Conn{path: path} }

// Invoke implements grpc.ClientConnInterface.
func (c *Conn) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	client, err := c.acquire()
	if err != nil {
		return err
	}
	defer c.release(client)
	return client.Invoke(ctx, method, request, reply, options...)
}

// NewStream implements grpc.ClientConnInterface by refusing.
func (c *Conn) NewStream(context.Context, *grpc.StreamDesc, string, ...grpc.CallOption) (grpc.ClientStream, error) {
	return nil, errors.ErrUnsupported
}

// Close drops the connection once the calls in flight have ended.
func (c *Conn) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	c.discard()
}

func (c *Conn) acquire() (*client, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current == nil || c.current.GetState() != connectivity.Ready {
		c.discard()
		conn, err := grpc.NewClient("passthrough:///localhost",
			grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
				return new(net.Dialer).DialContext(ctx, "unix", c.path)
			}),
			grpc.WithTransportCredentials(insecure.NewCredentials()),
			grpc.WithStaticStreamWindowSize(window),
			grpc.WithStaticConnWindowSize(window),
			grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
		if err != nil {
			return nil, err
		}
		c.current = &client{ClientConn: conn}
	}
	c.current.users++
	return c.current, nil
}

func (c *Conn) release(used *client) {
	c.mu.Lock()
	defer c.mu.Unlock()
	used.users--
	switch {
	case used != c.current:
		used.closeIfUnused()
	case c.closed || used.GetState() != connectivity.Ready:
		c.discard()
	}
}

func (c *Conn) discard() {
	if c.current != nil {
		c.current.closeIfUnused()
		c.current = nil
	}
}

func (c *client) closeIfUnused() {
	if c.users == 0 {
		_ = c.Close()
	}
}
