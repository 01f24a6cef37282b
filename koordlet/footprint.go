package koordlet

import (
	"os"
	"runtime"
	"runtime/debug"
)

// reduceMemoryUse trades a little CPU for memory, which every node pays for. GOGC overrides it.
func reduceMemoryUse() {
	runtime.MemProfileRate = 0 // nothing serves the profile
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(30)
	}
}
