package cgroup

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"headroom.dev/headroom/internal/kernelfile"
)

// Delegate has a v2 cgroup, and those above it, pass controllers down to their children.
// Nothing takes them back: by then a sibling may depend on them.
func (m Mount) Delegate(p Path, controllers ...Controller) error {
	name := filepath.Join(m.Dir(CPU, p), "cgroup.subtree_control")
	enabled, err := os.ReadFile(name)
	if err != nil {
		return err
	}
	var missing []string
	for _, controller := range controllers {
		if !slices.Contains(strings.Fields(string(enabled)), string(controller)) {
			missing = append(missing, "+"+string(controller))
		}
	}
	if len(missing) == 0 {
		return nil
	}
	if p != Root {
		if err := m.Delegate(p.Parent(), controllers...); err != nil {
			return err
		}
	}
	return kernelfile.Write(name, strings.Join(missing, " "))
}
