package host

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestConnectionsAreFoundAmongDatagramSockets(t *testing.T) {
	dir := t.TempDir()
	keep := func(socket interface{ Close() error }, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { socket.Close() })
	}
	// The kernel lists sockets in hash order, so it takes many to be sure of a mix.
	var want []string
	for i := range 20 {
		path := filepath.Join(dir, fmt.Sprintf("%02d", i))
		keep(net.ListenPacket("unixgram", path+"d"))
		listener, err := net.Listen("unix", path)
		keep(listener, err)
		keep(net.Dial("unix", path))
		keep(listener.Accept())
		want = append(want, path)
	}
	got, err := Machine{}.Connections(os.Getpid())
	got = slices.DeleteFunc(got, func(path string) bool { return filepath.Dir(path) != dir })
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v (%v), want %v", got, err, want)
	}
}
