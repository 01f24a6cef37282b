package inventory

import (
	"context"
	"fmt"
	"slices"
	"time"

	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/internal/statefile"
)

const (
	checkpointVersion = 1
	// checkpointInterval is the least time between two writes, and grows by intervalPerPod since each write has them all.
	checkpointInterval = 2 * time.Second
	intervalPerPod     = 100 * time.Millisecond
)

type checkpoint struct {
	statefile.Header
	Objects Objects `json:"objects"`
}

// loadCheckpoint returns nil if there is none.
func loadCheckpoint(path string) (*Objects, error) {
	var saved checkpoint
	if found, err := statefile.Load(path, checkpointVersion, &saved); !found {
		return nil, err
	}
	if slices.Contains(saved.Objects.Pods, nil) {
		return nil, fmt.Errorf("%s is damaged: it lists a null pod", path)
	}
	return &saved.Objects, nil
}

// includesAllRunningPods reports whether every pod with a cgroup is among the objects. If not, the checkpoint is out of
// date, as after a full disk, and a pod that it lacks must not be taken as removed.
func (o *Objects) includesAllRunningPods(mount cgroup.Mount) bool {
	unknown := ListCgroups(mount).pods
	for _, pod := range o.Pods {
		delete(unknown, cgroupPodUID(pod))
	}
	return len(unknown) == 0
}

// runCheckpointer saves the objects whenever they change, and once more when ctx ends.
func (inv *Inventory) runCheckpointer(ctx context.Context) {
	var saved Objects
	seen := inv.Current()
	for failing, last := false, false; !last; {
		select {
		case <-ctx.Done():
			last = true
		case <-seen.Superseded():
		}
		inv.mu.Lock()
		known, synced := inv.known, inv.synced
		seen = inv.Current()
		inv.mu.Unlock()
		if !synced || (known.Node == saved.Node && known.SLO == saved.SLO && slices.Equal(known.Pods, saved.Pods)) {
			continue
		}
		err := statefile.Save(inv.options.Checkpoint, checkpointVersion, &checkpoint{Objects: known})
		if err == nil {
			saved = known
		} else if !failing {
			inv.log.Warn("cannot save the pod checkpoint; a restart will need the API server", "error", err)
		}
		failing = err != nil
		select {
		case <-ctx.Done():
		case <-time.After(checkpointInterval + intervalPerPod*time.Duration(len(known.Pods))):
		}
	}
}
