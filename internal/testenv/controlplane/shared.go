package controlplane

import (
	"context"
	"testing"

	"headroom.dev/headroom/internal/testenv"
)

func kind(options Options) testenv.Kind[*Env] {
	start := func() (*Env, error) { return Start(context.Background(), options) }
	return testenv.Kind[*Env]{Start: start, Stop: (*Env).Stop, Lacking: ErrNoProgram}
}

// New starts an environment for one test and stops it when the test ends.
func New(t testing.TB, options Options) *Env {
	t.Helper()
	return kind(options).Own(t)
}

// Shared is one environment for all the tests of a package. Its Main is the body of TestMain.
type Shared struct {
	Options Options
	testenv.Shared[*Env]
}

// Get returns the environment.
func (s *Shared) Get(t testing.TB) *Env {
	t.Helper()
	return s.Shared.Get(t, kind(s.Options))
}

// Case is the shared environment during one test.
type Case struct {
	*Env
	testenv.Checks
	t testing.TB
}

// Use returns the environment for a test.
func (s *Shared) Use(t testing.TB) Case {
	t.Helper()
	return Case{s.Get(t), testenv.ChecksOf(t), t}
}

// Apply applies a YAML stream.
func (c Case) Apply(stream string) {
	c.t.Helper()
	c.Must(Apply(c.t.Context(), c.Config, []byte(stream)))
}
