package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/atomicfile"
	rm "headroom.dev/headroom/internal/hadoop/resourcemanager"
	"headroom.dev/headroom/internal/testenv"
	"headroom.dev/headroom/internal/testenv/controlplane"
	"headroom.dev/headroom/internal/testenv/yarntest"
	"headroom.dev/headroom/yarn/internal/share"
)

const namespace = "hadoop"

var sharedEnv controlplane.Shared

func TestMain(m *testing.M) { sharedEnv.Main(m) }

func cores(n int32) rm.Size { return rm.Size{VCores: n, Mebibytes: int64(n) << 10} }

// env is an operator with the chart's rights, a real API server, and no manager: tests write its annotations.
type env struct {
	*testing.T
	controlplane.Case
	options options
}

func newEnv(t *testing.T) *env {
	r := &env{T: t, Case: sharedEnv.Use(t), options: options{
		ConfigDir: t.TempDir(), Namespace: namespace, NodeManagerNamespaces: []string{namespace}, QPS: 200, LeaderElect: true,
		Client: rm.Options{User: yarntest.Admin, Timeout: 2 * time.Second}, PollInterval: 20 * time.Millisecond,
		SettleTime: 200 * time.Millisecond, OverCommitTimeout: time.Hour,
	}}
	rights, err := controlplane.RenderChart(t,
		`{namespace: `+namespace+`, yarn: {enabled: true, operator: {configMap: own}}}`, "namespace.yaml", "yarn-operator.yaml")
	r.Must(err)
	r.Must(controlplane.Apply(t.Context(), r.Config, rights))
	t.Cleanup(func() {
		ctx, now := context.Background(), metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}
		r.Must(r.Client.CoreV1().Nodes().DeleteCollection(ctx, now, metav1.ListOptions{}))
		r.Must(r.Client.CoreV1().Pods(namespace).DeleteCollection(ctx, now, metav1.ListOptions{}))
	})
	return r
}

// start runs the operator until stop is called or the test ends.
func (r *env) start() (stop func()) {
	config, err := controlplane.ServiceAccountConfig(r.Context(), r.Config, namespace, name, nil)
	r.Must(err)
	ctx, cancel := context.WithCancel(r.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := run(ctx, slog.New(slog.NewTextHandler(r.Output(), nil)), config, r.options); err != nil {
			r.Error(err)
		}
	}()
	stop = func() { cancel(); <-done }
	r.Cleanup(stop)
	return stop
}

func (r *env) configure(cluster string, site []byte) {
	r.Must(atomicfile.Write(filepath.Join(r.options.ConfigDir, rm.SiteFile(cluster)), site, 0o600))
}

func (r *env) annotate(node string, annotations map[string]string) {
	r.Must(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		object, err := r.Client.CoreV1().Nodes().Get(r.Context(), node, metav1.GetOptions{})
		if err == nil {
			maps.Copy(object.Annotations, annotations)
			_, err = r.Client.CoreV1().Nodes().Update(r.Context(), object, metav1.UpdateOptions{})
		}
		return err
	}))
}

// lend stands for a manager that is never behind.
func lend(n int32) map[string]string { return lent(share.Amount(cores(n)), share.Amount(cores(1000))) }

// addNode adds a node that lends 10, with a NodeManager's pod.
func (r *env) addNode(node string, annotations map[string]string) {
	_, err := r.Client.CoreV1().Nodes().Create(r.Context(),
		&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node, Annotations: lend(10)}}, metav1.CreateOptions{})
	r.Must(err)
	r.addPod(node, metav1.ObjectMeta{
		Name: "nm-" + node, Labels: map[string]string{extension.LabelYARNComponent: extension.YARNNodeManager}, Annotations: annotations,
	}, 0)
}

func (r *env) addPod(node string, meta metav1.ObjectMeta, batch int32) {
	allocated := share.Amount(cores(batch))
	requests := corev1.ResourceList{
		extension.BatchCPU:    *resource.NewQuantity(allocated.MilliCPU, resource.DecimalSI),
		extension.BatchMemory: *resource.NewQuantity(allocated.Memory, resource.BinarySI),
	}
	_, err := r.Client.CoreV1().Pods(cmp.Or(meta.Namespace, namespace)).Create(r.Context(),
		&corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{
			NodeName: node, HostNetwork: true,
			Containers: []corev1.Container{
				{Name: "c", Image: "none", Resources: corev1.ResourceRequirements{Requests: requests, Limits: requests}},
			},
		}}, metav1.CreateOptions{})
	r.Must(err)
}

