package ipc

import (
	"errors"
	"fmt"
	"io"
	"slices"

	pb "headroom.dev/headroom/internal/hadoop/hadooppb"
)

// Mechanism is a client's side of SASL's GSSAPI mechanism.
type Mechanism interface {
	// Step answers a challenge. The first is nil.
	Step(challenge []byte) ([]byte, error)
	// Done says that the server has proved itself, and Wraps that all later traffic is protected.
	Done() bool
	Wraps() bool
	Wrap(plain []byte) ([]byte, error)
	Unwrap(token []byte) ([]byte, error)
}

func (c *Conn) authenticate(identity Identity) error {
	exchange := func(message *pb.Sasl) (*pb.Sasl, error) {
		if err := sendSASL(c.socket, message); err != nil {
			return nil, err
		}
		reply := &pb.Sasl{}
		return reply, receive(c.socket, SASLID, reply)
	}
	reply, err := exchange(&pb.Sasl{State: pb.Sasl_NEGOTIATE.Enum()})
	if err != nil {
		return err
	}
	i := slices.IndexFunc(reply.GetOffers(),
		func(o *pb.Sasl_Offer) bool { return o.GetMethod() == "KERBEROS" && o.GetMechanism() == "GSSAPI" })
	if i < 0 {
		return errors.New("hadoop.security.authentication is kerberos here, but the server does not offer it")
	}
	offer := reply.GetOffers()[i]
	mechanism, err := identity.Authenticate(offer.GetService(), offer.GetHost())
	if err != nil {
		return err
	}

	message := &pb.Sasl{State: pb.Sasl_INITIATE.Enum(), Offers: []*pb.Sasl_Offer{offer}}
	var challenge []byte
	for !mechanism.Done() {
		if message.Token, err = mechanism.Step(challenge); err != nil {
			return err
		}
		if reply, err = exchange(message); err != nil {
			return err
		}
		want := pb.Sasl_CHALLENGE
		if mechanism.Done() {
			want = pb.Sasl_SUCCESS
		}
		if reply.GetState() != want {
			return fmt.Errorf("%w: SASL state %s where %s was due", ErrMalformed, reply.GetState(), want)
		}
		message, challenge = &pb.Sasl{State: pb.Sasl_RESPONSE.Enum()}, reply.GetToken()
	}
	if mechanism.Wraps() {
		c.stream = &wrapped{socket: c.socket, mechanism: mechanism}
	}
	return nil
}

func sendSASL(w io.Writer, message *pb.Sasl) error { return send(w, SASLID, []byte{}, message) }

// wrapped carries a stream in SASL tokens, each in a frame of its own.
type wrapped struct {
	socket    io.ReadWriter
	mechanism Mechanism
	unread    []byte
}

func (w *wrapped) Write(plain []byte) (int, error) {
	token, err := w.mechanism.Wrap(plain)
	if err != nil {
		return 0, err
	}
	return len(plain), sendSASL(w.socket, &pb.Sasl{State: pb.Sasl_WRAP.Enum(), Token: token})
}

func (w *wrapped) Read(into []byte) (n int, err error) {
	for len(w.unread) == 0 {
		var message pb.Sasl
		if err := receive(w.socket, SASLID, &message); err != nil {
			return 0, err
		}
		if w.unread, err = w.mechanism.Unwrap(message.GetToken()); err != nil {
			return 0, fmt.Errorf("%w: %w", ErrMalformed, err)
		}
	}
	n = copy(into, w.unread)
	w.unread = w.unread[n:]
	return n, nil
}
