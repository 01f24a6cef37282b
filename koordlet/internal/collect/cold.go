package collect

import (
	"context"
	"errors"
	"fmt"
	"time"

	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/collect/cold"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
)

// coldRetry is how long to wait before trying again to scan for cold (long untouched) memory, after the kernel had no
// way to do it or a scan failed.
const coldRetry = 10 * time.Minute

type coldReading struct {
	node    *sample.Cold
	groups  map[cgroup.Path]*sample.Cold
	status  status
	expires time.Time // zero for a reading without values
}

// watchCold scans until ctx ends. A scan takes minutes and limits its own rate, so it runs apart from the collector's
// periodic reads.
func watchCold(ctx context.Context, config cold.Config, current func() *inventory.Snapshot, publish func(*coldReading)) {
	if !config.ReadOnly {
		_ = cold.StopKdamond(config.ProcRoot, config.SysRoot, config.StateDir) // if this fails, opening DAMON reports the error
	}
	if config.Source == cold.Off {
		publish(&coldReading{status: unavailable("TurnedOff", "--cold-memory-source is off")})
		return
	}
	for ctx.Err() == nil {
		if scanner, err := cold.Open(config); err != nil {
			publish(&coldReading{status: unavailable("Unsupported", err.Error())})
		} else {
			err = errors.Join(scanCold(ctx, scanner, config.Age, current, publish), scanner.Close())
			publish(&coldReading{status: unavailable("ScanFailed", fmt.Sprintf("%s: %v", scanner.Source(), err))})
		}
		select {
		case <-ctx.Done():
		case <-time.After(coldRetry):
		}
	}
}

func scanCold(
	ctx context.Context, scanner cold.Scanner, age time.Duration,
	current func() *inventory.Snapshot, publish func(*coldReading),
) error {
	publish(&coldReading{
		status: unavailable("FirstScan", fmt.Sprintf("%s: the first result takes %v to %v", scanner.Source(), age, 2*age)),
	})
	for {
		result, err := scanner.Scan(ctx)
		if err != nil {
			return err
		}
		message := fmt.Sprintf("%s: untouched for %v", scanner.Source(), age)
		if result.Stride > 1 {
			message += fmt.Sprintf(", estimated from one page in %d", result.Stride)
		}
		reading := &coldReading{
			&result.Node, map[cgroup.Path]*sample.Cold{}, measured(message), time.Now().Add(staleAfter * age),
		}
		snapshot := current()
		for _, pod := range snapshot.Pods {
			if pod.Cgroup != "" {
				reading.groups[pod.Cgroup] = result.Cgroup(pod.Cgroup)
			}
			for _, container := range pod.Containers {
				reading.groups[container.Cgroup] = result.Cgroup(container.Cgroup)
			}
		}
		for _, path := range qosAndHostAppCgroups(snapshot) {
			reading.groups[path] = result.Cgroup(path)
		}
		publish(reading)
	}
}
