package daemon

import (
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"headroom.dev/headroom/internal/testenv"
)

func TestListenUnixTakesOnlyADeadSocket(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new/a.sock")
	first, err := ListenUnix(path)
	if err != nil {
		t.Fatal(err)
	}
	if info, _ := os.Stat(path); info.Mode().Perm() != 0o600 {
		t.Errorf("mode %v, want 0600", info.Mode())
	}
	if _, err := ListenUnix(path); !errors.Is(err, ErrInUse) {
		t.Errorf("a live socket gave %v", err)
	}
	first.(*net.UnixListener).SetUnlinkOnClose(false)
	_ = first.Close()
	second, err := ListenUnix(path)
	if err != nil {
		t.Fatalf("a dead socket gave %v", err)
	}
	_ = second.Close()

	if err := os.WriteFile(path, []byte("data"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := ListenUnix(path); err == nil {
		t.Error("an ordinary file was replaced")
	}
}

func TestThePublicPortIsOnlyForReading(t *testing.T) {
	free, err := testenv.FreeAddress()
	if err != nil {
		t.Fatal(err)
	}
	go ServeHTTP(t.Context(), slog.New(slog.DiscardHandler), free.String(), Health(func() error { return nil }))
	for method, want := range map[string]int{"GET": 200, "HEAD": 200, "POST": 405, "PUT": 405, "DELETE": 405} {
		if err := testenv.Await(t.Context(), method, func() error {
			request, _ := http.NewRequest(method, "http://"+free.String(), nil)
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				return err
			}
			if response.StatusCode != want {
				t.Errorf("%s: %s, want %d", method, response.Status, want)
			}
			return response.Body.Close()
		}); err != nil {
			t.Fatal(err)
		}
	}
}

func TestTheWatchdogIsFedOnlyWhileAlive(t *testing.T) {
	path := filepath.Join(t.TempDir(), "notify")
	systemd, err := net.ListenPacket("unixgram", path)
	if err != nil {
		t.Fatal(err)
	}
	defer systemd.Close()
	_ = systemd.SetDeadline(time.Now().Add(time.Minute))
	t.Setenv("NOTIFY_SOCKET", path)
	t.Setenv("WATCHDOG_USEC", "3000")
	var checks atomic.Int32
	go NotifySystemd(t.Context(), slog.New(slog.DiscardHandler), func() error {
		if checks.Add(1) <= 50 {
			return errors.New("stuck")
		}
		return nil
	})
	for _, want := range []string{"READY=1", "WATCHDOG=1"} {
		message := make([]byte, 64)
		if n, _, err := systemd.ReadFrom(message); string(message[:n]) != want {
			t.Fatalf("got %q, %v; want %s", message[:n], err, want)
		}
	}
	if n := checks.Load(); n <= 50 {
		t.Errorf("fed at check %d, which failed", n)
	}
}
