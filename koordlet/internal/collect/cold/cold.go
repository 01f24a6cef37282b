// Package cold finds memory that has gone untouched, by cgroup, from the best source that the kernel has: kidled or
// kstaled (scanners in Alibaba's and Google's kernels), then idle-page tracking, then DAMON (the data access monitor).
package cold

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
)

// Source names a way to find cold memory.
type Source string

// The sources, best first. Auto picks the best that the kernel has, and Off picks none.
const (
	Kidled    Source = "kidled"
	Kstaled   Source = "kstaled"
	IdlePages Source = "idle-pages"
	DAMON     Source = "damon"
	Auto      Source = "auto"
	Off       Source = "off"
)

// Config says where to look, and how much CPU that may take.
type Config struct {
	Source            Source
	Mount             cgroup.Mount
	ProcRoot, SysRoot string
	// StateDir is where a running kdamond (the kernel thread of DAMON) is recorded as ours.
	StateDir string
	// Age is how long a page must go untouched.
	Age time.Duration
	// MaxCPUShare is the share of one core that scanning may use.
	MaxCPUShare float64
	// ReadOnly forbids DAMON, the one source that has to be set up by writing to sysfs.
	ReadOnly bool
}

// Scanner is one source. It is not safe for concurrent use.
type Scanner interface {
	Source() Source
	// Scan waits for the next result, which takes about Config.Age.
	Scan(ctx context.Context) (Result, error)
	Close() error
}

// Result is what one scan found.
type Result struct {
	Node sample.Cold
	// Stride is n when one page in n was examined, to stay within Config.MaxCPUShare. The amounts are scaled up to match.
	Stride int
	// Cgroup returns the cold memory of a cgroup and those under it, or nil if it has gone.
	Cgroup func(cgroup.Path) *sample.Cold
}

// Open returns the chosen source, or for Auto the best one. Its error says why each could not be used.
func Open(config Config) (Scanner, error) {
	var reasons []string
	for _, candidate := range []struct {
		source Source
		open   func(Config) (Scanner, error)
	}{{Kidled, openKidled}, {Kstaled, openKstaled}, {IdlePages, openIdlePages}, {DAMON, openDAMON}} {
		if config.Source != Auto && config.Source != candidate.source {
			continue
		}
		scanner, err := candidate.open(config)
		if err == nil {
			return scanner, nil
		}
		if errors.Is(err, fs.ErrNotExist) {
			err = errors.New("not in this kernel")
		}
		reasons = append(reasons, fmt.Sprintf("%s: %v", candidate.source, err))
	}
	return nil, errors.New(strings.Join(reasons, "; "))
}

func add(total *sample.Cold, part sample.Cold) {
	total.Anon += part.Anon
	total.File += part.File
}

// sumTree calls own, which returns the cold memory of one cgroup without its children, on a directory and all those
// under it, and returns the sum. It is nil if own fails for the top one.
func sumTree(dir string, own func(dir string) (sample.Cold, bool)) *sample.Cold {
	total, ok := own(dir)
	if !ok {
		return nil
	}
	if isLeaf(dir) {
		return &total
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		if child := sumTree(filepath.Join(dir, entry.Name()), own); child != nil {
			add(&total, *child)
		}
	}
	return &total
}

func readNumber(elements ...string) (int64, error) {
	text, err := os.ReadFile(filepath.Join(elements...))
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(strings.TrimSpace(string(text)), 0, 64)
}

func sleepUntil(ctx context.Context, deadline time.Time) error {
	select {
	case <-time.After(time.Until(deadline)):
	case <-ctx.Done():
	}
	return ctx.Err()
}
