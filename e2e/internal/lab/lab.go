// Package lab runs a real one-node Kubernetes cluster, with Headroom, in private namespaces.
// Tests use it through package labtest; benchmarks and the demo use it directly.
//
// Any number of labs may be up at once. One that is not detached ends with the process that made it,
// however that ends, and leaves no process, mount, cgroup or link behind.
package lab

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"headroom.dev/headroom/e2e/internal/sandbox"
)

// Names and addresses inside every lab.
const (
	NodeName = "lab"
	NodeIP   = "10.99.0.1"
	// Image is preloaded. It holds a shell and the usual commands, and by default idles.
	Image = "localhost/busybox:lab"

	ContainerdSocket  = "/run/containerd/containerd.sock"
	ProxySocket       = "/var/run/koord-runtimeproxy/runtimeproxy.sock"
	HookConfigDir     = "/etc/runtime/hookserver.d"
	KubeletKubeconfig = "/etc/kubernetes/kubelet.conf"

	KoordletURL = "http://127.0.0.1:9316"
	ProxyURL    = "http://127.0.0.1:9317"
	ManagerURL  = "http://127.0.0.1:9318"
)

// ErrNotRunning is wrapped by Attach's error when no lab has that name.
var ErrNotRunning = sandbox.ErrNotRunning

// Lab is a running cluster.
type Lab struct {
	// Config, Client and Dynamic reach its API server from outside, and may do anything.
	Config  *rest.Config
	Client  kubernetes.Interface
	Dynamic dynamic.Interface

	box *sandbox.Sandbox
}

// Attach connects to a lab that another process brought up.
func Attach(name string) (*Lab, error) {
	if os.Geteuid() != 0 {
		return nil, errors.New("only root can use a lab")
	}
	box, err := sandbox.Attach(name)
	if err != nil {
		return nil, err
	}
	l := &Lab{box: box}
	return l, l.connect()
}

func (l *Lab) connect() (err error) {
	if l.Config, err = clientcmd.BuildConfigFromFlags("", l.Kubeconfig()); err != nil {
		return fmt.Errorf("the lab has not finished starting: %w", err)
	}
	l.Config.Dial, l.Config.QPS = l.Dial, -1
	// GenerousColocation draws warnings, on purpose.
	l.Config.WarningHandler = rest.NoWarnings{}
	l.Config.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil }
	if l.Client, err = kubernetes.NewForConfig(l.Config); err != nil {
		return err
	}
	l.Dynamic, err = dynamic.NewForConfig(l.Config)
	return err
}

// Detach lets the lab outlive this process.
func (l *Lab) Detach() error { return l.box.Detach() }

// Down ends the lab and returns when nothing is left of it.
func (l *Lab) Down() error { return l.box.Remove(context.Background()) }

// Down ends the lab of that name, in whatever state it is. It is no error if there is none.
func Down(name string) error {
	if os.Geteuid() != 0 {
		return errors.New("only root can take a lab down")
	}
	return sandbox.Remove(context.Background(), name)
}

// Dir is a directory with the same path inside and outside, which goes when the lab does.
// So has the rest of the machine, apart from /etc, /run, /var/lib and /var/log.
func (l *Lab) Dir() string { return l.box.Dir }

// Kubeconfig is the path of an administrator's kubeconfig, which works inside the lab.
func (l *Lab) Kubeconfig() string { return filepath.Join(l.planeDir(), "admin.kubeconfig") }

// SharedSetting is the value that the machine's SIS_UTIL had before a lab with Options.ShareSISUtil began.
func (l *Lab) SharedSetting() (sandbox.Setting, error) { return l.box.Shared() }

// Path turns an absolute path inside the lab into one that reaches the same file or socket from outside.
func (l *Lab) Path(inside string) string { return l.box.Path(inside) }

// Inside calls f on a thread in the lab's namespaces. What f opens or listens on is the lab's, and
// stays usable afterwards. Goroutines that f starts are outside.
func (l *Lab) Inside(f func() error) error { return l.box.Inside(f) }

// Dial connects to a Unix socket or a literal IP address inside the lab, such as a pod's.
func (l *Lab) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	return l.box.Dial(ctx, network, address)
}

// WriteFile writes a file inside the lab, and any directories above it.
func (l *Lab) WriteFile(inside string, content []byte) error {
	return l.Inside(func() error {
		if err := os.MkdirAll(filepath.Dir(inside), 0o755); err != nil {
			return err
		}
		return os.WriteFile(inside, content, 0o644)
	})
}

func (l *Lab) planeDir() string { return filepath.Join(l.Dir(), "control-plane") }
func (l *Lab) binDir() string   { return filepath.Join(l.Dir(), "bin") }
