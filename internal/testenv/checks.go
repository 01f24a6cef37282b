package testenv

import "testing"

// Checks end one test at its first failure. Each environment's view of a test embeds them.
type Checks struct{ t testing.TB }

// ChecksOf returns those of a test.
func ChecksOf(t testing.TB) Checks { return Checks{t} }

// Must ends the test if err is not nil.
func (c Checks) Must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// Eventually waits until check returns nil.
func (c Checks) Eventually(what string, check func() error) {
	c.t.Helper()
	c.Must(Await(c.t.Context(), what, check))
}
