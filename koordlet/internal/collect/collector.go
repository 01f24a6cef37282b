// Package collect reads every source on its own schedule, and publishes one sample a second from their latest readings.
package collect

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/collect/cgroupstat"
	"headroom.dev/headroom/koordlet/internal/collect/cold"
	"headroom.dev/headroom/koordlet/internal/collect/device"
	"headroom.dev/headroom/koordlet/internal/collect/hoststat"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/perf"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
)

const (
	// readTimeout is how long a sample waits for the sources that are read every second.
	readTimeout = sample.Period / 2
	// minInterval keeps rates meaningful: /proc/stat counts in hundredths of a second.
	minInterval  = sample.Period / 4
	devicePeriod = 30 * time.Second
	// maxKeptOpen bounds the open files of each of the two cgroup readers: each costs a page of kernel memory.
	maxKeptOpen = 32768
)

// Node says where to read.
type Node struct {
	Mount                       cgroup.Mount
	ProcRoot, SysRoot, StateDir string
	// ReadOnly rules out a source that must be set up in the kernel.
	ReadOnly  bool
	Inventory func() *inventory.Snapshot
}

// Collector measures the node.
type Collector struct {
	log             *slog.Logger
	node            Node
	options         Options
	feed            *sample.Feed
	podCache        podCache
	detailRequested atomic.Bool
	sampleRequested chan struct{}
	logged          map[string]string // each capability's last reason

	host    source[hostReading]
	cpu     source[cpuReading]
	detail  source[detailReading]
	disks   source[diskReading]
	links   source[linkReading]
	traffic source[trafficReading]
	cpi     source[cpiReading]
	devices source[deviceReading]
	cold    atomic.Pointer[coldReading]
}

// New returns a Collector that publishes to feed. options must be valid.
func New(log *slog.Logger, node Node, options Options, feed *sample.Feed) *Collector {
	return newCollector(log, node, options, feed, time.Now, perf.Hardware())
}

func newCollector(
	log *slog.Logger, node Node, options Options, feed *sample.Feed, now func() time.Time, events perf.Events,
) *Collector {
	// Hooks and API calls must never run out of file descriptors, so the readers use at most three quarters of them.
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit)
	quarter := int(min(limit.Cur, 1<<30) / 4)
	cgroups := func() *cgroupstat.Reader { return cgroupstat.NewReader(node.Mount, min(quarter, maxKeptOpen), now) }
	host := func() *hoststat.Node { return hoststat.NewNode(node.ProcRoot, node.SysRoot, now) }

	c := &Collector{
		log: log, node: node, options: options, feed: feed, logged: map[string]string{},
		sampleRequested: make(chan struct{}, 1),
	}
	c.host.period, c.host.reader = sample.Period, hostReader{host()}
	c.cpu.period, c.cpu.reader = sample.Period, &cpuReader{cgroups: cgroups(), now: now, detailPeriod: options.DetailPeriod}
	c.detail.period = options.DetailPeriod
	c.detail.reader = &detailReader{sysRoot: node.SysRoot, cgroups: cgroups(), host: host()}
	c.disks.period, c.disks.reader = options.DetailPeriod, diskReader{hoststat.NewDisks(node.ProcRoot, node.SysRoot, now)}
	c.links.period, c.links.reader = options.DetailPeriod, linkReader{hoststat.NewLinks(node.SysRoot, now)}
	c.traffic.period = options.DetailPeriod
	c.traffic.reader = &trafficReader{mount: node.Mount, procRoot: node.ProcRoot, now: now}
	c.cpi.period = options.DetailPeriod
	c.cpi.reader = newCPIReader(node.Mount, events, min(options.CPIDescriptors, quarter), feed, now)
	c.devices.period = devicePeriod
	c.devices.reader = deviceReader{
		node.ProcRoot, device.NewScanner(node.ProcRoot, node.SysRoot, options.NvidiaSMI, "/dev/kmsg"),
	}
	return c
}

