package setting

import (
	"cmp"
	"encoding/json"
	"net/netip"
	"slices"
)

// Tree is the value of NetTree.
type Tree []TrafficClass

// TrafficClass is one node of a Tree.
type TrafficClass struct {
	// ID is above Parent, which is 0 for the root.
	ID     uint16 `json:"id"`
	Parent uint16 `json:"parent,omitempty"`
	// Rate is guaranteed and Ceiling is never passed. Both are bytes per second.
	Rate    uint64 `json:"rate"`
	Ceiling uint64 `json:"ceiling"`
	// Rank orders the leaves for what is spare, the lowest first.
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
	text, _ := json.Marshal(sorted) // it holds nothing that can fail
	return string(text)
}

// ParseTree reads what String wrote.
func ParseTree(text string) (tree Tree, err error) {
	err = json.Unmarshal([]byte(text), &tree)
	return tree, err
}
