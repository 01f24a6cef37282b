package host

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestParseUnit(t *testing.T) {
	got := parseUnit("MainPID=7\nLoadState=loaded\nActiveState=active\nDropInPaths=/d/a.conf \"/d/b c.conf\" /d/e f.conf\n" +
		"FragmentPath=/k.service\nUnitFileState=enabled\nNeedDaemonReload=yes\n")
	want := Unit{
		Loaded: true, Enabled: true, State: "active", PID: 7, Stale: true,
		Files: []string{"/k.service", "/d/a.conf", "/d/b c.conf", "/d/e f.conf"},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestSameSocket(t *testing.T) {
	m := Machine{Root: t.TempDir()}
	must(t, m.WriteFile("/data/c.sock", nil), os.Symlink("data", m.Root+"/link"))
	for pair, want := range map[[2]string]bool{
		{"unix:///var/run/x.sock", "/run//x.sock"}: true,
		{"/link/c.sock", "unix:///data/c.sock"}:    true,
		{"/var/runner/x", "/runner/x"}:             false,
		{"", ""}:                                   false,
		{"tcp://a:1", "tcp://a:1"}:                 false,
	} {
		if m.Files().SameSocket(pair[0], pair[1]) != want {
			t.Errorf("%q: want %v", pair, want)
		}
	}
}

func TestWalkTakesTheKubeletsOrder(t *testing.T) {
	m := Machine{Root: t.TempDir()}
	must(t, m.WriteFile("/d/a-b.conf", nil), m.WriteFile("/d/a/z.conf", nil), m.WriteFile("/d/gone.conf", nil),
		m.WriteFile("/d/x.CONF", nil))
	got, err := m.Files().With("/d/gone.conf", nil).With("/d/new.conf", []byte{}).With("/dd/o.conf", []byte{}).Walk("/d", ".conf")
	if diff := cmp.Diff([]string{"/d/a/z.conf", "/d/a-b.conf", "/d/new.conf"}, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestReadRefusesPipesAndHugeFiles(t *testing.T) {
	m := Machine{Root: t.TempDir()}
	must(t, syscall.Mkfifo(m.Root+"/pipe", 0o600), m.WriteFile("/huge", make([]byte, MaxFileSize+1)))
	for path, want := range map[string]string{"/pipe": "is a pipe", "/huge": "larger than"} {
		if _, err := m.Files().Read(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestSockets(t *testing.T) {
	m, path := Machine{}, filepath.Join(t.TempDir(), "s")
	if err := m.ServesGRPC(t.Context(), path); err == nil || err.Error() != "dial unix "+path+": connect: no such file or directory" {
		t.Errorf("with no server: %v", err)
	}
	listener, err := net.Listen("unix", path)
	must(t, err)
	server := grpc.NewServer()
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	before, err := m.Connections(os.Getpid())
	if err != nil {
		t.Skip(err)
	}
	conn, err := net.Dial("unix", path)
	must(t, err)
	defer conn.Close()
	// The server's first bytes show that it has accepted.
	_, err = conn.Read(make([]byte, 1))
	must(t, err)
	if after, err := m.Connections(os.Getpid()); slices.Contains(before, path) || !slices.Contains(after, path) {
		t.Errorf("listening: %q; connected: %q, %v", before, after, err)
	}

	must(t, m.ServesGRPC(t.Context(), "unix://"+path))
	if _, err := m.Runtime(t.Context(), path); err == nil || !strings.Contains(err.Error(), "unknown service runtime.v1") {
		t.Errorf("a server that is no runtime: %v", err)
	}
}
