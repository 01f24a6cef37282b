package cold

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"time"
)

const (
	// DAMON checks each region of memory for access once per sample, and adds the samples up once per aggregation. A
	// region is cold after aggregationsPerAge aggregations without an access, which take Config.Age.
	aggregationsPerAge    = 10
	samplesPerAggregation = 6
	// assumedRegionCost is the CPU time that the kdamond (DAMON's kernel thread) spends on a region in one sample.
	assumedRegionCost = 2 * time.Microsecond
	// Each region becomes a directory in sysfs to read back.
	minRegions, maxRegions = 100, 2000
)

// damon has a kdamond find cold regions of physical memory, and looks up whose pages are in them. That costs the same
// for any number of cgroups, where a scheme with a memcg filter for each would walk the regions once per cgroup.
// See https://docs.kernel.org/admin-guide/mm/damon/usage.html.
type damon struct {
	config   Config
	kdamond  *kdamond
	frames   *frames
	wordCost time.Duration // CPU time to look up one word (64 page frames)
	scanned  time.Time     // when the last scan began
}

func openDAMON(config Config) (Scanner, error) {
	ranges, err := memoryRanges(config.ProcRoot)
	if err != nil {
		return nil, err
	}
	k, err := createKdamond(config)
	if err != nil {
		return nil, err
	}
	d := &damon{config: config, kdamond: k, wordCost: assumedWordCost, scanned: time.Now()}
	if err = d.start(ranges); err == nil {
		d.frames, err = openFrames(config.ProcRoot)
	}
	if err != nil {
		return nil, errors.Join(err, k.release())
	}
	return d, nil
}

// start gives the kdamond half of the CPU budget. The other half is for looking up whose pages are cold.
func (d *damon) start(ranges []frameRange) error {
	sample := d.config.Age / (aggregationsPerAge * samplesPerAggregation)
	regions := min(max(int(d.config.MaxCPUShare/2*float64(sample/assumedRegionCost)), minRegions), maxRegions)
	const monitor, scheme = "contexts/0/", "contexts/0/schemes/0/"
	k := d.kdamond
	k.set("contexts/nr_contexts", "1")
	k.set(monitor+"operations", "paddr")
	k.setNumber(monitor+"monitoring_attrs/intervals/sample_us", sample.Microseconds())
	k.setNumber(monitor+"monitoring_attrs/intervals/aggr_us", sample.Microseconds()*samplesPerAggregation)
	// A high minimum keeps regions small, so that hot pages are not lost in one that is mostly free memory.
	k.setNumber(monitor+"monitoring_attrs/nr_regions/min", int64(regions/2))
	k.setNumber(monitor+"monitoring_attrs/nr_regions/max", int64(regions))
	k.set(monitor+"targets/nr_targets", "1")
	k.setNumber(monitor+"targets/0/regions/nr_regions", int64(len(ranges)))
	for i, s := range ranges {
		k.setNumber(fmt.Sprintf("%stargets/0/regions/%d/start", monitor, i), s.first*int64(os.Getpagesize()))
		k.setNumber(fmt.Sprintf("%stargets/0/regions/%d/end", monitor, i), s.end*int64(os.Getpagesize()))
	}
	k.set(monitor+"schemes/nr_schemes", "1")
	k.set(scheme+"action", "stat")
	k.setNumber(scheme+"access_pattern/sz/max", math.MaxInt64)
	k.setNumber(scheme+"access_pattern/age/min", aggregationsPerAge)
	k.setNumber(scheme+"access_pattern/age/max", math.MaxUint32)
	if k.err != nil {
		return fmt.Errorf("it needs CONFIG_DAMON_PADDR: %v", k.err) //nolint:errorlint // a missing file here is not a missing DAMON
	}
	if _, err := os.Stat(k.path(scheme + "tried_regions")); err != nil {
		return errors.New("it needs Linux 6.2 or later")
	}
	k.set("state", "on")
	return k.err
}

func (d *damon) Source() Source { return DAMON }
func (d *damon) Close() error   { return errors.Join(d.kdamond.release(), d.frames.close()) }

func (d *damon) Scan(ctx context.Context) (Result, error) {
	if err := sleepUntil(ctx, d.scanned.Add(d.config.Age+d.config.Age/aggregationsPerAge)); err != nil {
		return Result{}, err
	}
	d.scanned = time.Now()
	regions, err := d.coldRegions()
	if err != nil {
		return Result{}, err
	}
	words := countWords(regions)
	chosen := newSelection(strideFor(time.Duration(words)*d.wordCost, d.config.MaxCPUShare/2, d.config.Age))
	found := coldByInode{}
	cost, err := sweep(ctx, regions, d.config.MaxCPUShare/2, new([chunksPerSweep]time.Time), func(s frameRange, first, end int64) error {
		return chosen.each(first, end, func(word int64) error {
			return d.frames.count(found, word, s.bits(word), chosen.stride)
		})
	})
	if err != nil {
		return Result{}, err
	}
	if words > 0 {
		d.wordCost = cost * time.Duration(chosen.stride) / time.Duration(words)
	}
	return found.result(d.config.Mount, chosen.stride), nil
}

// coldRegions waits for the next aggregation, and returns the regions that the scheme matched in it.
func (d *damon) coldRegions() ([]frameRange, error) {
	if err := d.kdamond.command("update_schemes_tried_regions"); err != nil {
		return nil, err
	}
	dir := d.kdamond.path("contexts/0/schemes/0/tried_regions")
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var regions []frameRange
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		start, startErr := readNumber(filepath.Join(dir, entry.Name(), "start"))
		end, endErr := readNumber(filepath.Join(dir, entry.Name(), "end"))
		if err := errors.Join(startErr, endErr); err != nil {
			return nil, err
		}
		regions = append(regions, frameRange{start / int64(os.Getpagesize()), end / int64(os.Getpagesize())})
	}
	return regions, nil
}

// bits is a mask of the frames in a word (64 page frames) that lie in the frameRange.
func (s frameRange) bits(word int64) uint64 {
	below := func(frame int64) uint64 { return 1<<min(max(frame-word*wordFrames, 0), wordFrames) - 1 }
	return below(s.end) &^ below(s.first)
}
