package kubelet

import (
	"bytes"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"headroom.dev/headroom/koordctl/internal/host"
)

const (
	header  = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
	runtime = "unix:///data/containerd.sock"
)

func node(config, flags string) host.Files {
	// Under a root that is a file, nothing else can be read.
	return host.Files{Root: "/dev/null"}.With("/config", []byte(config)).With("/env", []byte("ARGS="+flags+"\n")).
		With("/unit", []byte("[Service]\nEnvironmentFile=/env\nExecStart=/usr/bin/kubelet --config=/config $ARGS\n"))
}

func loadNode(files host.Files) (*Layout, error) { return LoadUnit(files, []string{"/unit"}) }

type fataler interface {
	Fatalf(string, ...any)
}

// enable points a layout at the proxy, and checks that Restore gives back the same bytes.
func enable(t fataler, layout *Layout) (*Layout, []Record, error) {
	pointed, edits, err := layout.PointAt(host.ProxyEndpoint)
	if err != nil {
		return nil, nil, err
	}
	if !layout.files.IsProxy(pointed.Endpoint()) {
		t.Fatalf("the endpoint is %s", pointed.Endpoint())
	}
	var records []Record
	for _, edit := range edits {
		records = append(records, pointed.Record(edit))
	}
	sameFiles(t, layout.files, Restore(pointed.files, records))
	return pointed, records, nil
}

func sameFiles(t fataler, want, got host.Files) {
	for _, path := range got.Edited() {
		a, _ := want.Read(path)
		if b, _ := got.Read(path); !bytes.Equal(a, b) {
			t.Fatalf("%s is %q, want %q", path, b, a)
		}
	}
}

// otherKeys decodes a config without this package's help.
func otherKeys(files host.Files) map[string]any {
	data, _ := files.Read("/config")
	var keys map[string]any
	_ = yaml.Unmarshal(data, &keys)
	delete(keys, runtimeKey)
	return keys
}

func configs() *rapid.Generator[string] {
	return rapid.Custom(func(t *rapid.T) string {
		entries := []string{"apiVersion: kubelet.config.k8s.io/v1beta1", "kind: KubeletConfiguration"}
		entries = append(entries, rapid.SliceOfDistinct(rapid.SampledFrom([]string{
			"", "maxPods: 50 # few", "# " + runtimeKey + ": " + runtime, imageKey + ": " + runtime, "ContainerRuntimeEndpoint: " + runtime,
			"logging:\n  " + runtimeKey + ": " + runtime + "\n  kind: nested", "providerID: |\n  " + runtimeKey + ": " + runtime,
		}), rapid.ID).Draw(t, "entries")...)
		if rapid.Bool().Draw(t, "set") {
			key := rapid.SampledFrom([]string{runtimeKey + ":", `"` + runtimeKey + `" :`}).Draw(t, "key")
			entries = append(entries, key+rapid.SampledFrom([]string{
				"", " ~", " null", ` ""`, " ''", " " + runtime, " /data/containerd.sock # here", `   "` + runtime + `"`,
				"\n  " + runtime, " >-\n  " + runtime,
			}).Draw(t, "value"))
		}
		text := strings.Join(rapid.Permutation(entries).Draw(t, "order"), "\n")
		switch rapid.SampledFrom([]string{"plain", "indented", "document", "json"}).Draw(t, "form") {
		case "indented":
			text = "  " + strings.ReplaceAll(text, "\n", "\n  ")
		case "document":
			text = "---\n" + text + "\n..."
		case "json":
			data, _ := yaml.YAMLToJSON([]byte(text))
			text = strings.ReplaceAll(string(data), "/data", rapid.SampledFrom([]string{"/data", `\u002fdata`}).Draw(t, "slash"))
		}
		text = rapid.SampledFrom([]string{"", "\ufeff"}).Draw(t, "BOM") + text + rapid.SampledFrom([]string{"", "\n"}).Draw(t, "end")
		return strings.ReplaceAll(text, "\n", rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "newline"))
	})
}

