package webhook

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"time"

	"headroom.dev/headroom/manager/internal/certs"
	"headroom.dev/headroom/manager/internal/controller"
)

const (
	// annotationLeaderAddress, on the Secret, is where the other replicas reach the leader's webhooks.
	annotationLeaderAddress = "headroom.dev/leader-address"
	// headerForwarded keeps two replicas from passing a request back and forth while neither leads.
	headerForwarded = "Headroom-Forwarded"
)

// leaderOnly wraps the webhooks that take room in a quota. Only the leader knows all that is taken, and the API server
// calls any replica, so the others pass the request on. If that fails, the webhook's failure policy decides.
type leaderOnly struct {
	*controller.Env
	transport *http.Transport
}

// newLeaderOnly is given the host that every replica's certificate is for.
func newLeaderOnly(env *controller.Env, host string) leaderOnly {
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		secret, err := ownSecret(ctx, env)
		if err != nil {
			return nil, err
		}
		trusted := x509.NewCertPool()
		trusted.AppendCertsFromPEM(certs.Set(secret.Data).Trusted())
		dialer := tls.Dialer{
			NetDialer: &net.Dialer{Timeout: 5 * time.Second},
			Config:    &tls.Config{RootCAs: trusted, ServerName: host, MinVersion: tls.VersionTLS12},
		}
		return dialer.DialContext(ctx, network, address)
	}
	return leaderOnly{env, &http.Transport{DialTLSContext: dial, MaxIdleConnsPerHost: 16, IdleConnTimeout: 30 * time.Second}}
}

func (l leaderOnly) wrap(own http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-l.Manager.Elected():
			own.ServeHTTP(w, r)
		default:
			l.forward(w, r)
		}
	})
}

func (l leaderOnly) forward(w http.ResponseWriter, r *http.Request) {
	secret, err := ownSecret(r.Context(), l.Env)
	address := secret.Annotations[annotationLeaderAddress]
	if err != nil || address == "" || r.Header.Get(headerForwarded) != "" {
		http.Error(w, "no replica of koord-manager leads yet", http.StatusServiceUnavailable)
		return
	}
	proxy := httputil.ReverseProxy{
		Transport: l.transport,
		Rewrite: func(request *httputil.ProxyRequest) {
			request.SetURL(&url.URL{Scheme: "https", Host: address})
			request.Out.Header.Set(headerForwarded, "true")
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, "koord-manager cannot reach its leader: "+err.Error(), http.StatusBadGateway)
		},
	}
	proxy.ServeHTTP(w, r)
}
