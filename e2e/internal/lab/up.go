package lab

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/e2e/internal/sandbox"
	"headroom.dev/headroom/internal/testenv"
	"headroom.dev/headroom/internal/testenv/controlplane"
	"headroom.dev/headroom/packaging/manifest"
)

// ErrUnavailable is wrapped by Up's error when the machine cannot run a lab.
var ErrUnavailable = errors.New("this machine cannot run the lab")

// Options vary a lab. The zero value is the whole product, with the kubelet behind the proxy.
type Options struct {
	// Name defaults to a random one.
	Name string
	// Without lists components not to start. Start can start them later, except KoordScheduler,
	// which is then not built. Without the Proxy, the kubelet talks to containerd itself.
	Without []Component
	// NRI has the koordlet apply its rules as an NRI plugin, beside the proxy or without it.
	// It is off here so that it cannot cover for a broken proxy.
	NRI bool
	// Bare installs and starts nothing of Headroom's.
	Bare bool
	// Args are appended to a component's own.
	Args map[Component][]string
	// Files are written inside before anything starts.
	Files map[string]string
	// KubeletConfig is YAML laid over the kubelet's configuration, such as "cpuManagerPolicy: static".
	KubeletConfig string
	// Colocation is the JSON of colocation-config. It defaults to DefaultColocation.
	Colocation string
	// Prebuilt uses the programs beside the running one, where Up would first have make refresh bin/.
	Prebuilt bool
	// From is a directory with the programs of another release of Headroom, whose manifest is then installed too.
	From string
	// ShareSISUtil lets the koordlet switch the machine's own SIS_UTIL, which is restored when the lab ends, even by
	// SIGKILL. It changes the scheduling of everything on the machine, so only bench-colocation may set it.
	ShareSISUtil bool
	// Progress is told of each step as it begins.
	Progress func(step string)
}

// KubeletLeaving returns a KubeletConfig that reserves all of the machine's memory but so many bytes.
func KubeletLeaving(bytes uint64) (string, error) {
	var info syscall.Sysinfo_t
	err := syscall.Sysinfo(&info)
	return fmt.Sprintf(`systemReserved: {memory: "%d"}`, info.Totalram*uint64(info.Unit)-bytes), err
}

func (o Options) runs(c Component) bool {
	return !slices.Contains(o.Without, c) && (!o.Bare || !slices.Contains(headroom(), c))
}

// Up returns a lab whose node is Ready, with Headroom running and enabled. The caller must take it Down.
func Up(ctx context.Context, options Options) (*Lab, error) {
	if options.Progress == nil {
		options.Progress = func(string) {}
	}
	options.Progress("Finding Kubernetes, containerd and Headroom's programs")
	supplies, err := gather(ctx, options)
	if err != nil {
		return nil, err
	}
	options.Progress("Making private namespaces")
	start := sandbox.Start
	if options.ShareSISUtil {
		start = sandbox.StartSharingSISUtil
	}
	box, err := start(ctx, cmp.Or(options.Name, strings.ToLower(rand.Text()[:8])), supplies.paths[helper])
	if err != nil {
		return nil, err
	}
	b := &boot{Lab: &Lab{box: box}, options: options, supplies: supplies}
	if err := b.run(ctx); err != nil {
		if ctx.Err() == nil {
			err = fmt.Errorf("%w\n%s", err, b.Logs(8))
		}
		return nil, errors.Join(err, b.Down())
	}
	return b.Lab, nil
}

// boot is a lab on its way up.
type boot struct {
	*Lab
	options  Options
	supplies supplies
	plane    *controlplane.Plane
}

func (b *boot) run(ctx context.Context) error {
	for _, step := range []struct {
		name string
		run  func(context.Context) error
	}{
		{"Writing keys and configuration", b.configure},
		{"Starting etcd, the API server and containerd", b.startBase},
		{"Installing Headroom's CRDs, rights and priority classes", b.install},
		{"Starting the controllers, the scheduler, Headroom and the kubelet", b.startRest},
		{"Waiting for the node to be Ready", b.awaitNode},
		{"Waiting for the first report", b.awaitReport},
	} {
		b.options.Progress(step.name)
		if err := step.run(ctx); err != nil {
			return err
		}
	}
	return nil
}

