package runtimeproxy

import (
	"errors"
	"fmt"
	"net"
	"os"

	"github.com/coreos/go-systemd/v22/activation"

	"headroom.dev/headroom/internal/daemon"
	"headroom.dev/headroom/internal/hookregistry"
)

// listen returns the socket that systemd has passed, or else makes one.
func listen(endpoint, runtimePath string) (*net.UnixListener, error) {
	listener, err := activatedListener()
	if err != nil {
		return nil, err
	}
	if listener == nil {
		path, err := hookregistry.SocketPath(endpoint)
		if err != nil {
			return nil, fmt.Errorf("--koord-runtimeproxy-endpoint: %w", err)
		}
		made, err := daemon.ListenUnix(path)
		if err != nil {
			return nil, err
		}
		listener = made.(*net.UnixListener)
	}
	own, ownErr := os.Stat(listener.Addr().String())
	runtime, runtimeErr := os.Stat(runtimePath)
	if ownErr == nil && runtimeErr == nil && os.SameFile(own, runtime) {
		_ = listener.Close()
		return nil, fmt.Errorf("--remote-runtime-service-endpoint: %s is the proxy's own socket; give the runtime's", runtimePath)
	}
	return listener, nil
}

func activatedListener() (*net.UnixListener, error) {
	passed, err := activation.Listeners()
	if err != nil || len(passed) == 0 {
		return nil, err
	}
	listener, ok := passed[0].(*net.UnixListener)
	if !ok || len(passed) > 1 {
		return nil, errors.New("the socket unit must pass exactly one socket: ListenStream= with a path")
	}
	return listener, nil
}
