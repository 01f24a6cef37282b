package main

import (
	"fmt"
	"log"
	"os"
	"runtime"
	"slices"
	"text/tabwriter"
	"time"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/e2e/internal/lab"
	"headroom.dev/headroom/e2e/internal/tenancy"
)

const (
	mostSlowdown = 1.10
	leastNodeCPU = 0.90
)

// arm is one way of running batch work beside the service.
type arm struct {
	name   string
	hogs   []*corev1.Pod
	config map[string]string
	// runs holds each round's, under steady load and under steps.
	runs [2][]measurement
}

type measurement struct {
	p50, p99, node float64
	// work is the units a second of each hog.
	work [3]float64
}

func loadNames() [2]string { return [2]string{"steady", "steps"} }
func hogKinds() [3]string  { return [3]string{"cpu", "bandwidth", "memory"} }

func (b *bench) latency() {
	service := b.startService(0.5)
	set := func(prefix string, build func(name string) *lab.Pod) []*corev1.Pod {
		var builders []*lab.Pod
		for _, kind := range hogKinds() {
			builders = append(builders, build(prefix+"-"+kind))
		}
		return b.start(builders...)
	}
	ordinary := set("ordinary", func(name string) *lab.Pod { return lab.NewPod(name).CPU(fmt.Sprintf("%dm", 150*runtime.NumCPU()), "") })
	batch := set("batch", batchPod)
	arms := []*arm{
		{name: "alone"},
		{name: "ordinary pods", hogs: ordinary},
		{name: "BestEffort", hogs: set("besteffort", lab.NewPod)},
		{name: "threshold 65%", hogs: batch, config: map[string]string{
			thresholdKey: `{"clusterStrategy": {"cpuSuppressThresholdPercent": 65, "pressure": {"enable": false}, "interference": {"enable": false}}}`,
			qosKey:       `{"clusterStrategy": {"beClass": {"cpuQOS": {"enable": false}}}}`,
		}},
		{name: "Headroom at 45%", hogs: batch, config: map[string]string{thresholdKey: `{"clusterStrategy": {"cpuSuppressThresholdPercent": 45}}`}},
		{name: "Headroom", hogs: batch, config: map[string]string{thresholdKey: recommended}},
	}
	for round := range b.rounds {
		// Each round starts at another arm, so that none always follows the same one.
		for _, a := range slices.Concat(arms[round%len(arms):], arms[:round%len(arms)]) {
			b.runArm(a, service, round)
		}
	}

	printTable(arms)
	b.must(os.WriteFile(b.chart, []byte(chart(arms)), 0o644))
	for i, name := range loadNames() {
		ours := arms[len(arms)-1].summary(i)
		slowdown := ours.p99 / arms[0].summary(i).p99
		b.line.Add(slowdown <= mostSlowdown && ours.node >= leastNodeCPU,
			"%s p99 %.2fx alone (target 1.10) at %.0f%% node CPU (target 90)", name, slowdown, ours.node*100)
	}
}

func (b *bench) runArm(a *arm, service tenancy.Service, round int) {
	b.configure(a.config)
	// As on a real node, the service is there before the batch work arrives.
	b.drive(service, tenancy.Load{Rate: tenancy.BaseRate, Seconds: 3})
	for i, pod := range a.hogs {
		b.hog(pod, hogKinds()[i], runtime.NumCPU(), 64)
	}
	b.drive(service, tenancy.Load{Rate: tenancy.BaseRate, Seconds: 1})
	done := func() (units [3]int64) {
		for i, pod := range a.hogs {
			units[i] = ask[int64](b, pod, "/done")
		}
		return units
	}
	for i, step := range []int{0, tenancy.StepRate} {
		before, start, node := done(), time.Now(), b.nodeCPU()
		latencies := b.drive(service, tenancy.Load{Rate: tenancy.BaseRate, StepRate: step, Seconds: b.seconds, Seed: round})
		m := measurement{node: b.nodeCPU().Since(node), p50: milliseconds(tenancy.Percentile(latencies, 0.5)), p99: milliseconds(tenancy.Percentile(latencies, 0.99))}
		for k, units := range done() {
			m.work[k] = float64(units-before[k]) / time.Since(start).Seconds()
		}
		log.Printf("%s, %s: p50 %.2f ms, p99 %.2f ms, node %.0f%%", a.name, loadNames()[i], m.p50, m.p99, m.node*100)
		a.runs[i] = append(a.runs[i], m)
	}
	b.configure(nil)
	for _, pod := range a.hogs {
		b.hog(pod, "", 1, 0)
	}
}

func (a *arm) series(load int, of func(measurement) float64) (values []float64) {
	for _, m := range a.runs[load] {
		values = append(values, of(m))
	}
	return values
}

func p99Of(m measurement) float64 { return m.p99 }

// summary is the median of each figure over the rounds.
func (a *arm) summary(load int) (m measurement) {
	median := func(of func(measurement) float64) float64 { return tenancy.Percentile(a.series(load, of), 0.5) }
	m = measurement{p50: median(func(m measurement) float64 { return m.p50 }), p99: median(p99Of), node: median(func(m measurement) float64 { return m.node })}
	for k := range m.work {
		m.work[k] = median(func(m measurement) float64 { return m.work[k] })
	}
	return m
}

func printTable(arms []*arm) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "load\tarm\tnode CPU\tp50 ms\tp99 ms\tspread\tp99 / alone\tbatch work / BestEffort's")
	for i, name := range loadNames() {
		for _, a := range arms {
			m, p99s := a.summary(i), a.series(i, p99Of)
			var work float64
			for k, unhindered := range arms[2].summary(i).work {
				work += m.work[k] / unhindered / float64(len(m.work))
			}
			fmt.Fprintf(table, "%s\t%s\t%.0f%%\t%.2f\t%.2f\t%.2f-%.2f\t%.2f\t%.2f\n",
				name, a.name, m.node*100, m.p50, m.p99, slices.Min(p99s), slices.Max(p99s), m.p99/arms[0].summary(i).p99, work)
		}
	}
	_ = table.Flush()
}
