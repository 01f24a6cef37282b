package apply

import (
	"context"
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	tasks "headroom.dev/headroom/apis/tasks/v1alpha1"
	"headroom.dev/headroom/hooks"
	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/internal/cgroup/cgrouptest"
	"headroom.dev/headroom/internal/testenv"
	"headroom.dev/headroom/internal/testenv/controlplane"
	"headroom.dev/headroom/koordlet/internal/apiclient"
	"headroom.dev/headroom/koordlet/internal/apply/cgroupfile"
	"headroom.dev/headroom/koordlet/internal/apply/writer"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/nodepressure"
	"headroom.dev/headroom/koordlet/internal/collect/nodetest"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/policy"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

var env controlplane.Shared

func TestMain(m *testing.M) {
	env.Main(m)
	if err := goleak.Find(); err != nil {
		log.Fatal(err)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newLoop returns a loop over a fixture tree, with its state in dir.
func newLoop(t *testing.T, tree *nodetest.Tree, dir string, policies ...policy.Policy) (*Loop, *inventory.Inventory) {
	log := slog.New(slog.DiscardHandler)
	node, err := inventory.New(log, inventory.Options{
		Mount: tree.Mount, SysRoot: nodetest.Sysfs(t, 8), ProcRoot: dir, KubeletRoot: dir,
		Checkpoint: filepath.Join(dir, "objects.json"), Interval: time.Hour,
	})
	must(t, err)
	w, err := writer.New(log, writer.Options{
		Accessors: cgroupfile.New(tree.Mount), Journals: []string{filepath.Join(dir, "journal.json")},
	})
	must(t, err)
	actions := &fakeActions{}
	return New(log, Options{
		Mount: tree.Mount, Inventory: node, Samples: &sample.Feed{}, Writer: w, Policies: policies, Interval: time.Hour,
		DetectKernelFeatures: func(*inventory.Snapshot) setting.KernelFeatures { return setting.KernelFeatures{} },
		PluginTasks:          func() map[string][]tasks.Task { return nil },
		NodePressure:         func() nodepressure.Status { return nodepressure.Status{} },
		Evictor:              actions, Reclaim: actions.reclaim, Sampler: actions, Audit: actions.audit,
	}), node
}

func bindBatchPod(t *testing.T, tree *nodetest.Tree, node string) (*corev1.Pod, *apiclient.Client) {
	b := env.Get(t)
	_, _ = b.Client.CoreV1().ServiceAccounts("default").Create(t.Context(),
		&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}, metav1.CreateOptions{})
	pod, err := b.Client.CoreV1().Pods("default").Create(t.Context(),
		nodetest.Decode[corev1.Pod](t, `{metadata: {name: `+node+`}, spec: {nodeName: `+node+`,
		containers: [{name: c, image: i, env: [{name: KEY, value: hunter2}],
		resources: {limits: {$cpu: 500, $memory: 64Mi}}}]}}`), metav1.CreateOptions{})
	must(t, err)
	tree.Start(pod)
	client, err := apiclient.New(slog.Default(), b.Config, node)
	must(t, err)
	return pod, client
}

func TestAPodThatTheWatchHasNotSeenIsFetched(t *testing.T) {
	tree := nodetest.Fixture(t, cgroup.V1)
	pod, client := bindBatchPod(t, tree, "behind")
	loop, node := newLoop(t, tree, t.TempDir(), policy.Resources)
	never, cancel := context.WithCancel(t.Context())
	cancel()
	node.Watch(never, client)

	sandbox := hooks.Sandbox{
		UID: pod.UID, Namespace: pod.Namespace, Name: pod.Name, Annotations: map[string]string{"kubernetes.io/config.source": "api"},
	}
	must(t, loop.PreparePod(t.Context(), sandbox))
	tree.Expect(nodetest.CgroupOf(pod), "cpu.shares", "2", "memory.limit_in_bytes", "67108864")
	must(t, loop.PrepareContainer(t.Context(), hooks.Request{Sandbox: sandbox, Container: "c", ID: "c"}))
	tree.Expect(nodetest.CgroupOf(pod).Child("c"), "cpu.shares", "512", "cpu.cfs_quota_us",
		"50000", "memory.limit_in_bytes", "67108864")
	if err := loop.PrepareContainer(t.Context(), hooks.Request{Sandbox: sandbox, Container: "c", ID: "../podother"}); err == nil {
		t.Error("a path passed for a container's ID")
	}

	sandbox.UID = "an earlier pod of that name"
	if _, facts := loop.findPod(t.Context(), sandbox); len(facts.Containers) > 0 {
		t.Errorf("got %+v", facts)
	}
}

func TestLimitsOutlastThePodsObjectAndALostCheckpoint(t *testing.T) {
	tree, dir := nodetest.Fixture(t, cgroup.V1), t.TempDir()
	pod, client := bindBatchPod(t, tree, "forced")
	loop, node := newLoop(t, tree, dir, policy.Resources)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	node.Watch(ctx, client)
	awaitPods := func(what string, done func(*inventory.Snapshot) bool) {
		must(t, testenv.Await(ctx, what, func() error {
			if s := node.Refresh(); !s.Synced || !done(s) {
				return os.ErrNotExist
			}
			return nil
		}))
	}
	awaitPods("the pod", func(s *inventory.Snapshot) bool { return len(s.Pods) == 1 })
	loop.Reconcile()

	// A later pod shows that the watch is past the deletion.
	pods := env.Get(t).Client.CoreV1().Pods("default")
	must(t, pods.Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0)))
	later, _ := bindBatchPod(t, tree, "forced")
	awaitPods("the later pod", func(s *inventory.Snapshot) bool { return s.Pod(later.UID) != nil })
	loop.Reconcile()
	tree.Expect(nodetest.CgroupOf(pod), "memory.limit_in_bytes", "67108864")

	stopped := make(chan struct{})
	go func() { node.Run(ctx); close(stopped) }()
	stop()
	<-stopped
	saved, err := os.ReadFile(filepath.Join(dir, "objects.json"))
	must(t, err)
	if !strings.Contains(string(saved), string(pod.UID)) || strings.Contains(string(saved), "hunter2") {
		t.Errorf("the checkpoint is %s", saved)
	}

	// A full disk leaves a checkpoint that is sound, and older than the pod.
	for _, torn := range []string{string(saved[:len(saved)/2]), `{"version":1,"objects":{}}`} {
		cgrouptest.WriteFile(t, filepath.Join(dir, "objects.json"), torn)
		loop, _ = newLoop(t, tree, dir, policy.Resources)
		loop.Reconcile()
		tree.Expect(nodetest.CgroupOf(pod), "memory.limit_in_bytes", "67108864")
	}
}

