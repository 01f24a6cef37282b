package programs

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// Services says where PostgreSQL's and Redis's programs are. They are linked against the machine's libraries.
type Services struct {
	// Root holds what the machine does not have installed.
	Root string
	// Path and LibraryPath are the directories for PATH and LD_LIBRARY_PATH.
	Path, LibraryPath []string
}

// FindServices unpacks into the cache those of Debian's packages for PostgreSQL and Redis that the machine lacks.
// Installing them would start their servers. Without apt, the machine must have them.
func FindServices(ctx context.Context) (Services, error) {
	dir, err := cached(ctx, "debian-postgresql-redis", func(dir string) error {
		if !mayUse("apt-get") {
			return os.MkdirAll(filepath.Join(dir, "root"), 0o755)
		}
		const script = `mkdir -p "$0/lists/partial" "$0/root" && cd "$0" &&
			unpack() {
				plan=$(apt-get -qq "$@" --simulate --no-install-recommends install postgresql redis-server) || return
				for name in $(echo "$plan" | awk '$1 == "Inst" {print $2}'); do apt-get -qq "$@" download "$name" || return; done
			} &&
			own="-o Dir::State::Lists=$0/lists -o Dir::Cache=$0/lists" &&
			{ unpack || { apt-get -qq $own update && unpack $own; }; } &&
			find . -maxdepth 1 -name '*.deb' | xargs -r -I DEB dpkg-deb --extract DEB root && rm -rf lists *.deb`
		fmt.Fprintln(os.Stderr, "unpacking Debian's PostgreSQL and Redis (once)")
		_, err := output(exec.CommandContext(ctx, "sh", "-c", script, dir))
		return err
	})
	if err != nil {
		return Services{}, err
	}
	s := Services{Root: filepath.Join(dir, "root")}
	// Debian's /usr/bin/pgbench is a wrapper that needs Perl and its own configuration, so the real one comes first.
	for _, pattern := range []string{"/usr/lib/postgresql/*/bin", "/usr/bin"} {
		s.Path = slices.Concat(s.Path, newestFirst(s.Root+pattern), newestFirst(pattern))
	}
	s.LibraryPath = slices.Concat(newestFirst(s.Root+"/usr/lib/*-linux-*"), newestFirst(s.Root+"/lib/*-linux-*"))
	for _, program := range []string{"initdb", "pg_ctl", "pgbench", "redis-server"} {
		if !slices.ContainsFunc(s.Path, func(dir string) bool {
			_, err := os.Stat(filepath.Join(dir, program))
			return err == nil
		}) {
			return Services{}, fmt.Errorf("%s is in none of %v: install PostgreSQL and Redis, or remove %s", program, s.Path, dir)
		}
	}
	return s, nil
}

func newestFirst(pattern string) []string {
	found, _ := filepath.Glob(pattern)
	slices.Reverse(found)
	return found
}
