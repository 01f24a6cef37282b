package controlplane

import (
	"context"
	"testing"

	"headroom.dev/headroom/internal/testenv"
)

func kind(options Options) testenv.Kind[*Bed] {
	start := func() (*Bed, error) { return Start(context.Background(), options) }
	return testenv.Kind[*Bed]{Start: start, Stop: (*Bed).Stop, Lacking: ErrNoProgram}
}

// New starts a bed for one test and stops it when the test ends.
func New(t testing.TB, options Options) *Bed {
	t.Helper()
	return kind(options).Own(t)
}

// Shared is one bed for all the tests of a package. Its Main is the body of TestMain.
type Shared struct {
	Options Options
	testenv.Shared[*Bed]
}

// Get returns the bed.
func (s *Shared) Get(t testing.TB) *Bed {
	t.Helper()
	return s.Shared.Get(t, kind(s.Options))
}

// Case is the shared bed during one test.
type Case struct {
	*Bed
	testenv.Checks
	t testing.TB
}

// Use returns the bed for a test.
func (s *Shared) Use(t testing.TB) Case {
	t.Helper()
	return Case{s.Get(t), testenv.ChecksOf(t), t}
}

// Apply applies a YAML stream.
func (c Case) Apply(stream string) {
	c.t.Helper()
	c.Must(Apply(c.t.Context(), c.Config, []byte(stream)))
}
