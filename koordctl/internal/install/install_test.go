package install

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/spf13/cobra"

	"headroom.dev/headroom/internal/ociimage"
	"headroom.dev/headroom/internal/testenv"
	"headroom.dev/headroom/internal/testenv/controlplane"
	"headroom.dev/headroom/internal/testenv/programs"
	"headroom.dev/headroom/koordctl/internal/cli"
	"headroom.dev/headroom/packaging/manifest"
)

// cluster has an API server and controllers, and no kubelet: each wait for Headroom's pods fails. The lab has the rest.
type cluster struct {
	*testing.T
	testenv.Checks
	env *controlplane.Env
}

func (c cluster) run(cmd *cobra.Command, line string) (output string, status int) {
	var out bytes.Buffer
	cmd.SetOut(&out)
	cmd.SetErr(&out)
	cmd.SilenceUsage = true
	cmd.SetArgs(slices.Concat([]string{"--kubeconfig", c.env.AdminKubeconfig(), "--timeout=0"}, strings.Fields(line)))
	if err := cmd.ExecuteContext(c.Context()); err != nil {
		status = cli.ExitStatus(err)
	}
	return out.String(), status
}

// expect runs a command, and checks its exit status and some of what it prints.
func (c cluster) expect(cmd *cobra.Command, line string, wantStatus int, want ...string) {
	c.Helper()
	output, status := c.run(cmd, line)
	if status != wantStatus || slices.ContainsFunc(want, func(text string) bool { return !strings.Contains(output, text) }) {
		c.Fatalf("%s %s: want status %d and %q, got %d:\n%s", cmd.Name(), line, wantStatus, want, status, output)
	}
}

// expectWithout runs a command that succeeds, and checks a text that it must not print and one that it must.
func (c cluster) expectWithout(unwanted string, cmd *cobra.Command, line, want string) {
	c.Helper()
	if output, status := c.run(cmd, line); status != 0 || !strings.Contains(output, want) || strings.Contains(output, unwanted) {
		c.Fatalf("%s %s: want status 0, %q and no %q, got %d:\n%s", cmd.Name(), line, want, unwanted, status, output)
	}
}

func (c cluster) kubectl(input string, args ...string) string {
	c.Helper()
	path, err := programs.Path(c.Context(), programs.Kubectl)
	c.Must(err)
	own := []string{"--kubeconfig", c.env.AdminKubeconfig(), "--cache-dir", filepath.Join(c.env.Dir, "kubectl")}
	command := exec.CommandContext(c.Context(), path, append(own, args...)...)
	var complaints bytes.Buffer
	command.Stdin = strings.NewReader(input)
	command.Stderr = &complaints
	output, err := command.Output()
	if err != nil {
		c.Fatalf("kubectl %q: %v: %s", args, err, &complaints)
	}
	return string(output)
}

func (c cluster) apply(stream string) {
	c.Helper()
	c.Eventually("the objects to be admitted", func() error { return controlplane.Apply(c.Context(), c.env.Config, []byte(stream)) })
}

// has checks a JSONPath of the objects that kubectl's arguments name. One that is missing gives "".
func (c cluster) has(objects, template, want string) {
	c.Helper()
	args := append([]string{"get", "--namespace", manifest.Namespace, "--ignore-not-found", "--output=jsonpath=" + template}, strings.Fields(objects)...)
	if got := c.kubectl("", args...); got != want {
		c.Errorf("%s %s: got %q, want %q", objects, template, got, want)
	}
}

// archives writes an image archive of each program.
func (c cluster) archives(architecture string) (dir string) {
	dir = c.TempDir()
	for _, program := range []string{managerName, schedulerName, "koord-descheduler", koordletName} {
		var archive bytes.Buffer
		files := map[string][]ociimage.File{architecture: {{Path: "/" + program}}}
		c.Must(ociimage.Write(&archive, ociimage.Image{Name: "localhost/x:dev", Files: files, Compress: true}))
		c.Must(os.WriteFile(filepath.Join(dir, program+"_dev.tar"), archive.Bytes(), 0o600))
	}
	return dir
}

const (
	koordinator = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: koord-manager, namespace: default}
