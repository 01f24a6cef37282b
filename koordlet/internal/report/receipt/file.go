package receipt

import (
	"fmt"
	"maps"
	"slices"

	inspect "headroom.dev/headroom/apis/inspect/v1alpha1"
	"headroom.dev/headroom/internal/statefile"
)

const fileVersion = 1

type file struct {
	statefile.Header
	Workloads []savedWorkload `json:"workloads"`
}

type savedWorkload struct {
	inspect.WorkloadName
	workload
}

func (hs history) encode() ([]byte, error) {
	f := &file{Workloads: make([]savedWorkload, 0, len(hs))}
	for name, w := range hs {
		f.Workloads = append(f.Workloads, savedWorkload{name, *w})
	}
	return statefile.Encode(fileVersion, f)
}

// load returns an empty history if there is no file, and beside an error.
func load(path string) (history, error) {
	var f file
	if _, err := statefile.Load(path, fileVersion, &f); err != nil {
		return history{}, err
	}
	h := history{}
	for _, saved := range f.Workloads {
		if len(saved.Pods) == 0 || slices.Contains(slices.Collect(maps.Values(saved.Pods)), nil) {
			return history{}, fmt.Errorf("%s: the pods of %s %s are missing", path, saved.Kind, saved.Name)
		}
		h[saved.WorkloadName] = &saved.workload
	}
	return h, nil
}
