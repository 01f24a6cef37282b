package main

import "slices"

// turn is one antagonist's run in one arm, during which each service is measured. Alone has no antagonist.
type turn struct{ antagonist, arm string }

// plan orders a round. An antagonist's two arms are next to each other, and which goes first alternates, so that drift
// favours neither and the koordlet is seldom started. Each round begins at another antagonist.
func plan(round int, antagonists, arms []string) (turns []turn) {
	for i, antagonist := range rotated(antagonists, 2*round) {
		for _, arm := range rotated([]string{bestEffort, headroom}, round+i) {
			if slices.Contains(arms, arm) {
				turns = append(turns, turn{antagonist, arm})
			}
		}
	}
	if !slices.Contains(arms, alone) {
		return turns
	}
	// Every cell of a service divides by its time alone, so a long round measures that twice.
	if len(turns) > 4 {
		turns = insertAlone(turns, len(turns)/2)
	}
	return insertAlone(turns, 0)
}

// insertAlone puts it before the next turn without Headroom, if there is one.
func insertAlone(turns []turn, from int) []turn {
	next := slices.IndexFunc(turns[from:], func(t turn) bool { return t.arm == bestEffort })
	return slices.Insert(turns, from+max(next, 0), turn{arm: alone})
}

func rotated(names []string, by int) []string {
	by %= len(names)
	return slices.Concat(names[by:], names[:by])
}
