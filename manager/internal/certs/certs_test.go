package certs

import (
	"crypto/x509"
	"testing"
	"time"
)

const period = 30 * 24 * time.Hour

func verify(serving, trusting Set, host string, now time.Time) error {
	pair, err := serving.Serving()
	if err != nil {
		return err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(trusting.Trusted())
	_, err = pair.Leaf.Verify(x509.VerifyOptions{DNSName: host, Roots: roots, CurrentTime: now})
	return err
}

func renew(t *testing.T, set Set, host string, now time.Time) (Set, time.Time) {
	t.Helper()
	renewed, due, err := set.Renew(host, period, now)
	if err == nil {
		err = verify(renewed, renewed, host, now)
	}
	if err != nil {
		t.Fatal(err)
	}
	return renewed, due
}

func TestARotationIsTrustedWhicheverSideLearnsOfItFirst(t *testing.T) {
	const host = "koord-manager.koordinator-system.svc"
	set, due := renew(t, nil, host, time.Unix(2e9, 0))
	for range 2 * periodsValid {
		if early, _ := renew(t, set, host, due.Add(-time.Second)); string(early.Trusted()) != string(set.Trusted()) {
			t.Fatal("rotated early")
		}
		rotated, next := renew(t, set, host, due)
		if string(rotated["tls.key"]) == string(set["tls.key"]) {
			t.Fatal("did not rotate")
		}
		for _, err := range []error{verify(rotated, set, host, due), verify(set, rotated, host, due)} {
			if err != nil {
				t.Fatal(err)
			}
		}
		set, due = rotated, next
	}
}

func TestASetThatCannotServeIsReplaced(t *testing.T) {
	now := time.Unix(2e9, 0)
	set, _ := renew(t, nil, "old.example", now)
	renew(t, set, "10.0.0.1", now)
	renew(t, set, "old.example", now.Add(100*period))
	renew(t, set, "old.example", now.Add(-period))
	set["tls.key"] = []byte("damaged")
	renew(t, set, "old.example", now)
}
