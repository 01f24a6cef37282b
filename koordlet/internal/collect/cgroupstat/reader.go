// Package cgroupstat reads the usage of cgroups, on v1 and v2 alike.
//
// It reads the files itself because containerd/cgroups opens, parses and allocates for every statistic on every call:
// see BenchmarkRead. Every method returns nil for what it cannot read, a cgroup that has vanished included.
package cgroupstat

import (
	"os"
	"path/filepath"
	"time"

	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/collect/statfile"
)

// maxRetryDelay is the longest that a missing file is assumed to stay missing.
const maxRetryDelay = time.Minute

// Reader remembers open files and previous totals for the cgroups it is asked about. It is not safe for concurrent use.
type Reader struct {
	mount           cgroup.Mount
	versionFormat   versionFormat
	unifiedPressure bool // PSI files are read from the cgroup v2 hierarchy, even if the controllers are on v1
	files           *statfile.Reader
	now             func() time.Time
	groups          map[cgroup.Path]*Group
}

// NewReader returns a Reader that keeps at most keepOpen files open.
func NewReader(mount cgroup.Mount, keepOpen int, now func() time.Time) *Reader {
	_, hasUnified := mount.UnifiedDir(cgroup.Root)
	_, vendorPressureErr := os.Stat(filepath.Join(mount.Dir(cgroup.CPUAcct, cgroup.Root), "cpu.pressure"))
	return &Reader{
		mount:           mount,
		versionFormat:   formatOf(mount.Version()),
		unifiedPressure: hasUnified && vendorPressureErr != nil,
		files:           statfile.NewReader(keepOpen),
		now:             now,
		groups:          map[cgroup.Path]*Group{},
	}
}

// Group is one cgroup.
type Group struct {
	reader         *Reader
	path           cgroup.Path
	usedSinceSweep bool
	firstSeen      time.Time
	files          [fileCount]statfile.File
	retryAt        [fileCount]time.Duration // when to look for a missing file again, counted from firstSeen

	cpu, throttling, disk statfile.Counters
	pressure              [3]statfile.Counters // CPU, memory and I/O
	stalls                [3]*sample.Stall     // the last value read of each of those three

	// memory is the last reading, and charged the cgroup's total at that time.
	memory  *sample.Memory
	charged int64
}

// Group returns a cgroup, and keeps it through the next Sweep.
func (r *Reader) Group(path cgroup.Path) *Group {
	g := r.groups[path]
	if g == nil {
		g = &Group{reader: r, path: path, firstSeen: r.now()}
		r.groups[path] = g
	}
	g.usedSinceSweep = true
	return g
}

// Sweep forgets the cgroups that nobody has asked for since the last Sweep.
func (r *Reader) Sweep() {
	for path, g := range r.groups {
		if !g.usedSinceSweep {
			for id := range g.files {
				r.files.Close(&g.files[id])
			}
			delete(r.groups, path)
		}
		g.usedSinceSweep = false
	}
}

// Close closes every file.
func (r *Reader) Close() {
	r.Sweep() // marks every cgroup unused
	r.Sweep()
}

// read returns a file's content, and whether it could be read. A new cgroup's missing files may be about to appear, and
// an old one's will not, so a retry waits for a quarter of the cgroup's age.
func (g *Group) read(id fileID) ([]byte, bool) {
	if g.retryAt[id] != 0 && g.reader.now().Sub(g.firstSeen) < g.retryAt[id] {
		return nil, false
	}
	data, err := g.reader.files.Read(&g.files[id], func() string { return g.reader.locate(g.path, id) })
	g.retryAt[id] = 0
	if err != nil {
		age := g.reader.now().Sub(g.firstSeen)
		g.retryAt[id] = age + min(age/4, maxRetryDelay)
	}
	return data, err == nil
}

func (r *Reader) locate(path cgroup.Path, id fileID) string {
	file := r.versionFormat.files[id]
	if id >= cpuPressure && r.unifiedPressure {
		dir, _ := r.mount.UnifiedDir(path)
		return filepath.Join(dir, file.name)
	}
	return filepath.Join(r.mount.Dir(file.controller, path), file.name)
}

func (r *Reader) v1() bool { return r.mount.Version() == cgroup.V1 }