// RequestDetail has pods' memory and containers read for the next sample.
// It is for a policy that is about to choose between them, and may be called from any goroutine.
func (c *Collector) RequestDetail() { c.detailRequested.Store(true) }

// SampleNow has the next sample taken now, or as soon as the last is minInterval old. It may be called from any
// goroutine.
func (c *Collector) SampleNow() {
	select {
	case c.sampleRequested <- struct{}{}:
	default:
	}
}

// Run measures until ctx ends.
func (c *Collector) Run(ctx context.Context) {
	var scanner sync.WaitGroup
	defer scanner.Wait()
	scanner.Go(func() {
		watchCold(ctx, cold.Config{
			Source: cold.Source(c.options.ColdSource), Age: c.options.ColdAge, Budget: c.options.ColdBudgetPercent / 100,
			Mount: c.node.Mount, ProcRoot: c.node.ProcRoot, SysRoot: c.node.SysRoot,
			StateDir: c.node.StateDir, ReadOnly: c.node.ReadOnly,
		}, c.node.Inventory, c.cold.Store)
	})
	defer c.stop()
	ticker := time.NewTicker(sample.Period)
	defer ticker.Stop()
	for {
		last := time.Now()
		c.tick(last, readTimeout)
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-c.sampleRequested:
			time.Sleep(minInterval - time.Since(last))
			c.host.due, c.cpu.due = last, last
			ticker.Reset(sample.Period)
		}
	}
}

func (c *Collector) slowSources() []scheduled {
	return []scheduled{&c.detail, &c.disks, &c.links, &c.traffic, &c.cpi, &c.devices}
}

func (c *Collector) tick(now time.Time, readTimeout time.Duration) {
	snapshot := c.node.Inventory()
	timeout, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	var details <-chan struct{}
	if c.detailRequested.Swap(false) {
		c.detail.due = now
		details = c.detail.start(now, snapshot)
	}
	for _, done := range [...]<-chan struct{}{c.host.start(now, snapshot), c.cpu.start(now, snapshot), details} {
		if done != nil {
			select {
			case <-done:
			case <-timeout.Done():
			}
		}
	}
	latest := c.readings(now)
	s := assemble(now, snapshot, &latest, c.podCache.pods(snapshot, &latest))
	c.feed.Publish(s)
	c.logChanges(s.Conditions)

	for _, slow := range c.slowSources() {
		slow.start(now, snapshot)
	}
}

func (c *Collector) readings(now time.Time) (r readings) {
	var hostAt, cpuAt time.Time
	r.host, hostAt = c.host.get(now)
	r.cpu, cpuAt = c.cpu.get(now)
	r.sameTick = hostAt.Equal(cpuAt) && !hostAt.IsZero()
	r.detail, r.version.detail = c.detail.get(now)
	r.disks, _ = c.disks.get(now)
	r.links, _ = c.links.get(now)
	r.traffic, r.version.traffic = c.traffic.get(now)
	r.cpi, r.version.cpi = c.cpi.get(now)
	r.devices, r.version.devices = c.devices.get(now)
	if cold := c.cold.Load(); cold != nil && (cold.expires.IsZero() || now.Before(cold.expires)) {
		r.cold, r.version.cold = *cold, cold.expires
	}
	return r
}

// logChanges is the only logging here: what cannot be read says so once, not once per file and second.
func (c *Collector) logChanges(conditions []sample.Condition) {
	for _, condition := range conditions {
		previous, known := c.logged[condition.Type]
		if previous == condition.Reason || (!known && condition.Reason == reasonNoReading) {
			continue
		}
		c.logged[condition.Type] = condition.Reason
		if known || !condition.Available {
			c.log.Info("measuring", "what", condition.Type, "available", condition.Available,
				"reason", condition.Reason, "detail", condition.Message)
		}
	}
}

func (c *Collector) stop() {
	timeout, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	for _, s := range append(c.slowSources(), &c.host, &c.cpu) {
		s.stop(timeout.Done())
	}
}
