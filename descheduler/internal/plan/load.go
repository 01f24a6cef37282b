package plan

import "headroom.dev/headroom/apis/extension"

// load is millicores and bytes, of everything and then of prod pods alone.
type load [4]int64

const (
	cpu = iota
	memory
	prodCPU
	prodMemory
)

// maxAmount caps an amount, so that no sum of them overflows.
const maxAmount = 1 << 48

func loadOf(amount extension.Amount, prod bool) load {
	l := load{cpu: min(amount.MilliCPU, maxAmount), memory: min(amount.Memory, maxAmount)}
	if prod {
		l[prodCPU], l[prodMemory] = l[cpu], l[memory]
	}
	return l
}

func (l load) plus(other load) load {
	for i := range l {
		l[i] += other[i]
	}
	return l
}

func (l load) times(factor int64) load {
	for i := range l {
		l[i] *= factor
	}
	return l
}

func (l load) max(other load) load {
	for i := range l {
		l[i] = max(l[i], other[i])
	}
	return l
}

// above returns by how much each figure passes a limit, or zero.
func (l load) above(limit load) load {
	for i := range l {
		l[i] = max(l[i]-limit[i], 0)
	}
	return l
}

func (l load) within(limit load) bool { return l.above(limit) == load{} }
