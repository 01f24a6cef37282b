package main

import (
	"fmt"
	"log"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/e2e/internal/lab"
	"headroom.dev/headroom/e2e/internal/tenancy"
)

// step times the fall and the return of batch's quota, as the kernel has it.
func (b *bench) step() {
	pair := b.startService(0.5)
	hog := b.start(batchPod("hog"))[0]
	b.configure(map[string]string{thresholdKey: recommended})
	defer b.driveInBackground(pair)()
	b.sleep(2 * configTime)
	b.hog(hog, "cpu", 2*runtime.NumCPU(), 0)
	quota := func() float64 { return float64(b.counter(b.ContainerCgroup(hog, "main"), lab.LimitFiles()[1], "")) }
	await := func(done func() bool) time.Duration {
		start := time.Now()
		for !done() && time.Since(start) < time.Minute {
			b.sleep(10 * time.Millisecond)
		}
		return time.Since(start)
	}
	b.sleep(configTime)
	var cuts, returns []time.Duration
	for range b.rounds + 2 {
		var before []float64
		for range 23 { // not a whole number of samples, so that steps fall anywhere between two
			before = append(before, quota())
			b.sleep(100 * time.Millisecond)
		}
		share, ended := tenancy.Percentile(before, 0.5), make(chan error)
		go func() {
			_, err := b.tenants.Drive(b.ctx, pair, tenancy.Load{Rate: tenancy.StepRate - tenancy.BaseRate, Seconds: 3})
			ended <- err
		}()
		cuts = append(cuts, await(func() bool { return quota() < 0.75*share }))
		b.must(<-ended)
		returns = append(returns, await(func() bool { return quota() >= 0.9*share }))
		log.Printf("from %.2f cores, cut by a quarter in %.2f s and back in %.1f s", share/1e5, cuts[len(cuts)-1].Seconds(), returns[len(returns)-1].Seconds())
	}
	b.line.Add(slices.Max(cuts) <= time.Second && slices.Max(returns) <= 30*time.Second,
		"batch cut within %.2f s (target 1) and back within %.0f s (target 30)", slices.Max(cuts).Seconds(), slices.Max(returns).Seconds())
}

// antagonist turns each of six quiet pods noisy in turn, and reads whom the koordlet's log names.
func (b *bench) antagonist() {
	pair := b.startService(0.1)
	var builders []*lab.Pod
	for i := range 6 {
		// With a request of plain cpu they weigh against the service. From besteffort a hog adds
		// too little waiting to stand out, and what it does to the caches shows only in CPI.
		builders = append(builders, lab.NewPod(fmt.Sprint("job", i)).Class(extension.QoSBE, extension.PriorityBatch).CPU(fmt.Sprintf("%dm", 140*runtime.NumCPU()), ""))
	}
	pods := b.start(builders...)
	for _, pod := range pods {
		b.hog(pod, "quiet", 1, 0)
	}
	// Detection alone, with nothing else to hide the antagonist, and with a throttle short enough for the next trial.
	b.configure(map[string]string{thresholdKey: `{"clusterStrategy": {"enable": true, "cpuSuppressThresholdPercent": 100,
		"interference": {"enable": true, "throttleSeconds": 5, "evictAfter": 0}}}`})
	defer b.driveInBackground(pair)()
	seen := len(b.named())
	b.sleep(time.Minute)
	falseAlarms := len(b.named()) - seen

	right := 0
	for trial := range b.trials {
		noisy, start := pods[trial%len(pods)], time.Now()
		seen = len(b.named())
		b.hog(noisy, "bandwidth", 2*runtime.NumCPU(), 32)
		for len(b.named()) == seen && time.Since(start) < 30*time.Second {
			b.sleep(500 * time.Millisecond)
		}
		named := b.named()[seen:]
		log.Printf("%s is noisy; after %.0f s the koordlet names %v", noisy.Name, time.Since(start).Seconds(), named)
		if slices.Equal(named, []string{noisy.Name}) {
			right++
		}
		b.hog(noisy, "quiet", 1, 0)
		b.sleep(6 * time.Second)
	}
	b.line.Add(right*10 >= b.trials*9 && falseAlarms == 0, "antagonist named %d of %d (target 9 in 10), %d in a quiet minute (target 0)", right, b.trials, falseAlarms)
}

func (b *bench) named() (antagonists []string) {
	text, err := os.ReadFile(b.LogFile(lab.Koordlet))
	b.must(err)
	for _, after := range strings.Split(string(text), " antagonist=default/")[1:] {
		antagonists = append(antagonists, strings.Fields(after)[0])
	}
	return antagonists
}

// memory races the koordlet against the kernel. The service is the larger process, and requests
// next to nothing, so it is the one that the OOM killer would take.
func (b *bench) memory() {
	service := b.start(lab.NewPod("service").Memory("16Mi", ""))[0]
	b.hog(service, "allocate", 1, podMemory>>20/2)
	b.configure(map[string]string{thresholdKey: recommended})
	b.sleep(configTime)
	pods, survived := b.Client.CoreV1().Pods("default"), 0
	for trial := range 2 * b.trials {
		job := b.start(batchPod(fmt.Sprint("job", trial)).With(func(pod *corev1.Pod, _ *corev1.Container) {
			pod.Spec.TerminationGracePeriodSeconds = new(int64(30))
		}))[0]
		start, gone := time.Now(), false
		b.hog(job, "grow", 1, 200)
		for !gone && time.Since(start) < 30*time.Second {
			b.sleep(200 * time.Millisecond)
			_, err := pods.Get(b.ctx, job.Name, metav1.GetOptions{})
			gone = apierrors.IsNotFound(err)
		}
		now, err := pods.Get(b.ctx, service.Name, metav1.GetOptions{})
		b.must(err)
		log.Printf("trial %d: batch gone %t after %.1f s, service ready %t", trial+1, gone, time.Since(start).Seconds(), lab.Ready(now))
		if !gone || !lab.Ready(now) || now.Status.ContainerStatuses[0].RestartCount > 0 {
			break
		}
		survived++
	}
	b.line.Add(survived == 2*b.trials, "growing batch pod gone first %d of %d (target all)", survived, 2*b.trials)
}
