// Package suite holds the end-to-end tests, a file for each topic. They share one lab.
package suite

import (
	"testing"

	"headroom.dev/headroom/e2e/labtest"
)

var shared labtest.Shared

func TestMain(m *testing.M) { shared.Main(m) }
