// Package controlplane is the API test environment: a real etcd and kube-apiserver on loopback with Headroom's
// CRDs installed, and the Node authorizer, RBAC and NodeRestriction on. It needs no privilege.
// Its processes die with the test binary.
//
// A start costs seconds of CPU, so the tests of one package should share an environment:
//
//	var env controlplane.Shared
//
//	func TestMain(m *testing.M) { env.Main(m) }
//	func TestThing(t *testing.T) { config := env.Get(t).Config }
package controlplane

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"headroom.dev/headroom/apis/crds"
	"headroom.dev/headroom/internal/testenv"
	"headroom.dev/headroom/internal/testenv/programs"
)

// ErrNoProgram is wrapped by Start's error when a program could not be installed.
var ErrNoProgram = errors.New("the API test environment lacks a program")

// Options vary an environment. The zero value is an API server with the CRDs.
type Options struct {
	// Release defaults to the oldest, since the lab runs the newest.
	Release programs.Release
	// NoCRDs leaves the cluster as Kubernetes makes it.
	NoCRDs bool
	// Controllers also runs kube-controller-manager and kube-scheduler. Without them, pods need no
	// service account and new nodes get no not-ready taint, since nothing would see to either.
	Controllers bool
	// Hosts are more names and addresses for the serving certificate, such as the one by which a
	// virtual machine reaches this machine's loopback.
	Hosts []string
	// APIServerArgs are appended to the API server's own.
	APIServerArgs []string
}

// Env is a running control plane.
type Env struct {
	*Plane
	// Config and Client may do anything, with no rate limit.
	Config *rest.Config
	Client kubernetes.Interface

	options Options
	running map[programs.Program]*Process
}

// Start returns an environment that is ready for requests. The caller must Stop it.
func Start(ctx context.Context, options Options) (*Env, error) {
	dir, err := os.MkdirTemp("", "headroom-api-")
	if err != nil {
		return nil, err
	}
	e := &Env{Plane: &Plane{Dir: dir}, options: options, running: map[programs.Program]*Process{}}
	if err := e.start(ctx); err != nil {
		return nil, errors.Join(err, e.Stop())
	}
	return e, nil
}

func (e *Env) start(ctx context.Context) error {
	address, err := testenv.FreeAddress()
	if err != nil {
		return err
	}
	plane, err := NewPlane(e.Dir, int(address.Port()), e.options.Hosts...)
	if err != nil {
		return err
	}
	e.Plane = plane
	if e.Config, err = e.ConfigFor(Admin()); err != nil {
		return err
	}
	if e.Client, err = kubernetes.NewForConfig(e.Config); err != nil {
		return err
	}
	if err := e.run(ctx, programs.Etcd); err != nil {
		return err
	}
	if err := e.StartAPIServer(ctx); err != nil {
		return err
	}
	if e.options.Controllers {
		if err := errors.Join(e.run(ctx, programs.ControllerManager), e.run(ctx, programs.Scheduler)); err != nil {
			return err
		}
	}
	if e.options.NoCRDs {
		return nil
	}
	return installCRDs(ctx, e.Config)
}

// StartAPIServer starts the API server again after StopAPIServer, at the same address with the same data.
func (e *Env) StartAPIServer(ctx context.Context) error {
	var args []string
	if !e.options.Controllers {
		args = []string{"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition"}
	}
	if err := e.run(ctx, programs.APIServer, append(args, e.options.APIServerArgs...)...); err != nil {
		return err
	}
	return testenv.Await(ctx, "the API server", func() error {
		for program, process := range e.running {
			if process.Ended() {
				return testenv.Hopeless(fmt.Errorf("%s exited:\n%s", program, testenv.Tail(e.LogFile(program), 20)))
			}
		}
		return Ready(ctx, e.Client)
	})
}

// Ready reports why an API server cannot yet take requests in the default namespace.
func Ready(ctx context.Context, client kubernetes.Interface) error {
	if err := client.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error(); err != nil {
		return err
	}
	_, err := client.CoreV1().Namespaces().Get(ctx, corev1.NamespaceDefault, metav1.GetOptions{})
	return err
}

// StopAPIServer kills the API server and leaves etcd running.
func (e *Env) StopAPIServer() { e.kill(programs.APIServer) }

// Stop kills everything and removes the environment's directory.
func (e *Env) Stop() error {
	for program := range e.running {
		e.kill(program)
	}
	return os.RemoveAll(e.Dir)
}

// LogFile is where a program's output goes.
func (e *Env) LogFile(program programs.Program) string {
	return filepath.Join(e.Dir, string(program)+".log")
}

func installCRDs(ctx context.Context, config *rest.Config) error {
	names, err := fs.Glob(crds.Files(), "*.yaml")
	if err != nil {
		return err
	}
	var stream []byte
	for _, name := range names {
		content, err := fs.ReadFile(crds.Files(), name)
		if err != nil {
			return err
		}
		stream = fmt.Appendf(stream, "---\n%s\n", content)
	}
	return Apply(ctx, config, stream)
}
