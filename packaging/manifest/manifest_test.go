package manifest_test

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"testing"

	"headroom.dev/headroom/internal/testenv/controlplane"
	"headroom.dev/headroom/packaging/manifest"
)

func objects(t *testing.T, stream []byte) (names []string) {
	t.Helper()
	decoded, err := controlplane.Decode(stream)
	if err != nil {
		t.Fatal(err)
	}
	for _, object := range decoded {
		names = append(names, object.GetKind()+"/"+object.GetName())
	}
	return names
}

func checkObjects(t *testing.T, stream []byte, want, unwanted []string) {
	t.Helper()
	got := objects(t, stream)
	for _, name := range slices.Concat(want, unwanted) {
		if has := slices.Contains(got, name); has != slices.Contains(want, name) {
			t.Errorf("%s is present: %t", name, has)
		}
	}
}

func TestRenderSelectsObjects(t *testing.T) {
	for name, test := range map[string]struct {
		options        manifest.Options
		want, unwanted []string
	}{
		"default": {
			want:     []string{"Namespace/koordinator-system", "PriorityClass/koord-batch", "CustomResourceDefinition/nodemetrics.slo.koordinator.sh", "Deployment/koord-manager"},
			unwanted: []string{"DaemonSet/koordlet", "ServiceAccount/koordlet"},
		},
		"koordlet": {
			options: manifest.Options{Koordlet: true},
			want:    []string{"DaemonSet/koordlet", "ServiceAccount/koordlet", "ValidatingAdmissionPolicyBinding/headroom-node-writes-own-objects"},
		},
		"no workloads": {
			options:  manifest.Options{NoWorkloads: true},
			want:     []string{"ServiceAccount/koord-manager", "MutatingWebhookConfiguration/koord-manager"},
			unwanted: []string{"Deployment/koord-manager", "Service/koord-manager"},
		},
	} {
		t.Run(name, func(t *testing.T) { checkObjects(t, manifest.Render(test.options), test.want, test.unwanted) })
	}
}

func TestRenderRenamesEveryImage(t *testing.T) {
	stream := string(manifest.Render(manifest.Options{Koordlet: true, ImagePrefix: "example.com:5000/ops", ImageTag: "1.2.3+4.gabc"}))
	for _, program := range []string{"koordlet", "koord-manager", "koord-scheduler", "koord-descheduler"} {
		if want := `image: "example.com:5000/ops/` + program + `:1.2.3_4.gabc"`; !strings.Contains(stream, want) {
			t.Errorf("no %s", want)
		}
	}
	if strings.Contains(stream, manifest.DefaultImagePrefix) {
		t.Error("an image kept the default prefix")
	}
}

func TestChartFollowsItsValues(t *testing.T) {
	stream, err := controlplane.RenderChart(t, `
crds: {skip: [devices.scheduling.koordinator.sh]}
priorityClasses: {install: false}
manager: {deploy: false}
config:
  colocation-config: {enable: true, updateTimeThresholdSeconds: 3000000}
  system-config: '{"clusterStrategy": {}}'`)
	if err != nil {
		t.Fatal(err)
	}
	checkObjects(t, stream,
		[]string{"CustomResourceDefinition/nodemetrics.slo.koordinator.sh", "ConfigMap/slo-controller-config"},
		[]string{"CustomResourceDefinition/devices.scheduling.koordinator.sh", "PriorityClass/koord-prod", "Deployment/koord-manager", "Namespace/koordinator-system"})
	for _, want := range []string{`\"updateTimeThresholdSeconds\": 3000000`, `"system-config": "{\"clusterStrategy\": {}}"`} {
		if !bytes.Contains(stream, []byte(want)) {
			t.Errorf("the ConfigMap lacks %s", want)
		}
	}
}

func TestChartShipsTheDashboardAndAlerts(t *testing.T) {
	stream, err := controlplane.RenderChart(t, "{monitoring: {enabled: true, prometheusRule: true, labels: {release: ours}}, koordlet: {enabled: true}}")
	if err != nil {
		t.Fatal(err)
	}
	checkObjects(t, stream, []string{"ConfigMap/headroom-dashboard", "PrometheusRule/headroom"}, nil)
	for _, want := range []string{`"release":"ours"`, "The four bands", "{{ $labels.instance }}", "--secure-addr=:9326", "tokenreviews"} {
		if !bytes.Contains(stream, []byte(want)) {
			t.Errorf("no %s", want)
		}
	}
}

func TestChartRefusesAMisspeltValue(t *testing.T) {
	if _, err := controlplane.RenderChart(t, "koordlet: {enable: true}"); err == nil || !strings.Contains(err.Error(), "'enable'") {
		t.Errorf("got %v, want a refusal that names the key", err)
	}
}

func TestChartRunsYARNOnlyWhenAsked(t *testing.T) {
	workloads := []string{"Deployment/koord-yarn-operator", "DaemonSet/yarn-node-manager", "ServiceAccount/koord-yarn-operator"}
	checkObjects(t, manifest.Render(manifest.Options{Koordlet: true}), nil, workloads)
	stream, err := controlplane.RenderChart(t, `
yarn:
  enabled: true
  yarnSite: {yarn.resourcemanager.hostname: "a<b", yarn.nodemanager.resource.memory-mb: 2000000, yarn.nodemanager.resource.memory.enabled: false}
  operator: {kerberosSecret: keys}
  nodeManager: {enabled: true, image: hadoop}`)
	if err != nil {
		t.Fatal(err)
	}
	checkObjects(t, stream, workloads, nil)
	plain := strings.NewReplacer(`\u003c`, "<", `\u003e`, ">", `\u0026`, "&").Replace(string(stream))
	for _, want := range []string{">a&lt;b<", ">2000000<", "memory.enabled</name><value>false<", ">/kubepods.slice/kubepods-besteffort.slice/hadoop-yarn<"} {
		if !strings.Contains(plain, want) {
			t.Errorf("yarn-site.xml lacks %s", want)
		}
	}
	// In Hadoop the last value counts, so the image's file can add a shuffle service and cannot move the tasks' cgroup.
	layers := `aux-services</name><value>mapreduce_shuffle<.*image/yarn-site\.xml.*cgroups\.hierarchy.*` +
		`cpu-vcores</name><value>\$\{yarn\.scheduler\.minimum-allocation-vcores\}<`
	if !regexp.MustCompile(layers).MatchString(plain) {
		t.Errorf("yarn-site.xml does not match %s", layers)
	}
	for values, want := range map[string]string{
		`yarn: {enabled: true}`: "yarn.yarnSite", `yarn: {enabled: true, yarnSite: {a: b}, nodeManager: {enabled: true}}`: "yarn.nodeManager.image",
	} {
		if _, err := controlplane.RenderChart(t, values); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want a request for %s", values, err, want)
		}
	}
}
