package vm

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"
)

// Run runs a program in the guest as root. A failure of the program is an
// *ssh.ExitError.
func (g *Guest) Run(ctx context.Context, stdout, stderr io.Writer, argv ...string) error {
	session, err := g.client.Load().NewSession()
	if err != nil {
		return err
	}
	defer session.Close()
	session.Stdout, session.Stderr = stdout, stderr
	done := make(chan error, 1)
	go func() {
		done <- session.Run("PATH=/usr/local/bin:/usr/sbin:/usr/bin exec " + quote(argv))
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		_ = session.Signal(ssh.SIGKILL)
		session.Close()
		<-done
		return context.Cause(ctx)
	}
}

// Output runs a program and returns its standard output, trimmed. An error
// quotes everything that it printed.
func (g *Guest) Output(ctx context.Context, argv ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	err := g.Run(ctx, &stdout, &stderr, argv...)
	if err != nil {
		err = fmt.Errorf("in the VM, %s: %w\n%s%s", strings.Join(argv, " "), err, &stdout, &stderr)
	}
	return strings.TrimSpace(stdout.String()), err
}

// Shell is Output for a bash script, which stops at its first failure and finds
// the arguments in $1 and onwards.
func (g *Guest) Shell(ctx context.Context, script string, arguments ...string) (string, error) {
	return g.Output(ctx, append([]string{"bash", "--norc", "-euo", "pipefail", "-c", script, "bash"}, arguments...)...)
}

// WriteFile makes or replaces a file in the guest, and the directories above it.
func (g *Guest) WriteFile(ctx context.Context, path string, content []byte, mode os.FileMode) error {
	staged, err := os.CreateTemp(filepath.Join(g.dir, exchangeDir), "file")
	if err != nil {
		return err
	}
	staged.Close()
	defer os.Remove(staged.Name())
	if err := os.WriteFile(staged.Name(), content, 0o600); err != nil {
		return err
	}
	_, err = g.Output(ctx, "install", "-D", "-m", fmt.Sprintf("%o", mode.Perm()), "/mnt/host/"+filepath.Base(staged.Name()), path)
	return err
}

// Copy puts a file of this machine into the guest, with its permissions.
func (g *Guest) Copy(ctx context.Context, from, to string) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return g.WriteFile(ctx, to, content, info.Mode())
}

// quote keeps each argument one word for the guest's login shell.
func quote(argv []string) string {
	words := make([]string, len(argv))
	for i, argument := range argv {
		words[i] = "'" + strings.ReplaceAll(argument, "'", `'\''`) + "'"
	}
	return strings.Join(words, " ")
}
