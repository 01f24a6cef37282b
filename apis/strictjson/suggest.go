package strictjson

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Suggest says what the author of an unknown name may have meant. partial means that it lists only some known names.
func Suggest(name string, known []string) (suggestion string, partial bool) {
	name = strings.ToLower(shorten(name))
	const nearEnough, longestList, offered = 4, 300, 4
	best, bestDistance, distance := "", nearEnough, map[string]int{}
	for _, candidate := range known {
		d := editDistance(name, strings.ToLower(candidate))
		if d < bestDistance {
			best, bestDistance = candidate, d
		}
		// A name that is part of a longer one is near it.
		distance[candidate] = d - max(0, len(candidate)-len(name))
	}
	if best != "" {
		return fmt.Sprintf("did you mean %q?", best), false
	}
	if all := strings.Join(known, " "); len(all) <= longestList {
		return fmt.Sprintf("known here are [%s]", all), false
	}
	// A longer list would not fit in an event.
	nearest := slices.SortedStableFunc(slices.Values(known), func(a, b string) int { return cmp.Compare(distance[a], distance[b]) })
	return fmt.Sprintf("the nearest are %v", nearest[:min(offered, len(nearest))]), true
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
