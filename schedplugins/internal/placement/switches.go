package placement

// maxFailedSearches bounds a switchSearch, so that one node's absurd Device object cannot stall the scheduler. It is
// more than the subsets of 12 switches, and far more than a real machine of any size needs.
const maxFailedSearches = 1 << 14

// deviceCounts has a number of devices for each type that a pod requests: at most GPUs, RDMA NICs and FPGAs.
type deviceCounts [3]int

// switchSearch finds PCIe switches that together have enough free devices of every type. Only the counts matter, so it
// remembers which subproblems have no solution and need not try every subset.
type switchSearch struct {
	free   []deviceCounts // under each switch
	failed map[subproblem]bool
}

// subproblem is the arguments of find.
type subproblem struct {
	among, size int
	wanted      deviceCounts
}

// find returns the indexes of exactly size switches, out of the first among, that have the wanted devices. It prefers
// the earlier switches.
func (s *switchSearch) find(among, size int, wanted deviceCounts) (chosen []int, found bool) {
	if size == 0 {
		return nil, wanted == deviceCounts{}
	}
	key := subproblem{among, size, wanted}
	if s.failed[key] || len(s.failed) >= maxFailedSearches || !s.mayHave(among, size, wanted) {
		return nil, false
	}
	for last := size - 1; last < among; last++ {
		var rest deviceCounts
		for kind := range rest {
			rest[kind] = max(wanted[kind]-s.free[last][kind], 0)
		}
		if earlier, found := s.find(last, size-1, rest); found {
			return append(earlier, last), true
		}
	}
	if s.failed == nil {
		s.failed = map[subproblem]bool{}
	}
	s.failed[key] = true
	return nil, false
}

// mayHave is false if the switches have too few of some type in all, or would even if each had as many as the best.
func (s *switchSearch) mayHave(among, size int, wanted deviceCounts) bool {
	for kind, count := range wanted {
		var total, most int
		for _, free := range s.free[:among] {
			total += free[kind]
			most = max(most, free[kind])
		}
		if count > min(total, size*most) {
			return false
		}
	}
	return true
}
