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
	"cmp"
	"context"
	"testing"

	"headroom.dev/headroom/e2e/internal/lab"
	"headroom.dev/headroom/internal/testenv"
)

// Shared is one lab for all the tests of a package. Its Main is the body of TestMain.
type Shared struct {
	// Options.Colocation defaults to lab.GenerousColocation.
	Options lab.Options
	testenv.Shared[*lab.Lab]
}

// Use gives the test a namespace of its own in the lab.
func (s *Shared) Use(t testing.TB) *Case {
	t.Helper()
	return newCase(t, s.Get(t, kind(s.Options)))
}

// New brings up a lab for this test alone. Options.Colocation defaults to lab.GenerousColocation.
func New(t testing.TB, options lab.Options) *Case {
	t.Helper()
	return newCase(t, kind(options).Own(t))
}

func kind(options lab.Options) testenv.Kind[*lab.Lab] {
	options.Colocation = cmp.Or(options.Colocation, lab.GenerousColocation)
	start := func() (*lab.Lab, error) { return lab.Up(context.Background(), options) }
	return testenv.Kind[*lab.Lab]{Start: start, Stop: (*lab.Lab).Down, Lacking: lab.ErrUnavailable}
}
