package runtimeproxy

import (
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"syscall"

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

// innerListener joins the relay to the interceptor by socket pairs, which have no name that another process could dial.
type innerListener struct {
	conns  chan net.Conn
	closed chan struct{}
	close  sync.Once
}

func newInnerListener() *innerListener {
	return &innerListener{conns: make(chan net.Conn), closed: make(chan struct{})}
}

func (l *innerListener) dial() (*net.UnixConn, error) {
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	near, nearErr := connFrom(fds[0])
	far, farErr := connFrom(fds[1])
	if err = errors.Join(nearErr, farErr); err == nil {
		select {
		case l.conns <- far:
			return near.(*net.UnixConn), nil
		case <-l.closed:
			err = net.ErrClosed
		}
	}
	for _, conn := range []net.Conn{near, far} {
		if conn != nil {
			_ = conn.Close()
		}
	}
	return nil, err
}

func connFrom(fd int) (net.Conn, error) {
	file := os.NewFile(uintptr(fd), "socketpair")
	defer file.Close()
	return net.FileConn(file)
}

func (l *innerListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *innerListener) Close() error {
	l.close.Do(func() { close(l.closed) })
	return nil
}

func (l *innerListener) Addr() net.Addr { return &net.UnixAddr{Net: "unix", Name: "interceptor"} }
