package yarntest

import (
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"headroom.dev/headroom/internal/cgroup"
)

// NodeManager runs real processes as tasks, and lists them at /ws/v1/node/containers.
type NodeManager struct {
	Mount cgroup.Mount
	// Hierarchy must exist, as must Hadoop's unless it may make it.
	Hierarchy cgroup.Path
	// Memory is yarn.nodemanager.resource.memory.enabled: without it, on v1 a task is moved only in the cpu hierarchy.
	Memory bool

	mu         sync.Mutex
	containers []*container
}

type container struct {
	ID        string `json:"id"`
	State     string `json:"state"`
	ExitCode  int    `json:"exitCode"`
	User      string `json:"user"`
	Mebibytes int64  `json:"totalMemoryNeededMB"`
	VCores    int32  `json:"totalVCoresNeeded"`
}

// Launch runs a shell script as a task. Unlike Hadoop, it neither limits the task nor removes its cgroup.
// The channel gives how the script ended.
func (n *NodeManager) Launch(id string, size Size, script string) (<-chan *os.ProcessState, error) {
	c := &container{ID: id, State: "RUNNING", ExitCode: -1000, User: "alice", Mebibytes: size.Mebibytes, VCores: size.VCores}
	n.mu.Lock()
	n.containers = append(n.containers, c)
	n.mu.Unlock()
	dirs := []string{n.Mount.Dir(cgroup.CPU, n.Hierarchy.Child(id))}
	if n.Memory && n.Mount.Version() == cgroup.V1 {
		dirs = append(dirs, n.Mount.Dir(cgroup.Memory, n.Hierarchy.Child(id)))
	}
	for _, dir := range dirs {
		if err := os.Mkdir(dir, 0o755); err != nil {
			return nil, err
		}
		script = "echo $$ >'" + filepath.Join(dir, "cgroup.procs") + "' || exit\n" + script
	}
	command := exec.Command("sh", "-c", script)
	if err := command.Start(); err != nil {
		return nil, err
	}
	ended := make(chan *os.ProcessState, 1)
	go func() {
		_ = command.Wait()
		n.mu.Lock()
		c.State, c.ExitCode = "DONE", command.ProcessState.ExitCode()
		n.mu.Unlock()
		ended <- command.ProcessState
	}()
	return ended, nil
}

func (n *NodeManager) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet || r.URL.Path != "/ws/v1/node/containers" || !strings.Contains(r.Header.Get("Accept"), "application/json") {
		http.NotFound(w, r)
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	var reply struct {
		Containers *map[string][]*container `json:"containers"`
	}
	if len(n.containers) > 0 {
		reply.Containers = &map[string][]*container{"container": n.containers}
	}
	_ = json.NewEncoder(w).Encode(reply)
}
