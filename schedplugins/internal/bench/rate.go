package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"headroom.dev/headroom/apis/extension"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/internal/testenv/verdict"
	"headroom.dev/headroom/schedplugins/internal/fixture"
)

const (
	residentsPerNode = 10
	reportInterval   = time.Minute
	// rounds interleaves the arms, so that both meet the same noise.
	rounds       = 8
	memoryTarget = 1.3
)

// workload is a kind of pod to time.
type workload struct {
	name   string
	target float64
	// weighed means that the peak memory after this workload must meet its target.
	weighed bool
	pod     func(name string, i int) *corev1.Pod
	// prepare, if set, changes our arm's cluster just before this workload.
	prepare func(ctx context.Context, a *subject, nodes int) error
}

func workloads() []workload {
	return []workload{
		{name: "ordinary", target: 0.9,
			pod: func(name string, _ int) *corev1.Pod { return fixture.Pod(name, "cpu=250m memory=512Mi") }},
		{name: "CPU-set", target: 0.7, weighed: true, pod: func(name string, _ int) *corev1.Pod {
			pod := fixture.Pod(name, "cpu=2 memory=2Gi")
			pod.Labels[extension.LabelQoSClass] = string(extension.QoSLSR)
			return pod
		}},
		{name: "shared", target: 0.85, prepare: share, pod: func(name string, i int) *corev1.Pod {
			pod := fixture.Pod(name, "cpu=250m memory=512Mi")
			pod.Labels[extension.LabelQuotaName], pod.Labels["app"] = teamName(i), "ordinary"
			return pod
		}},
	}
}

func nodeName(i int) string { return fmt.Sprintf("node-%04d", i) }

func newNode(i int, size string) *corev1.Node {
	allocatable := fixture.Resources("pods=250 " + size)
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: nodeName(i),
			Labels: map[string]string{corev1.LabelHostname: nodeName(i), corev1.LabelTopologyZone: fmt.Sprint("zone-", i%3)}},
		Status: corev1.NodeStatus{Capacity: allocatable, Allocatable: allocatable},
	}
}

func residentName(node, i int) string { return fmt.Sprintf("resident-%d-%d", node, i) }

// fullReport is about as large as a koordlet's: percentiles of three windows, and each pod with its container and
// pressure.
func fullReport(node int) *slo.NodeMetric {
	usage := fmt.Sprintf("cpu=%dm memory=%dMi", 4000+rand.IntN(8000), 30000+rand.IntN(30000))
	metric := fixture.Report(nodeName(node), time.Now(), usage)
	detail := slo.Detail{
		Pressure: &slo.Pressure{CPU: new(1.25), Memory: new(0.0), IO: new(0.5)},
		Memory:   &slo.MemoryDetail{WorkingSet: new(resource.MustParse("1100Mi"))},
	}
	for i := range residentsPerNode {
		pod := fixture.PodUsage(residentName(node, i), "cpu=312m memory=1033Mi")
		pod.QoS = "LS"
		pod.Priority = "koord-prod"
		pod.Detail = detail
		pod.Containers = []slo.ContainerUsage{{Name: "main", MilliCPU: 312, MemoryBytes: 1 << 30}}
		metric.Status.PodsMetric = append(metric.Status.PodsMetric, pod)
	}
	info := metric.Status.NodeMetric
	info.SystemUsage, info.Detail = fixture.Usage("cpu=500m memory=2Gi"), detail
	info.Disk = &slo.DiskUsage{Busy: new(12.5)}
	info.Network = &slo.NetworkUsage{Receive: resource.MustParse("80M"), Speed: new(resource.MustParse("25G"))}
	for _, length := range []time.Duration{5 * time.Minute, 10 * time.Minute, 30 * time.Minute} {
		window := slo.AggregatedUsage{
			Duration: metav1.Duration{Duration: length},
			Usage:    map[slo.AggregationType]slo.ResourceMap{},
		}
		for _, statistic := range []slo.AggregationType{slo.AVG, slo.P50, slo.P90, slo.P95, slo.P99} {
			window.Usage[statistic] = info.NodeUsage
		}
		info.AggregatedNodeUsages = append(info.AggregatedNodeUsages, window)
	}
	info.AggregatedSystemUsages = info.AggregatedNodeUsages
	return metric
}

