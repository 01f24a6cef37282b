package bands

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/internal/atomicfile"
	"headroom.dev/headroom/internal/forecast"
)

const (
	checkpointName = "forecast.bin"
	// maxCheckpoint, in bytes, has room for 4,000 pods.
	maxCheckpoint = 64 << 20
)

// restore loads the checkpoint. It never fails: a pod without a history is forecast to use all that it requests, which
// is safe.
func (t *Tracker) restore() {
	histories, err := readCheckpoint(t.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		// Kept, since a newer release may be able to read it.
		aside := t.path + ".unreadable"
		t.log.Warn("starting with no usage history", "file", t.path,
			"error", errors.Join(err, os.Rename(t.path, aside)), "keptAs", aside)
	}
	for uid, history := range histories {
		t.pods[types.UID(uid)] = &podHistory{history: history}
	}
}

func readCheckpoint(path string) (map[string]*forecast.Usage, error) {
	if info, err := os.Stat(path); err == nil && info.Size() > maxCheckpoint {
		return nil, fmt.Errorf("larger than %d MiB", maxCheckpoint>>20)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return forecast.UnmarshalCheckpoint(data)
}

func (t *Tracker) save() {
	t.mu.Lock()
	histories := make(map[string]*forecast.Usage, len(t.pods))
	for uid, tracked := range t.pods {
		histories[string(uid)] = tracked.history
	}
	data := forecast.MarshalCheckpoint(histories)
	t.mu.Unlock()
	if err := atomicfile.Write(t.path, data, 0o600); err != nil {
		t.log.Warn("cannot save the usage history; a restart would lose what is new", "error", err)
	}
}
