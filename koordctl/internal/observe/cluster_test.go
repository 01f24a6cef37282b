package observe

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	inspect "headroom.dev/headroom/apis/inspect/v1alpha1"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/internal/kube"
	"headroom.dev/headroom/internal/testenv"
	"headroom.dev/headroom/internal/testenv/controlplane"
	"headroom.dev/headroom/koordctl/internal/cli"
	"headroom.dev/headroom/koordctl/internal/host"
)

const clusterObjects = `
{apiVersion: v1, kind: Node, metadata: {name: a}}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: koord-batch}, value: -1}
---
{apiVersion: v1, kind: Pod, metadata: {namespace: default, name: bound}, spec: {nodeName: a, containers: [{name: c, image: i}]}}
---
{apiVersion: v1, kind: Pod, metadata: {namespace: default, name: waiting}, spec: {containers: [{name: c, image: i}]}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: jobs}}
---
{apiVersion: v1, kind: Pod, metadata: {namespace: jobs, name: waiting}, spec: {containers: [{name: c, image: i}]}}
---
apiVersion: v1
kind: Pod
metadata:
  namespace: jobs
  name: nightly-29000000-abcde
  ownerReferences: [{apiVersion: batch/v1, kind: Job, name: nightly-29000000, uid: u, controller: true}]
spec: {priorityClassName: koord-batch, containers: [{name: c, image: i}]}
---
apiVersion: v1
kind: Event
metadata: {namespace: default, name: e}
involvedObject: {kind: Pod, namespace: default, name: evicted}
source: {host: a}
type: Warning
reason: Evicted
`

func TestCommandsThroughTheAPIServer(t *testing.T) {
	env, check := controlplane.New(t, controlplane.Options{}), testenv.ChecksOf(t)
	check.Must(controlplane.Apply(t.Context(), env.Config, []byte(clusterObjects)))
	cluster := cli.Cluster{Kubeconfig: filepath.Join(t.TempDir(), "kubeconfig")}
	check.Must(controlplane.WriteKubeconfig(cluster.Kubeconfig, env.Config))
	addContexts(t, cluster.Kubeconfig)
	api, err := cluster.Connect()
	check.Must(err)

	// This stands in for node a's koordlet.
	inquiries := kube.For[inspect.NodeInquiry](api.Client, inspect.Inquiries)
	inquiries.StartCache(t.Context(), nil, func() {
		inquiry, err := inquiries.Get(t.Context(), "a", metav1.GetOptions{})
		if err == nil && inquiry.Status == nil {
			inquiry.Status = &inspect.Answer{Node: "a", DryRun: true}
			_, _ = inquiries.UpdateStatus(t.Context(), inquiry, metav1.UpdateOptions{}) // the command fails without it
		}
	})

	for _, test := range []struct {
		name            string
		command         func(host.Host) *cobra.Command
		arguments, want string
	}{
		{"top of all nodes", NewTopCommand, "-o json", `"name": "a"`},
		{"top of a node without a NodeMetric", NewTopCommand, "a", "default/bound"},
		{"a node without a configuration", NewExplainCommand, "node a", `"slo-controller-config-last-good" not found`},
		{"a pending pod", NewExplainCommand, "default/waiting", "No scheduler has tried it yet"},
		{"a bound pod is explained by its koordlet", NewExplainCommand, "default/bound", "This koordlet has --dry-run"},
		{"a deleted pod is traced by its events", NewExplainCommand, "default/evicted -o json", `"phase": "Gone"`},
		{"a workload on a named node", NewExplainCommand, "deploy web -n shop --node a", "No node that was asked"},
		{"a workload as kubectl names it", NewExplainCommand, "deployment.apps/web -n shop", "Deployment:  shop/web"},
		{"a workload, if no pod is so named", NewExplainCommand, "job/web", "Job:  default/web"},
		{"a workload with its kind in capitals", NewExplainCommand, "StatefulSet/db", "StatefulSet:  default/db"},
		{"a workload with its group", NewExplainCommand, "cronjobs.batch/nightly", "CronJob:  default/nightly"},
		{"a workload in a namespace", NewExplainCommand, "-n shop job/report", "Job:  shop/report"},
		{"a workload in the context's namespace", NewExplainCommand, "deploy/web --context shop", "Deployment:  shop/web"},
		{"a user who may see no other namespace", NewExplainCommand, "sts/db --node a --context narrow", "StatefulSet:  shop/db"},
		{"a pod in a namespace named as a kind", NewExplainCommand, "jobs/waiting", "No scheduler has tried it yet"},
		{"a pod as kubectl names it", NewExplainCommand, "po/waiting", "No scheduler has tried it yet"},
		{"top of a node as kubectl names it", NewTopCommand, "node/a", "default/bound"},
		{"the audit log of a node as kubectl names it", NewAuditCommand, "no/a --since 1d -o json", `"node": "a"`},
		{"a batch workload names its pods", NewExplainCommand, "-n jobs cronjob/nightly", "nightly-29000000-abcde is Pending, with priority koord-batch"},
		{"a Job that a CronJob made", NewExplainCommand, "-n jobs job/nightly-29000000", "koordctl explain -n jobs nightly-29000000-abcde"},
		{"a misspelt workload", NewExplainCommand, "-n jobs cronjob/nightyl", "jobs has no pod of this workload"},
		{"a kind that is no workload", NewExplainCommand, "-n shop svc/web", "or a kind such as deployment"},
		{"top as kubectl has it for pods", NewTopCommand, "pods --context shop", "The namespace shop has no pending or running pod"},
		{"top when no node lends", NewTopCommand, "", "No node lends. Switch lending on"},
		{"a workload since a time", NewExplainCommand, "deploy/web --since 2d -o json", `"since": "`},
		{"a pod since a time", NewExplainCommand, "default/bound --since 90m -o json", `"since": "`},
		{"a pod that never was", NewExplainCommand, "default/unknown", `pods "unknown" not found`},
	} {
		t.Run(test.name, func(t *testing.T) {
			var output strings.Builder
			command := test.command(host.Machine{Root: t.TempDir()})
			command.SetOut(&output)
			command.SetErr(&output)
			command.SetArgs(append(strings.Fields(test.arguments), "--kubeconfig", cluster.Kubeconfig))
			_ = command.ExecuteContext(t.Context()) // cobra prints the error
			if !strings.Contains(output.String(), test.want) {
				t.Errorf("want %q in:\n%s", test.want, &output)
			}
			if left, err := inquiries.List(t.Context()); err != nil || len(left) > 0 {
				t.Errorf("%d inquiries are left, %v", len(left), err)
			}
		})
	}
	t.Run("top of a namespace", func(t *testing.T) { checkTopOfNamespace(t, api) })
}