func TestStoppingTakesBackOnlyWhatIsTransient(t *testing.T) {
	tree, dir := nodetest.Fixture(t, cgroup.V2), t.TempDir()
	cgrouptest.WriteFile(t, filepath.Join(dir, "objects.json"), `{"version":1,"objects":{}}`)
	loop, _ := newLoop(t, tree, dir, func(policy.Input) policy.Decision {
		return policy.Decision{Settings: []setting.Setting{
			{Key: setting.Key{Control: setting.MemoryHigh, Cgroup: nodetest.Kubepods}, Value: "4096", Feature: "A", Transient: true},
			{Key: setting.Key{Control: setting.MemoryMin, Cgroup: nodetest.Kubepods}, Value: "4096", Feature: "A"},
			{Key: setting.Key{Control: setting.CPUIdentity, Cgroup: nodetest.Kubepods}, Value: "2", Feature: "B"},
		}}
	})
	loop.Reconcile()
	tree.Expect(nodetest.Kubepods, "memory.high", "4096")
	if c := loop.Conditions(); len(c) != 2 || !c[0].Available || c[1].Available || c[1].Reason != "Unsupported" {
		t.Errorf("conditions: %+v", c)
	}
	stopped, stop := context.WithCancel(t.Context())
	stop()
	loop.Run(stopped)
	tree.Expect(nodetest.Kubepods, "memory.high", "max", "memory.min", "4096")
}

func TestWhatSystemdUndoesAsAPodStartsIsRepairedAtTheNextPass(t *testing.T) {
	tree, dir := nodetest.Fixture(t, cgroup.V2), t.TempDir()
	pod, client := bindBatchPod(t, tree, "undone")
	const class = cgroup.Path("/kubepods.slice/kubepods-besteffort.slice")
	own := class.Child("kubepods-besteffort-pod" + strings.ReplaceAll(string(pod.UID), "-", "_") + ".slice")
	tree.Remove(nodetest.Kubepods)
	tree.Make(own)
	loop, node := newLoop(t, tree, dir, policy.Resources, func(policy.Input) policy.Decision {
		return policy.Decision{
			Settings: []setting.Setting{{Key: setting.Key{Control: setting.MemoryHigh, Cgroup: class}, Value: "4096", Feature: "A"}},
		}
	})
	node.Watch(t.Context(), client)
	must(t, testenv.Await(t.Context(), "the pod", func() error {
		if node.Refresh().Pod(pod.UID) == nil {
			return os.ErrNotExist
		}
		return nil
	}))
	loop.Reconcile()

	tree.Write(class, "memory.high", "max")
	tree.Write(own, "memory.max", "max")
	loop.Reconcile()
	tree.Expect(class, "memory.high", "4096")
	node.Refresh()
	loop.Reconcile()
	tree.Expect(own, "memory.max", "max") // a pod at rest is not read until the interval is up

	tree.Make(own.Child("sandbox.scope"))
	node.Refresh()
	loop.Reconcile()
	tree.Expect(own, "memory.max", "67108864")
}
