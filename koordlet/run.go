package koordlet

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"golang.org/x/sync/errgroup"

	protocol "headroom.dev/headroom/apis/runtime/v1alpha1"
	"headroom.dev/headroom/hooks/nri"
	"headroom.dev/headroom/internal/access"
	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/internal/daemon"
	"headroom.dev/headroom/internal/version"
	"headroom.dev/headroom/koordlet/internal/apply"
	"headroom.dev/headroom/koordlet/internal/apply/guard"
	"headroom.dev/headroom/koordlet/internal/collect"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/kube"
	"headroom.dev/headroom/koordlet/internal/report"
	"headroom.dev/headroom/koordlet/internal/report/bands"
	"headroom.dev/headroom/koordlet/internal/report/exporter"
	"headroom.dev/headroom/koordlet/internal/report/hardware"
	"headroom.dev/headroom/koordlet/internal/report/inspector"
)

// run starts every part and returns when ctx ends. Nothing on the node waits for the API server.
func run(ctx context.Context, log *slog.Logger, o *options) error {
	keepSmall()
	k, err := openKernel(log, o)
	if err != nil {
		return err
	}
	defer k.close()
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
	k.trail.Inventory = node.Current
	samples := &sample.Feed{}
	collector := collect.New(log, collect.Node{
		Mount: k.mount, ProcRoot: o.procRoot, SysRoot: o.sysRoot, StateDir: o.stateDir, ReadOnly: o.dryRun, Inventory: node.Current,
	}, o.collect, samples)
	protection := guard.New(log, guard.Options{
		Mount: k.mount, ProcRoot: o.procRoot, Inventory: node.Current, Collector: collector,
		KubeletRoot: o.kube.KubeletRoot, RuntimeSocket: o.runtimeSocket, PluginDir: o.pluginDir, DryRun: o.dryRun, Audit: k.trail.Record,
	})
	loop := apply.New(log, apply.Options{
		Mount: k.mount, Inventory: node, Samples: samples, Writer: k.writer, Policies: policies(protection.Decide), Probe: k.probe, Interval: o.interval, DryRun: o.dryRun,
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
	answers := &inspector.Inspector{Trail: k.trail, Loop: loop, DryRun: o.dryRun}
	measured, registry, ofPods := exporter.New(samples, node.Current), prometheus.NewRegistry(), prometheus.NewRegistry()
	ofPods.MustRegister(measured.Pods())
	registry.MustRegister(measured, reporter.Metrics(), forecasts.Metrics(), k.trail.Metrics())
	registry.MustRegister(protection.Metrics()...)
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), k.writer.Metrics())
	public, private := pages(registry, loop.Alive), pages(prometheus.Gatherers{registry, ofPods}, loop.Alive)

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	start := func(part func(context.Context)) { group.Go(func() error { part(ctx); return nil }) }
	if k.mount.Version() == cgroup.V2 {
		// It has nothing to do there, and would only delay each start.
		o.hooks.disabledStages = append(o.hooks.disabledStages, string(protocol.PreStartContainer))
	}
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
	start(k.trail.Run)
	start(func(ctx context.Context) { forecasts.Run(ctx, samples) })
	start(func(ctx context.Context) { daemon.ServeHTTP(ctx, log, o.address, public) })
	start(func(ctx context.Context) { serveRoot(ctx, log, o.inspectSocket, private, answers) })
	start(func(ctx context.Context) { daemon.NotifySystemd(ctx, log, loop.Alive) })

	group.Go(func() error {
		client, err := kube.Connect(ctx, log, o.kube)
		if err != nil {
			return nil // stopped before there were credentials
		}
		recorder := client.Recorder(ctx)
		loop.RecordTo(recorder)
		protection.Connect(client, recorder)
		group.Go(func() error { return publisher.Run(ctx, client) })
		group.Go(func() error { return answers.AnswerInquiries(ctx, log, client) })
		group.Go(func() error {
			api, err := client.Reviews()
			if err != nil {
				return err
			}
			return access.Serve(ctx, log, o.secure, api, private)
		})
		return errors.Join(node.Watch(ctx, client), reporter.Connect(client))
	})
	return group.Wait()
}
