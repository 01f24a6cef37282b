package kerberos

import (
	"errors"
	"fmt"
	"slices"

	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/flags"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/spnego"
	"github.com/jcmturner/gokrb5/v8/types"
)

// Protection is a SASL security layer, as its bit.
type Protection byte

// The layers, under their names in hadoop.rpc.protection.
const (
	Authentication Protection = 1 << iota
	Integrity
	Privacy
)

func (p Protection) String() string {
	return map[Protection]string{Authentication: "authentication", Integrity: "integrity", Privacy: "privacy"}[p]
}

// Initiator is the client's side of one connection.
type Initiator struct {
	Channel
	request       []byte
	authenticator types.Authenticator
	accepted      []Protection
	steps         int
	chosen        Protection
}

// Initiate gets a ticket for service/host. The connection will have the first accepted protection that the server offers.
func (c Credentials) Initiate(service string, accepted []Protection) (*Initiator, error) {
	session, err := c.Login()
	if err != nil {
		return nil, err
	}
	defer session.Destroy()
	ticket, key, err := session.GetServiceTicket(service)
	if err != nil {
		return nil, fmt.Errorf("getting a ticket for %s: %w", service, err)
	}
	contextFlags := []int{
		gssapi.ContextFlagMutual, gssapi.ContextFlagReplay, gssapi.ContextFlagSequence, gssapi.ContextFlagInteg, gssapi.ContextFlagConf,
	}
	token, err := spnego.NewKRB5TokenAPREQ(session, ticket, key, contextFlags, []int{flags.APOptionMutualRequired})
	if err != nil {
		return nil, err
	}
	request, err := token.Marshal()
	if err := errors.Join(err, token.APReq.DecryptAuthenticator(key)); err != nil {
		return nil, err
	}
	authenticator := token.APReq.Authenticator
	return &Initiator{
		Channel: Channel{Key: key, Sent: uint64(authenticator.SeqNumber)}, request: request,
		authenticator: authenticator, accepted: accepted,
	}, nil
}

// Step sends the ticket, then checks the server's proof, then chooses a protection.
func (i *Initiator) Step(challenge []byte) ([]byte, error) {
	i.steps++
	switch i.steps {
	case 1:
		return i.request, nil
	case 2:
		if err := i.verify(challenge); err != nil {
			return nil, fmt.Errorf("the server did not prove itself: %w", err)
		}
		return []byte{}, nil
	default:
		return i.choose(challenge)
	}
}

// Done says that the exchange is over.
func (i *Initiator) Done() bool { return i.chosen != 0 }

// Wraps says that traffic is to go through the Channel.
func (i *Initiator) Wraps() bool { return i.chosen != Authentication }

func (i *Initiator) verify(challenge []byte) error {
	var token spnego.KRB5Token
	switch err := token.Unmarshal(challenge); {
	case err != nil:
		return err
	case token.IsKRBError():
		return token.KRBError
	}
	plain, err := decrypt(i.Key, keyusage.AP_REP_ENCPART, token.APRep.EncPart.Cipher)
	if err != nil {
		return err
	}
	var proof messages.EncAPRepPart
	if err := proof.Unmarshal(plain); err != nil {
		return err
	}
	if !proof.CTime.Equal(i.authenticator.CTime) || proof.Cusec != i.authenticator.Cusec {
		return errors.New("its reply is to another request")
	}
	i.Received = uint64(uint32(proof.SequenceNumber))
	if len(proof.Subkey.KeyValue) > 0 {
		i.Key, i.AcceptorSubkey = proof.Subkey, true
	}
	return nil
}

func (i *Initiator) choose(challenge []byte) ([]byte, error) {
	offer, err := i.Unwrap(challenge)
	if err != nil {
		return nil, err
	}
	first := slices.IndexFunc(i.accepted, func(p Protection) bool { return len(offer) == 4 && offer[0]&byte(p) != 0 })
	if first < 0 {
		return nil, fmt.Errorf("hadoop.rpc.protection is %v here, which the server does not offer; copy its setting", i.accepted)
	}
	i.chosen = i.accepted[first]
	answer := []byte{byte(i.chosen), 0, 0, 0}
	if i.Wraps() {
		copy(answer[1:], "\xff\xff\xff") // the longest token that we take
	}
	token, err := i.Wrap(answer)
	i.Sealed = i.chosen == Privacy
	return token, err
}
