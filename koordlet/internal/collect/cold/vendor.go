package cold

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
)

// maxAmountBits allows 1 PiB in one field, and keeps sums from overflowing.
const maxAmountBits = 50

// vendor reads the results of kidled or kstaled, the idle-page scanners of Alibaba's and Google's kernels. The operator
// turns that scanner on, and its CPU time is outside Config.MaxCPUShare.
type vendor struct {
	config       Config
	source       Source
	file         string
	hierarchical bool      // a cgroup's file includes those under it
	minScans     int       // how many scans a page must stay idle for to be cold
	scanned      time.Time // when the files were last read
	parse        func(text string, minScans int) (sample.Cold, error)
}

func openKidled(config Config) (Scanner, error) {
	hierarchical, _ := readNumber(config.SysRoot, "kernel/mm/kidled/use_hierarchy")
	v := &vendor{config: config, source: Kidled, hierarchical: hierarchical == 1, parse: parseKidled}
	return v, v.find("kernel/mm/kidled/scan_period_in_seconds")
}

func openKstaled(config Config) (Scanner, error) {
	v := &vendor{config: config, source: Kstaled, parse: parseKstaled}
	return v, v.find("kernel/mm/kstaled/scan_seconds")
}

func (v *vendor) find(periodFile string) error {
	period, err := readNumber(v.config.SysRoot, periodFile)
	if err != nil {
		return err
	}
	if period <= 0 {
		return fmt.Errorf("turned off; write a number of seconds to /sys/%s", periodFile)
	}
	v.minScans = int(math.Ceil(v.config.Age.Seconds() / float64(period)))
	for _, v.file = range []string{"memory.idle_page_stats", "memory.idle_stat"} {
		if _, err = os.Stat(filepath.Join(v.config.Mount.Dir(cgroup.Memory, cgroup.Root), v.file)); err == nil {
			break
		}
	}
	return err
}

func (v *vendor) Source() Source { return v.source }
func (v *vendor) Close() error   { return nil }

func (v *vendor) Scan(ctx context.Context) (Result, error) {
	if err := sleepUntil(ctx, v.scanned.Add(v.config.Age/2)); err != nil {
		return Result{}, err
	}
	v.scanned = time.Now()
	if _, err := v.read(v.config.Mount.Dir(cgroup.Memory, cgroup.Root)); err != nil {
		return Result{}, err
	}
	own := func(dir string) (sample.Cold, bool) {
		cold, err := v.read(dir)
		return cold, err == nil
	}
	result := Result{Stride: 1, Cgroup: func(path cgroup.Path) *sample.Cold {
		dir := v.config.Mount.Dir(cgroup.Memory, path)
		if !v.hierarchical {
			return sumTree(dir, own)
		}
		if cold, ok := own(dir); ok {
			return &cold
		}
		return nil
	}}
	if node := result.Cgroup(cgroup.Root); node != nil {
		result.Node = *node
	}
	return result, nil
}

func (v *vendor) read(dir string) (sample.Cold, error) {
	name := filepath.Join(dir, v.file)
	text, err := os.ReadFile(name)
	if err != nil {
		return sample.Cold{}, err
	}
	cold, err := v.parse(string(text), v.minScans)
	if err != nil {
		return sample.Cold{}, fmt.Errorf("%s: %w", name, err)
	}
	return cold, nil
}

// firstAtLeast returns the index of the first of the ascending ages, in scans, that is at least minScans, or else the
// last.
func firstAtLeast(ages []int, minScans int) int {
	i, _ := slices.BinarySearch(ages, minScans)
	return min(i, len(ages)-1)
}

// parseKidled reads rows of bytes by age in scans. A row's four letters are clean or dirty, swap-backed or file,
// evictable or unevictable, and inactive or active:
//
//	# buckets: 1,2,5,15,30,60,120,240
//	  cfei  0 0 0 0 0 4096 0 0
func parseKidled(text string, minScans int) (sample.Cold, error) {
	var cold sample.Cold
	var ages []int
	rows := 0
	for line := range strings.Lines(text) {
		if list, ok := strings.CutPrefix(line, "# buckets:"); ok {
			for age := range strings.SplitSeq(strings.TrimSpace(list), ",") {
				n, err := strconv.Atoi(age)
				if err != nil {
					return sample.Cold{}, fmt.Errorf("buckets: %w", err)
				}
				ages = append(ages, n)
			}
		}
		fields := strings.Fields(line)
		if len(ages) == 0 || len(fields) <= len(ages) || len(fields[0]) != 4 || fields[0][2] != 'e' {
			continue
		}
		rows++
		for _, field := range fields[1+firstAtLeast(ages, minScans):] {
			amount, err := strconv.ParseUint(field, 10, maxAmountBits)
			if err != nil {
				return sample.Cold{}, fmt.Errorf("row %s: %w", fields[0], err)
			}
			if fields[0][1] == 'f' {
				cold.File += int64(amount)
			} else {
				cold.Anon += int64(amount)
			}
		}
	}
	if rows == 0 {
		return sample.Cold{}, errors.New("not in kidled's format")
	}
	return cold, nil
}

// parseKstaled reads lines such as "idle_30_clean 4096", each of which includes all older pages.
func parseKstaled(text string, minScans int) (sample.Cold, error) {
	ages := []int{1, 2, 5, 15, 30, 60, 120, 240} // in scans; fixed in the kernel
	prefix := "idle_"
	if age := ages[firstAtLeast(ages, minScans)]; age > 1 {
		prefix = fmt.Sprintf("idle_%d_", age)
	}
	var cold sample.Cold
	found := 0
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		amount, err := strconv.ParseUint(value, 10, maxAmountBits)
		switch {
		case err != nil:
			continue
		case key == prefix+"clean", key == prefix+"dirty_file":
			cold.File += int64(amount)
		case key == prefix+"dirty_swap":
			cold.Anon += int64(amount)
		default:
			continue
		}
		found++
	}
	if found != 3 { // clean, dirty_file and dirty_swap
		return sample.Cold{}, errors.New("not in kstaled's format")
	}
	return cold, nil
}