func checkTopOfNamespace(t *testing.T, api *cli.API) {
	check := testenv.ChecksOf(t)
	metric, err := api.NodeMetrics.Create(t.Context(), testenv.Decode[slo.NodeMetric](t, `metadata: {name: a}`), metav1.CreateOptions{})
	check.Must(err)
	metric.Status = *testenv.Decode[slo.NodeMetricStatus](t, `podsMetric: [{namespace: default, name: bound, podUsage: {resources: {cpu: 2, memory: 1Gi}}}]`)
	_, err = api.NodeMetrics.UpdateStatus(t.Context(), metric, metav1.UpdateOptions{})
	check.Must(err)

	top, err := topNamespace(t.Context(), api, "default")
	check.Must(err)
	expectLines(t, top, "COLD NODE\ndefault/bound ", " 2.00/1.00Gi - -/-/- - a\ndefault/waiting ", " - - -/-/- - -\n")
	if pods := top.(*Top).Pods; len(pods) != 2 {
		t.Errorf("got %+v, want the 2 pods of the namespace", pods)
	}
	for namespace, want := range map[string]int{"default": 1, "jobs": 0} {
		top, err := topNode(t.Context(), api, "a", true, namespace)
		check.Must(err)
		if pods := top.(*Top).Pods; len(pods) != want {
			t.Errorf("in %s on node a: got %+v, want %d pods", namespace, pods, want)
		}
	}
}

// addContexts adds two contexts in the namespace shop. That named narrow has a user with no rights.
func addContexts(t *testing.T, path string) {
	check := testenv.ChecksOf(t)
	config, err := clientcmd.LoadFromFile(path)
	check.Must(err)
	shop := config.Contexts[config.CurrentContext].DeepCopy()
	shop.Namespace = "shop"
	narrow := shop.DeepCopy()
	narrow.AuthInfo = "narrow"
	config.AuthInfos["narrow"] = config.AuthInfos[shop.AuthInfo].DeepCopy()
	config.AuthInfos["narrow"].Impersonate = "narrow"
	config.Contexts["shop"], config.Contexts["narrow"] = shop, narrow
	check.Must(clientcmd.WriteToFile(*config, path))
}
