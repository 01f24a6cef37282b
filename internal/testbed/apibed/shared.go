package apibed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"

	"headroom.dev/headroom/internal/testbed"
)

// New starts a bed for one test and stops it when the test ends.
func New(t testing.TB, options Options) *Bed {
	t.Helper()
	bed, err := Start(t.Context(), options)
	requireStarted(t, err)
	t.Cleanup(func() {
		if err := bed.Stop(); err != nil {
			t.Error(err)
		}
	})
	return bed
}

// Shared is one bed for all the tests of a package, started when the first of them asks.
type Shared struct {
	Options Options

	once sync.Once
	bed  *Bed
	err  error
}

// Get returns the bed.
func (s *Shared) Get(t testing.TB) *Bed {
	t.Helper()
	s.once.Do(func() { s.bed, s.err = Start(context.Background(), s.Options) })
	requireStarted(t, s.err)
	return s.bed
}

// Main is the body of TestMain.
func (s *Shared) Main(m *testing.M) {
	m.Run()
	if s.bed == nil {
		return
	}
	if err := s.bed.Stop(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func requireStarted(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, ErrNoProgram) {
		testbed.Unavailable(t, err)
	}
	if err != nil {
		t.Fatal(err)
	}
}
