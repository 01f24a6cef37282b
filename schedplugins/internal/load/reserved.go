package load

import (
	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/schedplugins/internal/placement"
)

// expected estimates the load of the pods that will use the resources that a Reservation sets aside: those that request
// cpu and memory, and those that request batch and mid resources, which stand for what other pods leave idle.
func (s *Settings) expected(reserved *placement.Amounts) (native, batchOrMid extension.Amount) {
	scale := func(milliCPU, memory int64) extension.Amount {
		asked := bounded(extension.Amount{MilliCPU: milliCPU, Memory: memory})
		return extension.Amount{
			MilliCPU: (asked.MilliCPU*s.Factors.CPU + 50) / 100,
			Memory:   (asked.Memory*s.Factors.Memory + 50) / 100,
		}
	}
	return scale(reserved[placement.CPU], reserved[placement.Memory]),
		scale(reserved[placement.BatchCPU]+reserved[placement.MidCPU],
			reserved[placement.BatchMemory]+reserved[placement.MidMemory])
}

// AddReserved adds the expected usage of reserved resources to a node's load. Reserved cpu and memory count only
// against prod pods (extension.PriorityProd, the class of ordinary services). Other pods may use them while they are
// idle, and give way when the pods that they are reserved for arrive.
func (s *Settings) AddReserved(n *Node, reserved placement.Amounts) {
	native, batchOrMid := s.expected(&reserved)
	n.prod.filter, n.prod.score = n.prod.filter.Add(native), n.prod.score.Add(native)
	n.others.filter, n.others.score = n.others.filter.Add(batchOrMid), n.others.score.Add(batchOrMid)
}

// WithoutReserved returns a pod whose estimate leaves out the part that AddReserved has counted for its own
// Reservation.
func (s *Settings) WithoutReserved(pod Pod, own placement.Amounts) Pod {
	native, counted := s.expected(&own)
	if pod.prod {
		counted = native
	}
	pod.estimate = subtract(pod.estimate, counted)
	return pod
}
