package testenv

import (
	"runtime"
	"testing"
)

// ended records how a test ended.
type ended struct {
	testing.TB
	how string
}

func (e *ended) Skip(...any)           { e.end("skipped") }
func (e *ended) Fatalf(string, ...any) { e.end("failed") }

func (e *ended) end(how string) {
	e.how = how
	runtime.Goexit()
}

func TestMissingSharedData(t *testing.T) {
	for _, test := range []struct{ name, ci, without, want string }{
		{name: "skips on a developer's machine", want: "skipped"},
		{name: "fails in CI", ci: "true", want: "failed"},
		{name: "skips in a CI that says it has none", ci: "true", without: "true", want: "skipped"},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Setenv("CI", test.ci)
			t.Setenv(withoutSharedData, test.without)
			inner, done := &ended{TB: t}, make(chan struct{})
			go func() {
				defer close(done)
				SharedPath(inner, "no-such-file")
			}()
			<-done
			if inner.how != test.want {
				t.Errorf("the test %s, want it %s", inner.how, test.want)
			}
		})
	}
}
