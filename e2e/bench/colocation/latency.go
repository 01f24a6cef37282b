package main

import (
	"fmt"
	"log"
	"slices"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/e2e/internal/lab"
	"headroom.dev/headroom/e2e/internal/openloop"
	"headroom.dev/headroom/e2e/internal/sandbox"
	"headroom.dev/headroom/e2e/internal/tenancy"
)

// colocation is services and jobs that last for a whole stage. Between turns the jobs are idle.
type colocation struct {
	*bench
	servers
	// jobOf is by arm.
	jobOf     map[string]job
	largeFile string
}

func (b *bench) colocate(services []string) *colocation {
	c := &colocation{bench: b, jobOf: map[string]job{}}
	var err error
	c.largeFile, err = makeLargeFile()
	b.must(err)
	b.configureAsShipped()
	c.servers = b.startServers(services)
	jobs := b.startJobs(c.newAntagonist(bestEffort), c.newAntagonist(headroom))
	c.jobOf[bestEffort], c.jobOf[headroom] = jobs[0], jobs[1]
	// It has not seen the link.
	b.stopKoordlet()
	for _, name := range services {
		_, err := b.load(c.servers, serviceNamed(name), 1, 0)
		b.must(err)
	}
	return c
}

func (c *colocation) newAntagonist(arm string) *lab.Pod {
	return c.newJob(arm).With(func(pod *corev1.Pod, container *corev1.Container) {
		mount(pod, container, "/scratch", emptyDir(), false)
		mount(pod, container, largeFile, hostPath(c.largeFile), true)
	})
}

func (b *bench) latency() {
	c := b.colocate(b.services)
	defer c.link.close()
	var results []result
	// What was measured before a failure is still worth reading.
	defer func() { b.must(report(results, b.chart, b.line)) }()
	for round := range b.rounds {
		for _, t := range plan(round, b.antagonists, b.arms) {
			order := rotated(b.services, round)
			c.prepare(t.arm, serviceNamed(order[0]))
			c.startAntagonist(t)
			for i, name := range order {
				ramp := 0
				if i == 0 && t.arm != alone {
					ramp = b.ramp
				}
				r := c.measure(t, serviceNamed(name), ramp, round).result(t, name, round)
				log.Print(r)
				results = append(results, r)
			}
			if t.arm == headroom {
				b.keepState(fmt.Sprintf("%s-%d", t.antagonist, round+1))
			}
			c.stopAntagonist(t)
			if b.out != "" {
				b.must(writeResults(b.out, results))
			}
		}
	}
}

// prepare gives an arm its node. Only Headroom's has a koordlet.
func (c *colocation) prepare(arm string, first service) {
	started := false
	if arm == headroom {
		started = c.startKoordlet()
	} else {
		c.stopKoordlet()
	}
	c.prepareJob(arm)
	if started && c.warmup > 0 {
		_, err := c.load(c.servers, first, c.warmup, 0)
		c.must(err)
	}
}

// prepareJob undoes what earlier turns did to an arm's pod, and to the page cache.
func (c *colocation) prepareJob(arm string) {
	if j, has := c.jobOf[arm]; has && !c.usable(j) {
		log.Printf("replacing pod %s", j.Name)
		c.must(c.DeletePod(c.ctx, j.Pod))
		c.jobOf[arm] = c.startJobs(c.newAntagonist(arm))[0]
	}
	c.must(uncache(c.largeFile))
	c.cacheData(c.servers)
}

// loadInBackground returns a function that waits for the load to end.
func (c *colocation) loadInBackground(s service, seconds, seed int) (wait func() []openloop.Request) {
	var requests []openloop.Request
	ended := make(chan error, 1)
	go func() {
		var err error
		requests, err = c.load(c.servers, s, seconds, seed)
		ended <- err
	}()
	return func() []openloop.Request {
		c.must(<-ended)
		return requests
	}
}

func (c *colocation) startAntagonist(t turn) {
	if t.antagonist != "" {
		a := antagonistNamed(t.antagonist)
		ask[bool](c.bench, c.jobOf[t.arm].Pod, "/hog?kind=%s&threads=%d&size=%d&target=%s", a.name, a.threads, a.mebibytes, a.target)
	}
}

func (c *colocation) stopAntagonist(t turn) {
	if t.antagonist == "" {
		return
	}
	j := c.jobOf[t.arm]
	if c.usable(j) && c.tenants.Hog(c.ctx, j.Pod, "", 1, 0) == nil {
		return
	}
	// Its files and dirty pages go with it, and that must not happen during the next turn.
	c.must(c.DeletePod(c.ctx, j.Pod))
}

// measurement is what happened after the time for settling.
type measurement struct {
	requests   []openloop.Request
	node, work float64
	batchEnded bool
}

func (c *colocation) measure(t turn, s service, ramp, seed int) (m measurement) {
	settle := c.settle + time.Duration(ramp)*time.Second
	wait := c.loadInBackground(s, ramp+c.seconds, seed)
	progress := func() (int64, bool) {
		if t.antagonist == "" {
			return 0, true
		}
		return c.progress(c.jobOf[t.arm])
	}
	c.sleep(settle)
	c.signalControlPlane(syscall.SIGSTOP)
	defer c.signalControlPlane(syscall.SIGCONT)
	start, node := time.Now(), c.nodeCPU()
	before, _ := progress()
	requests := wait()
	after, alive := progress()
	m = measurement{
		requests: slices.DeleteFunc(requests, func(r openloop.Request) bool { return r.Due < settle }),
		node:     c.nodeCPU().Since(node), work: float64(after-before) / time.Since(start).Seconds(), batchEnded: !alive,
	}
	if len(m.requests) == 0 {
		c.must(fmt.Errorf("%s got no request after the time for settling; raise -seconds", s.name))
	}
	return m
}

func (m measurement) result(t turn, service string, round int) result {
	latencies := openloop.Latencies(m.requests)
	percentile := func(p float64) float64 { return milliseconds(tenancy.Percentile(latencies, p)) }
	return result{
		Version: resultVersion, Round: round, Service: service, Arm: t.arm, Antagonist: t.antagonist,
		Requests: len(latencies), P50: percentile(0.5), P90: percentile(0.9), P99: percentile(0.99),
		NodeCPU: m.node, Work: m.work, BatchEnded: m.batchEnded, SISUtil: sandbox.ReadSISUtil().Value,
	}
}
