//go:build vm

package vmtest

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/e2e/internal/vm"
	"headroom.dev/headroom/e2e/internal/vmnode"
	"headroom.dev/headroom/internal/testenv"
)

// The releases that `make vm-packages` builds.
const (
	packageDir = "../../bin/vm-packages"
	oldRelease = "0.0.1"
	newRelease = "0.0.2"
)

var (
	hold         = flag.Bool("hold", false, "after a failure, keep the node for `vm exec` until interrupted")
	debianKernel = flag.Bool("debian-kernel", false, "boot Debian's own 6.1 in place of the VM's kernel")

	running    *vmnode.Node
	sharedNode = sync.OnceValues(func() (node *vmnode.Node, err error) {
		deb := filepath.Join(packageDir, "headroom-control-plane_"+newRelease+"_amd64.deb")
		if _, err := os.Stat(deb); err != nil {
			return nil, fmt.Errorf("run `make vm-packages` first: %w", err)
		}
		if running, err = vmnode.Start(context.Background(), vm.Options{DebianKernel: *debianKernel}); err != nil {
			return nil, err
		}
		return running, running.StartControlPlane(context.Background(), deb)
	})
)

func TestMain(m *testing.M) {
	status := m.Run()
	if running != nil {
		if status != 0 && *hold {
			fmt.Printf("holding HEADROOM_VM=%s KUBECONFIG=%s\n", running.Dir(), running.API.AdminKubeconfig())
			interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
			<-interrupted.Done()
			stop()
		}
		if err := running.Stop(); err != nil {
			fmt.Println(err)
			status = 1
		}
	}
	os.Exit(status)
}

// node is the shared node, with methods that end the test on an error.
type node struct {
	*vmnode.Node
	testenv.Checks
	t *testing.T
}

func anyNode(t *testing.T) node {
	t.Helper()
	shared, err := sharedNode()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(shared.Journal(t.Context()))
		}
	})
	return node{shared, testenv.ChecksOf(t), t}
}

// plainNode returns the node without the node package. The control plane runs.
func plainNode(t *testing.T) node {
	t.Helper()
	n := anyNode(t)
	n.shell(`dpkg --purge headroom-node; [ ! -e /usr/bin/koordctl ] || rpm --erase headroom-node`)
	return n
}

// enabledNode returns the node with the deb installed and the kubelet going through the proxy.
func enabledNode(t *testing.T) node {
	t.Helper()
	n := anyNode(t)
	if _, err := n.Shell(t.Context(), "test -e /usr/bin/koordctl"); err != nil {
		n.shell(`dpkg --install "$1"`, n.upload(debOf(newRelease)))
	}
	n.shell("koordctl enable")
	return n
}

// shell runs a script in the guest and returns its output.
func (n node) shell(script string, arguments ...string) string {
	n.t.Helper()
	output, err := n.Shell(n.t.Context(), "export KOORDCTL_TIMEOUT=8m\n"+script, arguments...)
	n.Must(err)
	return output
}

// expect checks what a script prints.
func (n node) expect(want, script string, arguments ...string) {
	n.t.Helper()
	if got := n.shell(script, arguments...); got != want {
		n.t.Errorf("`%s` printed %q, want %q", script, got, want)
	}
}

// await runs a script until it prints want.
func (n node) await(want, script string, arguments ...string) {
	n.t.Helper()
	n.Must(vmnode.Await(n.t.Context(), fmt.Sprintf("`%s` %q to print %q", script, arguments, want), func() error {
		got, err := n.Shell(n.t.Context(), script, arguments...)
		if err == nil && got != want {
			return fmt.Errorf("it printed %q", got)
		}
		return err
	}))
}

// upload copies a package into the guest and returns its path there.
func (n node) upload(name string) string {
	n.t.Helper()
	path := "/root/" + name
	n.Must(n.Copy(n.t.Context(), filepath.Join(packageDir, name), path))
	return path
}

// run starts a pod that lives until the test ends.
func (n node) run(pod *corev1.Pod) *corev1.Pod {
	n.t.Helper()
	n.t.Cleanup(func() {
		if !n.t.Failed() || !*hold {
			n.Must(n.DeletePod(context.Background(), pod))
		}
	})
	started, err := n.RunPod(n.t.Context(), pod)
	n.Must(err)
	return started
}

// process finds the "main" container of a pod as it runs now.
func (n node) process(pod *corev1.Pod) vmnode.Process {
	n.t.Helper()
	current, err := n.AwaitRunning(n.t.Context(), pod)
	n.Must(err)
	process, err := n.Process(n.t.Context(), current, "main")
	n.Must(err)
	return process
}