// checkSISUtilCovered catches a prebuilt helper that is too old to cover it.
func (b *boot) checkSISUtilCovered() error {
	var stat unix.Statfs_t
	if !b.options.ShareSISUtil && unix.Statfs(b.Path(sandbox.SISUtilSysctl), &stat) == nil && stat.Type == unix.PROC_SUPER_MAGIC {
		return fmt.Errorf("%s left %s uncovered: run make bin/lab", b.supplies.paths[helper], sandbox.SISUtilSysctl)
	}
	return nil
}

func (b *boot) configure(ctx context.Context) (err error) {
	if err := b.checkSISUtilCovered(); err != nil {
		return err
	}
	if err := errors.Join(os.Mkdir(b.planeDir(), 0o700), b.supplies.link(b.binDir()), b.Inside(setUpNetwork)); err != nil {
		return err
	}
	// Port 443 lets pods reach it at the Service's address, with no kube-proxy.
	if b.plane, err = controlplane.NewPlane(b.planeDir(), 443, NodeIP); err != nil {
		return err
	}
	return errors.Join(b.connect(), b.writeNodeFiles(ctx), b.defineComponents())
}

func (b *boot) startBase(ctx context.Context) error {
	if err := b.launch(Etcd, APIServer, Containerd); err != nil {
		return err
	}
	if err := b.awaitReady(ctx, Containerd); err != nil {
		return err
	}
	if err := b.loadImage(ctx, Image, b.supplies.toolbox.Files, b.supplies.toolbox.Idle...); err != nil {
		return err
	}
	return b.awaitReady(ctx, APIServer)
}

func (b *boot) install(ctx context.Context) error {
	if b.options.Bare {
		return nil
	}
	objects, err := b.Exec(ctx, "koordctl", "manifests", "--no-workloads")
	if err != nil {
		return err
	}
	if err := b.Apply(ctx, []byte(objects)); err != nil {
		return err
	}
	if _, err := b.SetConfig(ctx, "colocation-config", cmp.Or(b.options.Colocation, DefaultColocation)); err != nil {
		return err
	}
	// These get only the rights that the manifest gives them.
	for _, c := range []Component{Manager, KoordScheduler, Descheduler} {
		config, err := controlplane.ServiceAccountConfig(ctx, b.Config, manifest.Namespace, string(c), nil)
		if err != nil {
			return err
		}
		if err := controlplane.WriteKubeconfig(b.kubeconfigOf(c), config); err != nil {
			return err
		}
	}
	return nil
}

func (b *boot) startRest(ctx context.Context) error {
	// As the package does, so that a policy can be copied there.
	if err := b.Inside(func() error { return os.MkdirAll(filepath.Dir(DeschedulerConfigFile), 0o755) }); err != nil {
		return err
	}
	if err := b.launch(ControllerManager, Scheduler, Proxy, Manager, KoordScheduler, Descheduler, Koordlet); err != nil {
		return err
	}
	// A kubelet that finds no runtime exits.
	if err := b.awaitReady(ctx, Proxy); err != nil {
		return err
	}
	if err := b.launch(Kubelet); err != nil {
		return err
	}
	return b.awaitReady(ctx, Kubelet, Manager, KoordScheduler, Descheduler, Koordlet)
}

func (b *boot) launch(components ...Component) error {
	for _, c := range components {
		if b.options.runs(c) {
			if err := b.box.Run(string(c)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *boot) awaitReady(ctx context.Context, components ...Component) error {
	for _, c := range components {
		if b.options.runs(c) {
			if err := b.Lab.awaitReady(ctx, c); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *boot) awaitNode(ctx context.Context) error {
	return testenv.Await(ctx, "the node", func() error {
		if _, err := b.PID(Kubelet); err != nil {
			return testenv.Hopeless(err)
		}
		node, err := b.Node(ctx)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		}) {
			return fmt.Errorf("it is not Ready: %v", node.Status.Conditions)
		}
		if len(node.Spec.Taints) > 0 {
			return fmt.Errorf("it is tainted: %v", node.Spec.Taints)
		}
		_, err = b.Client.CoreV1().ServiceAccounts(corev1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
		return err
	})
}

func (b *boot) awaitReport(ctx context.Context) error {
	lends := slices.Contains([]string{"", DefaultColocation, GenerousColocation}, b.options.Colocation)
	if !lends || !b.options.runs(Koordlet) || !b.options.runs(Manager) {
		return nil
	}
	_, err := b.AwaitLending(ctx)
	return err
}
