//go:build spark

package spark

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"headroom.dev/headroom/e2e/internal/labtest"
	"headroom.dev/headroom/internal/ociimage"
	"headroom.dev/headroom/internal/testenv/programs"
)

const (
	image, jar, mainClass = "localhost/spark:lab", "/opt/job.jar", "SumOfSquares"
	// A short run is over before the optimizing compiler pays off.
	javaOptions = "JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
)

func run(t *testing.T, name string, args ...string) string {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), name, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", name, err, output)
	}
	return string(output)
}

// loadImage builds an image of Spark, a Java runtime, bash and the job, and loads it into the lab.
func loadImage(t *testing.T, c *labtest.Case, sparkHome, javaHome string) {
	dir := t.TempDir()
	run(t, javaHome+"/bin/javac", "-proc:none", "-cp", sparkHome+"/jars/*", "-d", dir+"/classes", "testdata/"+mainClass+".java")
	run(t, javaHome+"/bin/jar", "--create", "--file", dir+"/job.jar", "-C", dir+"/classes", ".")
	bash, err := exec.LookPath("bash")
	c.Must(err)
	toolbox, err := programs.FindToolbox(t.Context())
	c.Must(err)
	files := append(toolbox.Files,
		ociimage.File{Path: "/tmp"},
		ociimage.File{Path: "/usr/bin", Link: "/bin"},
		ociimage.File{Path: "/bin/bash", Source: bash},
		ociimage.File{Path: "/etc/passwd", Source: "testdata/passwd"},
		ociimage.File{Path: "/opt/entrypoint", Source: "testdata/entrypoint"},
		ociimage.File{Path: jar, Source: dir + "/job.jar"})

	addTree := func(from, to string) {
		c.Must(filepath.WalkDir(from, func(path string, _ fs.DirEntry, err error) error {
			if info, missing := os.Stat(path); missing == nil && info.Mode().IsRegular() && filepath.Base(path) != "src.zip" {
				files = append(files, ociimage.File{Path: to + strings.TrimPrefix(path, from), Source: path})
			}
			return err
		}))
	}
	addTree(sparkHome+"/bin", "/opt/spark/bin")
	addTree(sparkHome+"/jars", "/opt/spark/jars")
	addTree(javaHome+"/bin", "/opt/java/bin")
	addTree(javaHome+"/conf", "/opt/java/conf")
	addTree(javaHome+"/lib", "/opt/java/lib")
	files = append(files, libraries(t, bash, javaHome+"/bin/java", javaHome+"/lib/server/libjvm.so")...)

	archive, err := os.Create(filepath.Join(c.Dir(), "spark.tar"))
	c.Must(err)
	err = ociimage.Write(archive, ociimage.Image{
		Name: image, Files: map[string][]ociimage.File{runtime.GOARCH: files},
		Config: oci.ImageConfig{Entrypoint: []string{"/opt/entrypoint"}, WorkingDir: "/tmp", Env: []string{
			"PATH=/bin", "LD_LIBRARY_PATH=/opt/lib", "JAVA_HOME=/opt/java", "SPARK_HOME=/opt/spark", "SPARK_SCALA_VERSION=2.13", javaOptions,
		}},
	})
	c.Must(errors.Join(err, archive.Close()))
	c.Must(c.ImportImage(t.Context(), archive.Name()))
	c.Must(os.Remove(archive.Name()))
}

// libraries returns the loader and the shared libraries of some programs, apart from Java's own.
func libraries(t *testing.T, programs ...string) (files []ociimage.File) {
	seen := map[string]bool{"libjli.so": true}
	for _, match := range regexp.MustCompile(`(=> )?(/\S+) \(0x`).FindAllStringSubmatch(run(t, "ldd", programs...), -1) {
		source, name := match[2], filepath.Base(match[2])
		file := ociimage.File{Path: "/opt/lib/" + name, Source: source}
		if isLoader := match[1] == ""; isLoader {
			file.Path = source
		}
		if !seen[name] {
			files = append(files, file)
		}
		seen[name] = true
	}
	return files
}
