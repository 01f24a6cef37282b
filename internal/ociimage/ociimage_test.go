package ociimage

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func untar(archive []byte) map[string][]byte {
	files := map[string][]byte{}
	reader := tar.NewReader(bytes.NewReader(archive))
	for header, err := reader.Next(); err == nil; header, err = reader.Next() {
		files[header.Name] = must(io.ReadAll(reader))
	}
	return files
}

func decode[T any](encoded []byte) (document T) {
	err := json.Unmarshal(encoded, &document)
	return must(document, err)
}

func TestEachArchitectureLeadsToItsOwnProgramAndTheBytesRepeat(t *testing.T) {
	image := Image{Name: "localhost/x:1", Files: map[string][]File{}, Compress: true}
	for _, architecture := range []string{"arm64", "amd64"} {
		source := filepath.Join(t.TempDir(), "x")
		must(0, os.WriteFile(source, []byte("built for "+architecture), 0o600))
		image.Files[architecture] = []File{{Path: "/bin/x", Source: source}}
	}
	var first, second bytes.Buffer
	must(0, Write(&first, image))
	must(0, Write(&second, image))
	if !bytes.Equal(first.Bytes(), second.Bytes()) {
		t.Error("two archives of the same image differ")
	}

	files := untar(first.Bytes())
	blob := func(descriptor oci.Descriptor) []byte {
		content := files["blobs/sha256/"+descriptor.Digest.Encoded()]
		if digest.FromBytes(content) != descriptor.Digest || int64(len(content)) != descriptor.Size {
			t.Fatalf("no blob matches %+v", descriptor)
		}
		return content
	}
	platforms := decode[oci.Index](blob(decode[oci.Index](files["index.json"]).Manifests[0])).Manifests
	if len(platforms) != 2 {
		t.Fatalf("got %d platforms, want 2", len(platforms))
	}
	for _, platform := range platforms {
		manifest := decode[oci.Manifest](blob(platform))
		config := decode[oci.Image](blob(manifest.Config))
		layer := must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(blob(manifest.Layers[0]))))))
		if config.Architecture != platform.Platform.Architecture || config.RootFS.DiffIDs[0] != digest.FromBytes(layer) {
			t.Errorf("the configuration %+v does not describe %+v", config, platform.Platform)
		}
		if got, want := string(untar(layer)["bin/x"]), "built for "+config.Architecture; got != want {
			t.Errorf("bin/x holds %q, want %q", got, want)
		}
	}
}
