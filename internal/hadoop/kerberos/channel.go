package kerberos

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/crypto/etype"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/types"
)

// A token's header: 05 04, flags, ff, the count of extra bytes, the rotation, and the sequence number.
const (
	headerBytes                          = 16
	fromAcceptor, sealed, acceptorSubkey = 1, 2, 4
)

// Channel wraps and unwraps the tokens of one end of a connection.
type Channel struct {
	Key                      types.EncryptionKey
	Acceptor, AcceptorSubkey bool
	// Sealed tokens are encrypted; others are only signed.
	Sealed bool
	// Sent and Received are the next sequence numbers.
	Sent, Received uint64
}

// header returns a header with no extra bytes and no rotation, and the key usage of its direction.
func (c *Channel) header(acceptor bool, sequence uint64) ([]byte, uint32) {
	header, usage := []byte{5, 4, 0, 0xff, 0, 0, 0, 0}, uint32(keyusage.GSSAPI_INITIATOR_SEAL)
	if acceptor {
		header[2], usage = fromAcceptor, keyusage.GSSAPI_ACCEPTOR_SEAL
	}
	if c.Sealed {
		header[2] |= sealed
	}
	if c.AcceptorSubkey {
		header[2] |= acceptorSubkey
	}
	return binary.BigEndian.AppendUint64(header, sequence), usage
}

// Wrap returns the next token.
func (c *Channel) Wrap(plain []byte) ([]byte, error) {
	cipher, err := cipherOf(c.Key)
	if err != nil {
		return nil, err
	}
	header, usage := c.header(c.Acceptor, c.Sent)
	c.Sent++
	if c.Sealed {
		_, encrypted, err := cipher.EncryptMessage(c.Key.KeyValue, slices.Concat(plain, header), usage)
		return append(header, encrypted...), err
	}
	sum, err := cipher.GetChecksumHash(c.Key.KeyValue, slices.Concat(plain, header), usage)
	binary.BigEndian.PutUint16(header[4:], uint16(len(sum)))
	return slices.Concat(header, plain, sum), err
}

// Unwrap takes only the other end's next token, with the agreed protection.
func (c *Channel) Unwrap(token []byte) ([]byte, error) {
	cipher, err := cipherOf(c.Key)
	if err != nil {
		return nil, err
	}
	header, usage := c.header(!c.Acceptor, c.Received)
	if len(token) <= headerBytes || !bytes.Equal(token[:4], header[:4]) || !bytes.Equal(token[8:headerBytes], header[8:]) {
		return nil, fmt.Errorf("a token starts with %.16x where %x was due", token, header)
	}
	body, extra := token[headerBytes:], int(binary.BigEndian.Uint16(token[4:]))
	rotation := int(binary.BigEndian.Uint16(token[6:])) % len(body)
	body = slices.Concat(body[rotation:], body[:rotation])

	end, intact := len(body)-extra, false
	if c.Sealed {
		if body, err = decrypt(c.Key, usage, body); err != nil {
			return nil, err
		}
		copy(header[4:6], token[4:])
		end = len(body) - extra - headerBytes
		intact = end >= 0 && bytes.HasSuffix(body, header)
	} else {
		intact = end >= 0 && cipher.VerifyChecksum(c.Key.KeyValue, slices.Concat(body[:end], header), body[end:], usage)
	}
	if !intact {
		return nil, errors.New("a token was changed on its way")
	}
	c.Received++
	return body[:end], nil
}

// cipherOf refuses the older ciphers, whose tokens have another format.
func cipherOf(key types.EncryptionKey) (etype.EType, error) {
	if key.KeyType < etypeID.AES128_CTS_HMAC_SHA1_96 || key.KeyType > etypeID.AES256_CTS_HMAC_SHA384_192 {
		return nil, fmt.Errorf("the session key has encryption type %d; only AES is supported, so give the principals AES keys",
			key.KeyType)
	}
	return crypto.GetEtype(key.KeyType)
}

func decrypt(key types.EncryptionKey, usage uint32, encrypted []byte) ([]byte, error) {
	cipher, err := cipherOf(key)
	if err != nil {
		return nil, err
	}
	// The library does not check this before it slices.
	if len(encrypted) <= cipher.GetConfounderByteSize()+cipher.GetHMACBitLength()/8 {
		return nil, errors.New("an encrypted message is cut short")
	}
	return cipher.DecryptMessage(key.KeyValue, encrypted, usage)
}
