package testenv

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"
)

// Kind says how to run one kind of environment.
type Kind[Env any] struct {
	Start func() (Env, error)
	Stop  func(Env) error
	// Lacking is the error that Start wraps on a machine that cannot run such an environment.
	Lacking error
}

// Own starts an environment for one test and stops it when the test ends.
func (k Kind[Env]) Own(t testing.TB) Env {
	t.Helper()
	env, err := k.Start()
	k.require(t, err)
	t.Cleanup(func() {
		if err := k.Stop(env); err != nil {
			t.Error(err)
		}
	})
	return env
}

func (k Kind[Env]) require(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, k.Lacking) {
		Unavailable(t, err)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// Shared is one environment for all the tests of a package, started when the first of them asks.
type Shared[Env any] struct {
	once sync.Once
	env  Env
	err  error
	stop func(Env) error
}

// Get returns the environment.
func (s *Shared[Env]) Get(t testing.TB, kind Kind[Env]) Env {
	t.Helper()
	s.once.Do(func() {
		if s.env, s.err = kind.Start(); s.err == nil {
			s.stop = kind.Stop
		}
	})
	kind.require(t, s.err)
	return s.env
}

// Main is the body of TestMain.
func (s *Shared[Env]) Main(m *testing.M) {
	m.Run()
	if s.stop == nil {
		return
	}
	if err := s.stop(s.env); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
