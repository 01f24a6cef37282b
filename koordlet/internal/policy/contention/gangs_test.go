package contention

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/koordlet/internal/policy"
)

func TestEvictionsHarmFewGangs(t *testing.T) {
	type pod struct {
		name, gang string
		priority   int
		gibibytes  int64
	}
	for _, test := range []struct {
		name    string
		pods    []pod
		evicted string
		want    []string
	}{
		{name: "what is in no gang goes first", want: []string{"b", "c"},
			pods: []pod{{"a", "one", -5000, 8}, {"b", "", -5000, 4}, {"c", "", -5000, 3}}},
		{name: "but not before a lower priority", want: []string{"a"},
			pods: []pod{{"a", "one", -7000, 8}, {"b", "", -5000, 9}}},
		{name: "one gang rather than two", want: []string{"a", "c"},
			pods: []pod{{"a", "one", -5000, 5}, {"b", "two", -5000, 4}, {"c", "one", -5000, 3}}},
		{name: "a gang that is losing a member goes before a whole one", evicted: "a", want: []string{"c"},
			pods: []pod{{"a", "one", -5000, 3}, {"b", "two", -5000, 6}, {"c", "one", -5000, 5}}},
		{name: "a gang still goes when nothing else is enough", want: []string{"b", "a"},
			pods: []pod{{"a", "one", -5000, 5}, {"b", "", -5000, 3}}},
	} {
		t.Run(test.name, func(t *testing.T) {
			// The node is at 75%, and has to come down to 68%.
			n := newNode(t, `{}`)
			web := n.add("web", service, 1)
			web.memory = 75 * gibibyte
			n.input.Evictions.Accepted = map[policy.VictimID]time.Time{{ID: test.evicted}: n.now}
			for _, p := range test.pods {
				text := fmt.Sprintf(`{metadata: {labels: {$qos: BE, %s: %q}}, spec: {priority: %d}}`, extension.LabelPodGroup, p.gang, p.priority)
				n.add(p.name, text, 0).memory = p.gibibytes * gibibyte
				web.memory -= p.gibibytes * gibibyte
			}
			if got := n.evicted(3); !slices.Equal(got, test.want) {
				t.Errorf("evicted %v, want %v", got, test.want)
			}
		})
	}
}
