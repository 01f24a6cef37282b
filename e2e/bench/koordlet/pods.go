package main

import (
	"context"
	"fmt"
	"log"
	"time"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/e2e/internal/lab"
	"headroom.dev/headroom/internal/testenv"
	"headroom.dev/headroom/internal/testenv/verdict"
)

// workload is a service with a sidecar or, one time in four, a batch pod. Each container wakes once a second.
func workload(i int, image string) *lab.Pod {
	pod := lab.NewPod(fmt.Sprintf("checkout-7d9f8b6c5d-%05d", i))
	for _, second := range []bool{false, true} {
		if second {
			pod.Container("sidecar")
		}
		pod.Image(image).Command("load", "-quiet", "-touch=1", "-hot=1")
		if i%4 == 3 {
			pod.Batch("10", "500", "32Mi")
		} else {
			pod.CPU("5m", "500m").Memory("8Mi", "32Mi")
		}
	}
	return pod
}

// measurePods runs real pods, so that the kubelet's cost is that of the same work.
func measurePods(ctx context.Context, l *lab.Lab, window time.Duration, line *verdict.Line) error {
	if err := startPods(ctx, l); err != nil {
		return err
	}
	costs, err := costsOver(ctx, l, window, lab.Koordlet, lab.Kubelet)
	if err != nil {
		return err
	}
	ours, kubelet := costs[0], costs[1]
	const scrapes = 10
	for range scrapes {
		if err := awaitMeasured(ctx, l, 2*pods); err != nil {
			return err
		}
	}
	scraped, err := l.Usage(lab.Koordlet)
	if err != nil {
		return err
	}
	log.Printf("one scrape of /metrics: %v of CPU", (scraped.CPU-ours.CPU)/scrapes)
	report, err := l.Client.CoreV1().RESTClient().Get().AbsPath("/apis/slo.koordinator.sh/v1alpha1/nodemetrics", lab.NodeName).DoRaw(ctx)
	if err != nil {
		return err
	}
	if metric, err := l.NodeMetric(ctx); err != nil {
		return err
	} else if got := len(metric.Status.PodsMetric); got != pods {
		return fmt.Errorf("the NodeMetric has %d pods of %d", got, pods)
	}
	reportKiB := float64(len(report)) / 1024
	share := (ours.percent + coldPercent) / kubelet.percent
	line.Add(share <= maxKubeletShare, "%d pods: %.3f of the kubelet's CPU (at most %g; %.2f%% of a core + %g for cold memory, against %.1f%%)",
		pods, share, maxKubeletShare, ours.percent, coldPercent, kubelet.percent)
	line.Add(scraped.PeakMiB <= maxResidentMiB, "resident %.1f MiB, %.1f at the peak with scrapes (at most %g; kubelet %.0f)",
		ours.ResidentMiB, scraped.PeakMiB, maxResidentMiB, kubelet.ResidentMiB)
	line.Add(reportKiB < maxReportKiB, "report %.1f KiB (under %g)", reportKiB, maxReportKiB)
	return nil
}

func startPods(ctx context.Context, l *lab.Lab) error {
	image, err := l.GoImage(ctx, "./e2e/internal/load")
	if err != nil {
		return err
	}
	err = testenv.Await(ctx, "room for the batch pods", func() error {
		batch, err := l.AwaitLending(ctx)
		if err == nil && batch.MilliCPU < 10*pods {
			err = fmt.Errorf("the node lends %dm", batch.MilliCPU)
		}
		return err
	})
	if err != nil {
		return err
	}
	log.Printf("starting %d pods", pods)
	var created []*corev1.Pod
	for i := range pods {
		pod := workload(i, image)
		pod.Spec.NodeName = lab.NodeName
		one, err := l.CreatePod(ctx, "default", pod)
		if err != nil {
			return err
		}
		created = append(created, one)
	}
	for _, pod := range created {
		if _, err := l.AwaitPod(ctx, pod, lab.Ready); err != nil {
			return err
		}
	}
	return awaitMeasured(ctx, l, 2*pods)
}
