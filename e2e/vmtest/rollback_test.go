//go:build vm

package vmtest

import (
	"context"
	"strings"
	"testing"
)

func TestEnableRollsBackAKubeletThatWillNotStart(t *testing.T) {
	n := plainNode(t)
	n.run(servicePod("service"))
	const dropIn = "/run/systemd/system/kubelet.service.d/refuse.conf"
	n.shell(`dpkg --install "$1"
		mkdir -p "${2%/*}"
		printf '[Service]\nExecStartPre=/bin/sh -c "! grep -q koord-runtimeproxy /var/lib/kubelet/config.yaml"\n' >"$2"
		systemctl daemon-reload`, n.upload(debOf(newRelease)), dropIn)
	t.Cleanup(func() {
		_, err := n.Shell(context.Background(), `rm "$1"; systemctl daemon-reload`, dropIn)
		n.Must(err)
	})
	files := n.kubeletFiles()
	var said string
	n.undisturbed(func() { said = n.shell("koordctl enable 2>&1 || echo status $?") })

	if !strings.Contains(said, "Rolled back") || !strings.HasSuffix(said, "status 1") {
		t.Errorf("koordctl enable said:\n%s", said)
	}
	n.unchanged("the kubelet's files", files, n.kubeletFiles())
	n.expect("inactive\ninactive\ninactive", "systemctl is-active "+nodeUnits+" || true")
}
