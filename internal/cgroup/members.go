package cgroup

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Processes lists the processes in a cgroup and in those under it.
func (m Mount) Processes(p Path) ([]int, error) { return m.members(p, "cgroup.procs") }

// Threads lists their threads.
func (m Mount) Threads(p Path) ([]int, error) {
	if m.version == V2 {
		return m.members(p, "cgroup.threads")
	}
	return m.members(p, "tasks")
}

func (m Mount) members(p Path, file string) (ids []int, err error) {
	text, err := os.ReadFile(filepath.Join(m.Dir(CPU, p), file))
	if err != nil {
		return nil, err
	}
	for field := range strings.FieldsSeq(string(text)) {
		// One outside our PID namespace shows as 0, which system calls would take for ourselves.
		if id, err := strconv.Atoi(field); err == nil && id > 0 {
			ids = append(ids, id)
		}
	}
	for _, child := range m.Children(p) {
		more, _ := m.members(child, file)
		ids = append(ids, more...)
	}
	return ids, nil
}
