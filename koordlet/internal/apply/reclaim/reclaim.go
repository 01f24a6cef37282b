// Package reclaim writes to memory.reclaim. Package writer does not, because such a write leaves no value to restore,
// and can be slow.
package reclaim

import (
	"context"
	"errors"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sys/unix"

	inspect "headroom.dev/headroom/apis/inspect/v1alpha1"
	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/apply/cgroupfile"
	"headroom.dev/headroom/koordlet/internal/policy"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

// Options configure a Reclaimer.
type Options struct {
	Mount  cgroup.Mount
	DryRun bool
	// Audit is called for each write, and must not block.
	Audit func(inspect.Record)
}

// Reclaimer reclaims memory in the background.
type Reclaimer struct {
	log     *slog.Logger
	options Options
	queue   chan []policy.Reclaim
	bytes   *prometheus.CounterVec
}

// New returns a Reclaimer, which does nothing until Run.
func New(log *slog.Logger, options Options) *Reclaimer {
	return &Reclaimer{
		log: log, options: options, queue: make(chan []policy.Reclaim, 1),
		bytes: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "koordlet_cold_reclaim_bytes_total",
			Help: "Bytes of cold memory written to memory.reclaim, by outcome: asked, failed or dry_run.",
		}, []string{"outcome"}),
	}
}

// Metrics counts the bytes.
func (r *Reclaimer) Metrics() prometheus.Collector { return r.bytes }

// Submit never blocks. It drops the reclaims if the kernel has not kept up with earlier ones.
func (r *Reclaimer) Submit(reclaims []policy.Reclaim) {
	select {
	case r.queue <- reclaims:
	default:
	}
}

// Run carries out what is submitted, until ctx ends.
func (r *Reclaimer) Run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case reclaims := <-r.queue:
			for _, reclaim := range reclaims {
				r.reclaim(reclaim)
			}
		}
	}
}

func (r *Reclaimer) reclaim(reclaim policy.Reclaim) {
	file := cgroupfile.File{Mount: r.options.Mount, Controller: cgroup.Memory, Name: "memory.reclaim"}
	outcome, bytes := "asked", setting.Number(reclaim.Bytes)
	if r.options.DryRun {
		outcome = "dry_run"
	} else if err := file.Write(reclaim.Cgroup, bytes); err != nil && !errors.Is(err, unix.EAGAIN) {
		outcome = "failed" // EAGAIN only says that the kernel reclaimed less than was asked
	}
	r.log.Debug("reclaim", "cgroup", reclaim.Cgroup, "bytes", reclaim.Bytes, "outcome", outcome)
	r.options.Audit(inspect.Record{
		Kind: inspect.KindReclaim, Outcome: outcome,
		Target: inspect.Target{Cgroup: string(reclaim.Cgroup), Control: file.Name},
		To:     bytes, Feature: "ColdReclaim", Reason: "has memory that has gone cold",
	})
	r.bytes.WithLabelValues(outcome).Add(float64(reclaim.Bytes))
}
