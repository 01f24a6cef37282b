package kube

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	authentication "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/internal/atomicfile"
	"headroom.dev/headroom/internal/testenv/controlplane"
)

// The kubelet keeps its certificate and key in one file, and rotates by replacing that.
func TestTheKubeletsCredentialsAreAwaitedAndFollowed(t *testing.T) {
	bed := controlplane.New(t, controlplane.Options{NoCRDs: true})
	dir := t.TempDir()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	rotate := func(node string) {
		pair, err := bed.Issue(controlplane.Node(node))
		must(err)
		must(atomicfile.Write(filepath.Join(dir, "current.pem"), append(pair.Certificate, pair.Key...), 0o600))
	}
	connected := make(chan *Client)
	go func() {
		client, _ := Connect(t.Context(), slog.New(slog.DiscardHandler), Options{Kubeconfig: filepath.Join(dir, "kubelet.conf")})
		connected <- client
	}()
	rotate("first")
	must(atomicfile.Write(filepath.Join(dir, "kubelet.conf"), []byte(`{current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],
		clusters: [{name: c, cluster: {server: "`+bed.Config.Host+`", certificate-authority: "`+bed.CAFile()+`"}}],
		users: [{name: u, user: {client-certificate: current.pem, client-key: current.pem}}]}`), 0o600))
	client := <-connected
	if client.Node != "first" {
		t.Errorf("the node is %q", client.Node)
	}

	reviews, err := Resource[authentication.SelfSubjectReview, metav1.List](client, authentication.SchemeGroupVersion.WithResource("selfsubjectreviews"), "")
	must(err)
	expectUser := func(want string) {
		t.Helper()
		review, err := reviews.Create(t.Context(), &authentication.SelfSubjectReview{}, metav1.CreateOptions{})
		if must(err); review.Status.UserInfo.Username != want {
			t.Errorf("the server sees %s, want %s", review.Status.UserInfo.Username, want)
		}
	}
	expectUser("system:node:first")
	rotate("second")
	expectUser("system:node:second")
	must(os.WriteFile(filepath.Join(dir, "current.pem"), []byte("-----BEGIN CERT"), 0o600))
	expectUser("system:node:second")
}
