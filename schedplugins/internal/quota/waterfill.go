package quota

import (
	"cmp"
	"math/bits"
	"slices"
)

// claimant is one of those among whom an amount is divided.
type claimant struct {
	name         string
	want, weight int64
	// got receives its part, on top of what is there.
	got *int64

	remainder uint64
}

// waterFill divides total by weight, gives nobody more than it wants, and returns what is left. Units that do not
// divide go to the largest remainders, and then by name.
func waterFill(total int64, claimants []claimant) int64 {
	claimants = slices.DeleteFunc(claimants, func(b claimant) bool { return b.want <= 0 || b.weight <= 0 })
	weights := fitWeights(claimants)
	// The first to be satisfied come first.
	slices.SortFunc(claimants, func(a, b claimant) int { return compareProducts(a.want, b.weight, b.want, a.weight) })
	for len(claimants) > 0 && compareProducts(claimants[0].want, weights, total, claimants[0].weight) <= 0 {
		*claimants[0].got += claimants[0].want
		total, weights, claimants = total-claimants[0].want, weights-claimants[0].weight, claimants[1:]
	}
	if len(claimants) == 0 {
		return total
	}
	spare := total
	for i := range claimants {
		high, low := bits.Mul64(uint64(total), uint64(claimants[i].weight))
		share, remainder := bits.Div64(high, low, uint64(weights))
		*claimants[i].got += int64(share)
		spare, claimants[i].remainder = spare-int64(share), remainder
	}
	slices.SortFunc(claimants, func(a, b claimant) int {
		return cmp.Or(cmp.Compare(b.remainder, a.remainder), cmp.Compare(a.name, b.name))
	})
	for _, b := range claimants[:spare] {
		*b.got++
	}
	return 0
}

// fitWeights halves the weights until their sum does not overflow, and returns it.
func fitWeights(claimants []claimant) int64 {
	for {
		var weights int64
		for _, b := range claimants {
			weights = plus(weights, b.weight)
		}
		if weights < unlimited {
			return weights
		}
		for i := range claimants {
			claimants[i].weight = max(claimants[i].weight/2, 1)
		}
	}
}

// compareProducts compares a×b with c×d.
func compareProducts(a, b, c, d int64) int {
	leftHigh, leftLow := bits.Mul64(uint64(a), uint64(b))
	rightHigh, rightLow := bits.Mul64(uint64(c), uint64(d))
	return cmp.Or(cmp.Compare(leftHigh, rightHigh), cmp.Compare(leftLow, rightLow))
}
