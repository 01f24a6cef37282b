package relay

import (
	"bytes"
	"io"
	"net"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// script returns the bytes of some frames.
func script(write func(*http2.Framer)) []byte {
	var out bytes.Buffer
	framer := http2.NewFramer(&out, nil)
	framer.AllowIllegalWrites = true
	write(framer)
	return out.Bytes()
}

func headers(f *http2.Framer, id uint32, end bool, pairs ...string) {
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	for i := 0; i < len(pairs); i += 2 {
		_ = encoder.WriteField(hpack.HeaderField{Name: pairs[i], Value: pairs[i+1], Sensitive: true})
	}
	_ = f.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: block.Bytes(), EndHeaders: true, EndStream: end})
}

func request(f *http2.Framer, id uint32) {
	headers(f, id, false, ":method", "POST", ":scheme", "http", ":path", "/test/Echo", ":authority", "relay",
		"content-type", "application/grpc")
}

func (b *env) rawClient(frames []byte) *net.UnixConn {
	conn, err := dial(b.front)
	must(b, err)
	must(b, conn.SetDeadline(time.Now().Add(testTimeout)))
	_, _ = conn.Write(append([]byte(http2.ClientPreface), frames...)) // the relay may hang up part-way
	return conn
}

// fault is a client's mistake, with the frame and code that should answer it.
type fault struct {
	frames []byte
	answer http2.FrameType
	code   http2.ErrCode
}

func faults() map[string]fault {
	return map[string]fault{
		"even stream": {script(func(f *http2.Framer) { request(f, 2) }), http2.FrameGoAway, http2.ErrCodeProtocol},
		"oversized frame": {
			script(func(f *http2.Framer) { _ = f.WriteData(1, false, make([]byte, maxFrame+1)) }), http2.FrameGoAway,
			http2.ErrCodeFrameSize,
		},
		"window overflow": {
			script(func(f *http2.Framer) { _ = f.WriteWindowUpdate(0, maxWindow) }), http2.FrameGoAway, http2.ErrCodeFlowControl,
		},
		"bad header name": {
			script(func(f *http2.Framer) { headers(f, 1, false, "Upper", "case") }), http2.FrameRSTStream, http2.ErrCodeProtocol,
		},
		"headers in mid-stream": {script(func(f *http2.Framer) {
			request(f, 1)
			headers(f, 1, false, "more", "headers")
		}), http2.FrameRSTStream, http2.ErrCodeProtocol},
		"data after the end": {script(func(f *http2.Framer) {
			request(f, 1)
			_ = f.WriteData(1, true, nil)
			_ = f.WriteData(1, false, []byte("late"))
		}), http2.FrameRSTStream, http2.ErrCodeProtocol},
		"data past the window": {script(func(f *http2.Framer) {
			request(f, 1)
			for range 2 * streamWindow / maxFrame {
				_ = f.WriteData(1, false, make([]byte, maxFrame))
			}
		}), http2.FrameRSTStream, http2.ErrCodeFlowControl},
		"too many calls": {script(func(f *http2.Framer) {
			for i := range uint32(maxCalls + 1) {
				request(f, 2*i+1)
			}
		}), http2.FrameRSTStream, http2.ErrCodeRefusedStream},
	}
}

func TestAClientsFaultsAreAnswered(t *testing.T) {
	for name, fault := range faults() {
		t.Run(name, func(t *testing.T) {
			b := newEnv(t)
			b.listen(b.back) // a backend that is frozen: it neither reads nor writes
			conn := b.rawClient(fault.frames)
			for frames := http2.NewFramer(nil, conn); ; {
				frame, err := frames.ReadFrame()
				must(t, err)
				var code http2.ErrCode
				switch f := frame.(type) {
				case *http2.GoAwayFrame:
					code = f.ErrCode
				case *http2.RSTStreamFrame:
					code = f.ErrCode
				default:
					continue
				}
				if frame.Header().Type != fault.answer || code != fault.code {
					t.Errorf("got %v %v; want %v %v", frame.Header().Type, code, fault.answer, fault.code)
				}
				break
			}
			must(t, conn.Close())
			b.await("the session to end", func(c counts) bool { return c == counts{} })
		})
	}
}

