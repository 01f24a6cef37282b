// Command bench measures koord-scheduler beside the stock kube-scheduler of the same release.
//
// Both run as processes of their own with their real API clients. They talk to a stand-in for the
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
)

// A figure is one result beside its target.
type figure struct {
	text string
	met  bool
}

func atLeast(name string, ratio, target float64) figure {
	return figure{fmt.Sprintf("%s %.2fx (>= %v)", name, ratio, target), ratio >= target}
}

func atMost(name string, ratio, target float64) figure {
	return figure{fmt.Sprintf("%s %.2fx (<= %v)", name, ratio, target), ratio <= target}
}

func main() {
	becomeSchedulerIfAsked()
	nodes := flag.String("nodes", "500,5000", "the sizes of cluster to time; empty times none")
	pods := flag.Int("pods", 4000, "how many pods of each kind to time")
	traces := flag.String("traces", "../shared/data/traces", "the folder of usage traces to replay; empty replays none")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	figures, err := run(ctx, *nodes, *pods, *traces)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench-scheduler:", err)
		os.Exit(2)
	}
	var texts []string
	status := 0
	for _, f := range figures {
		if !f.met {
			f.text, status = f.text+" MISSED", 1
		}
		texts = append(texts, f.text)
	}
	fmt.Println("bench-scheduler:", strings.Join(texts, "; "))
	os.Exit(status)
}

func run(ctx context.Context, sizes string, pods int, traces string) (figures []figure, err error) {
	for size := range strings.FieldsFuncSeq(sizes, func(r rune) bool { return r == ',' }) {
		nodes, err := strconv.Atoi(size)
		if err != nil || nodes < 1 {
			return nil, fmt.Errorf("-nodes: %q is not a number of nodes", size)
		}
		more, err := timeCluster(ctx, nodes, pods)
		if err != nil {
			return nil, err
		}
		figures = append(figures, more...)
	}
	if _, err := os.Stat(traces); err != nil {
		fmt.Println("No traces, so no replay.")
		return figures, nil
	}
	more, err := replayAll(ctx, traces)
	return append(figures, more...), err
}
