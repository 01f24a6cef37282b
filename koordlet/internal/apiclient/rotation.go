package apiclient

import (
	"fmt"
	"net/http"
	"os"
	"sync"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// rotatingTransport uses the credentials that are in a kubeconfig now. client-go's own
// reloading checks every five minutes, and never sees a certificate embedded in the file.
type rotatingTransport struct {
	kubeconfig string

	mu          sync.Mutex
	files       []string // the kubeconfig and the files it names
	fingerprint string   // those files' sizes and modification times when current was made
	current     http.RoundTripper
}

func newRotatingTransport(kubeconfig string) (*rotatingTransport, *rest.Config, error) {
	t := &rotatingTransport{kubeconfig: kubeconfig}
	config, err := t.load()
	return t, config, err
}

func (t *rotatingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	t.mu.Lock()
	if fingerprintOf(t.files) != t.fingerprint {
		// After a half-written file the old credentials stay in use, and the next request tries again.
		_, _ = t.load()
	}
	current := t.current
	t.mu.Unlock()
	return current.RoundTrip(request)
}

func (t *rotatingTransport) load() (*rest.Config, error) {
	rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: t.kubeconfig}
	file, err := rules.Load()
	if err != nil {
		return nil, fmt.Errorf("kubeconfig %s: %w", t.kubeconfig, err)
	}
	config, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("kubeconfig %s: %w", t.kubeconfig, err)
	}
	files := []string{t.kubeconfig, config.CertFile, config.KeyFile, config.CAFile}
	fingerprint := fingerprintOf(files)
	if err := rest.LoadTLSFiles(config); err != nil {
		return nil, fmt.Errorf("kubeconfig %s: %w", t.kubeconfig, err)
	}
	// With the file names gone, client-go keys its connection pool by the certificate itself.
	config.CertFile, config.KeyFile, config.CAFile = "", "", ""
	config.UserAgent = userAgent()
	next, err := rest.TransportFor(config)
	if err != nil {
		return nil, fmt.Errorf("kubeconfig %s: %w", t.kubeconfig, err)
	}
	if t.current != nil {
		utilnet.CloseIdleConnectionsFor(t.current)
	}
	t.files, t.fingerprint, t.current = files, fingerprint, next
	return config, nil
}

func fingerprintOf(files []string) (fingerprint string) {
	for _, file := range files {
		if info, err := os.Stat(file); err == nil {
			fingerprint += fmt.Sprintln(file, info.Size(), info.ModTime().UnixNano())
		}
	}
	return fingerprint
}