func populate(a *subject, nodes int) {
	topology := fixture.Topology("", fixture.CPUs(2, 16, 2), "memory=128Gi")
	for i := range nodes {
		a.send(watch.Added, newNode(i, "cpu=64 memory=256Gi"))
		for j := range residentsPerNode {
			pod := fixture.Pod(residentName(i, j), "cpu=1 memory=2Gi")
			pod.Spec.NodeName = nodeName(i)
			a.add(pod)
		}
		if a.name == ours {
			topology.Name = nodeName(i)
			a.send(watch.Added, topology)
			a.send(watch.Added, fullReport(i))
		}
	}
}

// keepReporting has every node report once in each interval, as koordlets do.
func keepReporting(ctx context.Context, a *subject, nodes int) {
	for start, sent := time.Now(), 0; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		for ; sent < int(time.Since(start)*time.Duration(nodes)/reportInterval); sent++ {
			a.send(watch.Modified, fullReport(sent%nodes))
		}
	}
}

type timing struct{ cpu, wall float64 }

func (t *timing) add(ctx context.Context, a *subject, w workload, round, pods int) error {
	before, _ := a.spent()
	start := time.Now()
	for i := range pods {
		a.add(w.pod(fmt.Sprint(w.name, "-", round, "-", i), max(round, 0)*pods+i))
	}
	if err := a.settle(ctx); err != nil {
		return err
	}
	if a.refusals > 0 {
		return fmt.Errorf("%s refused %s pods; time fewer of them", a.name, w.name)
	}
	after, _ := a.spent()
	t.cpu, t.wall = t.cpu+after-before, t.wall+time.Since(start).Seconds()
	return nil
}

// timeCluster compares rates by each scheduler's own CPU time, which leaves out the fake API server and other programs.
func timeCluster(ctx context.Context, line *verdict.Line, nodes, pods int) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var arms [2]*subject
	for i, name := range []string{stock, ours} {
		if arms[i], err = newSubject(name); err != nil {
			return err
		}
		populate(arms[i], nodes)
		defer arms[i].stop()
		if err := arms[i].start(ctx); err != nil {
			return err
		}
	}
	go keepReporting(ctx, arms[1], nodes)

	fmt.Printf("\n%d nodes, %d pods running, %d pods of each kind\n%-12s %24s %24s\n",
		nodes, nodes*residentsPerNode, pods, "", "pods per CPU-second", "pods per second")
	for _, w := range workloads() {
		if w.prepare != nil {
			if err := w.prepare(ctx, arms[1], nodes); err != nil {
				return err
			}
		}
		var warmUp timing
		var timings [2]timing
		for i := range arms {
			if err := warmUp.add(ctx, arms[i], w, -1, 50); err != nil {
				return err
			}
		}
		for round := range rounds {
			for _, i := range []int{round % 2, 1 - round%2} {
				if err := timings[i].add(ctx, arms[i], w, round, pods/rounds); err != nil {
					return err
				}
			}
		}
		timed, was, is := float64(pods/rounds*rounds), timings[0], timings[1]
		fmt.Printf("%-12s   stock %5.0f, ours %5.0f  stock %5.0f, ours %5.0f\n",
			w.name, timed/was.cpu, timed/is.cpu, timed/was.wall, timed/is.wall)
		line.Add(was.cpu/is.cpu >= w.target, "%d nodes %s %.2fx (at least %g)", nodes, w.name, was.cpu/is.cpu, w.target)
		_, stockPeak := arms[0].spent()
		_, ourPeak := arms[1].spent()
		fmt.Printf("%-12s   peak memory so far: stock %.0f MiB, ours %.0f MiB\n", "", stockPeak, ourPeak)
		memory := ourPeak / stockPeak
		if w.weighed {
			line.Add(memory <= memoryTarget, "%d nodes memory %.2fx (at most %g)", nodes, memory, memoryTarget)
		}
	}
	return nil
}
