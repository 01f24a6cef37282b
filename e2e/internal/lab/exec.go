package lab

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	inspect "headroom.dev/headroom/apis/inspect/v1alpha1"
)

func (l *Lab) searchPath() string { return "PATH=" + l.binDir() + ":" + os.Getenv("PATH") }

// Cmd is a command that runs inside the lab. Start it with its own Start or Run: the other ways to
// start an exec.Cmd, such as Output, fail.
type Cmd struct {
	*exec.Cmd
	lab    *Lab
	lookup error
}

// Command prepares a command inside the lab, with kubectl, crictl, ctr and Headroom's programs on
// PATH and KUBECONFIG set.
func (l *Lab) Command(ctx context.Context, name string, args ...string) *Cmd {
	path := name
	if own := filepath.Join(l.binDir(), name); !strings.Contains(name, "/") && exists(own) {
		path = own
	}
	command := exec.CommandContext(ctx, path, args...)
	command.Env = append(os.Environ(), l.searchPath(), "KUBECONFIG="+l.Kubeconfig(),
		"KUBECACHEDIR="+filepath.Join(l.Dir(), "kubectl-cache"), "NO_PROXY=*", "no_proxy=*")
	if working, err := os.Getwd(); err == nil && l.Inside(func() error { return os.Chdir(working) }) == nil {
		command.Dir = working
	}
	c := &Cmd{Cmd: command, lab: l, lookup: command.Err}
	command.Err = fmt.Errorf("%s would run outside the lab: use Start, Run or Lab.Exec", name)
	return c
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Start starts the command inside the lab.
func (c *Cmd) Start() error {
	c.Err = c.lookup
	return c.lab.box.StartCommand(c.Cmd)
}

// Run starts the command inside the lab and waits for it.
func (c *Cmd) Run() error {
	if err := c.Start(); err != nil {
		return err
	}
	return c.Wait()
}

// Exec runs a command inside the lab and returns its standard output. The error holds its standard error.
func (l *Lab) Exec(ctx context.Context, name string, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	command := l.Command(ctx, name, args...)
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); err != nil {
		return stdout.String(), fmt.Errorf("%s %s: %w: %s", name, strings.Join(args, " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return stdout.String(), nil
}

// Get returns the body of a page served inside the lab, such as ProxyURL+"/metrics". Any status but
// 200 is an error.
func (l *Lab) Get(ctx context.Context, url string) (string, error) { return get(ctx, l.Dial, url) }

// PodMetrics returns the koordlet's metrics with the series of pods, which its public port leaves out.
func (l *Lab) PodMetrics(ctx context.Context) (string, error) {
	return get(ctx, func(ctx context.Context, _, _ string) (net.Conn, error) {
		return l.Dial(ctx, "unix", inspect.DefaultSocket)
	}, "http://koordlet/metrics")
}

func get(ctx context.Context, dial func(ctx context.Context, network, address string) (net.Conn, error), url string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	client := http.Client{Timeout: time.Minute, Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("GET %s: %s: %s", url, response.Status, body)
	}
	return string(body), err
}
