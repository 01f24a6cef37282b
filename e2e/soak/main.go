// Soak churns pods in a lab while it breaks the lab's own daemons, state and configuration at random,
// and checks that nothing is lost by it. The method is in docs/testing.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"headroom.dev/headroom/e2e/internal/lab"
)

func main() {
	log.SetFlags(log.Ltime)
	duration := flag.Duration("duration", 30*time.Minute, "how long faults go on, not counting the waits for the node to settle")
	seed := flag.Uint64("seed", rand.Uint64N(1e6), "chooses the faults and the pods")
	logs := flag.String("logs", "bin/soak-logs", "directory that gets each component's log")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	log.Printf("seed %d", *seed)
	l, err := lab.Up(ctx, labOptions())
	if err != nil {
		log.Fatal(err)
	}
	found := &findings{}
	err = newSoak(l, found, *seed).run(ctx, *duration)
	err = errors.Join(err, saveLogs(l, *logs), l.Down())
	found.line().Exit(fmt.Sprintf("soak (seed %d, %v)", *seed, *duration), err)
}

func saveLogs(l *lab.Lab, dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	var errs []error
	for _, c := range components() {
		if text, err := os.ReadFile(l.LogFile(c)); err == nil {
			errs = append(errs, os.WriteFile(filepath.Join(dir, string(c)+".log"), text, 0o600))
		}
	}
	return errors.Join(errs...)
}