spec:
  replicas: 0
  selector: {matchLabels: {a: b}}
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: none}]}}`

	// The node is not Ready, and Headroom's pods do not tolerate that.
	node = `{apiVersion: v1, kind: Node, metadata: {name: node, labels: {kubernetes.io/arch: amd64}}}`

	dropped = `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: dropped, labels: {app.kubernetes.io/part-of: headroom, app.kubernetes.io/managed-by: koordctl}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: from-the-chart, labels: {app.kubernetes.io/part-of: headroom}}`

	tenant = `
apiVersion: config.koordinator.sh/v1alpha1
kind: ClusterColocationProfile
metadata: {name: jobs}
spec: {qosClass: BE, priorityClassName: koord-batch}
---
apiVersion: v1
kind: Pod
metadata: {name: gated}
spec: {schedulingGates: [{name: headroom.dev/quota}, {name: example.com/other}], containers: [{name: c, image: none}]}
---
apiVersion: v1
kind: Pod
metadata: {name: placeholder, namespace: headroom-placeholders}
spec: {schedulingGates: [{name: headroom.dev/placeholder}], containers: [{name: c, image: none}]}
---
apiVersion: v1
kind: Pod
metadata: {name: batch}
spec:
  nodeName: node
  priorityClassName: koord-batch
  terminationGracePeriodSeconds: 0
  containers: [{name: c, image: none, resources: {limits: {kubernetes.io/batch-cpu: 100}}}]
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: web}
spec:
  selector: {matchLabels: {a: web}}
  template: {metadata: {labels: {a: web}}, spec: {schedulerName: koord-scheduler, containers: [{name: c, image: none}]}}`

	// This has no pod.
	cronJob = `
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly}
spec:
  schedule: "@daily"
  suspend: true
  jobTemplate:
    spec:
      template:
        spec: {restartPolicy: Never, containers: [{name: c, image: none, resources: {limits: {kubernetes.io/batch-cpu: 100}}}]}`

	// An operator keeps the node from Karpenter, and the manager shows Karpenter a placeholder's room.
	karpenter = `
apiVersion: v1
kind: Node
metadata: {name: kept, annotations: {karpenter.sh/do-not-disrupt: "true", headroom.dev/unneeded: "{}"}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: placeholder, namespace: headroom-placeholders}
spec:
  selector: {matchLabels: {a: room}}
  template:
    metadata: {labels: {a: room}}
    spec: {nodeSelector: {kubernetes.io/hostname: none}, schedulingGates: [{name: headroom.dev/placeholder}], containers: [{name: c, image: none}]}`

	kueue = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: clusterqueues.kueue.x-k8s.io}
spec:
  group: kueue.x-k8s.io
  scope: Cluster
  names: {kind: ClusterQueue, plural: clusterqueues}
  versions: [{name: v1beta2, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`

	queues = `
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: borrows}
spec: {cohortName: headroom}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: checked}
spec: {cohortName: team, admissionChecksStrategy: {admissionChecks: [{name: other}, {name: headroom, onFlavors: [lent]}]}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: unrelated}
spec: {cohortName: team, admissionChecksStrategy: {admissionChecks: [{name: other}]}}`

	lending = `{"metadata": {"annotations": {"headroom.dev/lending": "{}", "headroom.dev/unneeded": "{}",
	    "headroom.dev/holds-reservation": "true", "karpenter.sh/do-not-disrupt": "true"}},
	  "status": {"capacity": {"cpu": 4, "kubernetes.io/batch-cpu": 900}, "allocatable": {"cpu": 4, "kubernetes.io/batch-cpu": 900}}}`
)

