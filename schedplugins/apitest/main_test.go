// Package apitest runs koord-scheduler against a real API server, with the rights that the chart
// gives it. The scheduler is this test binary run again, so that it is linked only once and
// can be killed. Tests share one API server and so run one at a time.
package apitest

import (
	"os"
	"testing"

	"headroom.dev/headroom/internal/testenv/controlplane"
	"headroom.dev/headroom/schedplugins/internal/app"
)

// asScheduler is set in the environment of a process that is to be the scheduler.
const asScheduler = "HEADROOM_TEST_AS_SCHEDULER"

var env controlplane.Shared

func TestMain(m *testing.M) {
	if os.Getenv(asScheduler) != "" {
		os.Exit(app.Main(os.Args[1:]))
	}
	env.Main(m)
}
