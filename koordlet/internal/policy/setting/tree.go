package setting

import (
	"cmp"
	"encoding/json"
	"net/netip"
	"slices"
)

// Tree is the value of NetTree: a hierarchy of HTB classes.
type Tree []TrafficClass

// TrafficClass is one node of a Tree.
type TrafficClass struct {
	// ID is above Parent, which is 0 for the root.
	ID     uint16 `json:"id"`
	Parent uint16 `json:"parent,omitempty"`
	// Rate is guaranteed and Ceiling is never passed. Both are bytes per second.
	Rate    uint64 `json:"rate"`
	Ceiling uint64 `json:"ceiling"`
	// Rank is HTB's prio: the leaf with the lowest gets spare bandwidth first.
	Rank uint32 `json:"rank,omitempty"`
	// Addresses are those of a leaf's pods.
	Addresses []netip.Addr `json:"addresses,omitempty"`
}

// String gives equal trees the same text.
func (t Tree) String() string {
	sorted := slices.SortedFunc(slices.Values(t), func(a, b TrafficClass) int { return cmp.Compare(a.ID, b.ID) })
	for i := range sorted {
		sorted[i].Addresses = slices.Compact(slices.SortedFunc(slices.Values(sorted[i].Addresses), netip.Addr.Compare))
	}
	text, _ := json.Marshal(sorted) // these types always encode
	return string(text)
}

// ParseTree reads what String wrote.
func ParseTree(text string) (tree Tree, err error) {
	err = json.Unmarshal([]byte(text), &tree)
	return tree, err
}