func TestInstallUpgradeUninstall(t *testing.T) {
	env := controlplane.New(t, controlplane.Options{NoCRDs: true, Controllers: true})
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	prefix := server.Listener.Addr().String() + "/headroom"
	images := " --images " + cluster{T: t, Checks: testenv.ChecksOf(t)}.archives("amd64")
	const manager, container, waits = "deployment koord-manager", ".spec.template.spec.containers[0]", "gave up waiting for Headroom's pods"

	// Each step goes on from the one before.
	for _, step := range []struct {
		name string
		run  func(c cluster)
	}{
		{"refusals change nothing", func(c cluster) {
			c.apply(node + "\n---" + koordinator)
			c.expect(NewInstallCommand(), "--registry "+prefix+images, exitRefused, "Deployment default/koord-manager is not Headroom's")
			c.expect(NewUninstallCommand(), "--force", exitRefused, "is not Headroom's")
			c.kubectl("", "delete", "deployment", "koord-manager")
			c.expect(NewInstallCommand(), images, cli.ExitUsage, "pass --registry")
			c.expect(NewInstallCommand(), "--registry "+prefix+"-arm --images "+c.archives("arm64"), exitRefused, "arm64, which no node is")
			c.expect(NewInstallCommand(), "--dry-run --registry "+prefix+images, 0, "Deployment koordinator-system/koord-manager would be created")
			c.has("namespace koordinator-system", "{.metadata.name}", "")
		}},
		{"what kubectl applied is taken over", func(c cluster) {
			old := strings.NewReplacer("10250", "9876", "value: -5000", "value: 5000", "- --webhook-addr=:10250", "").
				Replace(string(manifest.Render(manifest.Options{ImagePrefix: prefix})))
			c.kubectl(old, "apply", "--server-side", "--filename=-")
			c.kubectl("", "patch", "--namespace", manifest.Namespace, "deployment", "koord-manager", "--type=json", "--patch",
				`[{"op": "replace", "path": "/spec/replicas", "value": 1},
				  {"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": "--kube-api-qps=9"}]`)
			c.expect(NewInstallCommand(), "--dry-run"+images, 0, "PriorityClass koord-batch would be replaced")
			c.has("priorityclass koord-batch", "{.value}", "5000")

			c.expect(NewInstallCommand(), "--no-lending"+images, 1, "Pushed "+prefix+"/koord-manager:dev for amd64", "0 created", waits)
			c.has("priorityclass koord-batch", "{.value}", "-5000")
			c.has(manager, "{.spec.replicas} {"+container+".args[2:]} {"+container+".ports[*].containerPort} {..nodeSelector}",
				`1 --webhook-addr=:10250 --kube-api-qps=9 9318 10250 {"kubernetes.io/arch":"amd64","kubernetes.io/os":"linux"}`)

			// The changelog's way back.
			c.kubectl(strings.ReplaceAll(old, "value: 5000", "value: -5000"),
				"apply", "--server-side", "--force-conflicts", "--field-manager=koordctl", "--dry-run=server", "--filename=-")
		}},
		{"an upgrade prunes, and keeps the configuration", func(c cluster) {
			c.apply(dropped)
			c.expect(NewInstallCommand(), images, 1, "The registry has", "0 created, 0 changed", waits)
			c.has("clusterrole dropped from-the-chart", "{..metadata.name}", "from-the-chart")
			c.has("configmap slo-controller-config", "{.data.colocation-config}", `{"enable": false}`)

			c.expect(NewInstallCommand(), "--host-network --image-pull-secret=login"+images, 1, waits)
			c.expect(NewInstallCommand(), images, 1, "0 created, 0 changed", waits)
			c.has(manager, "{..hostNetwork} {"+container+".args[2:]} {..imagePullSecrets[*].name}",
				"true --webhook-addr=:9876 --kube-api-qps=9 login")
		}},
		{"a wait says why it fails", func(c cluster) {
			c.apply(`{apiVersion: v1, kind: LimitRange, metadata: {name: large, namespace: koordinator-system},
			  spec: {limits: [{type: Container, min: {cpu: 1}}]}}`)
			c.Eventually("the reasons", func() error {
				c.kubectl("", "delete", "pods", "--namespace", manifest.Namespace, "--selector=app.kubernetes.io/name=koord-descheduler")
				output, _ := c.run(NewInstallCommand(), images)
				if !strings.Contains(output, "koord-descheduler: the API server refuses its pods: ") || !strings.Contains(output, "untolerated taint") {
					return fmt.Errorf("it printed:\n%s", output)
				}
				return nil
			})
		}},
		{"an uninstall strands no pod", func(c cluster) {
			c.apply(tenant + "\n---" + karpenter + "\n---" + cronJob)
			c.kubectl("", "patch", "node", "node", "--subresource=status", "--patch", lending)
			c.kubectl("", "wait", "replicaset/web", "--for=jsonpath={.status.replicas}=1", "--timeout=3m")
			c.expect(NewUninstallCommand(), "", exitRefused, "would stay Pending: CronJob default/nightly, ReplicaSet default/web;")
			c.kubectl("", "delete", "cronjob", "nightly")
			c.kubectl("", "delete", "replicaset", "web", "--cascade=foreground")
			c.apply(kueue)
			c.apply(queues)
			c.expect(NewUninstallCommand(), "", exitRefused, "could wait for ever: borrows, checked;")
			c.expect(NewUninstallCommand(), "--dry-run --force", 0, "because of --force: these ClusterQueues")
			c.kubectl("", "delete", "clusterqueues", "borrows", "checked")
			c.expect(NewUninstallCommand(), "--dry-run", 0, "Deleting ClusterColocationProfile jobs (dry run)", "--evict: default/batch")
			c.has("clustercolocationprofile jobs", "{.metadata.name}", "jobs")

			c.expect(NewUninstallCommand(), "", 1, "Deleting ClusterColocationProfile jobs", "left: default/batch", "pass --evict")
			c.has(manager, "{.metadata.name}", "koord-manager")

			c.expect(NewUninstallCommand(), "--evict", 1, "left: default/batch")

			const annotations = `{.items[*].metadata.annotations['headroom\.dev/unneeded','headroom\.dev/holds-reservation','karpenter\.sh/do-not-disrupt']}`
			c.has("nodes", annotations, "{} {} true true true")
			c.has("daemonsets --all-namespaces", "{.items[*].metadata.name}", "placeholder")
			// With no kubelet, a pod on a node stays until the test deletes it.
			c.apply(`{apiVersion: v1, kind: Pod, spec: {nodeName: node, containers: [{name: c, image: none}]},
			  metadata: {name: stuck, namespace: koordinator-system, labels: {app.kubernetes.io/part-of: headroom}}}`)
			c.expect(NewUninstallCommand(), "--evict", 1, "some are still stopping\nfix: run this again or, if their node is down, pass --force")
			c.kubectl("", "delete", "pod", "stuck", "--namespace", manifest.Namespace, "--force")
			c.expectWithout("--force", NewUninstallCommand(), "--evict --timeout=3m", "cluster side is removed")
			c.has("pods --all-namespaces", "{..metadata.name} {..schedulingGates[*].name}", "gated example.com/other")
			c.has("node node", `{.status.capacity} {.status.allocatable} {.metadata.annotations.headroom\.dev/lending}`, `{"cpu":"4"} {"cpu":"4"} `)
			c.has("nodes", annotations, "true")
			c.has("node kept", `{.metadata.annotations.karpenter\.sh/do-not-disrupt}`, "true")
			c.has("daemonsets --all-namespaces", "{.items[*].metadata.name}", "")
			s := &session{cluster: cli.Cluster{Kubeconfig: env.AdminKubeconfig()}}
			c.Must(s.connect(io.Discard))
			left, err := s.listLabelled(context.Background(), labelPartOf)
			c.Must(err)
			var names []string
			for _, o := range left {
				names = append(names, o.GetName())
			}
			if got := strings.Join(names, " "); got != "koord-batch koord-free koord-mid koord-prod koordinator-system" {
				c.Errorf("left: %s", got)
			}
		}},
		{"the profiles can be put back, and purged", func(c cluster) {
			c.kubectl(c.kubectl("", "get", "configmap", savedProfiles, "--namespace", manifest.Namespace,
				"--output=go-template={{range .data}}{{.}}{{end}}"), "apply", "--filename=-")
			c.has("clustercolocationprofile jobs", "{.spec.qosClass}", "BE")
			c.expectWithout("Saving", NewUninstallCommand(), "--purge --timeout=3m", "Deleting ClusterColocationProfile jobs")
			c.has("namespaces,priorityclasses,crds --selector="+labelManagedBy, "{.items[*].metadata.name}", "")
		}},
	} {
		if !t.Run(step.name, func(t *testing.T) { step.run(cluster{t, testenv.ChecksOf(t), env}) }) {
			return
		}
	}
}
