// Package labtest gives tests a lab. A start takes many seconds, so a package shares one:
//
//	var shared labtest.Shared
//
//	func TestMain(m *testing.M) { shared.Main(m) }
//
//	func TestLimits(t *testing.T) {
//		t.Parallel()
//		c := shared.Use(t)
//		pod := c.Run(lab.NewPod("job").Batch("500", "1000", "64Mi"))
//		c.Must(c.ContainerCgroup(pod, "main").Check(lab.Limits{Shares: 512, QuotaMicros: 100000, MemoryBytes: 64 << 20}))
//	}
//
// A test that stops a component or changes the configuration must not call t.Parallel.
package labtest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"

	"headroom.dev/headroom/e2e/lab"
	"headroom.dev/headroom/internal/testbed"
)

// Shared is one lab for all the tests of a package, brought up when the first of them asks.
type Shared struct {
	// Options.Colocation defaults to lab.GenerousColocation.
	Options lab.Options

	once sync.Once
	lab  *lab.Lab
	err  error
}

// Use gives the test a namespace of its own in the lab.
func (s *Shared) Use(t testing.TB) *Case {
	t.Helper()
	s.once.Do(func() { s.lab, s.err = up(s.Options) })
	requireUp(t, s.err)
	return newCase(t, s.lab)
}

// Main is the body of TestMain.
func (s *Shared) Main(m *testing.M) {
	m.Run()
	if s.lab == nil {
		return
	}
	if err := s.lab.Down(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// New brings up a lab for this test alone. Options.Colocation defaults to lab.GenerousColocation.
func New(t testing.TB, options lab.Options) *Case {
	t.Helper()
	own, err := up(options)
	requireUp(t, err)
	t.Cleanup(func() {
		if err := own.Down(); err != nil {
			t.Error(err)
		}
	})
	return newCase(t, own)
}

func up(options lab.Options) (*lab.Lab, error) {
	if options.Colocation == "" {
		options.Colocation = lab.GenerousColocation
	}
	return lab.Up(context.Background(), options)
}

func requireUp(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, lab.ErrUnavailable) {
		testbed.Unavailable(t, err)
	}
	if err != nil {
		t.Fatal(err)
	}
}
