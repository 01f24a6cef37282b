// Package kube is the koordlet's way to the API server. It leaves out client-go's
// clientset, which would link every API group into a program that runs on every node.
package kube

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"headroom.dev/headroom/internal/access"
	"headroom.dev/headroom/internal/version"
)

const connectRetry = 2 * time.Second

// Options say where the credentials are and which node this is.
type Options struct {
	// Kubeconfig is a file. Empty means the pod's service account, else the kubelet's own kubeconfig.
	Kubeconfig string
	// KubeletRoot is searched for the kubelet's kubeconfig.
	KubeletRoot string
	// Node is the node's name. Empty means the name in the client certificate, else the host name.
	Node string
}

// Client reaches the API server on behalf of one node.
type Client struct {
	// Node is the name of this node and of its own objects.
	Node string

	config *rest.Config
	http   *http.Client
}

// Connect waits until credentials can be read: on a new node the kubelet writes them
// some time after boot. It does not contact the server, and fails only when ctx ends.
func Connect(ctx context.Context, log *slog.Logger, options Options) (*Client, error) {
	for reported := ""; ; {
		client, err := connect(options)
		if err == nil {
			log.Info("read API credentials", "server", client.config.Host, "node", client.Node)
			return client, nil
		}
		if err.Error() != reported {
			reported = err.Error()
			log.Warn("no API credentials yet; serving hooks from the last known state", "error", err)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(connectRetry):
		}
	}
}

// NewClient returns a client with fixed credentials.
func NewClient(config *rest.Config, node string) (*Client, error) {
	config = rest.CopyConfig(config)
	config.UserAgent = userAgent()
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	return &Client{Node: node, config: config, http: httpClient}, nil
}

// Reviews is the API server as a judge of who may see this node's pods.
func (c *Client) Reviews() (access.API, error) {
	server, _, err := rest.DefaultServerUrlFor(c.config)
	return access.API{Server: server, Client: c.http}, err
}

func userAgent() string { return "koordlet/" + version.String() }

func connect(options Options) (*Client, error) {
	path := options.Kubeconfig
	if path == "" {
		if config, err := rest.InClusterConfig(); err == nil {
			return NewClient(config, nodeName(options.Node, nil))
		}
		var err error
		if path, err = kubeletKubeconfig(options.KubeletRoot); err != nil {
			return nil, err
		}
	}
	transport, config, err := newRotatingTransport(path)
	if err != nil {
		return nil, err
	}
	return &Client{Node: nodeName(options.Node, config.CertData), config: config, http: &http.Client{Transport: transport}}, nil
}

func kubeletKubeconfig(kubeletRoot string) (string, error) {
	places := []string{
		"/etc/kubernetes/kubelet.conf",
		filepath.Join(kubeletRoot, "kubeconfig"),
		"/var/lib/rancher/k3s/agent/kubelet.kubeconfig",
		"/var/lib/rancher/rke2/agent/kubelet.kubeconfig",
	}
	for _, place := range places {
		if _, err := os.Stat(place); err == nil {
			return place, nil
		}
	}
	return "", fmt.Errorf("the kubelet's kubeconfig is none of %s; name it with --kubeconfig", strings.Join(places, ", "))
}

func nodeName(given string, certificatePEM []byte) string {
	if given != "" {
		return given
	}
	for block, more := pem.Decode(certificatePEM); block != nil; block, more = pem.Decode(more) {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			if name, ok := strings.CutPrefix(certificate.Subject.CommonName, "system:node:"); ok {
				return name
			}
		}
	}
	host, _ := os.Hostname()
	return strings.ToLower(host)
}
