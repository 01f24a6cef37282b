package quota

import (
	"cmp"
	"math/bits"
	"slices"
)

// recipient is one of the quotas among which an amount is divided.
type recipient struct {
	name         string
	want, weight int64
	// got is where its part is added.
	got *int64

	remainder uint64 // of the integer division that gave its part
}

// waterFill divides total by weighted max-min fairness: in proportion to weight, but giving nobody more than it wants.
// It returns what is left. Units that do not divide evenly go to the largest remainders, and then by name.
func waterFill(total int64, recipients []recipient) int64 {
	recipients = slices.DeleteFunc(recipients, func(b recipient) bool { return b.want <= 0 || b.weight <= 0 })
	weights := fitWeights(recipients)
	// Sort by want per weight, so that those whose wants are met in full come first.
	slices.SortFunc(recipients, func(a, b recipient) int { return compareProducts(a.want, b.weight, b.want, a.weight) })
	for len(recipients) > 0 && compareProducts(recipients[0].want, weights, total, recipients[0].weight) <= 0 {
		*recipients[0].got += recipients[0].want
		total, weights, recipients = total-recipients[0].want, weights-recipients[0].weight, recipients[1:]
	}
	if len(recipients) == 0 {
		return total
	}
	spare := total
	for i := range recipients {
		high, low := bits.Mul64(uint64(total), uint64(recipients[i].weight))
		share, remainder := bits.Div64(high, low, uint64(weights))
		*recipients[i].got += int64(share)
		spare, recipients[i].remainder = spare-int64(share), remainder
	}
	slices.SortFunc(recipients, func(a, b recipient) int {
		return cmp.Or(cmp.Compare(b.remainder, a.remainder), cmp.Compare(a.name, b.name))
	})
	for _, b := range recipients[:spare] {
		*b.got++
	}
	return 0
}

// fitWeights halves the weights until their sum does not overflow, and returns it.
func fitWeights(recipients []recipient) int64 {
	for {
		var weights int64
		for _, b := range recipients {
			weights = plus(weights, b.weight)
		}
		if weights < unlimited {
			return weights
		}
		for i := range recipients {
			recipients[i].weight = max(recipients[i].weight/2, 1)
		}
	}
}

// compareProducts compares a×b with c×d.
func compareProducts(a, b, c, d int64) int {
	leftHigh, leftLow := bits.Mul64(uint64(a), uint64(b))
	rightHigh, rightLow := bits.Mul64(uint64(c), uint64(d))
	return cmp.Or(cmp.Compare(leftHigh, rightHigh), cmp.Compare(leftLow, rightLow))
}
