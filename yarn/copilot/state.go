package copilot

import (
	"slices"

	"headroom.dev/headroom/internal/hadoop/nodemanager"
	"headroom.dev/headroom/internal/statefile"
)

const stateVersion = 1

// state is what the next copilot needs, should the NodeManager restart at the same time and forget its tasks.
type state struct {
	statefile.Header
	// Listed is the tasks that the NodeManager has listed at some time, in order.
	Listed []nodemanager.ContainerID `json:"listed"`
}

// statePath is beside the socket, so it is one copilot's own, outlasts its container, and goes at a reboot.
func (o options) statePath() string { return o.Socket + ".state" }

func (c *copilot) restore() {
	var saved state
	if _, err := statefile.Load(c.options.statePath(), stateVersion, &saved); err != nil {
		c.log.Warn("cannot read which tasks were listed before; the NodeManager will be asked about each", "error", err)
		return
	}
	c.saved = saved.Listed
}

// save writes only a change.
func (c *copilot) save(tasks map[nodemanager.ContainerID]task) error {
	var next state
	for id, t := range tasks {
		if t.wasListed {
			next.Listed = append(next.Listed, id)
		}
	}
	slices.Sort(next.Listed)
	if slices.Equal(next.Listed, c.saved) {
		return nil
	}
	err := statefile.SaveUnsynced(c.options.statePath(), stateVersion, &next)
	if err == nil {
		c.saved = next.Listed
	}
	return err
}
