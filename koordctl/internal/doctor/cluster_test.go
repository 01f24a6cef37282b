package doctor

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/internal/testenv"
	"headroom.dev/headroom/internal/testenv/controlplane"
	"headroom.dev/headroom/koordctl/internal/hosttest"
	"headroom.dev/headroom/packaging/manifest"
)

func TestTheManifestCuresAnEmptyCluster(t *testing.T) {
	env := controlplane.New(t, controlplane.Options{NoCRDs: true})
	n := hosttest.New(t, "kubeadm-instance")
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	credentials, err := env.ConfigFor(controlplane.Node("named-by-certificate"))
	must(err)
	must(controlplane.WriteKubeconfig(filepath.Join(n.Root, "/etc/kubernetes/kubelet.conf"), credentials))
	await := func(want map[string]string) {
		t.Helper()
		must(testenv.Await(t.Context(), "the report", func() error {
			got := map[string]string{}
			for _, check := range RunChecks(t.Context(), n, defaults()).Checks {
				got[check.Name] = string(check.Status) + ": " + check.Detail
			}
			for name, text := range want {
				if !strings.HasPrefix(got[name], text) {
					return fmt.Errorf("%s is %q, want %q", name, got[name], text)
				}
			}
			return nil
		}))
	}
	await(map[string]string{"api": `fail: nodes "named-by-certificate" not found`})

	_, err = env.Client.CoreV1().Nodes().Create(t.Context(),
		&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "named-by-certificate"}}, metav1.CreateOptions{})
	must(err)
	await(map[string]string{
		"crds": "fail: missing: ", "rights": "fail: the kubelet's credentials may not get nodemetrics",
		"nodemetric": "skipped", "restart": "ok",
	})

	must(controlplane.Apply(t.Context(), env.Config, manifest.Render(manifest.Options{NoWorkloads: true})))
	await(map[string]string{"crds": "ok", "rights": "ok", "nodemetric": "fail: the node has none"})
}
