package apibed

import (
	"context"
	"testing"

	"headroom.dev/headroom/internal/testbed"
)

func kind(options Options) testbed.Kind[*Bed] {
	start := func() (*Bed, error) { return Start(context.Background(), options) }
	return testbed.Kind[*Bed]{Start: start, Stop: (*Bed).Stop, Lacking: ErrNoProgram}
}

// New starts a bed for one test and stops it when the test ends.
func New(t testing.TB, options Options) *Bed {
	t.Helper()
	return kind(options).Own(t)
}

// Shared is one bed for all the tests of a package. Its Main is the body of TestMain.
type Shared struct {
	Options Options
	testbed.Shared[*Bed]
}

// Get returns the bed.
func (s *Shared) Get(t testing.TB) *Bed {
	t.Helper()
	return s.Shared.Get(t, kind(s.Options))
}

// Case is the shared bed during one test.
type Case struct {
	*Bed
	testbed.Checks
	t testing.TB
}

// Use returns the bed for a test.
func (s *Shared) Use(t testing.TB) Case {
	t.Helper()
	return Case{s.Get(t), testbed.ChecksOf(t), t}
}

// Apply applies a YAML stream.
func (c Case) Apply(stream string) {
	c.t.Helper()
	c.Must(Apply(c.t.Context(), c.Config, []byte(stream)))
}
