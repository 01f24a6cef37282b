// Colocation measures in a lab what the koordlet's controls and protection achieve.
// The methods are in docs/protection.md and docs/qos.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"headroom.dev/headroom/e2e/internal/lab"
	"headroom.dev/headroom/e2e/internal/tenancy"
	"headroom.dev/headroom/internal/testenv/verdict"
)

type settings struct {
	rounds, seconds, trials int
	chart                   string
}

func main() {
	log.SetFlags(log.Ltime)
	var s settings
	name := flag.String("name", "bench-colocation", "what the last line starts with")
	stages := flag.String("stages", "latency,step,antagonist,memory", "any of those, and rank, burst, disk and network")
	flag.IntVar(&s.rounds, "rounds", 3, "times that each arm is run")
	flag.IntVar(&s.seconds, "seconds", 6, "length of one run")
	flag.IntVar(&s.trials, "trials", 10, "trials with an antagonist; memory has twice as many")
	flag.StringVar(&s.chart, "svg", "docs/colocation.svg", "where the chart goes")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	var line verdict.Line
	line.Exit(*name, run(ctx, s, strings.Split(*stages, ","), &line))
}

func run(ctx context.Context, s settings, stages []string, line *verdict.Line) (err error) {
	kubelet, err := lab.KubeletLeaving(podMemory)
	if err != nil {
		return err
	}
	l, err := lab.Up(ctx, lab.Options{
		Colocation:    `{"enable": true, "cpuReclaimThresholdPercent": 400, "memoryReclaimThresholdPercent": 200}`,
		KubeletConfig: kubelet,
		Without:       []lab.Component{lab.KoordScheduler},
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.Down()) }()
	b := &bench{Lab: l, ctx: ctx, settings: s, line: line}
	all := map[string]func(){
		"latency": b.latency, "step": b.step, "antagonist": b.antagonist, "memory": b.memory,
		"rank": b.rank, "burst": b.burst, "disk": b.disk, "network": b.network,
	}
	if b.tenants, err = tenancy.New(ctx, l, "default"); err != nil {
		return err
	}
	for _, name := range stages {
		if all[name] == nil {
			return fmt.Errorf("-stages: there is no stage %q", name)
		}
		log.Printf("stage %s", name)
		if err := b.stage(all[name]); err != nil {
			log.Print(l.Logs(15))
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

// podMemory is all that the lab's pods get, so that running out of it never troubles the machine.
const podMemory = 1536 << 20
