package koordlet

import (
	"runtime"

	"headroom.dev/headroom/internal/daemon"
)

// reduceMemoryUse trades a little CPU for memory, which every node pays for.
func reduceMemoryUse() {
	runtime.MemProfileRate = 0 // nothing serves the profile
	daemon.SetGCPercent(50)
}
