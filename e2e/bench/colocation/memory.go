package main

import (
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/e2e/internal/lab"
	"headroom.dev/headroom/e2e/internal/tenancy"
	"headroom.dev/headroom/internal/testenv"
)

const (
	// growthRate is in MiB a second.
	growthRate = 1024
	// heldTime is how long a job must have stopped growing for a trial to end with it alive.
	heldTime = 2 * time.Second
	// jobsAtOnce are started ahead, since a node that has just evicted takes no new batch.
	jobsAtOnce = 20
)

// memory has a batch pod grow until it is stopped. The service is the larger process, and requests
// next to nothing, so it is the one that the node's OOM killer would take.
// Without Headroom among the arms, the pod is plain BestEffort and there is no koordlet, which shows that the danger is real.
func (b *bench) memory() {
	arm := headroom
	if !slices.Contains(b.arms, headroom) {
		arm = bestEffort
		b.stopKoordlet()
	}
	b.configureAsShipped()
	service := b.startLargeService()
	var waiting []job
	var rates []float64
	killed, needless, used := 0, 0, jobsAtOnce
	for trial := 0; trial < b.trials; {
		if len(waiting) == 0 {
			if used == 0 {
				b.must(errors.New("every batch pod was ended before it grew"))
			}
			// If idle pods are being evicted too, it is no use starting many.
			waiting = b.startGrowers(arm, min(jobsAtOnce, 2*used, b.trials-trial))
			used = 0
		}
		j := waiting[0]
		waiting = waiting[1:]
		if !b.usable(j) {
			log.Printf("pod %s was ended before it grew", j.Name)
			needless++
			continue
		}
		trial++
		used++
		g := b.grow(j)
		rates = append(rates, g.rate)
		// A process that has been killed may hold its lock a little longer, but it answers nothing.
		_, err := tenancy.Ask[int64](b.ctx, b.tenants, service.Pod, "/done")
		b.must(b.ctx.Err())
		log.Printf("trial %d: batch grew at %.0f MiB/s to %d MiB, ended %t after %.1f s; service alive %t", trial, g.rate, g.peak, g.ended, g.took.Seconds(), err == nil)
		if err != nil {
			killed++
			b.must(b.DeletePod(b.ctx, service.Pod))
			service = b.startLargeService()
		}
	}
	rate := tenancy.Percentile(rates, 0.5)
	b.line.Add(killed == 0 && rate >= 0.9*growthRate, "service OOM-killed in %d of %d trials (target 0), with batch growing by %.0f MiB/s (target %d, less 10%%); %d idle batch pods ended",
		killed, b.trials, rate, growthRate, needless)
}

func (b *bench) startLargeService() job {
	b.jobs++
	service := job{b.start(b.counted(lab.NewPod(fmt.Sprint("service-", b.jobs)).Memory("16Mi", "")))[0]}
	b.hog(service.Pod, "allocate", 1, podMemory>>20/2)
	b.must(testenv.Await(b.ctx, "the service to take its memory", func() error {
		if done, _ := b.progress(service); done == 0 {
			return errors.New("it has none")
		}
		return nil
	}))
	return service
}

func (b *bench) startGrowers(arm string, count int) []job {
	var builders []*lab.Pod
	for range count {
		builders = append(builders, b.newJob(arm).With(func(pod *corev1.Pod, _ *corev1.Container) {
			pod.Spec.TerminationGracePeriodSeconds = new(int64(30))
		}))
	}
	jobs := b.startJobs(builders...)
	b.sleep(configTime)
	return jobs
}

type growth struct {
	// peak is in MiB. rate is that of its first half, in MiB a second, before anything holds the job back.
	peak  int64
	rate  float64
	took  time.Duration
	ended bool
}

// grow returns once the job's memory is free again.
func (b *bench) grow(j job) (g growth) {
	const threads = 2
	b.hog(j.Pod, "grow", threads, growthRate/threads)
	type reading struct {
		at   time.Time
		size int64
	}
	read := func() reading {
		size, alive := b.progress(j)
		g.ended = !alive
		return reading{time.Now(), size}
	}
	readings := []reading{read()}
	for !g.ended && time.Since(readings[len(readings)-1].at) < heldTime && time.Since(readings[0].at) < 10*heldTime {
		b.sleep(20 * time.Millisecond)
		if now := read(); now.size > readings[len(readings)-1].size {
			readings = append(readings, now)
		}
	}
	first := readings[0]
	g.peak, g.took = readings[len(readings)-1].size, time.Since(first.at)
	if i := slices.IndexFunc(readings, func(r reading) bool { return r.size > max(g.peak/2, first.size) }); i > 0 {
		g.rate = float64(readings[i].size-first.size) / readings[i].at.Sub(first.at).Seconds()
	}

	err := b.Client.CoreV1().Pods(j.Namespace).Delete(b.ctx, j.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(1))})
	if !apierrors.IsNotFound(err) {
		b.must(err)
	}
	b.must(testenv.Await(b.ctx, "pod "+j.Name+" to end", func() error {
		if _, alive := b.progress(j); alive {
			return errors.New("it lives")
		}
		return nil
	}))
	return g
}
