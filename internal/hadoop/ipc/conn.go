package ipc

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"math"
	"net"
	"strings"

	"google.golang.org/protobuf/proto"

	pb "headroom.dev/headroom/internal/hadoop/hadooppb"
)

// Identity is who a client is.
type Identity struct {
	// User is taken on trust by a cluster with simple authentication.
	User string
	// Authenticate, if set, begins GSSAPI with the server that calls itself service/host.
	Authenticate func(service, host string) (Mechanism, error)
}

// RemoteError is an exception from the server.
type RemoteError struct{ Exception, Message string }

// Error leaves out the stack trace.
func (e *RemoteError) Error() string {
	first, _, _ := strings.Cut(e.Message, "\n")
	return fmt.Sprintf("%.100s: %.300q", e.Exception, first)
}

// Conn is a connection for one protocol. It is for one goroutine, and is to be closed after any error.
type Conn struct {
	socket net.Conn
	// stream is the socket, or a SASL layer on it.
	stream   io.ReadWriter
	protocol string
	clientID [16]byte
	nextID   int32
}

// Open does the handshake on a new socket, which it closes if that fails.
func Open(ctx context.Context, socket net.Conn, protocol string, identity Identity) (*Conn, error) {
	c := &Conn{socket: socket, stream: socket, protocol: protocol}
	_, _ = rand.Read(c.clientID[:])
	if err := c.withContext(ctx, func() error { return c.handshake(identity) }); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Conn) handshake(identity Identity) error {
	connectionContext, preamble := &pb.ConnectionContext{Protocol: &c.protocol}, PreambleSASL
	if identity.Authenticate == nil {
		connectionContext.User, preamble = &pb.ConnectionContext_User{Effective: &identity.User}, PreambleSimple
	}
	if _, err := io.WriteString(c.socket, preamble); err != nil {
		return err
	}
	if identity.Authenticate != nil {
		if err := c.authenticate(identity); err != nil {
			return err
		}
	}
	return send(c.stream, ContextID, c.clientID[:], connectionContext)
}

// Call calls a method of version 1 of the protocol.
func (c *Conn) Call(ctx context.Context, method string, request, response proto.Message) error {
	id := c.nextID
	c.nextID = (id + 1) & math.MaxInt32
	return c.withContext(ctx, func() error {
		err := send(c.stream, id, c.clientID[:], &pb.Method{Name: &method, Protocol: &c.protocol, Version: new(uint64(1))}, request)
		if err != nil {
			return err
		}
		return receive(c.stream, id, response)
	})
}

// Close closes the socket.
func (c *Conn) Close() { _ = c.socket.Close() }

func (c *Conn) withContext(ctx context.Context, exchange func() error) error {
	defer context.AfterFunc(ctx, c.Close)()
	err := exchange()
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("no answer: %w", ctx.Err())
	}
	return err
}

func send(w io.Writer, id int32, clientID []byte, messages ...proto.Message) error {
	const protocolBuffers, lastPacket = 2, 0
	header := &pb.CallHeader{Kind: new(int32(protocolBuffers)), Operation: new(int32(lastPacket)), CallId: &id, ClientId: clientID}
	frame, err := EncodeFrame(append([]proto.Message{header}, messages...)...)
	if err == nil {
		_, err = w.Write(frame)
	}
	return err
}

func receive(r io.Reader, id int32, response proto.Message) error {
	frame, err := ReadFrame(r)
	if err != nil {
		return err
	}
	var header pb.ReplyHeader
	switch err := frame.Take(&header); {
	case err != nil:
		return err
	case header.GetStatus() != pb.ReplyHeader_SUCCESS: // a refusal of the whole connection carries another ID
		return &RemoteError{header.GetException(), header.GetMessage()}
	case int32(header.GetCallId()) != id:
		return fmt.Errorf("%w: it answers call %d, not %d", ErrMalformed, int32(header.GetCallId()), id)
	}
	return frame.Take(response)
}