func flags() *rapid.Generator[string] {
	return rapid.Custom(func(t *rapid.T) string {
		words := rapid.SliceOfN(rapid.SampledFrom([]string{
			"--v=2", "--containerd=/data/containerd.sock", "--" + imageFlag + "=" + runtime, "--" + runtimeFlag + "=" + runtime,
			"--container_runtime_endpoint /data/containerd.sock", "--" + runtimeFlag + "='" + runtime + "'",
			"--" + runtimeFlag + "=unix:///other.sock",
		}), 0, 4).Draw(t, "flags")
		quote := rapid.SampledFrom([]string{"", `"`}).Draw(t, "quote")
		return quote + strings.Join(words, rapid.SampledFrom([]string{" ", " \\\n  "}).Draw(t, "gap")) + quote
	})
}

func TestAnEditChangesOnlyTheEndpointAndCanBeUndone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		files := node(configs().Draw(t, "config"), flags().Draw(t, "flags"))
		layout, err := loadNode(files)
		if err != nil {
			t.Fatal(err)
		}
		pointed, records, err := enable(t, layout)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(otherKeys(files), otherKeys(pointed.files)); diff != "" {
			t.Fatal(diff)
		}
		if _, again, _ := pointed.PointAt(host.ProxyEndpoint); len(again) > 0 {
			t.Fatalf("a second run edits again: %+v", again)
		}

		// Someone adds a comment to each file. Undoing must keep it and nothing else.
		commented := func(files host.Files) host.Files {
			for _, path := range files.Edited() {
				data, _ := files.Read(path)
				files = files.With(path, []byte(string(data)+"\n# "+host.ProxyEndpoint+"\n"))
			}
			return files
		}
		changed, err := loadNode(Restore(commented(pointed.files), records))
		if err == nil {
			changed, err = changed.LeaveProxy(records, layout.Endpoint())
		}
		if err != nil {
			t.Fatal(err)
		}
		sameFiles(t, commented(files), changed.files)
	})
}

func TestLeaveProxyMovesTheImageEndpointToo(t *testing.T) {
	layout, err := loadNode(node(header+imageKey+": /run/koord-runtimeproxy/runtimeproxy.sock\n", "--"+imageFlag+" "+host.ProxyEndpoint))
	if err != nil || !layout.NeedsProxy() {
		t.Fatalf("%+v, %v", layout, err)
	}
	left, err := layout.LeaveProxy(nil, runtime)
	if err != nil {
		t.Fatal(err)
	}
	sameFiles(t, node(header+imageKey+": "+runtime+"\n", "--"+imageFlag+" "+runtime), left.files)
}

func TestHealthURL(t *testing.T) {
	for _, c := range []struct{ config, flags, want string }{
		{"", "", "http://127.0.0.1:10248/healthz"},
		{"healthzPort: 0", "", ""},
		{"healthzPort: 1\nhealthzBindAddress: 0.0.0.0", "--healthz-port 2", "http://127.0.0.1:2/healthz"},
		{"healthzBindAddress: '::1'\nHealthzPort: 1", "", "http://[::1]:10248/healthz"},
	} {
		if layout, err := loadNode(node(header+c.config, c.flags)); err != nil || layout.HealthURL != c.want {
			t.Errorf("%+v: got %+v, %v", c, layout, err)
		}
	}
}

func TestABadConfigIsNamed(t *testing.T) {
	for config, want := range map[string]string{
		"maxPods: 5":                "/config lacks apiVersion",
		"- a":                       "/config is not a KubeletConfiguration",
		header + runtimeKey + ": 5": runtimeKey + " in /config must be text",
		header + "a: [":             "/config: yaml: line 3",
	} {
		if _, err := loadNode(node(config, "")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", config, err, want)
		}
	}
}

func FuzzPointAt(f *testing.F) {
	for seed := range 10 {
		f.Add(configs().Example(seed), flags().Example(seed))
	}
	f.Fuzz(func(t *testing.T, config, flags string) {
		layout, err := loadNode(node(config, flags))
		if err != nil {
			return
		}
		if pointed, records, err := enable(t, layout); err == nil {
			if left, err := pointed.LeaveProxy(records, runtime); err == nil && left.NeedsProxy() {
				t.Error("it still needs the proxy")
			}
		}
	})
}