func (r *env) deletePod(name string) {
	r.Must(r.Client.CoreV1().Pods(namespace).Delete(r.Context(), name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}))
}

func (r *env) awaitSize(server *yarntest.ResourceManager, id string, want int32) yarntest.Node {
	r.Helper()
	r.Must(testenv.Await(r.Context(), fmt.Sprintf("%s to have %d", id, want), func() error {
		if got := server.Node(id); got.Size != cores(want) {
			return fmt.Errorf("%+v", got)
		}
		return nil
	}))
	return server.Node(id)
}

// awaitNode waits for a condition's reason, where "" is no condition, and for what all third parties have allocated.
func (r *env) awaitNode(name string, want reason, allocated int32) (message string) {
	r.Helper()
	r.Must(testenv.Await(r.Context(), fmt.Sprintf("%s to be %q with %d allocated", name, want, allocated), func() error {
		object, err := r.Client.CoreV1().Nodes().Get(r.Context(), name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		n := newNode(object)
		condition := cmp.Or(n.condition, &corev1.NodeCondition{})
		message = condition.Message
		if condition.Reason != string(want) || (condition.Status == corev1.ConditionTrue) != (want == inSync) ||
			n.otherParties.Batch().Add(n.claimed()) != share.Amount(cores(allocated)) {
			return fmt.Errorf("%+v, %s", condition, object.Annotations[extension.AnnotationThirdPartyAllocations])
		}
		return nil
	}))
	return message
}

func TestEachSideGetsWhatTheOtherLeaves(t *testing.T) {
	const id = "one.example.com:8041"
	r, server := newEnv(t), yarntest.NewResourceManager(t, yarntest.Options{})
	server.Register(id, yarntest.Node{Size: cores(1)})
	server.Register("dedicated:8041", yarntest.Node{Size: cores(64)})
	r.configure("", yarntest.SiteOf(server))
	r.addNode("one", nil)
	r.addPod("one", metav1.ObjectMeta{Namespace: "default", Name: "unlisted",
		Labels:      map[string]string{extension.LabelYARNComponent: extension.YARNNodeManager},
		Annotations: map[string]string{extension.AnnotationYARNNodeID: "dedicated:8041"}}, 0)
	r.annotate("one", map[string]string{extension.AnnotationThirdPartyAllocations: `{"allocations": [{"name": "other", "priority": "koord-batch",
		"resources": {"kubernetes.io/batch-cpu": "1k", "kubernetes.io/batch-memory": "1Gi"}}]}`})
	stop := r.start()
	r.awaitSize(server, id, 9)

	r.addPod("one", metav1.ObjectMeta{Name: "job"}, 3)
	r.awaitSize(server, id, 6)
	server.Use(id, cores(4))
	r.awaitNode("one", inSync, 5)

	server.Register(id, yarntest.Node{Size: cores(1), Used: cores(2)}) // the NodeManager restarts
	r.awaitSize(server, id, 6)
	r.awaitNode("one", inSync, 3)

	r.annotate("one", map[string]string{extension.AnnotationLending: `{"state": "Degraded", "reason": "the last report is old"}`})
	if node := r.awaitSize(server, id, 0); node.OverCommitMillis != 1<<31-1 ||
		!strings.Contains(r.awaitNode("one", notLending, 3), "report is old") {
		t.Errorf("stale metrics leave %+v", node)
	}

	// The manager takes off the other party's 1 and 2 of YARN's, and then dies.
	r.annotate("one", lent(share.Amount(cores(10)), share.Amount(cores(3))))
	r.awaitSize(server, id, 6)
	server.Use(id, cores(5))
	r.awaitNode("one", managerBehind, 6)
	r.awaitSize(server, id, 2)
	r.annotate("one", lend(10))
	r.deletePod("job")
	r.awaitSize(server, id, 9)

	stop()
	r.deletePod("nm-one")
	r.start()
	r.awaitNode("one", "", 1)
	if node := server.Node("dedicated:8041"); node.Updates > 0 {
		t.Errorf("a node that is not ours became %+v", node)
	}
}

func TestFaultsGiveAConditionAndARetry(t *testing.T) {
	const one, two = "one:8041", "yarn-two:45454"
	r := newEnv(t)
	first, second, east := yarntest.NewResourceManager(t,
		yarntest.Options{}), yarntest.NewResourceManager(t, yarntest.Options{}), yarntest.NewResourceManager(t, yarntest.Options{})
	second.SetFault(yarntest.Standby)
	first.Register(one, yarntest.Node{Size: cores(1), Used: cores(2)})
	east.Register(two, yarntest.Node{Size: cores(1)})
	r.configure("", yarntest.SiteOf(first, second))
	r.addNode("one", nil)
	r.addNode("two", map[string]string{extension.AnnotationYARNClusterID: "east", extension.AnnotationYARNNodeID: two})
	r.addNode("three", map[string]string{extension.AnnotationYARNNodeID: "no port"})
	r.start()
	r.awaitNode("three", invalidAnnotation, 0)
	r.awaitNode("two", unknownCluster, 0)
	r.configure("east", yarntest.SiteOf(east))
	r.awaitNode("two", inSync, 0)
	r.configure("east", []byte("<configuration><prop")) // the last good one goes on serving
	r.awaitSize(first, one, 10)

	for i, fault := range []yarntest.Fault{
		yarntest.Standby, yarntest.Unreachable, yarntest.Slow, yarntest.NotRPC, yarntest.CutShort, yarntest.Undecodable, yarntest.WrongCall,
	} {
		first.SetFault(fault)
		r.awaitNode("one", resourceManagerFailing, 10) // all that YARN could fill meanwhile
		r.annotate("two", lend(int32(20+i)))
		r.awaitSize(east, two, int32(20+i))
		first.SetFault(yarntest.Healthy)
		r.awaitNode("one", inSync, 2)
	}
	first.SetFault(yarntest.NoFigures)
	r.awaitNode("one", notRegistered, 2)
	if node := first.Node(one); node.Updates != 1 || node.Size != cores(10) {
		t.Errorf("the faults left %+v", node)
	}

	first.SetFault(yarntest.Standby)
	r.awaitNode("one", resourceManagerFailing, 2)
	second.SetFault(yarntest.Healthy)
	r.awaitNode("one", notRegistered, 2) // its tasks run on while it finds the new ResourceManager
	second.Register(one, yarntest.Node{Size: cores(1), Used: cores(3)})
	r.awaitSize(second, one, 10)
	r.awaitNode("one", inSync, 3)

	// An update that is refused costs pods no more than the size that YARN really has.
	r.configure("", yarntest.Site("yarn.resourcemanager.address", second.Address, "yarn.resourcemanager.admin.address",
		second.AdminAddress, "headroom.operator.user", "guest"))
	r.Must(testenv.Await(t.Context(), "a refusal", func() error {
		if second.Node(one).Size == cores(4) && second.Refusals() > 0 {
			return nil
		}
		second.Register(one, yarntest.Node{Size: cores(4)})
		return errors.New("none yet")
	}))
	if message := r.awaitNode("one", resourceManagerFailing, 4); !strings.Contains(message, "guest") {
		t.Errorf("the message is %q", message)
	}

	r.Must(os.Remove(filepath.Join(r.options.ConfigDir, rm.SiteFile("east"))))
	r.awaitNode("two", unknownCluster, 0)
}

func TestBadFlagsAreRefused(t *testing.T) {
	for flag, want := range map[string]string{
		"--over-commit-timeout=0": "zero would kill", "--min-vcores=-1": "--min-vcores",
		"--poll-interval=0": "above zero", "--user=yarn": "holds no yarn-site.xml",
	} {
		path := filepath.Join(t.TempDir(), "kubeconfig")
		if err := controlplane.WriteKubeconfig(path, sharedEnv.Get(t).Config); err != nil {
			t.Fatal(err)
		}
		command := Command()
		command.SetErr(t.Output())
		command.SetArgs([]string{flag, "--kubeconfig=" + path, "--hadoop-conf-dir=" + t.TempDir()})
		if err := command.Execute(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", flag, err, want)
		}
	}
}
