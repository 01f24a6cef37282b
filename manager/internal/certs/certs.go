// Package certs makes and rotates the webhooks' self-signed certificates.
//
// The API server is told to trust three: the one in use, the one before it and the one after it.
// Each is therefore trusted for a whole period before any replica serves it, and a rotation drops no request.
package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"slices"
	"time"

	"k8s.io/client-go/util/keyutil"
)

// Set is the data of the Secret that all replicas share.
type Set map[string][]byte

const (
	current, next, previous = "tls", "next", "previous"

	// backdate allows for an API server whose clock is behind.
	backdate = time.Hour
	// periodsValid lets the manager be down for many periods and come back to a certificate that still works.
	periodsValid = 12
)

// Serving returns the certificate in use.
func (s Set) Serving() (tls.Certificate, error) { return s.pair(current) }

// Trusted returns the bundle for the API server.
func (s Set) Trusted() []byte {
	return slices.Concat(s[current+".crt"], s[next+".crt"], s[previous+".crt"])
}

// Renew returns the set that should be in use at now, which equals s unless that is due, damaged or
// for another host, and the time at which to ask again.
func (s Set) Renew(host string, period time.Duration, now time.Time) (renewed Set, due time.Time, err error) {
	// usable returns when a certificate was made, if it will serve the host for another period.
	usable := func(name string) (made time.Time, ok bool) {
		pair, err := s.pair(name)
		if err != nil {
			return made, false
		}
		leaf := pair.Leaf
		inDate := !now.Before(leaf.NotBefore) && now.Add(period).Before(leaf.NotAfter)
		return leaf.NotBefore.Add(backdate), inDate && leaf.VerifyHostname(host) == nil
	}
	_, currentOK := usable(current)
	made, nextOK := usable(next)
	due = made.Add(period)
	if currentOK && nextOK && now.Before(due) {
		return s, due, nil
	}

	renewed = Set{}
	if _, err := s.Serving(); err == nil {
		renewed[previous+".crt"] = s[current+".crt"]
	}
	switch {
	case nextOK:
		renewed[current+".crt"], renewed[current+".key"] = s[next+".crt"], s[next+".key"]
	case currentOK:
		renewed[current+".crt"], renewed[current+".key"] = s[current+".crt"], s[current+".key"]
	default:
		if err := renewed.issue(current, host, period, now); err != nil {
			return nil, due, err
		}
	}
	return renewed, now.Add(period), renewed.issue(next, host, period, now)
}

func (s Set) pair(name string) (tls.Certificate, error) {
	return tls.X509KeyPair(s[name+".crt"], s[name+".key"])
}

func (s Set) issue(name, host string, period time.Duration, now time.Time) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "koord-manager"},
		NotBefore:             now.Add(-backdate),
		NotAfter:              now.Add(periodsValid * period),
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
		IsCA:                  true,
	}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return err
	}
	s[name+".crt"] = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	s[name+".key"], err = keyutil.MarshalPrivateKeyToPEM(key)
	return err
}
