package apiclient

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"headroom.dev/headroom/internal/atomicfile"
	"headroom.dev/headroom/internal/kube"
	"headroom.dev/headroom/internal/testenv/controlplane"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// The kubelet keeps its certificate and key in one file, and rotates by replacing that.
func TestTheKubeletsCredentialsAreAwaitedAndFollowed(t *testing.T) {
	env := controlplane.New(t, controlplane.Options{NoCRDs: true})
	dir := t.TempDir()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	rotate := func(node string) {
		pair, err := env.Issue(controlplane.Node(node))
		must(err)
		must(atomicfile.Write(filepath.Join(dir, "current.pem"), append(pair.Certificate, pair.Key...), 0o600))
	}
	connected := make(chan *Client)
	go func() {
		client, _ := Connect(t.Context(), slog.New(slog.DiscardHandler), Options{Kubeconfig: filepath.Join(dir, "kubelet.conf")})
		connected <- client
	}()
	rotate("first")
	must(atomicfile.Write(filepath.Join(dir, "kubelet.conf"),
		[]byte(`{current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],
		clusters: [{name: c, cluster: {server: "`+env.Config.Host+`", certificate-authority: "`+env.CAFile()+`"}}],
		users: [{name: u, user: {client-certificate: current.pem, client-key: current.pem}}]}`), 0o600))
	client := <-connected
	if client.Node != "first" {
		t.Errorf("the node is %q", client.Node)
	}

	// The node may not list secrets, and the refusal names the user.
	secrets := kube.For[corev1.Secret](client.Client, corev1.SchemeGroupVersion.WithResource("secrets"))
	expectUser := func(want string) {
		t.Helper()
		if _, err := secrets.List(t.Context()); !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a refusal that names %s", err, want)
		}
	}
	expectUser("system:node:first")
	rotate("second")
	expectUser("system:node:second")
	must(os.WriteFile(filepath.Join(dir, "current.pem"), []byte("-----BEGIN CERT"), 0o600))
	expectUser("system:node:second")
}
