package vmnode

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/internal/testenv/controlplane"
	"headroom.dev/headroom/internal/testenv/programs"
	"headroom.dev/headroom/packaging/manifest"
)

// StartControlPlane applies the static manifest and runs koord-manager in the
// guest, from its package and with its own service account's rights.
func (n *Node) StartControlPlane(ctx context.Context, deb string) error {
	if err := controlplane.Apply(ctx, n.API.Config, manifest.Render(manifest.Options{NoWorkloads: true})); err != nil {
		return err
	}
	config, err := controlplane.ServiceAccountConfig(ctx, n.API.Config, manifest.Namespace, "koord-manager", nil)
	if err != nil {
		return err
	}
	kubeconfig := filepath.Join(n.API.Dir, "koord-manager.kubeconfig")
	if err := controlplane.WriteKubeconfig(kubeconfig, config); err != nil {
		return err
	}
	webhooks, err := n.Publish()
	if err != nil {
		return err
	}
	n.tunnels = append(n.tunnels, webhooks)
	if err := errors.Join(
		n.Copy(ctx, deb, "/root/control-plane.deb"),
		n.Copy(ctx, kubeconfig, "/etc/headroom/koord-manager.kubeconfig"),
	); err != nil {
		return err
	}
	_, err = n.Shell(ctx, `dpkg --install /root/control-plane.deb
		echo "ARGS=--webhook-addr=$1 --webhook-url=https://$1 --enable-leader-election=false" >/etc/headroom/koord-manager.env
		systemctl enable --now koord-manager`, webhooks.Addr().String())
	return err
}

// Configure replaces the keys of slo-controller-config.
func (n *Node) Configure(ctx context.Context, data map[string]string) error {
	configMap := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: manifest.Namespace, Name: "slo-controller-config"},
		Data:       data,
	}
	configMaps := n.API.Client.CoreV1().ConfigMaps(manifest.Namespace)
	_, err := configMaps.Update(ctx, configMap, metav1.UpdateOptions{})
	if apierrors.IsNotFound(err) {
		_, err = configMaps.Create(ctx, configMap, metav1.CreateOptions{})
	}
	return err
}

// Kubectl runs kubectl outside the guest, as an administrator.
func (n *Node) Kubectl(ctx context.Context, arguments ...string) (string, error) {
	kubectl, err := programs.Path(ctx, programs.Kubectl)
	if err != nil {
		return "", err
	}
	command := exec.CommandContext(ctx, kubectl, append([]string{"--cache-dir", filepath.Join(n.API.Dir, "kubectl")}, arguments...)...)
	command.Env = append(os.Environ(), "KUBECONFIG="+n.API.AdminKubeconfig())
	output, err := command.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("kubectl %v: %w\n%s", arguments, err, output)
	}
	return string(output), err
}
