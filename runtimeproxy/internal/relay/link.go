package relay

import (
	"bufio"
	"errors"
	"io"
	"math"
	"net"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// Values that RFC 9113 fixes, or sets until a peer says otherwise.
const (
	defaultWindow    = 65535
	defaultTableSize = 4096
	maxFrame         = 16384
	maxWindow        = math.MaxInt32
	maxStreamID      = math.MaxInt32
)

const (
	// streamWindow bounds what the relay buffers for one call, in each direction.
	streamWindow = 256 << 10
	// connWindow is too large to matter: a slow call must not delay the others.
	connWindow = 1 << 30
	// maxCalls bounds the calls in flight on one client connection. gRPC clients queue the rest.
	maxCalls = 4096
	// ioSize is how much is read, or gathered for writing, at a time.
	ioSize = 64 << 10
	// closeGracePeriod is how long a client has to hang up after its last call, once told to go away.
	closeGracePeriod = time.Second
)

// link is an HTTP/2 connection to a client or a backend. This file is its reading half.
type link struct {
	session *session
	backend *Backend // nil on the client's link
	conn    *net.UnixConn
	output

	streams        map[uint32]*stream
	lastID         uint32
	draining       bool // takes no new streams, and closes after its last
	closing        bool
	unacknowledged int // bytes received, not yet returned to the connection's window

	// What the other end allows.
	window        int64
	initialWindow int64
	maxStreams    uint32
}

func newLink(s *session, conn *net.UnixConn, backend *Backend) *link {
	l := &link{
		session:       s,
		backend:       backend,
		conn:          conn,
		streams:       map[uint32]*stream{},
		window:        defaultWindow,
		initialWindow: defaultWindow,
		maxStreams:    math.MaxUint32,
	}
	l.writePreface()
	return l
}

func (l *link) attach(s *stream, id uint32) {
	s.link, s.id, s.open, s.window = l, id, true, l.initialWindow
	s.gotHeaders = l.backend == nil
	l.streams[id] = s
}

// nextID numbers a new stream to a backend.
func (l *link) nextID() uint32 {
	l.lastID = (l.lastID + 1) | 1
	l.draining = l.lastID == maxStreamID
	return l.lastID
}

// run handles the link's frames until its connection ends.
func (l *link) run() {
	err := l.readFrames()

	l.session.mu.Lock()
	defer l.session.mu.Unlock()
	if code, ok := errors.AsType[http2.ConnectionError](err); ok {
		l.session.relay.config.Log.Warn("closing a connection that broke the HTTP/2 protocol", "peer", l.name(), "error", err)
		l.goAway(http2.ErrCode(code))
		l.flush()
	}
	l.conn.Close()
	l.session.connectionLost(l, err)
	l.session.flush()
}

func (l *link) name() string {
	if l.backend == nil {
		return "a client"
	}
	return l.backend.Name
}

// Read flushes the session before it waits, so that frames which arrive together leave together.
func (l *link) Read(p []byte) (int, error) {
	l.session.mu.Lock()
	l.session.flush()
	l.session.mu.Unlock()
	return l.conn.Read(p)
}

func (l *link) readFrames() error {
	in := bufio.NewReaderSize(l, ioSize)
	if l.backend == nil {
		if err := readPreface(in); err != nil {
			return err
		}
	}
	frames := http2.NewFramer(nil, in)
	frames.SetReuseFrames()
	frames.SetMaxReadFrameSize(maxFrame)
	frames.ReadMetaHeaders = hpack.NewDecoder(defaultTableSize, nil)
	for {
		frame, err := frames.ReadFrame()
		if errors.Is(err, http2.ErrFrameTooLarge) {
			return http2.ConnectionError(http2.ErrCodeFrameSize)
		}
		l.session.mu.Lock()
		if err == nil {
			err = l.handle(frame)
		}
		if broken, ok := errors.AsType[http2.StreamError](err); ok {
			l.writeReset(broken.StreamID, broken.Code)
			l.abort(broken.StreamID, broken.Code)
			err = nil
		}
		l.session.mu.Unlock()
		if err != nil {
			return err
		}
	}
}

func readPreface(in io.Reader) error {
	var preface [len(http2.ClientPreface)]byte
	if _, err := io.ReadFull(in, preface[:]); err != nil {
		return err
	}
	if string(preface[:]) != http2.ClientPreface {
		return http2.ConnectionError(http2.ErrCodeProtocol)
	}
	return nil
}

// handle acts on a frame. Frames for a stream that has closed are dropped: they crossed its reset.
func (l *link) handle(frame http2.Frame) error {
	s := l.streams[frame.Header().StreamID]
	switch f := frame.(type) {
	case *http2.MetaHeadersFrame:
		switch {
		case f.Truncated:
			return http2.StreamError{StreamID: f.StreamID, Code: http2.ErrCodeFrameSize}
		case s != nil:
			return s.receiveHeaders(f)
		case l.backend == nil:
			return l.session.open(f)
		}
	case *http2.DataFrame:
		l.unacknowledged += int(f.Length)
		if l.unacknowledged >= connWindow/2 {
			l.writeWindowUpdate(0, l.unacknowledged)
			l.unacknowledged = 0
		}
		if s != nil {
			return s.receiveData(f)
		}
	case *http2.WindowUpdateFrame:
		return l.handleWindowUpdate(f, s)
	case *http2.RSTStreamFrame:
		l.abort(f.StreamID, f.ErrCode)
	case *http2.SettingsFrame:
		if !f.IsAck() {
			return l.applySettings(f)
		}
	case *http2.PingFrame:
		if !f.IsAck() {
			l.writePingAck(f.Data)
		}
	case *http2.GoAwayFrame:
		l.handleGoAway(f.LastStreamID)
	case *http2.PushPromiseFrame:
		return http2.ConnectionError(http2.ErrCodeProtocol)
	}
	return nil
}

func (l *link) abort(id uint32, code http2.ErrCode) {
	if s := l.streams[id]; s != nil {
		s.call.abort(code, s)
	}
}

func (l *link) handleWindowUpdate(f *http2.WindowUpdateFrame, s *stream) error {
	switch {
	case f.StreamID == 0:
		l.window += int64(f.Increment)
		if l.window > maxWindow {
			return http2.ConnectionError(http2.ErrCodeFlowControl)
		}
		l.sendPending()
	case s != nil:
		s.window += int64(f.Increment)
		if s.window > maxWindow {
			return http2.StreamError{StreamID: s.id, Code: http2.ErrCodeFlowControl}
		}
		s.sendPending()
	}
	return nil
}

// applySettings adopts the other end's settings.
func (l *link) applySettings(f *http2.SettingsFrame) error {
	err := f.ForeachSetting(func(setting http2.Setting) error {
		if err := setting.Valid(); err != nil {
			return err
		}
		switch setting.ID {
		case http2.SettingInitialWindowSize:
			for _, s := range l.streams {
				s.window += int64(setting.Val) - l.initialWindow
			}
			l.initialWindow = int64(setting.Val)
		case http2.SettingMaxConcurrentStreams:
			l.maxStreams = setting.Val
			// A backend that takes no calls is left, or each call would add one more link to it.
			l.draining = l.draining || l.backend != nil && setting.Val == 0
		case http2.SettingHeaderTableSize:
			l.encoder.SetMaxDynamicTableSizeLimit(setting.Val)
		}
		return nil
	})
	if err != nil {
		return err
	}
	l.writeSettingsAck()
	l.sendPending()
	return nil
}

// handleGoAway handles a GOAWAY. Calls that a backend never began are refused, which tells the client that it can retry them.
func (l *link) handleGoAway(lastID uint32) {
	l.draining = true
	if l.backend == nil {
		return
	}
	for id := range l.streams {
		if id > lastID {
			l.abort(id, http2.ErrCodeRefusedStream)
		}
	}
}

func (l *link) sendPending() {
	for _, s := range l.streams {
		s.sendPending()
	}
}

func (l *link) closeIfDone() {
	switch {
	case !l.draining || len(l.streams) > 0 || l.stalled || l.closing:
	case l.backend != nil:
		l.conn.Close()
	default:
		// A client that finds the socket closed before it has read the GOAWAY fails calls that it could retry.
		l.closing = true
		_ = l.conn.SetReadDeadline(time.Now().Add(closeGracePeriod))
	}
}
