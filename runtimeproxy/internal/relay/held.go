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
	// maxHeld is four times the largest message that the kubelet or containerd accepts.
	maxHeld = 64 << 20
	// prefixSize is a gRPC message's compression flag and length.
	prefixSize = 5
)

// Interceptor decides about a unary call once its whole request has arrived. Its
// context has the call's deadline, and ends with the call. When it returns, the
// client gets the backend's response if there was one, and otherwise the error.
type Interceptor func(context.Context, *Held) error

// Held is a call whose request and response stop in the relay.
type Held struct {
	call              *call
	route             Route
	request, response parcel
	sent              bool
	answered          chan struct{}
	code              codes.Code         // the backend's, even if the client has gone since
	cancel            context.CancelFunc // nil until the interceptor starts
}

// parcel is all that has arrived on one stream.
type parcel struct {
	headers, trailers []hpack.HeaderField
	data              []byte
}

func (c *call) hold(route Route, headers []hpack.HeaderField) {
	c.held = &Held{call: c, route: route, request: parcel{headers: slices.Clone(headers)}, answered: make(chan struct{})}
	c.client.parcel, c.backend.parcel = &c.held.request, &c.held.response
	c.held.arrived(&c.client)
}

// arrived is told each time a stream has added to its parcel.
func (h *Held) arrived(s *stream) {
	switch {
	case len(s.parcel.data) > maxHeld:
		h.call.fail(codes.ResourceExhausted, fmt.Sprintf("a message of this call is larger than %d MiB", maxHeld>>20))
	case !s.gotEnd:
	case s == &h.call.backend:
		h.code = h.call.code
		close(h.answered)
	default:
		ctx, cancel := withTimeoutOf(h.request.headers, h.call.began)
		h.cancel = cancel
		s.link.session.relay.running.Go(func() { h.release(h.route.Intercept(ctx, h)) })
	}
}

// Request returns the request's message.
func (h *Held) Request() ([]byte, error) { return h.request.message() }

// Response returns the response's message, once Forward has succeeded.
func (h *Held) Response() ([]byte, error) { return h.response.message() }

// Rewrite replaces the request's message.
func (h *Held) Rewrite(message []byte) {
	prefix := make([]byte, 1, prefixSize+len(message))
	h.request.data = append(binary.BigEndian.AppendUint32(prefix, uint32(len(message))), message...)
}

// Forward sends the request on, and waits for the whole response. Its error has the call's status code. Call it once.
func (h *Held) Forward(ctx context.Context) error {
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

func (h *Held) send(ctx context.Context) error {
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
func (h *Held) Sent() bool { return h.sent }

func (h *Held) release(err error) {
	s := h.call.client.link.session
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.flush()
	switch {
	case !h.call.client.open || h.call.client.ending:
	case h.call.backend.gotEnd:
		h.response.sendOn(&h.call.client)
	default:
		refusal := status.Convert(err)
		h.call.fail(refusal.Code(), refusal.Message())
	}
}

func (p *parcel) addHeaders(fields []hpack.HeaderField, end bool) {
	if end {
		p.trailers = slices.Clone(fields)
	} else {
		p.headers = slices.Clone(fields)
	}
}

func (p *parcel) sendOn(s *stream) {
	if p.headers != nil {
		s.sendHeaders(p.headers, false)
		s.sendData(p.data, p.trailers == nil)
	}
	if p.trailers != nil {
		s.sendHeaders(p.trailers, true)
	}
}

func (p *parcel) message() ([]byte, error) {
	if len(p.data) < prefixSize || int(binary.BigEndian.Uint32(p.data[1:])) != len(p.data)-prefixSize {
		return nil, errors.New("it is not one gRPC message")
	}
	if p.data[0] != 0 {
		return nil, errors.New("it is compressed")
	}
	return p.data[prefixSize:], nil
}
