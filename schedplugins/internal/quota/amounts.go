package quota

import (
	"math"
	"math/bits"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/schedplugins/internal/resources"
)

// ResourceList converts amounts in extension.QuotaUnits to quantities. It is nil if there are none.
func ResourceList(amounts resources.Amounts) (list corev1.ResourceList) {
	if len(amounts) > 0 {
		list = make(corev1.ResourceList, len(amounts))
	}
	for r, units := range amounts {
		list[r] = extension.QuotaQuantity(r, units)
	}
	return list
}

const unlimited = math.MaxInt64

// plus adds amounts that are not negative, and saturates.
func plus(a, b int64) int64 { return a + min(b, unlimited-a) }

// sum is a 128-bit total. It cannot overflow, so subtracting a huge request that was added restores it exactly.
type sum struct{ high, low uint64 }

func (s *sum) add(delta int64) { s.addSum(sum{uint64(delta >> 63), uint64(delta)}, +1) }

func (s *sum) addSum(other sum, sign int64) {
	var carry uint64
	if sign < 0 {
		other, carry = sum{^other.high, ^other.low}, 1
	}
	s.low, carry = bits.Add64(s.low, other.low, carry)
	s.high += other.high + carry
}

func (s sum) value() int64 {
	if s.high != 0 || s.low > unlimited {
		return unlimited
	}
	return int64(s.low)
}
