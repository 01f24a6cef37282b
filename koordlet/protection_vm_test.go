//go:build vm

package koordlet

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	inspect "headroom.dev/headroom/apis/inspect/v1alpha1"
	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/internal/testenv"
	"headroom.dev/headroom/koordlet/internal/apply/reclaim"
	"headroom.dev/headroom/koordlet/internal/collect"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/collect/trigger"
	"headroom.dev/headroom/koordlet/internal/policy"
	"headroom.dev/headroom/koordlet/internal/policy/contention"
)

// readNumber reads the number after a word in a cgroup's file.
func (r *rig) readNumber(p cgroup.Path, file, word string) (n float64) {
	_, after, _ := strings.Cut(r.Read(p, file), word)
	if _, err := fmt.Sscan(after, &n); err != nil {
		r.t.Fatalf("%s in %s: %v", word, file, err)
	}
	return n
}

// The whole path: idle-page tracking, the collector, the decision and memory.reclaim.
func TestVMReclaimFreesAColdSetAndSparesTheHotOne(t *testing.T) {
	r := kernelRig(t)
	r.configure(`resourceUsedThresholdWithBE: {enable: true, coldReclaim: {enable: true}}`)
	pod := r.start("web", `{spec: {containers: [{name: c, resources: {requests: {cpu: 1}}}]}}`)
	dir := r.shell("mktemp -d /var/tmp/reclaim.XXXXXX")
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	output, err := r.command(pod.Child("c"),
		"cd "+dir+"; dd if=/dev/zero of=hot bs=1M count=16; dd if=/dev/zero of=cold bs=1M count=128; sync").CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	r.spawn(pod.Child("c"), "while dd if="+dir+"/hot of=/dev/null bs=1M status=none; do sleep 0.2; done")

	snapshot, log, samples := r.snapshot(), slog.New(slog.DiscardHandler), &sample.Feed{}
	current := func() *inventory.Snapshot { return snapshot }
	options := collect.DefaultOptions()
	options.DetailPeriod, options.ColdAge, options.ColdBudgetPercent = 2*time.Second, 10*time.Second, 100
	collector := collect.New(log, collect.Environment{
		Mount: r.Mount, ProcRoot: "/proc", SysRoot: "/sys", StateDir: t.TempDir(), Inventory: current,
	}, options, samples)
	var controller contention.Controller
	reclaimer := reclaim.New(log, reclaim.Options{Mount: r.Mount, Audit: func(inspect.Record) {}})
	ctx, stop := context.WithTimeout(t.Context(), 3*time.Minute)
	var parts sync.WaitGroup
	defer parts.Wait()
	defer stop()
	parts.Go(func() { collector.Run(ctx) })
	parts.Go(func() { reclaimer.Run(ctx) })

	cache := func() float64 { return r.readNumber(pod, "memory.stat", "\nfile ") / (1 << 20) }
	before, stalled, start := cache(), r.readNumber(pod, "memory.pressure", "total="), time.Now()
	var settled time.Time
	for s := range samples.All(ctx) {
		in := policy.Input{
			Now: time.Now(), Snapshot: snapshot, Sample: s, Kernel: r.kernel.detectFeatures(snapshot), Applied: r.kernel.writer.Applied,
		}
		reclaimer.Submit(controller.Decide(in).Reclaims)
		freed := before - cache()
		switch {
		case freed < 1:
			start = time.Now()
		case freed >= 64 && settled.IsZero():
			settled = time.Now().Add(10 * time.Second)
		case freed >= 64 && time.Now().After(settled):
			stop()
		}
	}
	freed, refaulted := before-cache(), r.readNumber(pod, "memory.stat", "workingset_refault_file")*4096/(1<<20)
	cost := (r.readNumber(pod, "memory.pressure", "total=") - stalled) / float64(time.Since(start).Microseconds())
	t.Logf("freed %.0f of 128 cold MiB; the pod read %.1f MiB back and was stalled for %.2f%% of the time", freed, refaulted, cost*100)
	if freed < 64 || cost >= 0.05 || refaulted > 16*0.05 {
		t.Error("want half of it freed, for under 5%")
	}
}

type wakeCounter struct{ atomic.Int32 }

func (*wakeCounter) RequestPodStats() {}
func (w *wakeCounter) SampleNow()     { w.Add(1) }

// The service's CPU usage stays level, so only the kernel's trigger can tell that it has begun to wait.
func TestVMAPressureTriggerWakesTheCollector(t *testing.T) {
	r := kernelRig(t)
	r.configure(`resourceUsedThresholdWithBE: {enable: true, pressure: {enable: true}}`)
	web, job := r.start("web", `{spec: {containers: [{name: c, resources: {requests: {cpu: 1}}}]}}`), r.start("job", `{metadata: {labels: {$qos: BE}}}`)
	r.Write(job.Parent(), "cpu.weight", "100")
	r.Write(web.Child("c"), "cpuset.cpus", "2")
	r.Write(job.Child("c"), "cpuset.cpus", "2")
	r.spawn(job.Child("c"), spin)
	snapshot, wakes := r.snapshot(), &wakeCounter{}
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() {
		trigger.Run(ctx, r.Mount, func() *inventory.Snapshot { return snapshot }, wakes)
	})
	// No event marks the absence of a wake, so this has to watch for a while: six of the trigger's windows.
	time.Sleep(3 * time.Second)
	if wakes.Load() > 0 {
		t.Errorf("%d wakes with no service running", wakes.Load())
	}
	r.spawn(web.Child("c"), spin)
	testenv.ChecksOf(t).Eventually("three wakes while the service waits for its CPU", func() error {
		if n := wakes.Load(); n < 3 {
			return fmt.Errorf("%d so far", n)
		}
		return nil
	})
}
