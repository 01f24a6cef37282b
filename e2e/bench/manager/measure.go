package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	analysis "headroom.dev/headroom/apis/analysis/v1alpha1"
	"headroom.dev/headroom/internal/testenv"
	"headroom.dev/headroom/internal/testenv/controlplane"
	"headroom.dev/headroom/internal/testenv/footprint"
)

type result struct {
	// reports, writes and cores are rates over the window. peakMiB is over the manager's whole life.
	reports, writes, cores, peakMiB float64
	recommendations                 int
	ready                           time.Duration
}

func measure(ctx context.Context, o options) (r result, err error) {
	env, err := controlplane.Start(ctx, controlplane.Options{})
	if err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, env.Stop()) }()
	c, err := newCluster(ctx, o, env.Config)
	if err != nil {
		return r, err
	}
	config := env.Config
	if c.replay != nil {
		defer c.replay.server.Close()
		config = c.replay.config
	}
	kubeconfig := filepath.Join(env.Dir, "manager.kubeconfig")
	if err := controlplane.WriteKubeconfig(kubeconfig, config); err != nil {
		return r, err
	}
	started := time.Now()
	m, err := startManager(o.program, kubeconfig)
	if err != nil {
		return r, err
	}
	defer func() {
		_ = m.command.Process.Kill()
		_ = m.command.Wait()
		if err != nil {
			err = fmt.Errorf("%w\n%s", err, testenv.Tail(m.log, 10))
		}
	}()

	if err := testenv.Await(ctx, "the manager to be ready", func() error { _, err := m.get(ctx, "/readyz"); return err }); err != nil {
		return r, err
	}
	r.ready = time.Since(started)
	if err := m.awaitWrites(ctx, 2*o.nodes); err != nil {
		return r, err
	}

	before, err := m.read(ctx)
	if err != nil {
		return r, err
	}
	profiled := make(chan error, 1)
	go func() { profiled <- m.profile(ctx, o) }()
	ticks, err := c.play(ctx)
	if err := errors.Join(err, <-profiled); err != nil {
		return r, err
	}
	// A manager that saved CPU by falling behind must pay for catching up.
	if err := m.awaitWrites(ctx, int(before.writes)+2*(ticks/5-1)); err != nil {
		return r, err
	}
	after, err := m.read(ctx)
	recommendations := &metav1.PartialObjectMetadataList{}
	recommendations.SetGroupVersionKind(analysis.GroupVersion.WithKind("RecommendationList"))
	err = errors.Join(err, c.api.List(ctx, recommendations))
	r.recommendations = len(recommendations.Items)
	window := o.window.Seconds()
	r.reports, r.writes, r.cores, r.peakMiB = float64(ticks)/window, (after.writes-before.writes)/window, (after.cpu-before.cpu)/window, after.peakMiB
	return r, err
}

type manager struct {
	command      *exec.Cmd
	address, log string
}

func startManager(program, kubeconfig string) (*manager, error) {
	metrics, metricsErr := testenv.FreeAddress()
	webhooks, webhooksErr := testenv.FreeAddress()
	log, logErr := os.Create(filepath.Join(filepath.Dir(kubeconfig), "manager.log"))
	if err := errors.Join(metricsErr, webhooksErr, logErr); err != nil {
		return nil, err
	}
	defer log.Close()
	command := exec.Command(program, "--kubeconfig="+kubeconfig, "--enable-pprof", "--addr="+metrics.String(), "--webhook-addr="+webhooks.String())
	command.Stderr, command.SysProcAttr = log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return &manager{command, metrics.String(), log.Name()}, command.Start()
}

func (m *manager) get(ctx context.Context, path string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+m.address+path, nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", path, body)
	}
	return string(body), err
}

func (m *manager) profile(ctx context.Context, o options) error {
	if o.profiles == "" {
		return nil
	}
	cpu, cpuErr := m.get(ctx, fmt.Sprintf("/debug/pprof/profile?seconds=%.0f", o.window.Seconds()))
	heap, heapErr := m.get(ctx, "/debug/pprof/heap")
	return errors.Join(cpuErr, heapErr,
		os.WriteFile(filepath.Join(o.profiles, "cpu.pprof"), []byte(cpu), 0o644),
		os.WriteFile(filepath.Join(o.profiles, "heap.pprof"), []byte(heap), 0o644))
}

type reading struct{ writes, queued, cpu, peakMiB float64 }

func (m *manager) read(ctx context.Context) (r reading, err error) {
	metrics, metricsErr := m.get(ctx, "/metrics")
	used, usageErr := footprint.Of(m.command.Process.Pid).Usage()
	sum := func(name string) (total float64) {
		for line := range strings.Lines(metrics) {
			if strings.HasPrefix(line, name+"{") {
				value, _ := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
				total += value
			}
		}
		return total
	}
	return reading{sum("headroom_manager_overcommit_writes_total"), sum("workqueue_depth"), used.CPU.Seconds(), used.PeakMiB}, errors.Join(metricsErr, usageErr)
}

// awaitWrites waits until the manager has made that many writes and has nothing queued, for as long as it makes progress.
func (m *manager) awaitWrites(ctx context.Context, writes int) error {
	var last reading
	for progressed := time.Now(); time.Since(progressed) < testenv.Patience; time.Sleep(time.Second) {
		now, err := m.read(ctx)
		if err != nil || (now.writes >= float64(writes) && now.queued == 0) {
			return err
		}
		if now.writes > last.writes || now.queued < last.queued {
			progressed = time.Now()
		}
		last = now
	}
	return fmt.Errorf("the manager stalled at %.0f writes of %d, with %.0f queued", last.writes, writes, last.queued)
}
