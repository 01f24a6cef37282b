// Command images packs programs that are already built into multi-architecture OCI archives.
package main

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"headroom.dev/headroom/internal/atomicfile"
	"headroom.dev/headroom/internal/ociimage"
	"headroom.dev/headroom/packaging/manifest"
)

func main() {
	version := flag.String("version", "dev", "the release, which is also the tag")
	architectures := flag.String("architectures", "amd64 arm64", "GOARCH values, with spaces between")
	from := flag.String("from", "bin", "the directory that holds linux-ARCH/PROGRAM")
	to := flag.String("to", "dist/images", "where to write PROGRAM_VERSION.tar")
	flag.Parse()
	for _, program := range flag.Args() {
		archive := filepath.Join(*to, program+"_"+*version+".tar")
		if err := write(archive, describe(program, *version, *from, strings.Fields(*architectures))); err != nil {
			fmt.Fprintln(os.Stderr, "images:", err)
			os.Exit(1)
		}
		fmt.Println(archive)
	}
}

func describe(program, version, from string, architectures []string) ociimage.Image {
	path := "/usr/bin/" + program
	image := ociimage.Image{
		// A tag may not hold a plus sign. The chart makes the same change.
		Name: manifest.DefaultImagePrefix + "/" + program + ":" + strings.ReplaceAll(version, "+", "_"),
		Config: oci.ImageConfig{
			Entrypoint: []string{path}, Env: []string{"PATH=/usr/bin"}, User: "65532:65532",
			Labels: map[string]string{oci.AnnotationTitle: program, oci.AnnotationVersion: version},
		},
		Files:    map[string][]ociimage.File{},
		Compress: true,
	}
	for _, architecture := range architectures {
		image.Files[architecture] = []ociimage.File{{Path: path, Source: filepath.Join(from, "linux-"+architecture, program)}}
	}
	return image
}

func write(path string, image ociimage.Image) error {
	var archive bytes.Buffer
	if err := ociimage.Write(&archive, image); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return atomicfile.Write(path, archive.Bytes(), 0o644)
}
