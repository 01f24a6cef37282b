package report

import (
	"errors"
	"io/fs"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/internal/atomicfile"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/report/history"
)

// checkpointPeriod is the most history that a crash loses.
const checkpointPeriod = 2 * time.Minute

// checkpoint is the file that the usage history is saved in. Nothing that goes wrong with it stops a report.
type checkpoint struct {
	log     *slog.Logger
	path    string
	writing sync.Mutex
	failure atomic.Pointer[string]
}

func (c *checkpoint) load(now time.Time) *history.History {
	h, err := history.Load(c.path, now)
	if err == nil {
		return h
	}
	if !errors.Is(err, fs.ErrNotExist) {
		c.log.Warn("starting with no history", "error", err)
	}
	return history.New(now)
}

// saveInBackground does nothing while the previous write is still running.
func (c *checkpoint) saveInBackground(h *history.History, now time.Time) {
	if !c.writing.TryLock() {
		return
	}
	data := h.Checkpoint(now)
	go func() {
		defer c.writing.Unlock()
		c.write(data)
	}()
}

func (c *checkpoint) save(h *history.History, now time.Time) {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.write(h.Checkpoint(now))
}

// write does not fsync: the file's checksum detects a write that a power cut left incomplete.
func (c *checkpoint) write(data []byte) {
	if err := atomicfile.WriteUnsynced(c.path, data, 0o600); err == nil {
		c.failure.Store(nil)
	} else if c.failure.Swap(new(err.Error())) == nil {
		c.log.Warn("cannot save the history; a restart will begin its windows again", "error", err)
	}
}

func (c *checkpoint) condition() sample.Condition {
	if failure := c.failure.Load(); failure != nil {
		return sample.Condition{Type: slo.ConditionHistory, Reason: "WriteFailed", Message: *failure}
	}
	return sample.Condition{Type: slo.ConditionHistory, Available: true, Reason: "Saved"}
}
