package sizing

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
)

// A checkpoint is a version byte, then the Kill and each Slot, field by field and little-endian.
// Changing those types therefore needs a new version.
const checkpointVersion = 1

// Checkpoint encodes the profile, in about 700 bytes for a full window.
func (p *Profile) Checkpoint() []byte {
	// Append fails only for types without a fixed size.
	data, _ := binary.Append([]byte{checkpointVersion}, binary.LittleEndian, p.Kill)
	data, _ = binary.Append(data, binary.LittleEndian, p.Slots)
	return data
}

// Restore decodes a checkpoint.
func Restore(data []byte) (*Profile, error) {
	if len(data) == 0 || data[0] != checkpointVersion {
		return nil, fmt.Errorf("not a history of version %d", checkpointVersion)
	}
	p := &Profile{}
	n, err := binary.Decode(data[1:], binary.LittleEndian, &p.Kill)
	slots, size := data[1+n:], binary.Size(Slot{})
	if err != nil || len(slots)%size != 0 || len(slots)/size > maxSlots {
		return nil, fmt.Errorf("a history can't be %d bytes long", len(data))
	}
	p.Slots = make([]Slot, len(slots)/size)
	if _, err := binary.Decode(slots, binary.LittleEndian, p.Slots); err != nil {
		return nil, err
	}
	if !plausible(p.Kill.Need) || slices.ContainsFunc(p.Slots, func(s Slot) bool {
		return !plausible(s.CPUMean, s.CPUVariance, s.CPUPeak, s.MemoryPeak)
	}) {
		return nil, errors.New("the history contains a value that is negative or not a number")
	}
	return p, nil
}

func plausible[T float32 | float64](values ...T) bool {
	return !slices.ContainsFunc(values, func(v T) bool { return math.IsNaN(float64(v)) || v < 0 || v >= 1e38 })
}
