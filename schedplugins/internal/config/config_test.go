package config

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.dev/headroom/internal/yamlfile"
)

type binder struct{ fwk.BindPlugin }

type filter struct{ fwk.PreFilterPlugin }

func (filter) Filter(context.Context, fwk.CycleState, *corev1.Pod, fwk.NodeInfo) *fwk.Status {
	return nil
}

const head = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"

// load returns the completed file as JSON with its notices, or the error.
func load(t *testing.T, text []byte) string {
	path := filepath.Join(t.TempDir(), "config")
	if err := os.WriteFile(path, text, 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := Load(path, []Plugin{
		{Name: "Share", Type: filter{}, Weight: 2, FitsResources: []corev1.ResourceName{"x/gpu"}},
		{Name: "Binder", Type: binder{}, RunsFirst: []Point{Bind}, Required: true},
	}, func(name string) bool { return name == "DefaultBinder" || name == "NodeResourcesFit" })
	if err != nil {
		return "error: " + err.Error()
	}
	encoded, err := file.JSON()
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(encoded), `"`, "") + strings.Join(file.Notices, "\n")
}

func TestLoad(t *testing.T) {
	profile := func(body string) string { return head + "profiles: [" + body + "]" }
	for _, test := range []struct{ name, text, want, unwanted string }{
		{"our plugins are on", head, "multiPoint:{enabled:[{name:Share,weight:2},{name:Binder,weight:1}]}", ""},
		{"the profile and lease are ours", head, "resourceName:koord-scheduler,resourceNamespace:koordinator-system", "default-scheduler"},
		{"a plugin can be turned off",
			profile("{plugins: {multiPoint: {disabled: [{name: Share}]}}}"), "enabled:[{name:Binder,weight:1}]", "x/gpu"},
		{"the binder cannot", profile("{plugins: {bind: {disabled: [{name: '*'}], enabled: [{name: DefaultBinder}]}}}"),
			"bind:{enabled:[{name:Binder},{name:DefaultBinder}]", ""},
		{"nor a PreFilter alone", profile("{plugins: {preFilter: {disabled: [{name: Share}]}}}"), "preFilter:{enabled:[{name:Share}]", ""},
		{"nor the only Filter of a resource", profile("{plugins: {filter: {disabled: [{name: Share}]}}}"),
			"filter:{enabled:[{name:Share}]", ""},
		{"not even by a wildcard", profile("{plugins: {filter: {disabled: [{name: '*'}]}}}"), "Share stays on at filter", ""},
		{"Koordinator's points", profile("{plugins: {preBind: {enabled: [{name: Share}, {name: DefaultPreBind}]}}}"),
			"Share has nothing to do at preBind", "preBind:{enabled"},
		{"ignored resources are added to",
			profile("{pluginConfig: [{name: NodeResourcesFit, args: {ignoredResources: [y/z]}}]}"), "ignoredResources:[x/gpu,y/z]", ""},
		{"v1beta2 with a notice", strings.Replace(head, "v1", "v1beta2", 1), "v1beta2 is no longer part of Kubernetes",
			"apiVersion:kubescheduler.config.k8s.io/v1beta2"},
		{"and in arguments", profile("{pluginConfig: [{name: NodeResourcesFit, args: {apiVersion: " +
			"kubescheduler.config.k8s.io/v1beta2}}]}"), "args:{apiVersion:", "v1beta2"},
		{"a misspelt plugin", profile("{pluginConfig: [{name: share}]}"),
			`profiles[0].pluginConfig[0].name: there is no plugin "share"`, ""},
		{"a misspelt field", profile("{plugin: {}}"), `unknown field "profiles[0].plugin"`, ""},
		{"a repeated field", head + "parallelism: 1\nparallelism: 2", `"parallelism" already set`, ""},
		{"another kind", "kind: ConfigMap\napiVersion: v1", `kind: "ConfigMap"`, ""},
		{"a second document", head + "---\nparallelism: 3\n", "more than one", ""},
		{"tabs", head + "leaderElection:\n\tleaderElect: false", "spaces, not tabs", ""},
		{"only comments", "# nothing\n", "the file is empty", ""},
		{"too large", head + "#" + strings.Repeat("x", yamlfile.MaxBytes), "over the limit", ""},
	} {
		if got := load(t, []byte(test.text)); !strings.Contains(got, test.want) ||
			test.unwanted != "" && strings.Contains(got, test.unwanted) {
			t.Errorf("%s: want %q and not %q in %s", test.name, test.want, test.unwanted, got)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	text := head + "parallelism: 3\n"
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(text)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, variant := range []string{"\ufeff" + text, strings.ReplaceAll(text, "\n", "\r\n"),
		"# note\n---\n" + text + "---\n", string(wide)} {
		if got, want := load(t, []byte(variant)), load(t, []byte(text)); got != want {
			t.Errorf("%q gives %s", variant, got)
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add([]byte(head + "profiles: [{plugins: {multiPoint: {disabled: [{name: Share}]}}, pluginConfig: [{name: " +
		"NodeResourcesFit, args: {ignoredResources: [a]}}]}]"))
	f.Add([]byte(head + "profiles: [{pluginConfig: [{name: NodeResourcesFit, args: null}, {name: Share, args: []}]}]"))
	f.Fuzz(func(t *testing.T, text []byte) {
		if got := load(t, text); !strings.HasPrefix(got, "error: ") && !strings.Contains(got, "name:Binder") {
			t.Errorf("a configuration without the required plugin is accepted: %s", got)
		}
	})
}
