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
// Its other files, and those of any further packages, are under root beside them.
func fromDebian(ctx context.Context, pkg string, program Program, further ...string) (string, error) {
	dir, err := cached(ctx, "debian-"+pkg, func(dir string) error {
		// The lists go in the cache too: a fresh machine may have none.
		const script = `mkdir -p "$0/lists/partial" && cd "$0" &&
			apt="apt-get -qq -o Dir::State::Lists=$0/lists -o Dir::Cache=$0/lists" &&
			{ apt-get -qq download "$@" || { $apt update && $apt download "$@"; }; } &&
			for deb in *.deb; do dpkg-deb --extract "$deb" root || exit; done &&
			find root -type f -path '*bin/*' -exec mv -t . {} + && rm -r lists *.deb`
		fmt.Fprintf(os.Stderr, "unpacking Debian's %s (once)\n", pkg)
		_, err := output(exec.CommandContext(ctx, "sh", append([]string{"-c", script, dir, pkg}, further...)...))
		return err
	})
	return filepath.Join(dir, string(program)), err
}

// Kerberos returns the directories of the programs and of the libraries of Debian's MIT Kerberos server. The first of those has its plugins.
func Kerberos(ctx context.Context) (dir string, libraries []string, err error) {
	// A pattern, because the libraries' names change from one release to the next.
	const needed = `?and(?not(?virtual),?name("^lib(kdb5-|kadm5srv-mit|gssrpc|krb5-|krb5support|k5crypto|gssapi-krb5-|verto|verto-libev|ev|ss)[0-9][0-9t]*$"))`
	if dir, err = fromDebian(ctx, "krb5-kdc", "", "krb5-admin-server", needed); err != nil {
		return "", nil, err
	}
	found, _ := filepath.Glob(dir + "/root/usr/lib/*/libkdb5.so.*")
	if len(found) == 0 {
		return "", nil, fmt.Errorf("%s has no libkdb5", dir)
	}
	// Up to Debian 12, some are in /lib.
	usual := filepath.Dir(found[0])
	return dir, []string{usual, filepath.Join(dir, "root/lib", filepath.Base(usual))}, nil
}
