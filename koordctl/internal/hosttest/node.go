// Package hosttest stands in for a node: real files in a temporary directory, and a model of systemd,
// the kubelet, the runtime and the proxy.
package hosttest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"headroom.dev/headroom/koordctl/internal/host"
	"headroom.dev/headroom/koordctl/internal/kubelet"
	"headroom.dev/headroom/koordctl/internal/unitfile"
)

// SpareRuntime is a second containerd on every node, which has no pods.
const SpareRuntime = "/run/spare/containerd.sock"

// kubeletPID is where the kubelet's process IDs start.
const kubeletPID = 100

// Node implements host.Host.
type Node struct {
	host.Machine
	API   *API
	Units map[string]*host.Unit
	// RuntimeEndpoint is where containerd listens, Backend is where the proxy forwards to,
	// and Live is what the running kubelet was started with.
	RuntimeEndpoint, Backend, Live string
	// Steps lists each change made through the Host interface.
	Steps []string
	// BeforeStep may fail a step, or panic to stand for a kill.
	BeforeStep func(step string) error
	// Unhealthy makes the kubelet unhealthy.
	Unhealthy func() bool
	// NoSocketDiag stands for a kernel that cannot list sockets.
	NoSocketDiag bool
	// OtherConnections are those of every process but the kubelet.
	OtherConnections []string
	// HookSockets answer gRPC, as the koordlet's does while its unit is active.
	HookSockets []string

	t testing.TB
	// read is the kubelet's unit files as systemd last read them.
	read Tree
}

// New returns a node with the package installed and a kubelet running in the named layout.
func New(t testing.TB, layout string) *Node {
	n := &Node{Machine: host.Machine{Root: t.TempDir()}, t: t, Units: map[string]*host.Unit{}, API: newAPI(t)}
	files, _ := Layout(layout)
	n.Write(files)
	n.Write(Tree{"/etc/kubernetes/kubelet.conf": n.API.kubeconfig(), "/var/lib/rancher/k3s/agent/kubelet.kubeconfig": n.API.kubeconfig()})
	for _, name := range []string{host.ProxySocketUnit, host.ProxyServiceUnit, host.KoordletUnit} {
		n.Units[name] = &host.Unit{Loaded: true, State: "inactive"}
	}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		if strings.HasSuffix(path, ".service") {
			n.Units[filepath.Base(path)] = &host.Unit{Loaded: true, Enabled: true, State: "active", PID: kubeletPID,
				Files: append([]string{path}, n.Files().Glob(path+".d/*.conf")...)}
		}
	}
	n.read = n.unitFiles()
	n.Live = n.Configured()
	n.RuntimeEndpoint = n.Live
	return n
}

// Write changes files behind koordctl's back.
func (n *Node) Write(files Tree) {
	for path, text := range files {
		path = n.Files().Path(path)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			n.t.Fatal(err)
		}
	}
}

// Tree returns every file but those of /run and /proc.
func (n *Node) Tree() Tree {
	paths, err := n.Files().Walk("/", "")
	if err != nil {
		n.t.Fatal(err)
	}
	tree := Tree{}
	for _, path := range paths {
		if !strings.HasPrefix(path, "/run/") && !strings.HasPrefix(path, "/proc/") {
			data, _ := n.Files().Read(path)
			tree[path] = string(data)
		}
	}
	return tree
}

func (n *Node) unitFiles() Tree {
	tree := Tree{}
	if unit := n.Units[kubelet.DefaultUnit]; unit != nil {
		for _, path := range unit.Files {
			data, _ := n.Files().Read(path)
			tree[path] = string(data)
		}
	}
	return tree
}

// Configured returns the endpoint that a restart would give the kubelet, or "" if it would not start.
func (n *Node) Configured() string {
	files := n.Files()
	for path, text := range n.read {
		files = files.With(path, []byte(text))
	}
	if unit := n.Units[kubelet.DefaultUnit]; unit != nil {
		if layout, err := kubelet.LoadUnit(files, unit.Files); err == nil {
			return layout.Endpoint()
		}
	}
	return ""
}

// Working reports whether the running kubelet reaches containerd.
func (n *Node) Working() bool {
	_, err := n.Runtime(context.Background(), n.Live)
	return err == nil
}

// Reboot starts what is enabled, from the files as they are.
func (n *Node) Reboot() {
	n.read = n.unitFiles()
	for name, unit := range n.Units {
		unit.State = "inactive"
		if unit.Enabled {
			n.start(name)
		}
	}
}

// Restarts counts the kubelet's restarts.
func (n *Node) Restarts() int {
	return strings.Count(strings.Join(n.Steps, "\n"), "restart "+kubelet.DefaultUnit)
}

