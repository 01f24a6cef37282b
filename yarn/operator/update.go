package operator

import (
	"time"

	rm "headroom.dev/headroom/internal/hadoop/resourcemanager"
	"headroom.dev/headroom/yarn/internal/share"
)

// update is the last size that a YARN node was sent, whether or not it arrived.
type update struct {
	size       rm.Size
	at         time.Time
	unmeasured bool
	preempt    bool
	// deadline is when the tasks that did not fit it are killed, or zero if all did.
	deadline time.Time
}

// next returns the change that is due, if one is, and records it.
func (u *update) next(t target, now time.Time, options options) (change rm.Change, due bool) {
	if t.preempt {
		return u.nextPreemption(t, now)
	}
	has := t.report.Size
	// Only growth waits. A size other than the one last sent comes from a restart or a failover.
	waits := covers(share.Amount(t.size), share.Amount(has)) && has == u.size && now.Sub(u.at) < options.SettleTime
	fits := covers(share.Amount(t.size), share.Amount(t.report.Used))
	if fits || t.unmeasured {
		u.deadline = time.Time{}
	}
	// The ResourceManager ignores the timeout of an unchanged size. Where the one in force may be
	// wrong, a MiB more carries the right one, and the next poll takes that MiB back.
	staleTimeout := u.at.IsZero() || u.size != has || u.unmeasured != t.unmeasured
	if t.size == has && !fits && staleTimeout && options.OverCommitTimeout >= 0 {
		t.size.Mebibytes++
	}
	if !t.report.Running || t.size == has || waits {
		return change, false
	}

	change = rm.Change{Node: *t.report, OverCommit: options.OverCommitTimeout}
	change.Size = t.size
	u.size, u.at, u.unmeasured, u.preempt = t.size, now, t.unmeasured, false
	switch {
	case options.OverCommitTimeout < 0 || (fits && !t.unmeasured):
	case t.unmeasured:
		change.OverCommit = rm.LongestOverCommit // -1 would leave an earlier deadline standing, which has passed
	case now.Before(u.deadline):
		// Each change sets the deadline anew, so a capacity that keeps moving would put it off for ever.
		change.OverCommit = max(u.deadline.Sub(now), time.Second)
	default:
		u.deadline = now.Add(options.OverCommitTimeout)
	}
	return change, true
}
