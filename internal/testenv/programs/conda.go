package programs

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

type condaPackage struct {
	name, version string
	dir           string // where in an environment the package puts its programs
	alone         bool   // its dependencies are not needed
}

func (p condaPackage) install(ctx context.Context, program Program) (string, error) {
	environment, err := cached(ctx, "conda-"+p.name+"-"+p.version, func(dir string) error {
		fmt.Fprintf(os.Stderr, "installing %s %s from conda-forge (once)\n", p.name, p.version)
		args := []string{"create", "--yes", "--quiet", "--prefix", dir, "--override-channels", "--channel", "conda-forge", p.name + "==" + p.version}
		if p.alone {
			args = append(args, "--no-deps")
		}
		_, err := output(exec.CommandContext(ctx, "micromamba", args...))
		return err
	})
	return filepath.Join(environment, p.dir, string(program)), err
}

// HadoopClassPath returns the jars of Apache Hadoop 3.4.2's client, which hold its RPC server too. They come with PySpark.
func HadoopClassPath(ctx context.Context) (string, error) {
	home, err := SparkHome(ctx)
	return filepath.Join(home, "jars", "*"), err
}

// SparkHome returns the directory of Apache Spark's scripts and jars.
func SparkHome(ctx context.Context) (string, error) {
	return condaPackage{name: "pyspark", version: "4.1.2", dir: "pyspark", alone: true}.install(ctx, "")
}

// JavaHome returns the directory of a JDK that runs that Spark.
func JavaHome(ctx context.Context) (string, error) {
	return condaPackage{name: "openjdk", version: "21.0.10", dir: "lib/jvm"}.install(ctx, "")
}
