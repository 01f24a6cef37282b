//go:build vm

package vmtest

import (
	"strings"
	"testing"
)

func TestEnableRollsBackAKubeletThatWillNotStart(t *testing.T) {
	n := plainNode(t)
	const dropIn = "/run/systemd/system/kubelet.service.d/refuse.conf"
	n.shell(`dpkg --install "$1"
		mkdir -p "${2%/*}"
		printf '[Service]\nExecStartPre=/bin/sh -c "! grep -q koord-runtimeproxy /var/lib/kubelet/config.yaml"\n' >"$2"
		systemctl daemon-reload`, n.upload("headroom-node_"+newRelease+"_amd64.deb"), dropIn)
	files := n.kubeletFiles()
	var said string
	n.undisturbed(func() { said = n.shell("koordctl enable 2>&1 || echo status $?") })
	after := n.kubeletFiles()
	n.shell(`rm "$1"; systemctl daemon-reload`, dropIn)

	if !strings.Contains(said, "Rolled back") || !strings.HasSuffix(said, "status 1") {
		t.Errorf("koordctl enable said:\n%s", said)
	}
	n.unchanged("the kubelet's files", files, after)
	n.expect("inactive\ninactive\ninactive", "systemctl is-active "+nodeUnits+" || true")
}
