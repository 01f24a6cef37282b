package cdispec_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"headroom.dev/headroom/hooks"
	"headroom.dev/headroom/koordlet/internal/collect/cdispec"
)

func TestOnlyWhatARuntimeCanResolveIsRead(t *testing.T) {
	const spec = `{cdiVersion: 0.6.0, kind: nvidia.com/gpu, containerEdits: {deviceNodes: [{path: /dev/nvidiactl}]},
		devices: [{name: "0", containerEdits: {deviceNodes: [{path: /dev/nvidia2}]}}]}`
	device := []hooks.CDIDevice{{Kind: "nvidia.com/gpu", Name: "0", Nodes: []string{"/dev/nvidia2"}}}
	for _, test := range []struct {
		name    string
		files   map[string]string
		want    []hooks.CDIDevice
		wantErr bool
	}{
		{name: "no spec"},
		{name: "one", files: map[string]string{"a.yaml": spec}, want: device},
		{name: "beside a broken one", files: map[string]string{"a.yaml": spec, "b.json": "{"}, want: device, wantErr: true},
		{name: "defined twice", files: map[string]string{"a.yaml": spec, "b.yaml": spec}, wantErr: true},
	} {
		t.Run(test.name, func(t *testing.T) {
			dir := t.TempDir()
			for name, text := range test.files {
				if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			got, err := cdispec.Read([]string{dir, filepath.Join(dir, "missing")})
			if diff := cmp.Diff(test.want, got); diff != "" || (err != nil) != test.wantErr {
				t.Errorf("got the error %v\n%s", err, diff)
			}
		})
	}
}
