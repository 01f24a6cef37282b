package lab

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"headroom.dev/headroom/internal/testenv/controlplane"
)

const (
	kubeletConfigFile  = "/var/lib/kubelet/config.yaml"
	kubeletDropInDir   = "/etc/kubernetes/kubelet.conf.d"
	kubeletOptionsFile = kubeletDropInDir + "/10-options.conf"

	kubeletHeader = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
)

// The last three settings let it run without CAP_SYS_RESOURCE.
const kubeletConfig = kubeletHeader + `containerRuntimeEndpoint: unix://%s
authentication: {x509: {clientCAFile: %q}}
cgroupDriver: cgroupfs
failSwapOn: false
failCgroupV1: false
makeIPTablesUtilChains: false
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}
volumePluginDir: /var/lib/kubelet/volume-plugins
oomScoreAdj: 0
maxOpenFiles: 20000
featureGates: {KubeletInUserNamespace: true}
`

// The opt plugin and AppArmor would each change the machine outside the lab.
const containerdConfig = `version = 3
disabled_plugins = ['io.containerd.internal.v1.opt']
[plugins.'io.containerd.cri.v1.images'.pinned_images]
sandbox = '` + Image + `'
[plugins.'io.containerd.cri.v1.runtime']
restrict_oom_score_adj = true
disable_apparmor = true
[plugins.'io.containerd.cri.v1.runtime'.cni]
bin_dirs = [%q]
`

// containerd1Config says the same to the releases before 2.
const containerd1Config = `version = 2
disabled_plugins = ['io.containerd.internal.v1.opt']
[plugins.'io.containerd.grpc.v1.cri']
sandbox_image = '` + Image + `'
restrict_oom_score_adj = true
disable_apparmor = true
[plugins.'io.containerd.grpc.v1.cri'.cni]
bin_dir = %q
`

// HasContainerd1 reports whether containerd is older than 2. It then has no NRI: 1.6 lacks it, and 1.7 leaves it off.
func (l *Lab) HasContainerd1(ctx context.Context) bool {
	said, _ := l.Exec(ctx, string(Containerd), "--version")
	fields := strings.Fields(said) // the program, its module, its version
	return len(fields) > 2 && strings.HasPrefix(strings.TrimPrefix(fields[2], "v"), "1.")
}

const podNetwork = `{"cniVersion": "1.0.0", "name": "lab", "plugins": [{"type": "bridge", "bridge": "cni0",
  "isDefaultGateway": true, "ipam": {"type": "host-local", "subnet": "10.98.0.0/22"}}]}
`

func (b *boot) writeNodeFiles(ctx context.Context) error {
	runtimeConfig := containerdConfig
	if b.HasContainerd1(ctx) {
		runtimeConfig = containerd1Config
	}
	endpoint := ContainerdSocket
	if b.options.runs(Proxy) {
		endpoint = ProxySocket
	}
	credentials, err := b.plane.ConfigFor(controlplane.Node(NodeName))
	if err != nil {
		return err
	}
	for path, content := range map[string]string{
		kubeletConfigFile:             fmt.Sprintf(kubeletConfig, endpoint, b.plane.CAFile()),
		kubeletOptionsFile:            kubeletHeader + b.options.KubeletConfig + "\n",
		"/etc/containerd/config.toml": fmt.Sprintf(runtimeConfig, b.binDir()),
		"/etc/cni/net.d/lab.conflist": podNetwork,
		"/etc/crictl.yaml":            fmt.Sprintf("runtime-endpoint: unix://%[1]s\nimage-endpoint: unix://%[1]s\ntimeout: 60\n", endpoint),
	} {
		err = errors.Join(err, b.WriteFile(path, []byte(content)))
	}
	for path, content := range b.options.Files {
		err = errors.Join(err, b.WriteFile(path, []byte(content)))
	}
	return errors.Join(err, b.Inside(func() error {
		return errors.Join(os.MkdirAll(HookConfigDir, 0o755), controlplane.WriteKubeconfig(KubeletKubeconfig, credentials))
	}))
}

// ConfigureKubelet replaces Options.KubeletConfig, and restarts the kubelet.
func (l *Lab) ConfigureKubelet(ctx context.Context, config string) error {
	if err := l.WriteFile(kubeletOptionsFile, []byte(kubeletHeader+config+"\n")); err != nil {
		return err
	}
	return l.Restart(ctx, Kubelet)
}

// setUpNetwork runs inside. The default route leads nowhere, but Kubernetes insists on one.
func setUpNetwork() error {
	loopback, err := netlink.LinkByName("lo")
	if err != nil {
		return err
	}
	attributes := netlink.NewLinkAttrs()
	attributes.Name = "eth0"
	uplink := &netlink.Bridge{LinkAttrs: attributes}
	if err := netlink.LinkAdd(uplink); err != nil {
		return fmt.Errorf("%w; its kernel lacks bridges: %w", ErrUnavailable, err)
	}
	address := func(ip string, bits int) *netlink.Addr {
		return &netlink.Addr{IPNet: &net.IPNet{IP: net.ParseIP(ip), Mask: net.CIDRMask(bits, 32)}}
	}
	return errors.Join(
		unix.Sethostname([]byte(NodeName)),
		netlink.LinkSetUp(loopback),
		netlink.LinkSetUp(uplink),
		netlink.AddrAdd(uplink, address(NodeIP, 24)),
		netlink.AddrAdd(loopback, address(controlplane.ServiceIP, 32)),
		netlink.RouteAdd(&netlink.Route{LinkIndex: uplink.Index, Dst: address("0.0.0.0", 0).IPNet, Scope: netlink.SCOPE_LINK}))
}
