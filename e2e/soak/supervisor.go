package main

import (
	"context"
	"log"
	"slices"
	"sync"

	"headroom.dev/headroom/e2e/internal/lab"
)

// supervisor stands in for systemd: it starts again whatever has exited, unless a fault is keeping it down.
type supervisor struct {
	lab      *lab.Lab
	findings *findings

	mu   sync.Mutex
	down []lab.Component
}

func (s *supervisor) restartExited() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range components() {
		_, exit := s.lab.PID(c)
		if exit == nil || slices.Contains(s.down, c) {
			continue
		}
		// The others exit when they lose a lease, or start without what they depend on.
		if daemons()[c].onNode {
			s.findings.miss(crashes, "%v", exit)
		}
		log.Printf("%v; starting it (%v)", exit, s.lab.Launch(c))
	}
}

// kill returns with the component dead. It stays so until revive is called.
func (s *supervisor) kill(ctx context.Context, c lab.Component) (revive func() error, err error) {
	s.mu.Lock()
	s.down = append(s.down, c)
	s.mu.Unlock()
	return func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.down = slices.DeleteFunc(s.down, func(other lab.Component) bool { return other == c })
		return s.lab.Launch(c)
	}, s.lab.Kill(ctx, c)
}

func (s *supervisor) awaitAnswers(ctx context.Context, components ...lab.Component) error {
	for _, c := range components {
		if err := await(ctx, string(c), func() error { return s.lab.Answers(ctx, c) }); err != nil {
			return err
		}
	}
	return nil
}
