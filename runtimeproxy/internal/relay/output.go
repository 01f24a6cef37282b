package relay

import (
	"bytes"
	"syscall"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// maxUnsent bounds the headers and control frames buffered for a peer that has stopped reading.
const maxUnsent = 32 << 20

// output is a link's writing half. Frames gather in memory until the link is
// flushed, so writing one cannot fail; a broken connection is its reader's to find.
type output struct {
	framer  *http2.Framer
	encoder *hpack.Encoder
	block   bytes.Buffer // the header block being encoded
	unsent  bytes.Buffer
	stalled bool // the socket is full, and a goroutine is waiting to write to it
}

// writePreface writes the frames that open a connection.
func (l *link) writePreface() {
	l.framer = http2.NewFramer(&l.unsent, nil)
	l.encoder = hpack.NewEncoder(&l.block)
	role := http2.Setting{ID: http2.SettingMaxConcurrentStreams, Val: maxCalls}
	if l.backend != nil {
		l.unsent.WriteString(http2.ClientPreface)
		role = http2.Setting{ID: http2.SettingEnablePush, Val: 0}
	}
	_ = l.framer.WriteSettings(role, http2.Setting{ID: http2.SettingInitialWindowSize, Val: streamWindow})
	l.writeWindowUpdate(0, connWindow-defaultWindow)
}

func (l *link) writeHeaders(id uint32, fields []hpack.HeaderField, end bool) {
	l.block.Reset()
	for _, field := range fields {
		_ = l.encoder.WriteField(field)
	}
	first := l.block.Next(maxFrame)
	_ = l.framer.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: first, EndStream: end, EndHeaders: l.block.Len() == 0})
	for l.block.Len() > 0 {
		next := l.block.Next(maxFrame)
		_ = l.framer.WriteContinuation(id, l.block.Len() == 0, next)
	}
}

func (l *link) writeData(id uint32, data []byte, end bool) {
	_ = l.framer.WriteData(id, end, data)
	if l.unsent.Len() >= ioSize {
		l.flush()
	}
}

func (l *link) writeWindowUpdate(id uint32, n int)       { _ = l.framer.WriteWindowUpdate(id, uint32(n)) }
func (l *link) writeReset(id uint32, code http2.ErrCode) { _ = l.framer.WriteRSTStream(id, code) }
func (l *link) writePingAck(data [8]byte)                { _ = l.framer.WritePing(true, data) }
func (l *link) writeSettingsAck()                        { _ = l.framer.WriteSettingsAck() }

// goAway tells the other end which of its streams will still be served.
func (l *link) goAway(code http2.ErrCode) {
	l.draining = true
	lastID := l.lastID
	if l.backend != nil {
		lastID = 0 // backends open no streams
	}
	_ = l.framer.WriteGoAway(lastID, code, nil)
}

// flush hands the unsent frames to the kernel. If it won't take them all, the link stalls until it has.
func (l *link) flush() {
	if l.stalled {
		if l.unsent.Len() > maxUnsent {
			l.conn.Close()
		}
		return
	}
	if l.unsent.Len() == 0 {
		return
	}
	l.unsent.Next(l.writeNow(l.unsent.Bytes()))
	if l.unsent.Len() > 0 {
		l.stalled = true
		go l.unstall(bytes.Clone(l.unsent.Bytes()))
	}
	l.unsent.Reset()
}

// writeNow writes what the socket takes without waiting. Doing so in the
// reader's goroutine saves waking another, which costs more than the write.
func (l *link) writeNow(p []byte) (n int) {
	if raw, err := l.conn.SyscallConn(); err == nil {
		_ = raw.Write(func(fd uintptr) bool {
			n, _ = syscall.Write(int(fd), p) // unstall meets any lasting error again
			return true
		})
	}
	return max(n, 0)
}

func (l *link) unstall(rest []byte) {
	if _, err := l.conn.Write(rest); err != nil {
		// The reader takes what the peer sent before it went, and then ends the link.
		_ = l.conn.CloseRead()
	}
	l.session.mu.Lock()
	defer l.session.mu.Unlock()
	l.stalled = false
	l.sendPending()
	l.session.flush()
}
