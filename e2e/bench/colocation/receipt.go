package main

import (
	"errors"
	"fmt"
	"log"
	"math"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/e2e/internal/lab"
	"headroom.dev/headroom/e2e/internal/openloop"
)

// ordinary stands for an arm whose antagonist is in a Burstable pod, and so is not batch.
const ordinary = "ordinary"

// comparison is one run's figures, each in milliseconds a request.
type comparison struct {
	// alone is the mean latency without the antagonist, and measured what the antagonist added to that.
	alone, measured float64
	// receipt is what the koordlet put down to batch.
	receipt float64
}

// agrees holds within a factor of 2, or where the two differ by less than a load generator can tell: 10% of the latency alone.
func (c comparison) agrees() bool {
	return c.withinFactor() || math.Abs(c.receipt-c.measured) <= 0.1*c.alone
}

func (c comparison) withinFactor() bool {
	return c.measured > 0 && c.receipt >= c.measured/2 && c.receipt <= c.measured*2
}

// blames holds from 1% of the latency alone.
func (c comparison) blames() bool { return c.receipt >= 0.01*c.alone }

// compare takes the requests of one unbroken load, beside an antagonist from start to stop, and the receipt for all of it.
// Those that were due within settle of the load's beginning, or of the antagonist's end, count for neither side.
func compare(requests []openloop.Request, start, stop, settle, receipt time.Duration) comparison {
	var without, with []float64
	for _, r := range requests {
		switch {
		case r.Due >= start && r.Due < stop:
			with = append(with, milliseconds(r.Latency))
		case r.Due >= settle && r.Due < start, r.Due >= stop+settle:
			without = append(without, milliseconds(r.Latency))
		}
	}
	base := summarize(without).mean
	return comparison{alone: base, measured: summarize(with).mean - base, receipt: milliseconds(receipt) / float64(len(with))}
}

type pairing struct{ service, antagonist string }

// receipt compares the delay that the koordlet puts down to batch with what the load generator sees.
// Every second run with batch has protection off, since a delay near zero is easy to agree on.
func (b *bench) receipt() {
	chosen := func(pairs ...pairing) []pairing {
		return slices.DeleteFunc(pairs, func(p pairing) bool {
			return !slices.Contains(b.services, p.service) || (p.antagonist != "" && !slices.Contains(b.antagonists, p.antagonist))
		})
	}
	withBatch := chosen(pairing{"go", "cpu"}, pairing{"reads", "cpu"}, pairing{"redis", "cpu"}, pairing{"reads", "forks"}, pairing{"commits", "direct"})
	withoutBatch := chosen(pairing{"go", ""}, pairing{"reads", "cpu"}, pairing{"redis", "forks"}, pairing{"commits", "direct"})
	if len(withBatch) == 0 {
		b.must(errors.New("-services and -antagonists leave none of its runs; docs/benchmarks.md lists them"))
	}
	c := b.colocate(b.services)
	defer c.link.close()
	c.jobOf[ordinary] = job{b.start(c.newAntagonist(ordinary))[0]}
	c.prepare(headroom, serviceNamed(b.services[0]))

	blamed := 0
	for _, p := range withoutBatch {
		got := c.compareReceipt(p, ordinary, 0)
		log.Printf("%s beside %q that is not batch: %s; blames batch %t", p.service, p.antagonist, got, got.blames())
		if got.blames() {
			blamed++
		}
	}
	runs, agreed, byFactor := max(b.trials/10, 1), 0, 0
	for run := range runs {
		p, protected := withBatch[run/2%len(withBatch)], run%2 == 0
		if protected {
			b.configureAsShipped()
		} else {
			b.setConfig(thresholdKey, lab.Unprotected)
		}
		got := c.compareReceipt(p, headroom, run)
		log.Printf("%s beside %s, protected %t: %s; agrees %t", p.service, p.antagonist, protected, got, got.agrees())
		if got.agrees() {
			agreed++
		}
		if got.withinFactor() {
			byFactor++
		}
	}
	b.line.Add(agreed*10 >= runs*9 && blamed == 0,
		"receipt agrees in %d of %d runs (target 9 in 10; %d within a factor of 2), and blames batch in %d of %d without it (target 0)",
		agreed, runs, byFactor, blamed, len(withoutBatch))
}

func (c comparison) String() string {
	return fmt.Sprintf("mean %.3f ms alone, %+.3f measured, %.3f by the receipt", c.alone, c.measured, c.receipt)
}

func (c *colocation) compareReceipt(p pairing, arm string, seed int) comparison {
	s, t := serviceNamed(p.service), turn{p.antagonist, arm}
	// The load goes on for this long before and after, so that the koordlet has a baseline, and its counters catch up.
	margin := 3
	if p.antagonist == "direct" {
		margin = detailSeconds + 1
	}
	c.prepareJob(arm)
	pods := []*corev1.Pod{c.client, c.byName[s.server]}
	before := c.batchDelay(pods)
	began, wait := time.Now(), c.loadInBackground(s, 2*margin+c.seconds, seed)
	c.signalControlPlane(syscall.SIGSTOP)
	defer c.signalControlPlane(syscall.SIGCONT)
	c.sleep(time.Duration(margin) * time.Second)
	start := time.Since(began)
	c.startAntagonist(t)
	c.sleep(time.Duration(c.seconds) * time.Second)
	c.signalControlPlane(syscall.SIGCONT)
	c.stopAntagonist(t)
	stop := time.Since(began)
	c.signalControlPlane(syscall.SIGSTOP)
	requests := wait()
	return compare(requests, start, stop, time.Second/2, c.batchDelay(pods)-before)
}

// detailSeconds is the koordlet's default --detail-period, at which it reads pods' stalls on I/O.
const detailSeconds = 10

// batchDelay adds up pods' receipts. The load generator's pod is among them, since its waits are part of the latency.
func (b *bench) batchDelay(pods []*corev1.Pod) (total time.Duration) {
	const name = "koordlet_pod_batch_delay_seconds_total"
	metrics, err := b.PodMetrics(b.ctx)
	b.must(err)
	for _, pod := range pods {
		found := false
		for line := range strings.Lines(metrics) {
			if !strings.HasPrefix(line, name+"{") || !strings.Contains(line, string(pod.UID)) {
				continue
			}
			seconds, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndex(line, "}")+1:]), 64)
			b.must(err)
			total += time.Duration(seconds * float64(time.Second))
			found = true
		}
		if !found {
			b.must(fmt.Errorf("the koordlet has no %s for pod %s", name, pod.Name))
		}
	}
	return total
}
