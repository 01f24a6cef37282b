package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"time"

	"k8s.io/apimachinery/pkg/watch"

	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/internal/testenv/verdict"
	"headroom.dev/headroom/schedplugins/internal/fixture"
)

const (
	replayNodes    = 40
	replayMilliCPU = 16000
	stepMinutes    = 5
	stepsPerHour   = 60 / stepMinutes
	// The cluster fills during the first hours, which are not counted.
	fillSteps, replaySteps = 6 * stepsPerHour, 54 * stepsPerHour
	// requestedShare is how much of the cluster the pods request.
	requestedShare = 0.8
	hotShare       = 0.8
	hotTarget      = 0.5
	// A pod bursts when it uses that many times its request.
	burstFactor = 3
)

// job is a pod that follows a series from some point, between two steps.
type job struct {
	name string
	*series
	offset, from, to int
}

func (j *job) usedAt(step int) float64 { return j.used[(j.offset+step)%len(j.used)] }

// drawJobs makes the arrivals that both schedulers meet: pods of 2 to 12 hours, enough to keep requests level.
func drawJobs(all []*series) (jobs []*job) {
	random := rand.New(rand.NewPCG(1, 2))
	requested := make([]float64, replaySteps)
	for step := range replaySteps {
		for requested[step] < requestedShare*replayNodes*replayMilliCPU*min(float64(step+1)/fillSteps, 1) {
			s := all[random.IntN(len(all))]
			j := &job{fmt.Sprint("job-", len(jobs)), s, random.IntN(len(s.used)), step,
				step + 2*stepsPerHour + random.IntN(10*stepsPerHour)}
			for at := step; at < min(j.to, replaySteps); at++ {
				requested[at] += s.request
			}
			jobs = append(jobs, j)
		}
	}
	return jobs
}

// outcome is in minutes, and in millicore-minutes.
type outcome struct {
	hot, hotInBurst, waiting, running int
	served, wanted                    float64
}

func replay(ctx context.Context, name string, jobs []*job) (o outcome, err error) {
	a, err := newSubject(name)
	if err != nil {
		return o, err
	}
	for i := range replayNodes {
		a.send(watch.Added, newNode(i, fmt.Sprintf("cpu=%dm memory=64Gi", replayMilliCPU)))
	}
	defer a.stop()
	if err := a.start(ctx); err != nil {
		return o, err
	}
	for step := range replaySteps {
		for _, j := range jobs {
			switch step {
			case j.to:
				a.remove(j.name)
			case j.from:
				a.add(fixture.Pod(j.name, fmt.Sprintf("cpu=%.0fm memory=1Gi", j.request)))
			}
		}
		if err := a.settle(ctx); err != nil {
			return o, err
		}
		if step == fillSteps {
			o = outcome{}
		}
		o.measure(a, jobs, step)
	}
	return o, nil
}

// measure counts one step, and then reports it: the next step's pods are placed on what was used in this one.
func (o *outcome) measure(a *subject, jobs []*job, step int) {
	used, bursts, pods := map[string]float64{}, map[string]float64{}, map[string][]slo.PodMetricInfo{}
	for _, j := range jobs {
		if step < j.from || step >= j.to {
			continue
		}
		o.wanted += j.usedAt(step) * stepMinutes
		if node := a.nodeOf(j.name); node == "" {
			o.waiting += stepMinutes
		} else {
			o.running += stepMinutes
			used[node] += j.usedAt(step)
			if j.usedAt(step) > burstFactor*j.request {
				bursts[node] += j.usedAt(step) - j.request
			}
			pods[node] = append(pods[node], fixture.PodUsage(j.name, fmt.Sprintf("cpu=%.0fm memory=1Gi", j.usedAt(step))))
		}
	}
	for i := range replayNodes {
		node := nodeName(i)
		if used[node] > hotShare*replayMilliCPU {
			o.hot += stepMinutes
			if used[node]-bursts[node] <= hotShare*replayMilliCPU {
				o.hotInBurst += stepMinutes
			}
		}
		o.served += min(used[node], replayMilliCPU) * stepMinutes
		if a.name == ours {
			a.send(watch.Modified, fixture.Report(node, time.Now(),
				fmt.Sprintf("cpu=%.0fm memory=%dGi", min(used[node], replayMilliCPU), len(pods[node])), pods[node]...))
		}
	}
	if a.name == ours {
		time.Sleep(30 * time.Millisecond) // for the reports to be read; a late one only hinders our arm
	}
}

func replayAll(ctx context.Context, line *verdict.Line, dir string) error {
	const hours = (replaySteps - fillSteps) / stepsPerHour
	fmt.Printf("\nReplay: %d nodes for %d hours\n%-18s %-18s %22s %15s %9s %11s %13s\n", replayNodes, hours, "", "",
		"node-minutes over 80%", "due to bursts", "mean CPU", "CPU served", "time pending")
	for _, t := range traces() {
		all, err := t.read(filepath.Join(dir, t.file))
		if err != nil {
			return err
		}
		jobs := drawJobs(all)
		var hot [2]float64
		for i, name := range []string{stock, ours} {
			o, err := replay(ctx, name, jobs)
			if err != nil {
				return err
			}
			hot[i] = float64(o.hot)
			fmt.Printf("%-18s %-18s %22d %15d %8.1f%% %10.1f%% %12.1f%%\n", t.file, name, o.hot, o.hotInBurst,
				100*o.served/(replayNodes*replayMilliCPU*hours*60), 100*o.served/o.wanted,
				100*float64(o.waiting)/float64(o.waiting+o.running))
		}
		ratio := hot[1] / max(hot[0], 1)
		line.Add(ratio <= hotTarget, "hot minutes on %s %.2fx (at most %g)", t.file, ratio, hotTarget)
	}
	return nil
}
