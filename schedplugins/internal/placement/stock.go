package placement

import "headroom.dev/headroom/apis/extension"

// stock counts free CPUs in the ways that the bind policies need. A pod's fit is decided on
// these counts alone, and its CPUs are named only on the node that is chosen.
type stock struct {
	cpus int32
	// cores have a free thread, and whole, by their number of threads, have no other kind.
	cores int32
	whole [maxThreads + 1]int32
}

func (s *stock) count(free, threads int) {
	if free > 0 {
		s.cpus += int32(free)
		s.cores++
	}
	if free == threads {
		s.whole[threads]++
	}
}

func (s *stock) wholeCPUs() (total int) {
	for threads, cores := range s.whole {
		total += threads * int(cores)
	}
	return total
}

// binding is a bind policy and how strictly to read it.
type binding struct {
	policy extension.CPUBindPolicy
	rigour rigour
}

type rigour int

const (
	// loosely takes any free CPUs.
	loosely rigour = iota
	// nearly lets FullPCPUs end in part of a core, for a count that no whole cores make.
	nearly
	exactly
)

func (s *stock) offers(cpus int, b binding, widest int) bool {
	switch {
	case int(s.cpus) < cpus:
		return false
	case b.rigour == loosely:
		return true
	case b.policy == extension.BindSpreadByPCPUs:
		return int(s.cores) >= cpus
	case b.rigour == nearly:
		return s.wholeCPUs() >= cpus-cpus%widest
	default:
		var cores [maxThreads + 1]int32
		return s.makeExactly(cpus, maxThreads, s.wholeCPUs(), &cores)
	}
}

// makeExactly finds how many whole cores of each size, up to threads, add up to cpus; the largest
// come first. left is the CPUs in all such cores. Sizes differ on hybrid parts and with CPUs offline.
func (s *stock) makeExactly(cpus, threads, left int, cores *[maxThreads + 1]int32) bool {
	for threads > 0 && s.whole[threads] == 0 {
		threads--
	}
	if threads == 0 {
		return cpus == 0
	}
	left -= threads * int(s.whole[threads])
	for taken := min(int(s.whole[threads]), cpus/threads); taken >= 0 && cpus-taken*threads <= left; taken-- {
		if cores[threads] = int32(taken); s.makeExactly(cpus-taken*threads, threads-1, left, cores) {
			return true
		}
	}
	return false
}
