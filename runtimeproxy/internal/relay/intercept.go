package relay

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/net/http2/hpack"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	// maxBuffered is four times the largest message that the kubelet or containerd accepts.
	maxBuffered = 64 << 20
	// prefixSize is a gRPC message's compression flag and length.
	prefixSize = 5
)

// Interceptor decides about a unary call once its whole request has arrived. Its
// context has the call's deadline, and ends with the call. When it returns, the
// client gets the backend's response if there was one, and otherwise the error.
type Interceptor func(context.Context, *BufferedCall) error

// BufferedCall is an intercepted call. The relay buffers its whole request and response.
type BufferedCall struct {
	call              *call
	route             Route
	request, response buffer
	sent              bool
	answered          chan struct{}
	code              codes.Code         // the backend's, even if the client has gone since
	cancel            context.CancelFunc // nil until the interceptor starts
}

// buffer is all that has arrived on one stream.
type buffer struct {
	headers, trailers []hpack.HeaderField
	data              []byte
}

func (c *call) intercept(route Route, headers []hpack.HeaderField) {
	c.buffered = &BufferedCall{call: c, route: route, request: buffer{headers: slices.Clone(headers)}, answered: make(chan struct{})}
	c.client.buffer, c.backend.buffer = &c.buffered.request, &c.buffered.response
	c.buffered.arrived(&c.client)
}

// arrived is told each time a stream has added to its buffer.
func (h *BufferedCall) arrived(s *stream) {
	switch {
	case len(s.buffer.data) > maxBuffered:
		h.call.fail(codes.ResourceExhausted, fmt.Sprintf("a message of this call is larger than %d MiB", maxBuffered>>20))
	case !s.gotEnd:
	case s == &h.call.backend:
		h.code = h.call.code
		close(h.answered)
	default:
		ctx, cancel := withTimeoutOf(h.request.headers, h.call.began)
		h.cancel = cancel
		s.link.session.relay.running.Go(func() { h.respond(h.route.Intercept(ctx, h)) })
	}
}

// Request returns the request's message.
func (h *BufferedCall) Request() ([]byte, error) { return h.request.message() }

// Response returns the response's message, once Forward has succeeded.
func (h *BufferedCall) Response() ([]byte, error) { return h.response.message() }

// Rewrite replaces the request's message.
func (h *BufferedCall) Rewrite(message []byte) {
	prefix := make([]byte, 1, prefixSize+len(message))
	h.request.data = append(binary.BigEndian.AppendUint32(prefix, uint32(len(message))), message...)
}

// Forward sends the request on, and waits for the whole response. Its error has the call's status code. Call it once.
func (h *BufferedCall) Forward(ctx context.Context) error {
	if err := h.send(ctx); err != nil {
		return err
	}
	select {
	case <-h.answered:
	case <-ctx.Done():
	}
	// An answer that has come counts, even if the call has ended too.
	select {
	case <-h.answered:
		return status.Error(h.code, "the backend refused")
	default:
		return status.FromContextError(ctx.Err()).Err()
	}
}

func (h *BufferedCall) send(ctx context.Context) error {
	s := h.call.client.link.session
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.flush()
	if ctx.Err() != nil {
		return status.FromContextError(ctx.Err()).Err()
	}
	if !s.connect(h.call, h.route.Backend) {
		return status.Error(codes.Unavailable, "cannot reach the backend")
	}
	if deadline, ok := ctx.Deadline(); ok {
		setTimeout(h.request.headers, time.Until(deadline))
	}
	h.request.sendOn(&h.call.backend)
	h.sent = true
	return nil
}

// Sent reports whether Forward got the request on its way. It is for the interceptor's goroutine.
func (h *BufferedCall) Sent() bool { return h.sent }

func (h *BufferedCall) respond(err error) {
	s := h.call.client.link.session
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.flush()
	switch {
	case !h.call.client.open || h.call.client.ending:
	case h.call.backend.gotEnd:
		h.response.sendOn(&h.call.client)
	default:
		failure := status.Convert(err)
		h.call.fail(failure.Code(), failure.Message())
	}
}

func (p *buffer) addHeaders(fields []hpack.HeaderField, end bool) {
	if end {
		p.trailers = slices.Clone(fields)
	} else {
		p.headers = slices.Clone(fields)
	}
}

func (p *buffer) sendOn(s *stream) {
	if p.headers != nil {
		s.sendHeaders(p.headers, false)
		s.sendData(p.data, p.trailers == nil)
	}
	if p.trailers != nil {
		s.sendHeaders(p.trailers, true)
	}
}

func (p *buffer) message() ([]byte, error) {
	if len(p.data) < prefixSize || int(binary.BigEndian.Uint32(p.data[1:])) != len(p.data)-prefixSize {
		return nil, errors.New("it is not one gRPC message")
	}
	if p.data[0] != 0 {
		return nil, errors.New("it is compressed")
	}
	return p.data[prefixSize:], nil
}
