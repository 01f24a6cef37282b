package relay

import (
	"bytes"
	"slices"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// stream is one side of a call. What it receives, its peer sends.
type stream struct {
	call *call
	peer *stream
	link *link
	id   uint32
	open bool

	gotHeaders     bool
	gotEnd         bool
	buffer         *buffer // collects what is received, if the call is intercepted
	unacknowledged int     // bytes received and passed on, not yet returned to the sender's window

	sentHeaders bool
	window      int64               // bytes that the receiver has room for
	backlog     *bytes.Buffer       // data that it has no room for; nil when there is none
	ending      bool                // nothing follows the backlog but the trailers
	trailers    []hpack.HeaderField // nil when the stream ends on data
	sentEnd     bool
}

func (s *stream) receiveHeaders(f *http2.MetaHeadersFrame) error {
	// Headers are free of flow control, so only two blocks are allowed: one at each end.
	if s.gotEnd || s.gotHeaders && !f.StreamEnded() {
		return http2.StreamError{StreamID: s.id, Code: http2.ErrCodeProtocol}
	}
	s.gotHeaders = true
	if f.StreamEnded() {
		if s == &s.call.backend {
			s.call.noteStatus(f.Fields)
		}
		s.receiveEnd()
	}
	if s.buffer != nil {
		s.buffer.addHeaders(f.Fields, f.StreamEnded())
		s.call.buffered.arrived(s)
		return nil
	}
	s.peer.sendHeaders(f.Fields, f.StreamEnded())
	return nil
}

func (s *stream) receiveData(f *http2.DataFrame) error {
	data := f.Data()
	if s.gotEnd || !s.gotHeaders {
		return http2.StreamError{StreamID: s.id, Code: http2.ErrCodeProtocol}
	}
	if s.peer.backlog != nil && s.peer.backlog.Len()+len(data) > streamWindow {
		return http2.StreamError{StreamID: s.id, Code: http2.ErrCodeFlowControl}
	}
	if f.StreamEnded() {
		s.receiveEnd()
	}
	if s.buffer != nil {
		s.buffer.data = append(s.buffer.data, data...)
		s.returnWindow(int(f.Length))
		s.call.buffered.arrived(s)
		return nil
	}
	s.returnWindow(int(f.Length) - len(data)) // padding
	s.peer.sendData(data, f.StreamEnded())
	return nil
}

func (s *stream) receiveEnd() {
	s.gotEnd = true
	if s == &s.call.backend {
		// The response is complete, so nothing that happens to the backend now concerns this call.
		s.reset(http2.ErrCodeNo)
	}
}

// returnWindow lets the sender replace n bytes that have been passed on.
func (s *stream) returnWindow(n int) {
	s.unacknowledged += n
	if s.unacknowledged >= streamWindow/4 && s.open && !s.gotEnd {
		s.link.writeWindowUpdate(s.id, s.unacknowledged)
		s.unacknowledged = 0
	}
}

func (s *stream) sendHeaders(fields []hpack.HeaderField, end bool) {
	if !s.open {
		return
	}
	s.sentHeaders = true
	if !end {
		s.link.writeHeaders(s.id, fields, false)
		return
	}
	s.ending, s.trailers = true, fields
	if s.backlog != nil {
		s.trailers = slices.Clone(fields) // the frame is about to be reused
	}
	s.sendPending()
}

func (s *stream) sendData(data []byte, end bool) {
	if !s.open {
		s.peer.returnWindow(len(data))
		return
	}
	s.ending = end
	if s.backlog == nil {
		data = data[s.write(data):]
	}
	if len(data) > 0 {
		if s.backlog == nil {
			s.backlog = s.link.session.relay.backlogs.Get().(*bytes.Buffer)
		}
		s.backlog.Write(data)
	}
	s.sendPending()
}

// sendPending sends as much of the backlog as there is room for, and then the end of the stream if it is due.
func (s *stream) sendPending() {
	if s.backlog != nil {
		s.backlog.Next(s.write(s.backlog.Bytes()))
		if s.backlog.Len() > 0 {
			return
		}
		s.dropBacklog()
	}
	if s.ending && !s.sentEnd {
		s.sentEnd = true
		if s.trailers != nil {
			s.link.writeHeaders(s.id, s.trailers, true)
		} else {
			s.link.writeData(s.id, nil, true)
		}
	}
	if s.sentEnd && s.open && s == &s.call.client {
		s.call.finish()
	}
}

// write sends as much of data, which is all that is waiting, as there is room for. It returns how much.
func (s *stream) write(data []byte) int {
	sent := 0
	for !s.link.stalled {
		n := int(min(int64(len(data)-sent), maxFrame, s.window, s.link.window))
		if n <= 0 {
			break
		}
		s.window -= int64(n)
		s.link.window -= int64(n)
		s.sentEnd = sent+n == len(data) && s.ending && s.trailers == nil
		s.link.writeData(s.id, data[sent:sent+n], s.sentEnd)
		sent += n
	}
	s.peer.returnWindow(sent)
	return sent
}

// reset closes the stream, and tells the other end unless both have already ended it.
func (s *stream) reset(code http2.ErrCode) {
	if s.open && (!s.sentEnd || !s.gotEnd) {
		s.link.writeReset(s.id, code)
	}
	s.detach()
}

// detach closes the stream without telling the other end.
func (s *stream) detach() {
	if s.open {
		s.open = false
		delete(s.link.streams, s.id)
		s.dropBacklog()
	}
}

func (s *stream) dropBacklog() {
	if s.backlog != nil {
		s.backlog.Reset()
		s.link.session.relay.backlogs.Put(s.backlog)
		s.backlog = nil
	}
}
