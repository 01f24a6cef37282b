package programs

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// ContainerdVariable names the environment variable that, set to "debian", replaces the pinned
// containerd with the one in this machine's Debian release.
const ContainerdVariable = "HEADROOM_CONTAINERD"

// fromDebian unpacks a package's programs into the cache, since installing it would change the machine and start its services.
func fromDebian(ctx context.Context, pkg string, program Program) (string, error) {
	dir, err := cached(ctx, "debian-"+pkg, func(dir string) error {
		// The lists go in the cache too: a fresh machine may have none.
		const script = `mkdir -p "$0/lists/partial" && cd "$0" &&
			apt="apt-get -qq -o Dir::State::Lists=$0/lists -o Dir::Cache=$0/lists" &&
			{ apt-get -qq download "$1" || { $apt update && $apt download "$1"; }; } &&
			dpkg-deb --extract "$1"_*.deb root && find root -type f -path '*bin/*' -exec mv -t . {} + &&
			rm -r root lists "$1"_*.deb`
		fmt.Fprintf(os.Stderr, "unpacking Debian's %s (once)\n", pkg)
		_, err := output(exec.CommandContext(ctx, "sh", "-c", script, dir, pkg))
		return err
	})
	return filepath.Join(dir, string(program)), err
}
