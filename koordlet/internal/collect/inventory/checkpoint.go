package inventory

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"headroom.dev/headroom/internal/atomicfile"
	"headroom.dev/headroom/internal/cgroup"
)

const (
	checkpointVersion = 1
	// checkpointInterval is the least time between two writes.
	checkpointInterval = 2 * time.Second
)

type checkpoint struct {
	Version int     `json:"version"`
	Objects objects `json:"objects"`
}

// loadCheckpoint returns nil if there is none.
func loadCheckpoint(path string) (*objects, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var saved checkpoint
	if err := json.Unmarshal(data, &saved); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if saved.Version != checkpointVersion || slices.Contains(saved.Objects.Pods, nil) {
		return nil, fmt.Errorf("%s is not a checkpoint of version %d", path, checkpointVersion)
	}
	return &saved.Objects, nil
}

// coverAll reports whether every pod with a cgroup is among the objects. If not, they are older
// than the node, as after a full disk, and what they lack must not be taken as removed.
func (o *objects) coverAll(mount cgroup.Mount) bool {
	unknown := mount.Pods(mount.FindLayout())
	for _, pod := range o.Pods {
		delete(unknown, kubeletUID(pod))
	}
	return len(unknown) == 0
}

// keepCheckpoint saves the objects whenever they change, and once more when ctx ends.
func (inv *Inventory) keepCheckpoint(ctx context.Context) {
	var saved objects
	seen := inv.Current()
	for failing, last := false, false; !last; {
		select {
		case <-ctx.Done():
			last = true
		case <-seen.Superseded():
		}
		inv.mu.Lock()
		known, complete := inv.known, inv.complete
		seen = inv.Current()
		inv.mu.Unlock()
		if !complete || (known.Node == saved.Node && known.SLO == saved.SLO && slices.Equal(known.Pods, saved.Pods)) {
			continue
		}
		data, err := json.Marshal(checkpoint{Version: checkpointVersion, Objects: known})
		if err == nil {
			err = atomicfile.Write(inv.options.Checkpoint, data, 0o600)
		}
		if err == nil {
			saved = known
		} else if !failing {
			inv.log.Warn("cannot save the pod checkpoint; a restart will need the API server", "error", err)
		}
		failing = err != nil
		select {
		case <-ctx.Done():
		case <-time.After(checkpointInterval):
		}
	}
}
