package copilot

import (
	"context"
	"slices"

	"github.com/prometheus/procfs"

	"headroom.dev/headroom/internal/hadoop/nodemanager"
)

const (
	// nodeManagerClass is on the command line of every NodeManager.
	nodeManagerClass = "org.apache.hadoop.yarn.server.nodemanager.NodeManager"
	// maxAncestors ends a walk that reused process IDs have turned into a loop.
	maxAncestors = 64
)

// findDisowned looks into each task that was never listed. It may have started and been forgotten while the copilot was
// down. But it may also be hidden from the copilot's user, or be another NodeManager's, so any doubt spares it.
func (c *copilot) findDisowned(ctx context.Context, client *nodemanager.Client, latest listing) map[nodemanager.ContainerID]bool {
	c.mu.Lock()
	tasks, g := c.tasks, c.cgroups
	c.mu.Unlock()
	disowned := map[nodemanager.ContainerID]bool{}
	for id, t := range tasks {
		_, isListed := latest.containers[id]
		if isListed || t.wasListed || !outlivedNodeManager(g.processes(id)) {
			continue
		}
		unknown, err := client.Disowns(ctx, id)
		if err != nil {
			c.log.Debug("cannot ask the NodeManager about a task that it does not list", "task", id, "error", err)
			break // each further question could wait for a timeout
		}
		disowned[id] = unknown
	}
	return disowned
}

// outlivedNodeManager reports whether a task has a process, and none that descends from a NodeManager.
func outlivedNodeManager(pids []int) bool {
	outlived := false
	for _, pid := range pids {
		descends, err := descendsFromNodeManager(pid)
		if descends {
			return false
		}
		// A process that has just ended tells nothing.
		outlived = outlived || err == nil
	}
	return outlived
}

func descendsFromNodeManager(pid int) (bool, error) {
	for range maxAncestors {
		process, err := procfs.NewProc(pid)
		if err != nil {
			return false, err
		}
		arguments, err := process.CmdLine()
		if err != nil || slices.Contains(arguments, nodeManagerClass) {
			return err == nil, err
		}
		stat, err := process.Stat()
		if err != nil || stat.PPID == 0 {
			return false, err
		}
		pid = stat.PPID
	}
	return true, nil
}
