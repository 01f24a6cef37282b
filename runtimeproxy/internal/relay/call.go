package relay

import (
	"net/url"
	"strconv"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	"google.golang.org/grpc/codes"
)

// call joins a stream on the client's connection to one on a backend's.
type call struct {
	method       string
	began        time.Time
	subscription bool
	code         codes.Code
	buffered     *BufferedCall // nil unless the call is intercepted

	client, backend stream
}

func newCall(method string, now time.Time) *call {
	c := &call{method: method, began: now, code: codes.Unknown}
	c.client = stream{call: c, peer: &c.backend}
	c.backend = stream{call: c, peer: &c.client}
	return c
}

// noteStatus reads the outcome from the response's last header fields.
func (c *call) noteStatus(fields []hpack.HeaderField) {
	for _, field := range fields {
		if field.Name != "grpc-status" {
			continue
		}
		if n, err := strconv.ParseUint(field.Value, 10, 32); err == nil && codes.Code(n) <= codes.Unauthenticated {
			c.code = codes.Code(n)
		}
	}
}

// fail ends the call with a status of the relay's own, after whatever the backend has sent.
func (c *call) fail(code codes.Code, message string) {
	c.backend.reset(http2.ErrCodeCancel)
	if c.client.ending {
		return // the whole response is here, waiting for the client to read it
	}
	var fields []hpack.HeaderField
	if !c.client.sentHeaders {
		fields = append(fields,
			hpack.HeaderField{Name: ":status", Value: "200"},
			hpack.HeaderField{Name: "content-type", Value: "application/grpc"})
	}
	c.code = code
	c.client.sendHeaders(append(fields,
		hpack.HeaderField{Name: "grpc-status", Value: strconv.Itoa(int(code))},
		hpack.HeaderField{Name: "grpc-message", Value: url.PathEscape("koord-runtime-proxy: " + message)},
	), true)
}

// abort ends the call at once because one of its streams is gone, and resets the other.
func (c *call) abort(code http2.ErrCode, gone *stream) {
	gone.detach()
	gone.peer.reset(code)
	switch code {
	case http2.ErrCodeCancel:
		c.code = codes.Canceled
	case http2.ErrCodeRefusedStream:
		c.code = codes.Unavailable
	default:
		c.code = codes.Internal
	}
	c.report()
}

// finish ends a call whose whole response has gone to the client.
func (c *call) finish() {
	c.client.reset(http2.ErrCodeNo)
	c.report()
}

func (c *call) report() {
	if c.buffered != nil && c.buffered.cancel != nil {
		c.buffered.cancel()
	}
	c.client.link.session.relay.config.Observe(c.method, c.code, time.Since(c.began))
}
