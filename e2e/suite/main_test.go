// Package suite holds the end-to-end tests, a file for each topic. They share one lab.
package suite

import (
	"testing"

	"headroom.dev/headroom/e2e/internal/lab"
	"headroom.dev/headroom/e2e/internal/labtest"
)

// The lab's programs can be scraped, as docs/monitoring.md says to set them up.
var shared = labtest.Shared{Options: lab.Options{Args: map[lab.Component][]string{
	lab.Koordlet: {"--secure-addr=:9326"}, lab.Proxy: {"--metrics-address=:9317"}, lab.Manager: {"--addr=:9318"}, lab.Descheduler: {"--addr=:9320"},
}}}

func TestMain(m *testing.M) { shared.Main(m) }
