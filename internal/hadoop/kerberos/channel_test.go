package kerberos

import (
	"bytes"
	"slices"
	"testing"

	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/types"
)

const secret = "a size of 4096 MiB"

// ends returns a client, and the first token that its server sends.
func ends(t testing.TB, sealed bool) (*Channel, []byte) {
	key := types.EncryptionKey{KeyType: etypeID.AES256_CTS_HMAC_SHA1_96, KeyValue: bytes.Repeat([]byte{7}, 32)}
	token, err := (&Channel{Key: key, Sealed: sealed, Acceptor: true}).Wrap([]byte(secret))
	if err != nil {
		t.Fatal(err)
	}
	return &Channel{Key: key, Sealed: sealed}, token
}

func TestATokenIsTakenOnceAndOnlyAsItWasSent(t *testing.T) {
	for _, sealed := range []bool{false, true} {
		client, token := ends(t, sealed)
		if bytes.Contains(token, []byte(secret)) == sealed {
			t.Errorf("sealed %t: the token is %q", sealed, token)
		}
		_, otherProtection := ends(t, !sealed)
		own, _ := client.Wrap([]byte(secret))
		refused := [][]byte{otherProtection, own}
		for i := range token {
			changed := slices.Clone(token)
			changed[i] ^= 1
			refused = append(refused, changed, token[:i])
		}
		for _, bad := range refused {
			if _, err := client.Unwrap(bad); err == nil {
				t.Fatalf("sealed %t: it takes %x", sealed, bad)
			}
		}
		// A sender may rotate what follows the header.
		rotated := slices.Concat(token[:7], []byte{12}, token[8:headerBytes], token[len(token)-12:], token[headerBytes:len(token)-12])
		if plain, err := client.Unwrap(rotated); string(plain) != secret {
			t.Errorf("sealed %t: got %q, %v", sealed, plain, err)
		}
		if _, err := client.Unwrap(token); err == nil {
			t.Errorf("sealed %t: it takes a token twice", sealed)
		}
	}
}

func FuzzTokens(f *testing.F) {
	for _, sealed := range []bool{false, true} {
		_, token := ends(f, sealed)
		f.Add(token, sealed)
	}
	f.Add([]byte("\x60\x24\x06\x09\x2a\x86\x48\x86\xf7\x12\x01\x02\x02\x02\x00\x6f\x15\x30\x13\xa0\x03\x02\x01\x05\xa1\x03\x02\x01\x0f\xa2\x07\x30\x05\xa0\x03\x02\x01\x12"), false)
	f.Fuzz(func(t *testing.T, token []byte, sealed bool) {
		client, _ := ends(t, sealed)
		if (&Initiator{Channel: *client}).verify(token) == nil {
			t.Error("it passes for the server's proof")
		}
		if plain, err := client.Unwrap(token); err == nil && string(plain) != secret {
			t.Errorf("it unwraps to %q", plain)
		}
	})
}
