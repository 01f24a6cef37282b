package daemon

import (
	"os"
	"runtime/debug"
)

// SetGCPercent trades CPU for memory, where percent is under Go's default of 100. GOGC overrides it.
func SetGCPercent(percent int) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}
