package kwok

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"headroom.dev/headroom/internal/testenv"
	"headroom.dev/headroom/internal/testenv/controlplane"
	"headroom.dev/headroom/internal/testenv/programs"
)

// StartKueue starts it for batch/v1 Jobs and plain pods, with its webhooks.
func (c *Cluster) StartKueue(ctx context.Context) error {
	path, err := programs.Path(ctx, programs.Kueue)
	if err != nil {
		return err
	}
	source, err := programs.Source(ctx, programs.Kueue)
	if err != nil {
		return err
	}
	address, err := testenv.FreeAddress()
	if err != nil {
		return err
	}
	serving, err := c.Issue(controlplane.User{Name: "kueue"}, "127.0.0.1")
	if err != nil {
		return err
	}
	// Kueue serves the certificate in certDir. It insists on making one for its Service too, which goes unused.
	url, config := "https://"+address.String(), filepath.Join(c.Dir, "kueue.yaml")
	err = errors.Join(
		c.installKueueCRDs(ctx, source, url),
		c.Apply(ctx, "apiVersion: v1\nkind: Secret\nmetadata: {namespace: kube-system, name: kueue-webhook-server-cert}"),
		serving.Write(filepath.Join(c.Dir, "tls")),
		os.WriteFile(config, fmt.Appendf(nil, `
apiVersion: config.kueue.x-k8s.io/v1beta2
kind: Configuration
namespace: kube-system
health: {healthProbeBindAddress: "0"}
metrics: {bindAddress: "0"}
webhook: {host: 127.0.0.1, port: %d, certDir: %q}
leaderElection: {leaderElect: false}
clientConnection: {qps: 50, burst: 100}
controller: {groupKindConcurrency: {Job.batch: 5, Workload.kueue.x-k8s.io: 5}}
integrations: {frameworks: [batch/job, pod]}
featureGates: {VisibilityOnDemand: false}
`, address.Port(), c.Dir), 0o644))
	if err != nil {
		return err
	}
	return errors.Join(c.registerKueue(ctx, source, url), c.spawn(path, c.Config, "--config="+config, "--zap-log-level=info"))
}

// installKueueCRDs leaves each its newest version. Kueue does not start without their conversion webhook, which is then never called.
func (c *Cluster) installKueueCRDs(ctx context.Context, source, url string) error {
	crds, err := readManifests(source, "config/components/crd/bases/*.yaml")
	for _, crd := range crds {
		versions, _, _ := unstructured.NestedSlice(crd.Object, "spec", "versions")
		conversion := func(path ...string) []string { return append([]string{"spec", "conversion"}, path...) }
		err = errors.Join(err,
			unstructured.SetNestedSlice(crd.Object, versions[len(versions)-1:], "spec", "versions"),
			unstructured.SetNestedField(crd.Object, "Webhook", conversion("strategy")...),
			unstructured.SetNestedField(crd.Object, url+"/convert", conversion("webhook", "clientConfig", "url")...),
			unstructured.SetNestedStringSlice(crd.Object, []string{"v1"}, conversion("webhook", "conversionReviewVersions")...))
	}
	return errors.Join(err, controlplane.ApplyObjects(ctx, c.Config, crds))
}

// registerKueue applies Kueue's own webhook configurations, for its kinds, Jobs and pods, with a URL in place of its Service.
func (c *Cluster) registerKueue(ctx context.Context, source, url string) error {
	objects, err := readManifests(source, "config/components/webhook/manifests.yaml")
	if err != nil {
		return err
	}
	for _, object := range objects {
		// A validating one has the same fields, less one that Kueue leaves out.
		var config admissionv1.MutatingWebhookConfiguration
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &config); err != nil {
			return err
		}
		// Under its usual name, Kueue would replace the caBundle.
		config.ObjectMeta = metav1.ObjectMeta{Name: "kueue-by-url"}
		config.Webhooks = slices.DeleteFunc(config.Webhooks, func(hook admissionv1.MutatingWebhook) bool {
			path := *hook.ClientConfig.Service.Path
			return !strings.Contains(path, "-kueue-x-k8s-io-") && !strings.HasSuffix(path, "-batch-v1-job") && !strings.HasSuffix(path, "--v1-pod")
		})
		for i, hook := range config.Webhooks {
			// Other pods are created before Kueue serves.
			if strings.HasSuffix(*hook.ClientConfig.Service.Path, "--v1-pod") {
				config.Webhooks[i].ObjectSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
					{Key: "kueue.x-k8s.io/queue-name", Operator: metav1.LabelSelectorOpExists},
				}}
			}
			config.Webhooks[i].ClientConfig = admissionv1.WebhookClientConfig{URL: new(url + *hook.ClientConfig.Service.Path), CABundle: c.Config.CAData}
		}
		if object.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(&config); err != nil {
			return err
		}
	}
	return controlplane.ApplyObjects(ctx, c.Config, objects)
}

// Queue returns a namespace's LocalQueue "jobs", and a ClusterQueue of the namespace's name with no limit on ordinary
// capacity. With lent, that has a lent flavor first, as in docs/kueue.md. The flavors select the NodePool of that name.
func Queue(name string, lent bool) string {
	var lentFlavor, lentQuota, lentFields string
	if lent {
		lentFlavor = `
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: NAME-lent, labels: {headroom.dev/lent: batch}}
spec: {nodeLabels: {pool: NAME}}`
		lentQuota = "{name: NAME-lent, resources: [{name: cpu, nominalQuota: 0}, {name: memory, nominalQuota: 0}]},"
		lentFields = "cohortName: headroom, admissionChecksStrategy: {admissionChecks: [{name: headroom, onFlavors: [NAME-lent]}]},"
	}
	return strings.ReplaceAll(lentFlavor+`
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: NAME-ordinary}
spec: {nodeLabels: {pool: NAME}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: NAME}
spec: {`+lentFields+` namespaceSelector: {}, resourceGroups: [{coveredResources: [cpu, memory], flavors: [`+lentQuota+`
  {name: NAME-ordinary, resources: [{name: cpu, nominalQuota: 100k}, {name: memory, nominalQuota: 1Pi}]}]}]}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {namespace: NAME, name: jobs}
spec: {clusterQueue: NAME}
`, "NAME", name)
}
