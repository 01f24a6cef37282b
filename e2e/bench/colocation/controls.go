package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/e2e/internal/lab"
	"headroom.dev/headroom/e2e/internal/tenancy"
)

// rank has a service and a batch pod both want every CPU, and reports the service's part of what the two got.
func (b *bench) rank() {
	threads := 2 * runtime.NumCPU()
	pods := b.start(batchPod("batch"), lab.NewPod("burstable").CPU("500m", ""),
		lab.NewPod("guaranteed").CPU("500m", "500m").Memory("64Mi", "64Mi"))
	app := b.Cgroup("/host-latency-sensitive/app")
	b.must(os.MkdirAll(filepath.Dir(app.File("cpu.idle")), 0o755))
	if lab.CgroupV2() {
		b.must(b.Cgroup("/host-latency-sensitive").Write("cgroup.subtree_control", "+cpu"))
	}
	program, err := b.Build(b.ctx, "./e2e/internal/tenant")
	b.must(err)
	ctx, stop := context.WithCancel(b.ctx)
	defer stop()
	// The lab puts a command in a cgroup of its own just after it starts, so the move comes later.
	procs := strings.TrimPrefix(app.File("cgroup.procs"), b.Path("/"))
	b.must(b.Command(ctx, "sh", "-c", `sleep 0.5 && echo $$ >"/$0" && exec "$1"`, procs, program).Start())
	host := &corev1.Pod{Status: corev1.PodStatus{PodIP: "127.0.0.1"}}

	share := func(service *corev1.Pod) float64 {
		b.hog(service, "cpu", threads, 0)
		serviceBefore, batchBefore := ask[int64](b, service, "/done"), ask[int64](b, pods[0], "/done")
		b.sleep(3 * time.Second)
		serviceDone := ask[int64](b, service, "/done") - serviceBefore
		b.hog(service, "", 1, 0)
		return float64(serviceDone) / float64(serviceDone+ask[int64](b, pods[0], "/done")-batchBefore)
	}
	b.sleep(2 * time.Second)
	b.hog(pods[0], "cpu", threads, 0)
	plain := share(host)
	b.configure(map[string]string{qosKey: `{"clusterStrategy": {"lsClass": {"cpuQOS": {"enable": true}}, "beClass": {"cpuQOS": {"enable": true}}}}`, appsKey: `{"applications": [{"name": "app", "qos": "LS"}]}`})
	b.sleep(configTime)
	ranked, burstable := share(host), share(pods[1])

	// A Guaranteed pod has a limit, so what counts is that it gets all of that.
	b.hog(pods[2], "cpu", threads, 0)
	b.sleep(time.Second / 2)
	cgroup := b.ContainerCgroup(pods[2], "main")
	periods, throttled := b.counter(cgroup, "cpu.stat", "nr_periods"), b.counter(cgroup, "cpu.stat", "nr_throttled")
	b.sleep(3 * time.Second)
	full := float64(b.counter(cgroup, "cpu.stat", "nr_throttled")-throttled) / float64(b.counter(cgroup, "cpu.stat", "nr_periods")-periods)
	b.line.Add(ranked >= 0.85 && burstable >= 0.95 && full >= 0.95,
		"against batch a host application gets %.0f%% (%.0f%% unranked, target 85), a Burstable pod %.0f%% (target 95), a Guaranteed pod its whole limit in %.0f%% of periods (target 95)",
		ranked*100, plain*100, burstable*100, full*100)
}

// burst runs 60 ms of work now and then under a limit of 40 ms in each 100.
func (b *bench) burst() {
	pod := b.start(lab.NewPod("service").CPU("100m", "400m"))[0]
	measure := func(policy string) (p99 float64, throttled int64) {
		b.configure(map[string]string{burstKey: fmt.Sprintf(`{"clusterStrategy": {"policy": %q, "sharePoolThresholdPercent": 100}}`, policy)})
		b.sleep(configTime)
		const spikes = "/spikes?workMs=60&restMs=220&count=%d"
		if policy == "cfsQuotaBurstOnly" {
			ask[[]time.Duration](b, pod, spikes, 20) // the quota rises only as throttling is seen
		}
		count := func() int64 { return b.counter(b.ContainerCgroup(pod, "main"), "cpu.stat", "nr_throttled") }
		before := count()
		p99 = milliseconds(tenancy.Percentile(ask[[]time.Duration](b, pod, spikes, 40), 0.99))
		log.Printf("%s: p99 %.0f ms, %d periods throttled", policy, p99, count()-before)
		return p99, count() - before
	}
	none, noneThrottled := measure("none")
	kernel, kernelThrottled := measure("cpuBurstOnly")
	quota, quotaThrottled := measure("cfsQuotaBurstOnly")
	b.line.Add(noneThrottled > 0 && max(kernelThrottled, quotaThrottled) <= noneThrottled/4,
		"p99 and throttled periods %.0f ms and %d without burst, %.0f and %d with the kernel's, %.0f and %d with raised quota (target a quarter of the periods)",
		none, noneThrottled, kernel, kernelThrottled, quota, quotaThrottled)
}

