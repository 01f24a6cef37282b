package koordlet

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"path/filepath"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/sync/errgroup"

	"headroom.dev/headroom/hooks/nri"
	"headroom.dev/headroom/internal/daemon"
	"headroom.dev/headroom/internal/version"
	"headroom.dev/headroom/koordlet/internal/bands"
	"headroom.dev/headroom/koordlet/internal/collect"
	"headroom.dev/headroom/koordlet/internal/enforce"
	"headroom.dev/headroom/koordlet/internal/exporter"
	"headroom.dev/headroom/koordlet/internal/guard"
	"headroom.dev/headroom/koordlet/internal/hardware"
	"headroom.dev/headroom/koordlet/internal/inventory"
	"headroom.dev/headroom/koordlet/internal/kube"
	"headroom.dev/headroom/koordlet/internal/report"
	"headroom.dev/headroom/koordlet/internal/sample"
)

// run starts every part and returns when ctx ends. Nothing on the node waits for the API server.
func run(ctx context.Context, log *slog.Logger, o *options) error {
	keepSmall()
	k, err := openKernel(log, o)
	if err != nil {
		return err
	}
	defer k.lock.Close()
	if k.journalErr != nil {
		log.Error("the journal is unreadable; values set before now and no longer wanted will stay", "error", k.journalErr)
	}
	log.Info("starting", "version", version.String(), "cgroupVersion", int(k.mount.Version()), "dryRun", o.dryRun)

	node, err := inventory.New(log, inventory.Options{
		Mount: k.mount, SysRoot: o.sysRoot, ProcRoot: o.procRoot, KubeletRoot: o.kube.KubeletRoot,
		Checkpoint: filepath.Join(o.stateDir, "objects.json"), Interval: o.interval,
	})
	if err != nil {
		return err
	}
	samples := &sample.Feed{}
	collector := collect.New(log, collect.Node{
		Mount: k.mount, ProcRoot: o.procRoot, SysRoot: o.sysRoot, StateDir: o.stateDir, ReadOnly: o.dryRun, Inventory: node.Current,
	}, o.collect, samples)
	protection := guard.New(log, guard.Options{
		Mount: k.mount, ProcRoot: o.procRoot, Inventory: node.Current, Collector: collector,
		RuntimeSocket: o.runtimeSocket, PluginDir: o.pluginDir, DryRun: o.dryRun,
	})
	loop := enforce.New(log, enforce.Options{
		Inventory: node, Samples: samples, Writer: k.writer, Policies: policies(protection.Decide), Probe: k.probe, Interval: o.interval, DryRun: o.dryRun,
	})
	publisher := hardware.New(log, hardware.Options{Inventory: node.Current, Samples: samples, ProcRoot: o.procRoot, SysRoot: o.sysRoot})
	forecasts := bands.New(log, o.stateDir, node.Current)
	reporter := report.New(log, report.Options{
		Samples: samples, Inventory: node.Current, Checkpoint: filepath.Join(o.stateDir, "history"),
		Contributors: []report.Contributor{
			report.Capabilities(publisher.Capabilities),
			report.Capabilities(loop.Conditions),
			forecasts,
			protection,
		},
	})
	registry := prometheus.NewRegistry()
	registry.MustRegister(exporter.New(samples, node.Current), reporter.Metrics(), forecasts.Metrics())
	registry.MustRegister(protection.Metrics()...)
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), k.writer.Metrics())

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	start := func(part func(context.Context)) { group.Go(func() error { part(ctx); return nil }) }
	if err := o.hooks.serve(ctx, group, loop); err != nil {
		return err
	}
	if o.enableNRI {
		group.Go(func() error { return nri.Run(ctx, log, o.nri, loop) })
	}
	start(node.Run)
	start(loop.Run)
	start(collector.Run)
	start(protection.Run)
	start(reporter.Run)
	start(func(ctx context.Context) { forecasts.Run(ctx, samples) })
	start(func(ctx context.Context) { daemon.ServeHTTP(ctx, log, o.address, handler(registry, loop)) })
	start(func(ctx context.Context) { daemon.Supervise(ctx, log, loop.Alive) })

	group.Go(func() error {
		client, err := kube.Connect(ctx, log, o.kube)
		if err != nil {
			return nil // stopped before there were credentials
		}
		recorder := client.Recorder(ctx)
		loop.RecordTo(recorder)
		protection.Connect(client, recorder)
		group.Go(func() error { return publisher.Run(ctx, client) })
		return errors.Join(node.Watch(ctx, client), reporter.Connect(client))
	})
	return group.Wait()
}

func handler(registry *prometheus.Registry, loop *enforce.Loop) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4}))
	mux.Handle("GET /healthz", daemon.Health(loop.Alive))
	return mux
}
