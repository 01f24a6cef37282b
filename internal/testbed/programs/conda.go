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
}

func (p condaPackage) install(ctx context.Context, program Program) (string, error) {
	environment, err := cached(ctx, "conda-"+p.name+"-"+p.version, func(dir string) error {
		fmt.Fprintf(os.Stderr, "installing %s %s from conda-forge (once)\n", p.name, p.version)
		_, err := output(exec.CommandContext(ctx, "micromamba", "create", "--yes", "--quiet", "--prefix", dir,
			"--override-channels", "--channel", "conda-forge", p.name+"=="+p.version))
		return err
	})
	return filepath.Join(environment, p.dir, string(program)), err
}
