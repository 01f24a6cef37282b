package collect

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"headroom.dev/headroom/koordlet/internal/collect/cold"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
)

// Options are what an operator can tune.
type Options struct {
	// DetailPeriod is the time between readings of what costs too much to read every second: containers, pods' memory,
	// disks, network and hardware counters.
	DetailPeriod time.Duration
	// CPIDescriptors is the most file descriptors used to measure cycles per instruction (CPI).
	CPIDescriptors int
	// ColdSource is the cold.Source that finds cold memory: pages that have gone untouched for ColdAge.
	ColdSource string
	ColdAge    time.Duration
	// ColdBudgetPercent is the percentage of one core that finding them may use.
	ColdBudgetPercent float64
	NvidiaSMI         string
	EBPF              bool
}

// DefaultOptions are the flags' defaults.
func DefaultOptions() Options {
	return Options{
		DetailPeriod:      10 * time.Second,
		CPIDescriptors:    2048,
		ColdSource:        string(cold.Auto),
		ColdAge:           5 * time.Minute,
		ColdBudgetPercent: 0.1,
		NvidiaSMI:         "nvidia-smi",
		EBPF:              true,
	}
}

// AddFlags sets the options to their defaults, and adds a flag for each.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	*o = DefaultOptions()
	flags.DurationVar(&o.DetailPeriod, "detail-period", o.DetailPeriod,
		"time between readings of containers, pods' memory, disks and network")
	flags.IntVar(&o.CPIDescriptors, "cpi-descriptors", o.CPIDescriptors,
		"most file descriptors for hardware counters, two per container and CPU; 0 turns CPI off")
	flags.StringVar(&o.ColdSource, "cold-memory-source", o.ColdSource,
		"how to find cold memory: auto, kidled, kstaled, idle-pages, damon or off")
	flags.DurationVar(&o.ColdAge, "cold-memory-age", o.ColdAge, "how long a page must go untouched to be cold")
	flags.Float64Var(&o.ColdBudgetPercent, "cold-memory-cpu-percent", o.ColdBudgetPercent,
		"percentage of one core that looking for cold memory may use")
	flags.StringVar(&o.NvidiaSMI, "nvidia-smi", o.NvidiaSMI, "program that reads the memory and use of NVIDIA GPUs")
	flags.BoolVar(&o.EBPF, "enable-ebpf", o.EBPF,
		"trace services' waits for a CPU with eBPF while batch runs; if false, they are estimated from PSI")
}

// Validate names each flag that is out of range.
func (o *Options) Validate() error {
	var errs []error
	require := func(ok bool, format string, value any) {
		if !ok {
			errs = append(errs, fmt.Errorf(format, value))
		}
	}
	sources := []cold.Source{cold.Auto, cold.Kidled, cold.Kstaled, cold.IdlePages, cold.DAMON, cold.Off}
	require(o.DetailPeriod >= sample.Period && o.DetailPeriod <= time.Minute,
		"--detail-period=%v: use 1s to 1m", o.DetailPeriod)
	require(o.CPIDescriptors >= 0, "--cpi-descriptors=%d: use 0 or more", o.CPIDescriptors)
	require(slices.Contains(sources, cold.Source(o.ColdSource)),
		"--cold-memory-source=%q: use auto, kidled, kstaled, idle-pages, damon or off", o.ColdSource)
	require(o.ColdAge >= 5*time.Second && o.ColdAge <= 24*time.Hour, "--cold-memory-age=%v: use 5s to 24h", o.ColdAge)
	require(o.ColdBudgetPercent >= 0.01 && o.ColdBudgetPercent <= 100,
		"--cold-memory-cpu-percent=%v: use 0.01 to 100", o.ColdBudgetPercent)
	return errors.Join(errs...)
}
