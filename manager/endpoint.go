package manager

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"

	"k8s.io/client-go/rest"

	"headroom.dev/headroom/manager/internal/webhook"
)

// webhookEndpoint says where the API server is to find the webhooks.
func webhookEndpoint(config *rest.Config, o options) (webhook.Endpoint, error) {
	if _, _, err := net.SplitHostPort(o.WebhookAddress); err != nil {
		return webhook.Endpoint{}, fmt.Errorf("--webhook-addr: %w; write one such as :9876", err)
	}
	if o.WebhookURL != "" {
		parsed, err := url.Parse(strings.TrimSuffix(o.WebhookURL, "/"))
		if err != nil || parsed.Hostname() == "" || parsed.String() != "https://"+parsed.Host {
			return webhook.Endpoint{}, fmt.Errorf("--webhook-url: %q is not of the form https://HOST:PORT", o.WebhookURL)
		}
		return webhook.Endpoint{URL: parsed}, nil
	}
	if o.WebhookService != "" || os.Getenv("KUBERNETES_SERVICE_HOST") != "" && config.BearerTokenFile != "" {
		return webhook.Endpoint{Namespace: o.Namespace, Service: cmp.Or(o.WebhookService, name)}, nil
	}
	address, err := reachableAddress(config, o.WebhookAddress)
	if err != nil {
		return webhook.Endpoint{}, fmt.Errorf("cannot tell this host's address: %w; give --webhook-url", err)
	}
	return webhook.Endpoint{URL: &url.URL{Scheme: "https", Host: address}}, nil
}

// reachableAddress returns the HOST:PORT at which other hosts reach a listener.
func reachableAddress(config *rest.Config, listener string) (string, error) {
	host, port, err := net.SplitHostPort(listener)
	if err == nil && (host == "" || net.ParseIP(host).IsUnspecified()) {
		host, err = addressTowards(config)
	}
	if err != nil {
		return "", err
	}
	return net.JoinHostPort(host, port), nil
}

// addressTowards returns the local address that leads to the API server. Connecting a UDP socket sends nothing.
func addressTowards(config *rest.Config) (string, error) {
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return "", err
	}
	conn, err := net.Dial("udp", net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), "443")))
	if err != nil {
		return "", err
	}
	defer conn.Close()
	return conn.LocalAddr().(*net.UDPAddr).IP.String(), nil
}
