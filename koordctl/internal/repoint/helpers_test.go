package repoint

import (
	"context"
	"io"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"headroom.dev/headroom/koordctl/internal/cli"
	"headroom.dev/headroom/koordctl/internal/host"
	"headroom.dev/headroom/koordctl/internal/hosttest"
	"headroom.dev/headroom/koordctl/internal/kubelet"
)

type action func(context.Context, host.Host, Options, io.Writer) error

func force(o *Options)  { o.Force = true }
func dryRun(o *Options) { o.DryRun = true }

// shortTimeout is for tests in which a wait runs out.
func shortTimeout(o *Options) { o.Timeout = 4 * time.Second }

func invoke(ctx context.Context, n *hosttest.Node, do action, tweaks ...func(*Options)) (output string, status int) {
	options := Options{Timeout: time.Minute}
	options.KubeletUnit, options.Cluster.RequestTimeout = kubelet.DefaultUnit, time.Minute
	for _, tweak := range tweaks {
		tweak(&options)
	}
	var out strings.Builder
	if err := do(ctx, n, options, &out); err != nil {
		return out.String() + err.Error(), cli.ExitStatus(err)
	}
	return out.String(), 0
}

// expect runs a command, and checks its status and that its output holds a text.
func expect(t *testing.T, n *hosttest.Node, do action, wantStatus int, wantText string, tweaks ...func(*Options)) string {
	t.Helper()
	out, status := invoke(t.Context(), n, do, tweaks...)
	if status != wantStatus || !strings.Contains(out, wantText) {
		t.Fatalf("want status %d and %q, got status %d:\n%s", wantStatus, wantText, status, out)
	}
	return out
}

func kubeletFiles(n *hosttest.Node) hosttest.Tree {
	tree := n.Tree()
	maps.DeleteFunc(tree, func(path, _ string) bool { return strings.HasPrefix(path, stateDir) })
	return tree
}

func merged(trees ...hosttest.Tree) hosttest.Tree {
	all := hosttest.Tree{}
	for _, tree := range trees {
		maps.Copy(all, tree)
	}
	return all
}

func checkUnits(t *testing.T, n *hosttest.Node, on bool) {
	t.Helper()
	for name := range strings.FieldsSeq(allUnits) {
		if unit := n.Units[name]; unit.Enabled != on || unit.Active() != on {
			t.Errorf("%s is %+v, want on=%v", name, unit, on)
		}
	}
}

func checkEnabled(t *testing.T, n *hosttest.Node, want hosttest.Tree) {
	t.Helper()
	if diff := cmp.Diff(want, kubeletFiles(n)); diff != "" {
		t.Errorf("files (-want +got):\n%s", diff)
	}
	if n.Live != host.ProxyEndpoint || !n.Working() {
		t.Errorf("the kubelet uses %s, the proxy %s, and containerd is at %s", n.Live, n.Backend, n.RuntimeEndpoint)
	}
	if journal, err := ReadJournal(n.Files()); err != nil || journal.Phase != Enabled || journal.RestartPending {
		t.Errorf("journal: %+v, %v", journal, err)
	}
	checkUnits(t, n, true)
}

func checkDisabled(t *testing.T, n *hosttest.Node, want hosttest.Tree) {
	t.Helper()
	if diff := cmp.Diff(want, n.Tree()); diff != "" {
		t.Errorf("files (-want +got):\n%s", diff)
	}
	if !n.Files().SameSocket(n.Live, n.RuntimeEndpoint) {
		t.Errorf("the kubelet uses %s, not %s", n.Live, n.RuntimeEndpoint)
	}
	checkUnits(t, n, false)
}

// enabledNode also returns the files as they were before enable.
func enabledNode(t *testing.T, layout string) (*hosttest.Node, hosttest.Tree) {
	t.Helper()
	n := hosttest.New(t, layout)
	original := n.Tree()
	expect(t, n, Enable, 0, "Enabled")
	n.Steps = nil
	return n, original
}

func checkNoSteps(t *testing.T, n *hosttest.Node) {
	t.Helper()
	if len(n.Steps) > 0 {
		t.Errorf("the node was changed: %q", n.Steps)
	}
}
