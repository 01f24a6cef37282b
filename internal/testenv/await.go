package testenv

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"
)

// Patience is how long Await waits. It is sized for a machine that is busy with other work.
const Patience = 3 * time.Minute

// patience lets HEADROOM_PATIENCE, such as 20m, replace Patience on a far slower machine.
func patience() time.Duration {
	if longer, err := time.ParseDuration(os.Getenv("HEADROOM_PATIENCE")); err == nil {
		return longer
	}
	return Patience
}

type hopeless struct{ error }

func (h hopeless) Unwrap() error { return h.error }

// Hopeless marks an error that waiting will not cure, so that Await returns it at once.
func Hopeless(err error) error { return hopeless{err} }

// Await polls check until it returns nil. On giving up it reports the last thing that check said.
func Await(ctx context.Context, what string, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, patience())
	defer cancel()
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		err := check()
		if err == nil {
			return nil
		}
		if _, final := errors.AsType[hopeless](err); final {
			return fmt.Errorf("waiting for %s: %w", what, err)
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w; last seen: %w", what, ctx.Err(), err)
		case <-time.After(pause):
		}
	}
}

// Tail returns the last lines of a log file, or why it cannot.
func Tail(path string, lines int) string {
	content, err := os.ReadFile(path)
	if err != nil {
		return err.Error()
	}
	all := strings.Split(strings.TrimRight(string(content), "\n"), "\n")
	return strings.Join(all[max(0, len(all)-lines):], "\n")
}
