package yarntest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"

	"google.golang.org/protobuf/proto"

	pb "headroom.dev/headroom/internal/hadoop/hadooppb"
	"headroom.dev/headroom/internal/hadoop/ipc"
	"headroom.dev/headroom/internal/hadoop/kerberos"
	rm "headroom.dev/headroom/internal/hadoop/resourcemanager"
)

// errViolation fails the test. Other errors only end a connection.
var errViolation = errors.New("the client broke the protocol")

func violation(format string, args ...any) error {
	return fmt.Errorf("%w: %s", errViolation, fmt.Sprintf(format, args...))
}

// session is the server's end of a connection.
type session struct {
	conn net.Conn
	user string
	// channel is set once traffic is wrapped.
	channel *kerberos.Channel
}

func (r *ResourceManager) serve(conn net.Conn, protocol string) {
	defer conn.Close()
	r.mu.Lock()
	fault := r.fault
	r.conns = append(r.conns, conn)
	r.mu.Unlock()
	// A standby listens only for administrators.
	if fault == Unreachable || (fault == Standby && protocol == rm.ClientProtocol) {
		return
	}
	s := &session{conn: conn}
	err := s.open(r.options, protocol)
	for err == nil {
		err = r.answer(s, protocol, fault)
	}
	if errors.Is(err, errViolation) || errors.Is(err, ipc.ErrMalformed) {
		r.t.Error(err)
	}
}

func (s *session) open(options Options, protocol string) error {
	preamble := make([]byte, 7)
	_, err := io.ReadFull(s.conn, preamble)
	switch sasl := string(preamble) == "hrpc\x09\x00\xdf"; {
	case err != nil:
	case !sasl && string(preamble) != "hrpc\x09\x00\x00":
		err = violation("preamble %q", preamble)
	case !sasl && options.KDC != nil:
		err = s.refuse("org.apache.hadoop.security.AccessControlException", "SIMPLE authentication is not enabled.  Available:[TOKEN, KERBEROS]")
	case sasl:
		err = s.authenticate(options)
	}
	if err != nil {
		return err
	}
	id, frame, err := s.receive()
	var introduction pb.ConnectionContext
	if err := cmp.Or(err, frame.Take(&introduction)); err != nil {
		return err
	}
	if s.user = cmp.Or(s.user, introduction.GetUser().GetEffective()); id != -3 || s.user == "" || introduction.GetUser().GetReal() != "" || introduction.GetProtocol() != protocol {
		return violation("call %d introduces %v", id, &introduction)
	}
	return nil
}

func (r *ResourceManager) answer(s *session, protocol string, fault Fault) error {
	id, frame, err := s.receive()
	var method pb.Method
	if err := cmp.Or(err, frame.Take(&method)); err != nil {
		return err
	}
	request := map[[2]string]proto.Message{
		{rm.ClientProtocol, "getClusterNodes"}: &pb.GetClusterNodesRequest{}, {rm.AdminProtocol, "updateNodeResource"}: &pb.UpdateNodeResourceRequest{},
	}[[2]string{protocol, method.GetName()}]
	if request == nil || id < 0 || method.GetProtocol() != protocol || method.GetVersion() != 1 || frame.Take(request) != nil || len(frame) > 0 {
		return violation("call %d of %v on %s", id, &method, protocol)
	}

	switch fault {
	case Slow:
		_, err = io.Copy(io.Discard, s.conn)
		return cmp.Or(err, io.EOF)
	case NotRPC:
		return s.write([]byte("HTTP/1.1 400 Bad Request\r\n\r\n"))
	case CutShort:
		return cmp.Or(s.write([]byte{0, 0, 0, 100, 4, 8}), io.EOF)
	case Undecodable:
		return s.write([]byte{0, 0, 0, 9, 4, 8, byte(id) & 127, 16, 0, 3, 10, 99, 1})
	case WrongCall:
		return s.reply(id+1, &pb.GetClusterNodesResponse{})
	case Standby:
		return s.raise(id, pb.ReplyHeader_ERROR, exception{"org.apache.hadoop.ipc.StandbyException", "ResourceManager rm is not Active!"})
	}
	var response proto.Message = &pb.UpdateNodeResourceResponse{}
	var thrown *exception
	r.mu.Lock()
	switch request := request.(type) {
	case *pb.GetClusterNodesRequest:
		response = r.getClusterNodes(request)
	case *pb.UpdateNodeResourceRequest:
		thrown = r.updateNodeResource(s.user, request)
	}
	r.mu.Unlock()
	if thrown != nil {
		return s.raise(id, pb.ReplyHeader_ERROR, *thrown)
	}
	return s.reply(id, response)
}

// receive returns the next call's ID, and its messages after the header.
func (s *session) receive() (int32, ipc.Frame, error) {
	if s.channel == nil {
		return readCall(s.conn)
	}
	message, err := s.expect(pb.Sasl_WRAP)
	if err != nil {
		return 0, nil, err
	}
	plain, err := s.channel.Unwrap(message.GetToken())
	if err != nil {
		return 0, nil, violation("%v", err)
	}
	return readCall(bytes.NewReader(plain))
}

func readCall(r io.Reader) (int32, ipc.Frame, error) {
	frame, err := ipc.ReadFrame(r)
	var header pb.CallHeader
	if err := cmp.Or(err, frame.Take(&header)); err != nil {
		return 0, nil, err
	}
	if header.GetKind() != 2 || header.Operation == nil || header.GetOperation() != 0 || (header.GetCallId() != -33 && len(header.GetClientId()) != 16) {
		return 0, nil, violation("header %v", &header)
	}
	return header.GetCallId(), frame, nil
}

func (s *session) expect(state pb.Sasl_State) (*pb.Sasl, error) {
	id, frame, err := readCall(s.conn)
	message := &pb.Sasl{}
	if err := cmp.Or(err, frame.Take(message)); err != nil {
		return nil, err
	}
	if id != -33 || message.GetState() != state || (state != pb.Sasl_NEGOTIATE && message.Token == nil) {
		return nil, violation("call %d has %v where %s was due", id, message, state)
	}
	return message, nil
}

func success(id int32) *pb.ReplyHeader {
	return &pb.ReplyHeader{CallId: new(uint32(id)), Status: pb.ReplyHeader_SUCCESS.Enum()}
}

func (s *session) reply(id int32, response proto.Message) error {
	frame, err := ipc.EncodeFrame(success(id), response)
	return cmp.Or(err, s.write(frame))
}

func (s *session) raise(id int32, status pb.ReplyHeader_Status, e exception) error {
	frame, err := ipc.EncodeFrame(&pb.ReplyHeader{CallId: new(uint32(id)), Status: &status, Exception: &e.class, Message: new(e.message + "\n\tat a stack trace")})
	return cmp.Or(err, s.write(frame))
}

// refuse ends the connection, once the client has had the time to read why.
func (s *session) refuse(class, message string) error {
	err := s.raise(-1, pb.ReplyHeader_FATAL, exception{class, message})
	_, _ = io.Copy(io.Discard, s.conn)
	return cmp.Or(err, io.EOF)
}

func (s *session) write(frame []byte) error {
	if s.channel != nil {
		token, err := s.channel.Wrap(frame)
		if err != nil {
			return err
		}
		if frame, err = ipc.EncodeFrame(success(ipc.SASLID), &pb.Sasl{State: pb.Sasl_WRAP.Enum(), Token: token}); err != nil {
			return err
		}
	}
	_, err := s.conn.Write(frame)
	return err
}
