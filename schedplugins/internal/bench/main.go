// Command bench measures koord-scheduler beside the stock kube-scheduler of the same release.
//
// Both run as processes of their own with their real API clients. They talk to a fake of the
// API server that only streams objects and accepts writes, because a real one on a small machine
// is slower than either scheduler and would be the thing measured.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"headroom.dev/headroom/internal/testenv/verdict"
)

func main() {
	becomeSchedulerIfAsked()
	nodes := flag.String("nodes", "500,5000", "the sizes of cluster to time; empty times none")
	pods := flag.Int("pods", 4000, "how many pods of each kind to time")
	traces := flag.String("traces", "../shared/data/traces", "the folder of usage traces to replay; empty replays none")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var line verdict.Line
	err := run(ctx, &line, *nodes, *pods, *traces)
	stop()
	line.Exit("bench-scheduler", err)
}

func run(ctx context.Context, line *verdict.Line, sizes string, pods int, traces string) error {
	if pods < rounds {
		return fmt.Errorf("-pods: %d is fewer than the %d rounds", pods, rounds)
	}
	for size := range strings.FieldsFuncSeq(sizes, func(r rune) bool { return r == ',' }) {
		nodes, err := strconv.Atoi(size)
		if err != nil || nodes < 1 {
			return fmt.Errorf("-nodes: %q is not a number of nodes", size)
		}
		if err := timeCluster(ctx, line, nodes, pods); err != nil {
			return err
		}
	}
	if _, err := os.Stat(traces); err != nil {
		fmt.Println("No traces, so no replay.")
		return nil
	}
	return replayAll(ctx, line, traces)
}