func (n *Node) start(name string) {
	unit := n.Units[name]
	unit.State = "active"
	switch name {
	case kubelet.DefaultUnit:
		unit.PID++
		n.Live = n.Configured()
	case host.ProxyServiceUnit:
		n.Backend = kubelet.DefaultEndpoint
		for _, path := range []string{"/var/lib/koordctl/node.env", "/etc/headroom/koord-runtime-proxy.env"} {
			data, _ := n.Files().Read(path)
			if backend := unitfile.ParseEnvironment(string(data))["RUNTIME_ENDPOINT"]; backend != "" {
				n.Backend = backend
			}
		}
		unit.PID = 50
		n.Write(Tree{
			"/proc/50/comm": "koord-runtime-p\n", "/proc/50/cmdline": "koord-runtime-proxy\x00--" + host.BackendFlag + "=" + n.Backend,
		})
	}
}

func (n *Node) step(words ...string) error {
	step := strings.Join(words, " ")
	if n.BeforeStep != nil {
		if err := n.BeforeStep(step); err != nil {
			return err
		}
	}
	n.Steps = append(n.Steps, step)
	return nil
}

// WriteFile implements host.Host.
func (n *Node) WriteFile(path string, data []byte) error {
	err := n.step("write", path)
	if err == nil {
		n.Write(Tree{path: string(data)})
	}
	return err
}

// Remove implements host.Host.
func (n *Node) Remove(path string) error {
	if err := n.step("remove", path); err != nil {
		return err
	}
	return os.RemoveAll(n.Files().Path(path))
}

// Unit implements host.Host.
func (n *Node) Unit(_ context.Context, name string) (host.Unit, error) {
	if n.Units[name] == nil {
		return host.Unit{State: "inactive"}, nil
	}
	unit := *n.Units[name]
	if !unit.Active() {
		unit.PID = 0
	}
	unit.Stale = name == kubelet.DefaultUnit && !maps.Equal(n.read, n.unitFiles())
	return unit, nil
}

// Systemctl implements host.Host. Each unit is a step of its own.
func (n *Node) Systemctl(ctx context.Context, args ...string) error {
	if args[0] == "daemon-reload" {
		err := n.step(args[0])
		if err == nil {
			n.read = n.unitFiles()
		}
		return err
	}
	for _, name := range args[1:] {
		if err := errors.Join(ctx.Err(), n.step(args[0], name)); err != nil {
			return err
		}
		unit := n.Units[name]
		switch args[0] {
		case "enable", "disable":
			unit.Enabled = args[0] == "enable"
		case "start":
			if !unit.Active() {
				n.start(name)
			}
		case "restart":
			n.start(name)
		case "stop":
			unit.State = "inactive"
		}
	}
	return nil
}

// RestoreCgroups implements host.Host.
func (n *Node) RestoreCgroups(_ context.Context, flags ...string) error {
	if n.Units[host.KoordletUnit].Active() {
		return errors.New("the koordlet is running")
	}
	return n.step(append([]string{"koordlet restore"}, flags...)...)
}

// Connections implements host.Host.
func (n *Node) Connections(pid int) ([]string, error) {
	if n.NoSocketDiag {
		return nil, errors.ErrUnsupported
	}
	if pid < kubeletPID {
		return n.OtherConnections, nil
	}
	cadvisor := host.SocketPath(n.RuntimeEndpoint)
	if n.Working() {
		return []string{cadvisor, host.SocketPath(n.Live)}, nil
	}
	return []string{cadvisor}, nil
}

// Runtime implements host.Host.
func (n *Node) Runtime(_ context.Context, endpoint string) (string, error) {
	if n.Files().IsProxy(endpoint) && n.Units[host.ProxyServiceUnit].Active() {
		endpoint = n.Backend
	}
	if !n.Files().SameSocket(endpoint, n.RuntimeEndpoint) && !n.Files().SameSocket(endpoint, SpareRuntime) {
		return "", fmt.Errorf("dial %s: %w", endpoint, fs.ErrNotExist)
	}
	return "containerd v2", nil
}

// ServesGRPC implements host.Host.
func (n *Node) ServesGRPC(_ context.Context, endpoint string) error {
	if slices.Contains(n.HookSockets, endpoint) || endpoint == host.KoordletSocket && n.Units[host.KoordletUnit].Active() {
		return nil
	}
	return fmt.Errorf("dial %s: %w", endpoint, fs.ErrNotExist)
}

// Healthy implements host.Host. Every port has the kubelet's health.
func (n *Node) Healthy(context.Context, string) error {
	if !n.Working() || n.Unhealthy != nil && n.Unhealthy() {
		return errors.New("connection refused")
	}
	return nil
}
