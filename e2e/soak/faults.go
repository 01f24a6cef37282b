package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"syscall"
	"time"

	"headroom.dev/headroom/e2e/internal/lab"
)

const (
	longestFault = 20 * time.Second
	longestCalm  = 15 * time.Second
)

// fault is one way to break the lab.
type fault struct {
	name string
	// inject returns what ends the fault, if anything does.
	inject func(context.Context, *rand.Rand) (undo func() error, err error)
	// target, if set, has to answer again before its lane goes on.
	target lab.Component
}

// lanes groups the faults. Those of one lane take turns, and those of different lanes overlap.
func (s *soak) lanes(spared []lab.Component) [][]fault {
	var platform, headroom []fault
	for _, c := range []lab.Component{lab.Containerd, lab.Kubelet, lab.APIServer} {
		platform = append(platform, s.kill(c), s.freeze(c))
	}
	for _, c := range ours(func(daemon) bool { return true }) {
		headroom = append(headroom, s.freeze(c))
		if slices.Contains(spared, c) {
			continue
		}
		headroom = append(headroom, s.kill(c))
		if daemons()[c].onNode {
			headroom = append(headroom, s.killAndTruncate(c))
		}
	}
	headroom = append(headroom, fault{name: "bad configuration behind the manager's back", inject: s.smuggleBadConfig})
	data := []fault{
		{name: "fill the state disk", inject: s.fillDisk},
		{name: "truncate the state", inject: func(_ context.Context, r *rand.Rand) (func() error, error) { return nil, s.truncate(stateDisk, r) }},
		{name: "bad configuration", inject: s.flipTo(badKeys())},
		{name: "good configuration", inject: s.flipTo(goodKeys())},
		{name: "good configuration", inject: s.flipTo(goodKeys())},
	}
	return [][]fault{platform, headroom, data}
}

// play deals a lane's faults from a shuffled deck until stormy ends, so that none is left out by chance.
func (s *soak) play(ctx, stormy context.Context, lane []fault, random *rand.Rand) error {
	upTo := func(longest time.Duration) time.Duration { return time.Duration(random.Int64N(int64(longest))) }
	for {
		for _, i := range random.Perm(len(lane)) {
			pause(stormy, upTo(longestCalm))
			if stormy.Err() != nil {
				return nil
			}
			f, length := lane[i], upTo(longestFault)
			log.Printf("%s (%.0fs)", f.name, length.Seconds())
			s.findings.count(faults, 1)
			undo, err := f.inject(ctx, rand.New(rand.NewPCG(random.Uint64(), 0)))
			pause(stormy, length)
			if err == nil && undo != nil {
				err = undo()
			}
			if err == nil && f.target != "" {
				err = s.init.awaitAnswers(ctx, f.target)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", f.name, err)
			}
		}
	}
}

func (s *soak) kill(c lab.Component) fault {
	return fault{name: "kill " + string(c), target: c, inject: func(ctx context.Context, _ *rand.Rand) (func() error, error) {
		return s.init.kill(ctx, c)
	}}
}

func (s *soak) freeze(c lab.Component) fault {
	return fault{name: "freeze " + string(c), target: c, inject: func(context.Context, *rand.Rand) (func() error, error) {
		return func() error { return s.Signal(c, syscall.SIGCONT) }, s.Signal(c, syscall.SIGSTOP)
	}}
}

// killAndTruncate leaves the daemon no chance to write its files again before it has to read them.
func (s *soak) killAndTruncate(c lab.Component) fault {
	return fault{name: "kill " + string(c) + " and truncate its state", target: c, inject: func(ctx context.Context, r *rand.Rand) (func() error, error) {
		revive, err := s.init.kill(ctx, c)
		return revive, errors.Join(err, s.truncate(stateDir(c), r))
	}}
}

func (s *soak) truncate(dir string, random *rand.Rand) error {
	files := s.filesUnder(dir)
	for _, path := range slices.Sorted(maps.Keys(files)) {
		if err := os.Truncate(path, random.Int64N(max(files[path], 1))); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (s *soak) fillDisk(context.Context, *rand.Rand) (func() error, error) {
	ballast := s.Path(stateDisk + "/ballast")
	if err := os.WriteFile(ballast, make([]byte, stateDiskBytes+1), 0o600); !errors.Is(err, syscall.ENOSPC) {
		return nil, errors.Join(errors.New("the disk did not fill"), err)
	}
	return func() error { return os.Remove(ballast) }, nil
}

// flipTo writes one of the choices. Admission may refuse it, and the API server may be away.
func (s *soak) flipTo(choices []keys) func(context.Context, *rand.Rand) (func() error, error) {
	return func(ctx context.Context, random *rand.Rand) (func() error, error) {
		if err := s.configure(ctx, choices[random.IntN(len(choices))]); err != nil {
			log.Printf("not stored: %.120v", err)
		}
		return nil, nil
	}
}

// smuggleBadConfig gets past the webhook, which fails open while the manager does not answer.
func (s *soak) smuggleBadConfig(ctx context.Context, random *rand.Rand) (func() error, error) {
	thaw, err := s.freeze(lab.Manager).inject(ctx, random)
	if err != nil {
		return nil, err
	}
	_, err = s.flipTo(badKeys())(ctx, random)
	return nil, errors.Join(err, thaw())
}
