package quota

import (
	"cmp"
	"math/bits"
	"slices"
)

// bid is one party to a division.
type bid struct {
	name         string
	want, weight int64
	// got is added to.
	got *int64

	remainder uint64
}

// fill divides total by weight, gives nobody more than it wants, and returns what is left.
// Units that do not divide go to the largest remainders, and then by name.
func fill(total int64, bids []bid) int64 {
	bids = slices.DeleteFunc(bids, func(b bid) bool { return b.want <= 0 || b.weight <= 0 })
	weights := fitWeights(bids)
	// The first to be satisfied come first.
	slices.SortFunc(bids, func(a, b bid) int { return compareProducts(a.want, b.weight, b.want, a.weight) })
	for len(bids) > 0 && compareProducts(bids[0].want, weights, total, bids[0].weight) <= 0 {
		*bids[0].got += bids[0].want
		total, weights, bids = total-bids[0].want, weights-bids[0].weight, bids[1:]
	}
	if len(bids) == 0 {
		return total
	}
	spare := total
	for i := range bids {
		high, low := bits.Mul64(uint64(total), uint64(bids[i].weight))
		share, remainder := bits.Div64(high, low, uint64(weights))
		*bids[i].got += int64(share)
		spare, bids[i].remainder = spare-int64(share), remainder
	}
	slices.SortFunc(bids, func(a, b bid) int { return cmp.Or(cmp.Compare(b.remainder, a.remainder), cmp.Compare(a.name, b.name)) })
	for _, b := range bids[:spare] {
		*b.got++
	}
	return 0
}

// fitWeights halves the weights until their sum does not overflow, and returns it.
func fitWeights(bids []bid) int64 {
	for {
		var weights int64
		for _, b := range bids {
			weights = plus(weights, b.weight)
		}
		if weights < unlimited {
			return weights
		}
		for i := range bids {
			bids[i].weight = max(bids[i].weight/2, 1)
		}
	}
}

// compareProducts compares a×b with c×d.
func compareProducts(a, b, c, d int64) int {
	leftHigh, leftLow := bits.Mul64(uint64(a), uint64(b))
	rightHigh, rightLow := bits.Mul64(uint64(c), uint64(d))
	return cmp.Or(cmp.Compare(leftHigh, rightHigh), cmp.Compare(leftLow, rightLow))
}
