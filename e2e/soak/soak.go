package main

import (
	"context"
	"errors"
	"log"
	"math/rand/v2"
	"sync"
	"time"

	"headroom.dev/headroom/e2e/internal/lab"
	"headroom.dev/headroom/internal/testenv"
)

type soak struct {
	*lab.Lab
	findings *findings
	random   *rand.Rand
	init     *supervisor
	churn    *churn
	yarn     *yarn
}

func newSoak(l *lab.Lab, f *findings, seed uint64) *soak {
	s := &soak{Lab: l, findings: f, random: rand.New(rand.NewPCG(seed, 0)), init: &supervisor{lab: l, findings: f}}
	s.churn = &churn{lab: l, findings: f, random: s.fork()}
	return s
}

// fork gives a goroutine its own numbers, so that timing does not change what it chooses.
func (s *soak) fork() *rand.Rand { return rand.New(rand.NewPCG(s.random.Uint64(), 0)) }

func (s *soak) run(ctx context.Context, duration time.Duration) error {
	if err := s.equip(ctx); err != nil {
		return err
	}
	if err := s.startYARN(ctx); err != nil {
		return err
	}
	var background sync.WaitGroup
	defer background.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	background.Go(func() { every(ctx, time.Second, s.init.restartExited) })
	witness := newWitness(s.Lab, s.findings)
	background.Go(func() { every(ctx, 2*time.Second, func() { witness.look(ctx) }) })

	log.Print("warming up")
	if err := s.churn.populate(ctx); err != nil {
		return err
	}
	// The manager's first event starts its broadcasters, whose goroutines are no growth.
	if _, err := s.smuggleBadConfig(ctx, s.fork()); err != nil {
		return err
	}
	pause(ctx, 5*time.Second)
	if err := s.settle(ctx, controlsOn()); err != nil {
		return err
	}
	state, err := s.restingState(ctx)
	if err != nil {
		return err
	}
	// A daemon that is killed cannot be seen to grow, so each is only frozen for one half of the run.
	for _, spared := range halves() {
		if err := s.half(ctx, duration/2, spared); err != nil {
			return err
		}
	}
	s.checkState(ctx, state)
	return s.checkLogs()
}

func (s *soak) half(ctx context.Context, duration time.Duration, spared []lab.Component) error {
	// A daemon that the last half killed has handled no pod yet, and what it starts for its first is no growth.
	warming, warm := context.WithTimeout(ctx, 20*time.Second)
	defer warm()
	every(warming, time.Second, func() { s.churn.step(warming) })
	if err := s.churn.clear(ctx); err != nil {
		return err
	}
	before, err := s.restingFootprints(ctx, spared)
	if err != nil {
		return err
	}
	for _, settings := range []settings{controlsOff(), controlsOn()} {
		log.Printf("faults for %v, not killing %v", duration/2, spared)
		if err := s.storm(ctx, duration/2, spared); err != nil {
			return err
		}
		if err := s.settle(ctx, settings); err != nil {
			return err
		}
	}
	s.checkFootprints(ctx, before)
	return nil
}

// storm churns pods while faults overlap. It returns with every fault undone.
func (s *soak) storm(ctx context.Context, duration time.Duration, spared []lab.Component) error {
	stormy, calm := context.WithTimeout(ctx, duration)
	defer calm()
	lanes := s.lanes(spared)
	errs := make([]error, len(lanes))
	var running sync.WaitGroup
	for i, lane := range lanes {
		random := s.fork()
		running.Go(func() { errs[i] = s.play(ctx, stormy, lane, random) })
	}
	running.Go(func() { every(stormy, taskPeriod, s.launchTask) })
	every(stormy, churnPeriod, func() { s.churn.step(stormy) })
	running.Wait()
	return errors.Join(append(errs, ctx.Err())...)
}

// settle puts a known configuration in force and checks the cgroups: with the pods that the storm
// left, and again when only the steady ones remain.
func (s *soak) settle(ctx context.Context, want settings) error {
	log.Print("settling")
	if err := s.init.awaitAnswers(ctx, components()...); err != nil {
		return err
	}
	if err := testenv.Await(ctx, "the configuration to be accepted", func() error { return s.configure(ctx, want.keys) }); err != nil {
		return err
	}
	s.checkCgroups(ctx, want)
	if err := s.churn.clear(ctx); err != nil {
		return err
	}
	s.checkCgroups(ctx, want)
	s.checkYARN(ctx)
	return ctx.Err()
}

// await is testenv.Await for a check that is too costly to make several times a second.
func await(ctx context.Context, what string, check func() error) error {
	return testenv.Await(ctx, what, func() error {
		err := check()
		if err != nil {
			pause(ctx, 2*time.Second)
		}
		return err
	})
}

func every(ctx context.Context, period time.Duration, do func()) {
	for ; ctx.Err() == nil; pause(ctx, period) {
		do()
	}
}

func pause(ctx context.Context, duration time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
}
