package relay

import (
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"golang.org/x/net/http2"
	"google.golang.org/grpc/codes"
)

// session is one client's connection, and the backend connections opened for it.
type session struct {
	relay *Relay

	// mu guards the session with all its links, calls and streams.
	mu       sync.Mutex
	client   *link
	backends []*link
}

func newSession(r *Relay, conn *net.UnixConn) *session {
	s := &session{relay: r}
	s.client = newLink(s, conn, nil)
	return s
}

// open starts a call for a client's request headers.
func (s *session) open(headers *http2.MetaHeadersFrame) error {
	id := headers.StreamID
	switch {
	case id%2 == 0:
		return http2.ConnectionError(http2.ErrCodeProtocol)
	case id <= s.client.lastID:
		return nil // trailers for a call that has ended
	case s.client.draining || len(s.client.streams) >= maxCalls:
		return http2.StreamError{StreamID: id, Code: http2.ErrCodeRefusedStream}
	}
	s.client.lastID = id

	c := newCall(headers.PseudoValue("path"), time.Now())
	route := s.relay.config.Route(c.method)
	c.subscription = route.Subscription
	s.client.attach(&c.client, id)
	c.client.gotEnd = headers.StreamEnded()

	if route.Intercept != nil {
		c.intercept(route, headers.Fields)
	} else if s.connect(c, route.Backend) {
		c.backend.sendHeaders(headers.Fields, headers.StreamEnded())
	}
	return nil
}

// connect gives a call its stream to a backend, or fails it.
func (s *session) connect(c *call, backend *Backend) bool {
	l, err := s.linkTo(backend)
	if err != nil {
		c.fail(codes.Unavailable, fmt.Sprintf("cannot reach %s: %v", backend.Name, err))
		return false
	}
	l.attach(&c.backend, l.nextID())
	return true
}

// linkTo returns a connection to the backend that has room for another call.
func (s *session) linkTo(backend *Backend) (*link, error) {
	for _, l := range s.backends {
		if l.backend == backend && !l.draining && uint32(len(l.streams)) < l.maxStreams {
			return l, nil
		}
	}
	conn, err := backend.Dial()
	if err != nil {
		return nil, err
	}
	l := newLink(s, conn, backend)
	s.backends = append(s.backends, l)
	go l.run()
	return l, nil
}

// connectionLost ends the calls of a connection that can no longer be read.
func (s *session) connectionLost(l *link, cause error) {
	l.draining = true
	if l == s.client {
		for _, st := range l.streams {
			st.call.abort(http2.ErrCodeCancel, st)
		}
		for _, backend := range s.backends {
			backend.conn.Close()
		}
		return
	}
	s.backends = slices.DeleteFunc(s.backends, func(other *link) bool { return other == l })
	for _, st := range l.streams {
		st.detach()
		st.call.fail(codes.Unavailable, fmt.Sprintf("lost the connection to %s: %v", l.backend.Name, cause))
	}
}

// drain tells the client to take new calls elsewhere. The connection closes after its last call.
func (s *session) drain() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.client.goAway(http2.ErrCodeNo)
	for _, st := range s.client.streams {
		if st.call.subscription {
			st.call.fail(codes.Unavailable, "shutting down")
		}
	}
	s.flush()
}

// flush sends what has been written to any link, and closes the links that are done.
func (s *session) flush() {
	for _, l := range s.backends {
		l.flush()
		l.closeIfDone()
	}
	s.client.flush()
	s.client.closeIfDone()
}
