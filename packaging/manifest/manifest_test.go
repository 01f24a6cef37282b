package manifest_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"headroom.dev/headroom/internal/testbed"
	"headroom.dev/headroom/internal/testbed/apibed"
	"headroom.dev/headroom/internal/testbed/programs"
	"headroom.dev/headroom/packaging/manifest"
)

func objects(t *testing.T, stream []byte) (names []string) {
	t.Helper()
	decoded, err := apibed.Decode(stream)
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

func helmTemplate(t *testing.T, values string) ([]byte, string, error) {
	t.Helper()
	helm, err := programs.Path(t.Context(), programs.Helm)
	if err != nil {
		testbed.Unavailable(t, err)
	}
	file := filepath.Join(t.TempDir(), "values.yaml")
	if err := os.WriteFile(file, []byte(values), 0o600); err != nil {
		t.Fatal(err)
	}
	var complaints bytes.Buffer
	command := exec.Command(helm, "template", "headroom", "../chart", "--namespace=koordinator-system", "--values", file)
	command.Stderr = &complaints
	stream, err := command.Output()
	return stream, complaints.String(), err
}

func TestChartFollowsItsValues(t *testing.T) {
	stream, complaints, err := helmTemplate(t, `
crds: {skip: [devices.scheduling.koordinator.sh]}
priorityClasses: {install: false}
manager: {deploy: false}
config:
  colocation-config: {enable: true, updateTimeThresholdSeconds: 3000000}
  system-config: '{"clusterStrategy": {}}'`)
	if err != nil {
		t.Fatal(err, complaints)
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

func TestChartRefusesAMisspeltValue(t *testing.T) {
	if _, complaints, err := helmTemplate(t, "koordlet: {enable: true}"); err == nil || !strings.Contains(complaints, "'enable'") {
		t.Errorf("got %v and %q, want a refusal that names the key", err, complaints)
	}
}
