package placement

import "headroom.dev/headroom/apis/extension"

// freeCPUs counts free CPUs in the ways that extension.CPUBindPolicy needs. A pod's fit is decided on these counts
// alone, and CPU IDs are picked only on the node that is chosen.
type freeCPUs struct {
	cpus int32
	// cores counts the cores with a free thread, and whole the entirely free ones by their number of threads.
	cores int32
	whole [maxThreads + 1]int32
}

// count adds one core, of whose threads some are free.
func (s *freeCPUs) count(free, threads int) {
	if free > 0 {
		s.cpus += int32(free)
		s.cores++
	}
	if free == threads {
		s.whole[threads]++
	}
}

// wholeCPUs is the number of CPUs in entirely free cores.
func (s *freeCPUs) wholeCPUs() (total int) {
	for threads, cores := range s.whole {
		total += threads * int(cores)
	}
	return total
}

// bindRule is a bind policy (how a pod's exclusive CPUs lie on physical cores) and how strictly to apply it.
type bindRule struct {
	policy     extension.CPUBindPolicy
	strictness strictness
}

type strictness int

const (
	// anyCPUs ignores the policy.
	anyCPUs strictness = iota
	// partialCore lets FullPCPUs, the policy of whole physical cores, end in part of a core, for a count that no whole
	// cores add up to.
	partialCore
	// strict allows no exception to the policy.
	strict
)

func (s *freeCPUs) satisfies(cpus int, b bindRule, threadsPerCore int) bool {
	switch {
	case int(s.cpus) < cpus:
		return false
	case b.strictness == anyCPUs:
		return true
	case b.policy == extension.BindSpreadByPCPUs:
		return int(s.cores) >= cpus
	case b.strictness == partialCore:
		return s.wholeCPUs() >= cpus-cpus%threadsPerCore
	default:
		var cores [maxThreads + 1]int32
		return s.makeExactly(cpus, maxThreads, s.wholeCPUs(), &cores)
	}
}

// makeExactly finds how many whole cores of each size, up to threads, add up to cpus, and writes that to cores. It
// prefers the largest. left is the CPUs in all such cores. Sizes differ on processors with two kinds of core, and when
// some CPUs are offline.
func (s *freeCPUs) makeExactly(cpus, threads, left int, cores *[maxThreads + 1]int32) bool {
	for threads > 0 && s.whole[threads] == 0 {
		threads--
	}
	if threads == 0 {
		return cpus == 0
	}
	left -= threads * int(s.whole[threads])
	for taken := min(int(s.whole[threads]), cpus/threads); taken >= 0 && cpus-taken*threads <= left; taken-- {
		cores[threads] = int32(taken)
		if s.makeExactly(cpus-taken*threads, threads-1, left, cores) {
			return true
		}
	}
	return false
}
