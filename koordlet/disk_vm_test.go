//go:build vm

package koordlet

import (
	"context"
	"log/slog"
	"os"
	"sync"
	"testing"
	"time"

	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/collect"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/nodetest"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
)

// The whole path on cgroup v2, by counts: a buffered writer beside a service that syncs every write.
func TestVMABufferedWriterIsLimitedWhileAServiceWaitsForTheDisk(t *testing.T) {
	r := kernelRig(t)
	web, job := r.start("web", servicePod), r.start("job", `{metadata: {labels: {$qos: BE}}}`)
	dir := r.shell("mktemp -d /var/tmp/disk.XXXXXX")
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	for _, pod := range []cgroup.Path{web, job} {
		t.Cleanup(func() {
			r.Write(pod, "cgroup.kill", "1")
			r.shell("while grep -q 'populated 1' " + r.Dir(cgroup.CPU, pod) + "/cgroup.events; do sleep 0.1; done")
		})
	}
	// The guest's disk is the host's page cache, on which nobody waits. This makes it a slow one for all pods together.
	r.Write(nodetest.Kubepods, "io.max", r.shell("cat /sys/block/vda/dev")+" wbps=16777216")
	r.configure(`resourceUsedThresholdWithBE: {enable: true, cpuSuppressThresholdPercent: 100, pressure: {enable: true, cpuPercent: 100}}`)
	snapshot, samples := r.snapshot(), &sample.Feed{}
	options := collect.DefaultOptions()
	options.ColdSource = "off"
	collector := collect.New(slog.New(slog.DiscardHandler), collect.Environment{
		Mount: r.Mount, ProcRoot: "/proc", SysRoot: "/sys", StateDir: t.TempDir(),
		Inventory: func() *inventory.Snapshot { return snapshot },
	}, options, samples)
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { collector.Run(ctx) })

	// count returns the MiB that batch writes to the disk in each second.
	count := func(seconds time.Duration, protect bool) float64 {
		bytesWritten := func() float64 { return r.readNumber(job, "io.stat", "wbytes=") }
		before, start := bytesWritten(), time.Now()
		for s := range samples.All(ctx) {
			r.sample = s
			if protect {
				r.tryReconcile()
			}
			if time.Since(start) > seconds*time.Second {
				break
			}
		}
		return (bytesWritten() - before) / (1 << 20) / time.Since(start).Seconds()
	}
	if output, err := r.command(job.Child("c"), "dd if=/dev/zero of="+dir+"/big bs=1M count=1 conv=fsync").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	r.spawn(web.Child("c"), "while :; do dd if=/dev/zero of="+dir+"/log bs=8k count=1 conv=notrunc,fdatasync status=none; sleep 0.05; done")
	count(6, true)
	// Each part is synced, so that the writer's speed shows at the disk and does not depend on when the kernel flushes.
	r.spawn(job.Child("c"), "while :; do dd if=/dev/zero of="+dir+"/big bs=1M count=32 conv=notrunc,fsync status=none; done")
	free := count(10, false)
	count(10, true)
	limited := count(10, true)
	t.Logf("batch wrote %.1f MiB/s without protection, and %.1f with it, under %s and memory.high %s",
		free, limited, r.Read(job, "io.max"), r.Read(job, "memory.high"))
	if limited > free/2 || limited == 0 {
		t.Error("want some writes, and at most half as many")
	}
	r.restore()
	r.Expect(job, "io.max", "", "memory.high", "max")
}
