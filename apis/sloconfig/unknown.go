package sloconfig

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// unknown refuses a name, and offers what its author may have meant.
func unknown(at *field.Path, name string, known []string) *field.Error {
	return field.Forbidden(at, "unknown name; "+hint(strings.ToLower(fmt.Sprintf("%.64s", name)), known))
}

func hint(name string, known []string) string {
	// The keys have two layouts, and each is easily written as the other.
	inline, nested := slices.Contains(known, "nodeConfigs"), slices.Contains(known, "nodeStrategies")
	switch {
	case inline && name == "clusterstrategy":
		return "this key's settings stand at the top, with nothing around them"
	case inline && name == "nodestrategies":
		return `did you mean "nodeConfigs"?`
	case nested && name == "nodeconfigs":
		return `did you mean "nodeStrategies"?`
	}

	const nearEnough, longestList, offered = 4, 300, 4
	best, bestDistance, apart := "", nearEnough, map[string]int{}
	for _, candidate := range known {
		d := editDistance(name, strings.ToLower(candidate))
		if d < bestDistance {
			best, bestDistance = candidate, d
		}
		// A name that is part of a longer one is near it.
		apart[candidate] = d - max(0, len(candidate)-len(name))
	}
	if best != "" {
		return fmt.Sprintf("did you mean %q?", best)
	}
	if all := strings.Join(known, " "); len(all) <= longestList {
		return fmt.Sprintf("known here are [%s]", all)
	}
	// Describe would cut a longer list in the middle of a word.
	nearest := slices.SortedStableFunc(slices.Values(known), func(a, b string) int { return cmp.Compare(apart[a], apart[b]) })
	return fmt.Sprintf("the nearest are %v, and docs/reference.md lists all", nearest[:min(offered, len(nearest))])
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
