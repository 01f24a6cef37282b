package apiclient

import (
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	plugin "k8s.io/client-go/pkg/apis/clientauthentication/v1beta1"

	"headroom.dev/headroom/internal/atomicfile"
	"headroom.dev/headroom/internal/kube"
	"headroom.dev/headroom/internal/testenv"
	"headroom.dev/headroom/internal/testenv/controlplane"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestTheKubeletsCredentials(t *testing.T) {
	env := controlplane.New(t, controlplane.Options{NoCRDs: true})
	t.Run("are awaited and followed", func(t *testing.T) { testRotation(t, env) })
	t.Run("give the node's name when a plugin has them", func(t *testing.T) { testACredentialPlugin(t, env) })
	t.Run("delete a pod as an eviction would", func(t *testing.T) { testDeletePod(t, env) })
}

// The kubelet keeps its certificate and key in one file, and rotates by replacing that.
func testRotation(t *testing.T, env *controlplane.Env) {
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

// On GKE the kubelet's kubeconfig runs a program that prints a certificate, and on EKS one that prints a token.
func testACredentialPlugin(t *testing.T, env *controlplane.Env) {
	dir, check := t.TempDir(), testenv.ChecksOf(t)
	pair, err := env.Issue(controlplane.Node("ip-192-0-2-1.ec2.internal"))
	check.Must(err)
	credential, err := json.Marshal(plugin.ExecCredential{
		TypeMeta: metav1.TypeMeta{APIVersion: plugin.SchemeGroupVersion.String(), Kind: "ExecCredential"},
		Status:   &plugin.ExecCredentialStatus{ClientCertificateData: string(pair.Certificate), ClientKeyData: string(pair.Key)},
	})
	check.Must(err)
	check.Must(os.WriteFile(dir+"/credential", credential, 0o600))
	// It fails the first time, as one may early in a boot.
	check.Must(os.WriteFile(dir+"/plugin", []byte(`mkdir "$1/tried" 2>/dev/null && exit 1; cat "$1/credential"`), 0o600))
	check.Must(os.WriteFile(dir+"/kubeconfig",
		[]byte(`{current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],
		clusters: [{name: c, cluster: {server: "`+env.Config.Host+`", certificate-authority: "`+env.CAFile()+`"}}],
		users: [{name: u, user: {exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: sh,
			args: ["`+dir+`/plugin", "`+dir+`"]}}}]}`), 0o600))
	client, err := Connect(t.Context(), slog.New(slog.DiscardHandler), Options{Kubeconfig: dir + "/kubeconfig"})
	check.Must(err)
	if client.Node != "ip-192-0-2-1.ec2.internal" {
		t.Errorf("the node is %q", client.Node)
	}
}
