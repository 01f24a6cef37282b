package sample

import "time"

// BatchDelay is the delay that batch work has added to a service (a pod that is not batch), by what it waited for.
type BatchDelay struct {
	CPU, Memory, IO *Delay
}

// Delay is time that a service's threads waited because of batch.
type Delay struct {
	// Share is of the time since the reading before, 0 to 1. For a service that uses several cores, it is per core.
	Share float64
	// Total is since the koordlet started.
	Total time.Duration
	// Traced is true if each wait was measured, and false for an estimate from the pod's pressure.
	Traced bool
}
