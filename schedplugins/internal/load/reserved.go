package load

import (
	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/schedplugins/internal/placement"
)

// expected estimates the load of the pods that will use reserved room: those on native resources, and those on batch
// and mid ones.
func (s *Settings) expected(reserved *placement.Amounts) (native, lent extension.Amount) {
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

// AddReserved adds reserved room to a node's load. What is reserved for services does not count against batch, which
// may use it while it is idle and yields when they come.
func (s *Settings) AddReserved(n *Node, reserved placement.Amounts) {
	native, lent := s.expected(&reserved)
	n.prod.filter, n.prod.score = n.prod.filter.Add(native), n.prod.score.Add(native)
	n.others.filter, n.others.score = n.others.filter.Add(lent), n.others.score.Add(lent)
}

// WithoutReserved returns a pod without the part that AddReserved has counted for its own Reservation.
func (s *Settings) WithoutReserved(pod Pod, own placement.Amounts) Pod {
	native, counted := s.expected(&own)
	if pod.prod {
		counted = native
	}
	pod.estimate = less(pod.estimate, counted)
	return pod
}