func (b *bench) disk() {
	const limit = 4 << 20
	device, detach := b.loopDevice()
	defer detach()
	pod := b.start(batchPod("reader").With(func(pod *corev1.Pod, c *corev1.Container) {
		c.SecurityContext = &corev1.SecurityContext{Privileged: new(true)}
	}))[0]
	rate := func() float64 {
		return 16 / ask[time.Duration](b, pod, "/read?device=%s&bytes=%d", device, 16<<20).Seconds()
	}
	free := rate()
	b.configure(map[string]string{qosKey: fmt.Sprintf(
		`{"clusterStrategy": {"beClass": {"blkioQOS": {"enable": true, "blocks": [{"name": %q, "type": "device", "ioCfg": {"readBPS": %d}}]}}}}`, device, limit)})
	b.sleep(configTime)
	limited := rate()
	b.line.Add(near(limited, limit>>20), "disk reads %.1f MiB/s under a limit of 4 (%.0f without, target within 10%%)", limited, free)
}

// loopDevice returns one that the kernel removes once it is closed.
func (b *bench) loopDevice() (path string, detach func()) {
	backing, err := os.Create(filepath.Join(b.Dir(), "disk"))
	b.must(err)
	defer backing.Close()
	control, err := os.OpenFile("/dev/loop-control", os.O_RDWR, 0)
	b.must(errors.Join(err, backing.Truncate(32<<20)))
	defer control.Close()
	number, err := unix.IoctlRetInt(int(control.Fd()), unix.LOOP_CTL_GET_FREE)
	b.must(err)
	device, err := os.OpenFile(fmt.Sprint("/dev/loop", number), os.O_RDWR, 0)
	b.must(err)
	b.must(unix.IoctlLoopConfigure(int(device.Fd()), &unix.LoopConfig{Fd: uint32(backing.Fd()), Info: unix.LoopInfo64{Flags: unix.LO_FLAGS_AUTOCLEAR}}))
	return device.Name(), func() { _ = device.Close() }
}

func near(got, want float64) bool { return got >= want*0.9 && got <= want*1.1 }

// network moves bytes across the pods' veth pairs: batch alone up to its ceiling, then against a service down to its share.
func (b *bench) network() {
	pods := b.start(batchPod("batch"), lab.NewPod("service").CPU("100m", ""))
	b.configure(map[string]string{
		systemKey: `{"clusterStrategy": {"totalNetworkBandwidth": "100M"}}`,
		qosKey: `{"clusterStrategy": {"lsClass": {"networkQOS": {"enable": true, "egressRequest": 50, "ingressRequest": 50}},
			"beClass": {"networkQOS": {"enable": true, "egressRequest": 20, "egressLimit": 40, "ingressRequest": 20, "ingressLimit": "40M"}}}}`,
	})
	b.sleep(configTime)
	for _, direction := range []string{"egress", "ingress"} {
		alone := <-b.megabits(pods[0], direction)
		batchRate, serviceRate := b.megabits(pods[0], direction), b.megabits(pods[1], direction)
		batch, service := <-batchRate, <-serviceRate
		b.line.Add(near(alone, 40) && near(batch, 20) && near(service, 80),
			"%s Mbit/s: batch %.1f alone (target 40), %.1f beside a service at %.1f (targets 20 and 80, all within 10%%)", direction, alone, batch, service)
	}
}

// megabits measures one TCP stream for four seconds, after two in which it fills the buffers. It gives 0 for a failure.
func (b *bench) megabits(pod *corev1.Pod, direction string) <-chan float64 {
	conn, err := b.Dial(b.ctx, "tcp", tenancy.Address(pod))
	b.must(err)
	// A deep send buffer would count bytes that have not crossed yet.
	b.must(conn.(*net.TCPConn).SetWriteBuffer(64 << 10))
	request, move := "GET /send HTTP/1.0\r\n\r\n", conn.Read
	if direction == "ingress" {
		request, move = "POST /sink HTTP/1.0\r\nContent-Length: 99999999999\r\n\r\n", conn.Write
	}
	result := make(chan float64, 1)
	go func() {
		defer conn.Close()
		start, block, counted := time.Now(), make([]byte, 16<<10), 0
		_, err := io.WriteString(conn, request)
		for err = errors.Join(err, conn.SetDeadline(start.Add(6*time.Second))); err == nil; {
			var n int
			if n, err = move(block); time.Since(start) > 2*time.Second {
				counted += n
			}
		}
		result <- float64(counted) * 8 / 4e6
	}()
	return result
}
