package apitest

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"headroom.dev/headroom/internal/testenv"
	"headroom.dev/headroom/internal/testenv/controlplane"
)

// scheduler is a running koord-scheduler. It is killed when the test ends.
type scheduler struct {
	c       *cluster
	flags   []string
	logFile string
	process *controlplane.Process
}

const configHead = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"

// start runs a scheduler without leader election. Objects made before it are all known to its first cycle.
func (c *cluster) start(flags ...string) *scheduler {
	c.t.Helper()
	s := &scheduler{c: c, logFile: filepath.Join(c.t.TempDir(), "log")}
	s.flags = slices.Concat([]string{"--kubeconfig=" + c.kubeconfig, "--addr=", "--leader-elect=false",
		"--kube-api-qps=1000", "--kube-api-burst=1000"}, flags)
	s.launch()
	c.scheduler = s
	c.t.Cleanup(func() {
		s.kill()
		if c.t.Failed() {
			c.t.Logf("the scheduler's log ends:\n%s", testenv.Tail(s.logFile, 25))
		}
	})
	return s
}

// config writes a configuration file and returns the flag that names it.
func (c *cluster) config(text string) string {
	path := filepath.Join(c.t.TempDir(), "config.yaml")
	c.Must(os.WriteFile(path, []byte(text), 0o600))
	return "--config=" + path
}

// pluginArgs is config for a file that only gives one plugin its arguments, in YAML's flow style.
func (c *cluster) pluginArgs(plugin, args string) string {
	return c.config(configHead + "profiles: [{pluginConfig: [{name: " + plugin + ", args: " + args + "}]}]")
}

func (s *scheduler) launch() {
	s.c.t.Helper()
	self, err := os.Executable()
	s.c.Must(err)
	command := exec.Command(self, s.flags...)
	command.Env = append(os.Environ(), asScheduler+"=1")
	s.process, err = controlplane.Spawn(command, s.logFile)
	s.c.Must(err)
}

func (s *scheduler) kill() { s.process.End(os.Kill) }

// withAndWithoutCrash runs a scenario twice. Its calls of crash take effect the second time.
func withAndWithoutCrash(t *testing.T, scenario func(*cluster)) {
	t.Run("steady", func(t *testing.T) { scenario(newCluster(t)) })
	t.Run("killed", func(t *testing.T) {
		c := newCluster(t)
		c.crashes = true
		scenario(c)
	})
}

// crash kills the scheduler and starts another, in the run that has crashes.
func (c *cluster) crash() {
	c.t.Helper()
	if c.crashes {
		c.scheduler.kill()
		c.scheduler.launch()
	}
}

// keepAlive starts the process again if it has exited, as one does that is too starved to renew its lease.
func (s *scheduler) keepAlive() {
	if s.process.Ended() {
		s.launch()
	}
}

// exit waits for the process to end by itself, and returns its status.
func (s *scheduler) exit() int {
	s.c.t.Helper()
	s.c.Eventually("the scheduler to exit", func() error {
		if !s.process.Ended() {
			return errors.New("it is running")
		}
		return nil
	})
	return s.process.ExitCode()
}

func (s *scheduler) log() string {
	text, err := os.ReadFile(s.logFile)
	s.c.Must(err)
	return string(text)
}
