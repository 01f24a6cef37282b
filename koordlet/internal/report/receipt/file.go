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

func (l ledger) encode() ([]byte, error) {
	f := &file{Workloads: make([]savedWorkload, 0, len(l))}
	for name, w := range l {
		f.Workloads = append(f.Workloads, savedWorkload{name, *w})
	}
	return statefile.Encode(fileVersion, f)
}

// load returns an empty ledger if there is no file, and beside an error.
func load(path string) (ledger, error) {
	var f file
	if _, err := statefile.Load(path, fileVersion, &f); err != nil {
		return ledger{}, err
	}
	l := ledger{}
	for _, saved := range f.Workloads {
		if len(saved.Pods) == 0 || slices.Contains(slices.Collect(maps.Values(saved.Pods)), nil) {
			return ledger{}, fmt.Errorf("%s: the pods of %s %s are missing", path, saved.Kind, saved.Name)
		}
		l[saved.WorkloadName] = &saved.workload
	}
	return l, nil
}