// scriptedBackend answers the first call on its next connection with some frames, and hangs up.
func (b *env) scriptedBackend(listener *net.UnixListener, frames []byte) {
	conn, err := listener.Accept()
	if err != nil {
		return
	}
	defer conn.Close()
	_, _ = io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))
	for in := http2.NewFramer(nil, conn); ; {
		if frame, err := in.ReadFrame(); err != nil ||
			frame.Header().Flags.Has(http2.FlagDataEndStream) && frame.Header().Type == http2.FrameData {
			break
		}
	}
	_, _ = conn.Write(frames)
}

func response(f *http2.Framer) {
	headers(f, 1, false, ":status", "200", "content-type", "application/grpc")
	_ = f.WriteDataPadded(1, false, make([]byte, 5), make([]byte, 9))
	headers(f, 1, true, "grpc-status", "0")
}

func TestABackendsLastWords(t *testing.T) {
	for name, test := range map[string]struct {
		frames []byte
		want   codes.Code
	}{
		"a whole response, then a reset": {script(func(f *http2.Framer) {
			response(f)
			_ = f.WriteRSTStream(1, http2.ErrCodeInternal)
		}), codes.OK},
		"nothing":    {nil, codes.Unavailable},
		"not HTTP/2": {[]byte("HTTP/1.1 400 Bad Request\r\n\r\n"), codes.Unavailable},
		"a reset": {
			script(func(f *http2.Framer) { _ = f.WriteRSTStream(1, http2.ErrCodeEnhanceYourCalm) }), codes.ResourceExhausted,
		},
		"data before headers": {script(func(f *http2.Framer) { _ = f.WriteData(1, false, []byte("x")) }), codes.Internal},
	} {
		for _, method := range methods() {
			t.Run(name+method, func(t *testing.T) {
				b := newEnv(t)
				go b.scriptedBackend(b.listen(b.back), test.frames)
				if err := roundTripTo(b.ctx, b.client(), method, nil); status.Code(err) != test.want {
					t.Errorf("got %v; want %v", err, test.want)
				}
			})
		}
	}
}

func TestACallThatTheBackendNeverBeganIsRetried(t *testing.T) {
	for _, method := range methods() {
		b := newEnv(t)
		listener := b.listen(b.back)
		go func() {
			b.scriptedBackend(listener, script(func(f *http2.Framer) { _ = f.WriteGoAway(0, http2.ErrCodeNo, nil) }))
			b.scriptedBackend(listener, script(response))
		}()
		must(t, roundTripTo(b.ctx, b.client(), method, nil))
	}
}

// Whatever frames a client sends, the relay drops them all when it leaves, and goes on serving others.
func FuzzClientFrames(f *testing.F) {
	for _, fault := range faults() {
		if len(fault.frames) < 1000 {
			f.Add(fault.frames)
		}
	}
	f.Add(script(func(f *http2.Framer) {
		_ = f.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: 3})
		request(f, 1)
		_ = f.WriteDataPadded(1, true, []byte{0, 0, 0, 0, 0}, []byte{0})
		_ = f.WriteWindowUpdate(1, 1)
		_ = f.WritePing(false, [8]byte{})
		_ = f.WriteRSTStream(1, http2.ErrCodeCancel)
		_ = f.WriteGoAway(0, http2.ErrCodeNo, nil)
	}))
	f.Add(script(func(f *http2.Framer) {
		headers(f, 1, false, ":method", "POST", ":path", "/test/Intercepted", "content-type", "application/grpc", "grpc-timeout", "1S")
		_ = f.WriteData(1, true, []byte{0, 0, 0, 0, 0})
	}))
	f.Fuzz(func(t *testing.T, frames []byte) {
		b := newEnv(t)
		b.serve(echo, grpc.MaxRecvMsgSize(1<<10))
		conn := b.rawClient(frames)
		_ = conn.CloseWrite()
		_, _ = io.Copy(io.Discard, conn)
		must(t, conn.Close())
		b.await("the session to end", func(c counts) bool { return c == counts{} })
		must(t, roundTrip(b.ctx, b.client(), []byte("still here")))
	})
}
