// Package ociimage writes container images as OCI archives, with no daemon or registry.
// The same files always give the same bytes.
package ociimage

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	_ "crypto/sha256" // go-digest finds its hash at run time
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

// File is an entry in an image: an executable copied from Source, a symbolic link to Link, or with
// neither a directory that anyone may write to. Parent directories are implied.
type File struct{ Path, Source, Link string }

// Image is one name with a single layer for each architecture.
type Image struct {
	// Name is the full reference, such as localhost/busybox:lab.
	Name   string
	Config oci.ImageConfig
	// Files are keyed by GOARCH.
	Files map[string][]File
	// Compress makes a smaller archive, slowly.
	Compress bool
}

// Write writes the archive that `ctr images import`, `podman load` and skopeo read.
func Write(w io.Writer, image Image) error {
	content := layout{}
	platforms := newIndex()
	for _, architecture := range slices.Sorted(maps.Keys(image.Files)) {
		manifest, err := content.addPlatform(image, architecture)
		if err != nil {
			return err
		}
		platforms.Manifests = append(platforms.Manifests, manifest)
	}
	named := content.add(oci.MediaTypeImageIndex, marshal(platforms))
	named.Annotations = map[string]string{
		"io.containerd.image.name": image.Name,
		oci.AnnotationRefName:      image.Name[strings.LastIndex(image.Name, ":")+1:],
	}
	content[oci.ImageIndexFile] = marshal(newIndex(named))
	content[oci.ImageLayoutFile] = marshal(oci.ImageLayout{Version: oci.ImageLayoutVersion})

	archive := tar.NewWriter(w)
	for _, name := range slices.Sorted(maps.Keys(content)) {
		if err := writeEntry(archive, &tar.Header{Name: name, Mode: 0o644}, content[name]); err != nil {
			return err
		}
	}
	return archive.Close()
}

// layout maps a path in the archive to its content.
type layout map[string][]byte

func (l layout) add(mediaType string, blob []byte) oci.Descriptor {
	sum := digest.FromBytes(blob)
	l[path.Join(oci.ImageBlobsDir, sum.Algorithm().String(), sum.Encoded())] = blob
	return oci.Descriptor{MediaType: mediaType, Digest: sum, Size: int64(len(blob))}
}

func (l layout) addPlatform(image Image, architecture string) (oci.Descriptor, error) {
	layer, err := pack(image.Files[architecture])
	if err != nil {
		return oci.Descriptor{}, err
	}
	platform := oci.Platform{OS: "linux", Architecture: architecture}
	config := oci.Image{
		Platform: platform, Config: image.Config,
		RootFS: oci.RootFS{Type: "layers", DiffIDs: []digest.Digest{digest.FromBytes(layer)}},
	}
	layerType := oci.MediaTypeImageLayer
	if image.Compress {
		var compressed bytes.Buffer
		compressor := gzip.NewWriter(&compressed)
		_, err := compressor.Write(layer)
		if err := errors.Join(err, compressor.Close()); err != nil {
			return oci.Descriptor{}, err
		}
		layer, layerType = compressed.Bytes(), oci.MediaTypeImageLayerGzip
	}
	manifest := l.add(oci.MediaTypeImageManifest, marshal(oci.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: oci.MediaTypeImageManifest,
		Config: l.add(oci.MediaTypeImageConfig, marshal(config)),
		Layers: []oci.Descriptor{l.add(layerType, layer)},
	}))
	manifest.Platform = &platform
	return manifest, nil
}

func pack(files []File) ([]byte, error) {
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	for _, file := range files {
		header := &tar.Header{Name: strings.TrimPrefix(file.Path, "/"), Mode: 0o755}
		var content []byte
		switch {
		case file.Source != "":
			var err error
			if content, err = os.ReadFile(file.Source); err != nil {
				return nil, err
			}
		case file.Link != "":
			header.Typeflag, header.Linkname = tar.TypeSymlink, file.Link
		default:
			header.Typeflag, header.Mode = tar.TypeDir, 0o1777
		}
		if err := writeEntry(archive, header, content); err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return layer.Bytes(), err
}

func writeEntry(archive *tar.Writer, header *tar.Header, content []byte) error {
	header.Size, header.ModTime = int64(len(content)), time.Unix(0, 0)
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err := archive.Write(content)
	return err
}

func newIndex(manifests ...oci.Descriptor) oci.Index {
	return oci.Index{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: oci.MediaTypeImageIndex, Manifests: manifests}
}

// marshal cannot fail: these types hold only strings, numbers and collections of them.
func marshal[T oci.Index | oci.Manifest | oci.Image | oci.ImageLayout](document T) []byte {
	encoded, _ := json.Marshal(document)
	return encoded
}
