package operator

import (
	"time"

	"headroom.dev/headroom/apis/extension"
	rm "headroom.dev/headroom/internal/hadoop/resourcemanager"
)

// A task that a signal ends has failed, and uses up an attempt. One that the ResourceManager kills because its node has
// shrunk is PREEMPTED, and uses up none. So a copilot evicts by asking for its node to be shrunk.

// maxPreemptionHold keeps a node whose clock is far ahead from holding YARN down.
const maxPreemptionHold = time.Minute

func inForce(request *extension.YARNPreemption, now time.Time) bool {
	return request != nil && request.Expires.After(now) && request.Expires.Sub(now) <= maxPreemptionHold
}

// keepOnly has the tasks beyond an amount of memory preempted, and then keeps new ones out of their room.
func (t *target) keepOnly(mebibytes int64) {
	used := t.report.Used
	if used.Mebibytes <= mebibytes {
		t.size.Mebibytes = min(t.size.Mebibytes, mebibytes)
		return
	}
	// Tasks that are over the node's share in other ways keep the rest of their over-commit timeout.
	t.size = rm.Size{VCores: max(t.size.VCores, used.VCores), Mebibytes: mebibytes}
	t.preempt = true
}

// nextPreemption is next for a target whose tasks are to be killed at once. It leaves the deadline for later updates.
func (u *update) nextPreemption(t target, now time.Time) (change rm.Change, due bool) {
	unchanged := t.size == t.report.Size
	if !t.report.Running || (unchanged && u.preempt && u.size == t.size) {
		return change, false
	}
	if unchanged {
		t.size.Mebibytes++ // the ResourceManager ignores the timeout of an unchanged size
	}
	u.size, u.at, u.preempt = t.size, now, true
	change = rm.Change{Node: *t.report, OverCommit: 0}
	change.Size = t.size
	return change, true
}
