package ipc

import (
	"bytes"
	"io"
	"net"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "headroom.dev/headroom/internal/hadoop/hadooppb"
)

// recorded is a server that says the same whatever it is sent.
type recorded struct {
	net.Conn
	said io.Reader
}

func (r recorded) Read(into []byte) (int, error) { return r.said.Read(into) }
func (recorded) Write(sent []byte) (int, error)  { return len(sent), nil }
func (recorded) Close() error                    { return nil }

// bare takes two steps, and wraps nothing in anything.
type bare struct{ steps int }

func (b *bare) Step([]byte) ([]byte, error)       { b.steps++; return []byte{}, nil }
func (b *bare) Done() bool                        { return b.steps == 2 }
func (*bare) Wraps() bool                         { return true }
func (*bare) Wrap(plain []byte) ([]byte, error)   { return plain, nil }
func (*bare) Unwrap(token []byte) ([]byte, error) { return token, nil }

func replyTo(t testing.TB, id int32, message proto.Message) []byte {
	frame, err := EncodeFrame(&pb.ReplyHeader{CallId: new(uint32(id)), Status: pb.ReplyHeader_SUCCESS.Enum()}, message)
	if err != nil {
		t.Fatal(err)
	}
	return frame
}

// conversations returns all that a server says up to its first answer, without SASL and with.
func conversations(t testing.TB) map[bool][]byte {
	answer := replyTo(t, 0, &pb.NodeId{Host: new("worker")})
	sasl := func(state pb.Sasl_State, token []byte) []byte {
		return replyTo(t, SASLID, &pb.Sasl{State: &state, Token: token, Offers: []*pb.Sasl_Offer{{Method: new("KERBEROS"), Mechanism: new("GSSAPI")}}})
	}
	return map[bool][]byte{false: answer, true: slices.Concat(
		sasl(pb.Sasl_NEGOTIATE, nil), sasl(pb.Sasl_CHALLENGE, nil), sasl(pb.Sasl_SUCCESS, nil), sasl(pb.Sasl_WRAP, answer[:6]), sasl(pb.Sasl_WRAP, answer[6:]))}
}

func ask(t *testing.T, said []byte, sasl bool) (string, error) {
	var identity Identity
	if sasl {
		identity.Authenticate = func(_, _ string) (Mechanism, error) { return &bare{}, nil }
	}
	conn, err := Open(t.Context(), recorded{said: bytes.NewReader(said)}, "protocol", identity)
	var response pb.NodeId
	if err == nil {
		err = conn.Call(t.Context(), "method", &pb.NodeId{}, &response)
	}
	return response.GetHost(), err
}

func TestOnlyAWholeReplyIsAnAnswer(t *testing.T) {
	for sasl, said := range conversations(t) {
		if host, err := ask(t, said, sasl); host != "worker" || err != nil {
			t.Errorf("with SASL %t: got %q, %v", sasl, host, err)
		}
		for length := range len(said) {
			if _, err := ask(t, said[:length], sasl); err == nil {
				t.Errorf("with SASL %t: %d of %d bytes pass for an answer", sasl, length, len(said))
			}
		}
	}
}

func FuzzServer(f *testing.F) {
	for sasl, said := range conversations(f) {
		f.Add(said, sasl)
	}
	f.Fuzz(func(t *testing.T, said []byte, sasl bool) {
		if host, err := ask(t, said, sasl); err == nil && len(host) > len(said) {
			t.Errorf("%q is longer than what was said", host)
		}
	})
}
