package testenv

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"
)

// Kind says how to run one kind of bed.
type Kind[Bed any] struct {
	Start func() (Bed, error)
	Stop  func(Bed) error
	// Lacking is the error that Start wraps on a machine that cannot run such a bed.
	Lacking error
}

// Own starts a bed for one test and stops it when the test ends.
func (k Kind[Bed]) Own(t testing.TB) Bed {
	t.Helper()
	bed, err := k.Start()
	k.require(t, err)
	t.Cleanup(func() {
		if err := k.Stop(bed); err != nil {
			t.Error(err)
		}
	})
	return bed
}

func (k Kind[Bed]) require(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, k.Lacking) {
		Unavailable(t, err)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// Shared is one bed for all the tests of a package, started when the first of them asks.
type Shared[Bed any] struct {
	once sync.Once
	bed  Bed
	err  error
	stop func(Bed) error
}

// Get returns the bed.
func (s *Shared[Bed]) Get(t testing.TB, kind Kind[Bed]) Bed {
	t.Helper()
	s.once.Do(func() {
		if s.bed, s.err = kind.Start(); s.err == nil {
			s.stop = kind.Stop
		}
	})
	kind.require(t, s.err)
	return s.bed
}

// Main is the body of TestMain.
func (s *Shared[Bed]) Main(m *testing.M) {
	m.Run()
	if s.stop == nil {
		return
	}
	if err := s.stop(s.bed); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
