package yarntest

import (
	"cmp"
	"slices"

	"github.com/jcmturner/gofork/encoding/asn1"
	"github.com/jcmturner/gokrb5/v8/asn1tools"
	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/asnAppTag"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/iana/msgtype"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/service"
	"github.com/jcmturner/gokrb5/v8/spnego"

	pb "headroom.dev/headroom/internal/hadoop/hadooppb"
	"headroom.dev/headroom/internal/hadoop/ipc"
	"headroom.dev/headroom/internal/hadoop/kerberos"
)

func (s *session) authenticate(options Options) error {
	if _, err := s.expect(pb.Sasl_NEGOTIATE); err != nil {
		return err
	}
	if options.KDC == nil {
		return s.reply(ipc.SASLID, &pb.Sasl{State: pb.Sasl_SUCCESS.Enum()})
	}
	exchange := func(message *pb.Sasl, answer pb.Sasl_State) ([]byte, error) {
		if err := s.reply(ipc.SASLID, message); err != nil {
			return nil, err
		}
		received, err := s.expect(answer)
		return received.GetToken(), err
	}
	ticket, err := exchange(&pb.Sasl{State: pb.Sasl_NEGOTIATE.Enum(), Offers: []*pb.Sasl_Offer{
		{Method: new("TOKEN"), Mechanism: new("DIGEST-MD5")},
		{Method: new("KERBEROS"), Mechanism: new("GSSAPI"), Service: new("rm"), Host: new(serviceHost)},
	}}, pb.Sasl_INITIATE)
	if err != nil {
		return err
	}
	channel, proof, err := s.accept(options.KDC, ticket)
	if err != nil {
		return err
	}
	if _, err := exchange(&pb.Sasl{State: pb.Sasl_CHALLENGE.Enum(), Token: proof}, pb.Sasl_RESPONSE); err != nil {
		return err
	}

	layer := map[string]byte{"authentication": 1, "integrity": 2, "privacy": 4}[options.Protection]
	offer, err := channel.Wrap([]byte{layer, 1, 0, 0})
	if err != nil {
		return err
	}
	answer, err := exchange(&pb.Sasl{State: pb.Sasl_CHALLENGE.Enum(), Token: offer}, pb.Sasl_RESPONSE)
	if err != nil {
		return err
	}
	if chosen, err := channel.Unwrap(answer); err != nil || len(chosen) != 4 || chosen[0] != layer {
		return violation("it chose %x of layer %d: %v", chosen, layer, err)
	}
	err = s.reply(ipc.SASLID, &pb.Sasl{State: pb.Sasl_SUCCESS.Enum()})
	channel.Sealed = layer == 4
	if layer != 1 {
		s.channel = channel
	}
	return err
}

// accept checks a ticket, and returns the proof that it could be read.
func (s *session) accept(kdc *KDC, ticket []byte) (*kerberos.Channel, []byte, error) {
	var token spnego.KRB5Token
	if err := token.Unmarshal(ticket); err != nil {
		return nil, nil, violation("%v", err)
	}
	ok, client, err := service.VerifyAPREQ(&token.APReq, service.NewSettings(kdc.serviceKeys, service.DecodePAC(false)))
	if !ok {
		return nil, nil, violation("its ticket is refused: %v", err)
	}
	s.user = client.CName().NameString[0]
	asked := token.APReq.Authenticator
	channel := &kerberos.Channel{Key: token.APReq.Ticket.DecryptedEncPart.Key, Acceptor: true, Sent: 77, Received: uint64(asked.SeqNumber)}

	part, partErr := asn1.Marshal(messages.EncAPRepPart{CTime: asked.CTime, Cusec: asked.Cusec, SequenceNumber: int64(channel.Sent)})
	encrypted, encryptErr := crypto.GetEncryptedData(asn1tools.AddASNAppTag(part, asnAppTag.EncAPRepPart), channel.Key, keyusage.AP_REP_ENCPART, 0)
	reply, replyErr := asn1.Marshal(messages.APRep{PVNO: 5, MsgType: msgtype.KRB_AP_REP, EncPart: encrypted})
	mechanism, mechanismErr := asn1.Marshal(gssapi.OIDKRB5.OID())
	proof := asn1tools.AddASNAppTag(slices.Concat(mechanism, []byte{2, 0}, asn1tools.AddASNAppTag(reply, asnAppTag.APREP)), 0)
	return channel, proof, cmp.Or(partErr, encryptErr, replyErr, mechanismErr)
}
