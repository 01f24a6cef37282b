package vm

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"

	"headroom.dev/headroom/internal/testenv"
)

const bootTimeout = 10 * time.Minute

// Guest is a root login on a machine. It is safe for concurrent use.
type Guest struct {
	dir     string
	address string
	key     ssh.Signer
	client  atomic.Pointer[ssh.Client] // replaced by Reboot
}

// newGuest prepares dir for a machine that only this user can log in to.
func newGuest(dir string) (*Guest, error) {
	free, err := testenv.FreeAddress()
	if err != nil {
		return nil, err
	}
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	key, err := ssh.NewSignerFromKey(private)
	if err != nil {
		return nil, err
	}
	address := free.String()
	return &Guest{dir: dir, address: address, key: key}, errors.Join(
		os.WriteFile(filepath.Join(dir, addressFile), []byte(address), 0o600),
		os.WriteFile(filepath.Join(dir, keyFile), private, 0o600),
		os.Mkdir(filepath.Join(dir, exchangeDir), 0o755),
		os.WriteFile(filepath.Join(dir, exchangeDir, "authorized_keys"), ssh.MarshalAuthorizedKey(key.PublicKey()), 0o600),
	)
}

// Attach logs in to a machine that another process owns, given its Dir.
func Attach(ctx context.Context, dir string) (*Guest, error) {
	address, err := os.ReadFile(filepath.Join(dir, addressFile))
	if err != nil {
		return nil, fmt.Errorf("no VM runs in %s: %w", dir, err)
	}
	private, err := os.ReadFile(filepath.Join(dir, keyFile))
	if err != nil {
		return nil, err
	}
	key, err := ssh.NewSignerFromKey(ed25519.PrivateKey(private))
	if err != nil {
		return nil, err
	}
	guest := &Guest{dir: dir, address: string(address), key: key}
	return guest, guest.connect(ctx)
}

// Dir identifies the machine to Attach.
func (g *Guest) Dir() string { return g.dir }

// Detach logs out and leaves the machine running.
func (g *Guest) Detach() {
	if client := g.client.Load(); client != nil {
		client.Close()
	}
}

func (g *Guest) connect(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, bootTimeout)
	defer cancel()
	for patience := 2 * time.Second; ; patience += 500 * time.Millisecond {
		err := g.logIn(patience)
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w (last login: %w)", context.Cause(ctx), err)
		case <-time.After(250 * time.Millisecond):
		}
	}
}

func (g *Guest) logIn(patience time.Duration) error {
	conn, err := net.Dial("tcp", g.address)
	if err != nil {
		return err
	}
	// QEMU accepts for a guest whose network is not up yet, and then says nothing.
	giveUp := time.AfterFunc(patience, func() { conn.Close() })
	defer giveUp.Stop()
	session, channels, requests, err := ssh.NewClientConn(heardFrom{conn, giveUp}, g.address, &ssh.ClientConfig{
		User: "root",
		Auth: []ssh.AuthMethod{ssh.PublicKeys(g.key)},
		// The guest makes its key at first boot, behind a loopback port of our own QEMU.
		HostKeyCallback:   ssh.InsecureIgnoreHostKey(),
		HostKeyAlgorithms: []string{ssh.KeyAlgoED25519},
	})
	if err != nil {
		return err
	}
	g.client.Store(ssh.NewClient(session, channels, requests))
	return nil
}

// heardFrom stops a timer once its peer has spoken.
type heardFrom struct {
	net.Conn
	timer *time.Timer
}

func (c heardFrom) Read(p []byte) (int, error) {
	defer c.timer.Stop()
	return c.Conn.Read(p)
}

// Reboot shuts the guest down in good order and returns once it runs commands
// again.
func (g *Guest) Reboot(ctx context.Context) error {
	// The connection may drop before the command's status arrives.
	var refused *ssh.ExitError
	if _, err := g.Output(ctx, "systemctl", "reboot"); errors.As(err, &refused) && refused.Signal() == "" {
		return err
	}
	defer context.AfterFunc(ctx, g.Detach)()
	_ = g.client.Load().Wait()
	return g.connect(ctx)
}
