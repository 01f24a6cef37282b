package main

import (
	"context"
	"fmt"
	"log"
	"strings"
	"time"

	"headroom.dev/headroom/e2e/internal/lab"
	"headroom.dev/headroom/internal/testenv"
	"headroom.dev/headroom/internal/testenv/footprint"
)

// cost is a process's usage at the end of a window, and its share of one core during it.
type cost struct {
	footprint.Usage
	percent float64
}

func costsOver(ctx context.Context, l *lab.Lab, window time.Duration, components ...lab.Component) (costs []cost, err error) {
	costs = make([]cost, len(components))
	for i, component := range components {
		if costs[i].Usage, err = l.Usage(component); err != nil {
			return nil, err
		}
	}
	log.Printf("measuring for %v", window)
	if err := sleep(ctx, window); err != nil {
		return nil, err
	}
	for i, component := range components {
		end, err := l.Usage(component)
		if err != nil {
			return nil, err
		}
		costs[i] = cost{end, 100 * (end.CPU - costs[i].CPU).Seconds() / end.At.Sub(costs[i].At).Seconds()}
		log.Printf("%s: %.2f%% of a core, %.1f MiB resident, %.1f at the peak", component, costs[i].percent, end.ResidentMiB, end.PeakMiB)
	}
	return costs, nil
}

// awaitMeasured waits until the koordlet has rates for so many containers. It asks seldom, as asking has a cost.
func awaitMeasured(ctx context.Context, l *lab.Lab, containers int) error {
	return testenv.Await(ctx, "the koordlet to measure every container", func() error {
		metrics, err := l.PodMetrics(ctx)
		if got := strings.Count(metrics, "\nkoordlet_container_used_cpu_cores{"); err == nil && got != containers {
			err = fmt.Errorf("it measures %d of %d", got, containers)
		}
		if err != nil {
			_ = sleep(ctx, 5*time.Second)
		}
		return err
	})
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
	return ctx.Err()
}
