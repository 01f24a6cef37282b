package kubeapi

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"headroom.dev/headroom/koordctl/internal/cli"
	"headroom.dev/headroom/koordctl/internal/host"
	"headroom.dev/headroom/koordctl/internal/kubelet"
)

// ErrStandalone means that the kubelet has no API server.
var ErrStandalone = errors.New("the kubelet has no --kubeconfig, so it runs only static pods")

// NodeFlags say which kubelet a command is about, and how to reach its Node object.
type NodeFlags struct {
	KubeletUnit string
	NodeName    string
	Cluster     cli.Cluster
}

// AddFlags adds the flags to cmd.
func (f *NodeFlags) AddFlags(cmd *cobra.Command) {
	f.Cluster.AddFlags(cmd)
	flags := cmd.Flags()
	flags.Lookup("kubeconfig").Usage = "kubeconfig `file` (default the kubelet's own)"
	flags.StringVar(&f.KubeletUnit, "kubelet-unit", kubelet.DefaultUnit, "the kubelet's systemd unit")
	flags.StringVar(&f.NodeName, "node-name", "", "the node's name (default the one that the kubelet uses)")
}

// NodeClient is a client that knows which node it is on.
type NodeClient struct {
	*Client
	NodeName string
}

// Connect uses the kubelet's own credentials unless --kubeconfig names others.
func (f NodeFlags) Connect(ctx context.Context, files host.Files, k kubelet.Kubelet) (*NodeClient, error) {
	if f.Cluster.Kubeconfig == "" {
		switch {
		case k.Kubeconfig() != "":
			f.Cluster.Kubeconfig = files.Path(k.Kubeconfig())
		case k.Layout != nil:
			return nil, ErrStandalone
		default:
			return nil, errors.New("the kubelet's kubeconfig was not found: pass --kubeconfig")
		}
	}
	config, err := f.Cluster.Config()
	if err != nil {
		return nil, err
	}
	client, err := New(config)
	if err != nil {
		return nil, err
	}
	name := f.NodeName
	if k.Layout != nil {
		name = cmp.Or(name, k.Layout.NodeName)
	}
	if name == "" {
		name, err = client.OwnNodeName(ctx)
	}
	return &NodeClient{client, name}, err
}
