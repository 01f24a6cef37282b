package plan_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/descheduler/internal/fixture"
	"headroom.dev/headroom/descheduler/internal/plan"
)

type usage [2]int64

func (u usage) plus(other usage, times int64) usage {
	return usage{u[0] + times*other[0], u[1] + times*other[1]}
}

func (u usage) excess() usage { return usage{max(u[0]-6000, 0), max(u[1]-7000, 0)} }

func TestPlansAreDeterministicSafeAndNeeded(t *testing.T) {
	settings := fixture.Config("", "LowNodeLoad {lowThresholds: {cpu: 40}, highThresholds: {cpu: 60, memory: 70}}")
	rapid.Check(t, func(t *rapid.T) {
		names := []string{"a", "b", "c", "d", "e", "f", "g"}[:rapid.IntRange(2, 7).Draw(t, "nodes")]
		c, pods, nodes := fixture.New(names...), map[string]usage{}, map[string]usage{}
		for i := range rapid.IntRange(5, 40).Draw(t, "pods") {
			name, node := fmt.Sprintf("app%d-%d", rapid.IntRange(0, 4).Draw(t, "workload"), i), rapid.SampledFrom(names).Draw(t, "node")
			pods[name] = usage{250 * rapid.Int64Range(0, 12).Draw(t, "cpu"), 250 * rapid.Int64Range(0, 12).Draw(t, "memory")}
			nodes[node] = nodes[node].plus(pods[name], 1)
			c.Add(name, node, pods[name][0], pods[name][1]).Labels[extension.LabelPriorityClass] = rapid.SampledFrom([]string{"prod", "batch"}).Draw(t, "class")
		}
		p, _ := plan.Make(settings, c.Snapshot(), nil)
		if again, _ := plan.Make(settings, c.Snapshot(), nil); !cmp.Equal(p, again) {
			t.Fatalf("another order of the same objects gives another plan: %s", cmp.Diff(p, again))
		}
		after := maps.Clone(nodes)
		for _, m := range p.Moves {
			after[m.From], after[m.To] = after[m.From].plus(pods[m.Pod], -1), after[m.To].plus(pods[m.Pod], 1)
		}
		for _, m := range p.Moves {
			if nodes[m.To][0] > 4000 || after[m.To].excess() != (usage{}) {
				t.Fatalf("%s was not low, or becomes hot:\n%s", m.To, text(p))
			}
			if after[m.From].plus(pods[m.Pod], 1).excess() == after[m.From].excess() {
				t.Fatalf("%s need not move:\n%s", m.Pod, text(p))
			}
			c.Job(m.Pod, m.Mode).Spec.TargetNode = m.To
		}
		next, _ := plan.Make(settings, c.Snapshot(), nil)
		for _, m := range next.Moves {
			if after[m.From].excess() == (usage{}) || after[m.To].plus(pods[m.Pod], 1).excess() != (usage{}) {
				t.Fatalf("the next round ignores the jobs of this one:\n%s\n%s", text(p), text(next))
			}
		}
	})
}

func TestWithRoomTheFewestPodsMove(t *testing.T) {
	settings := fixture.Config("", balance, "MigrationController {"+unlimited+"}")
	rapid.Check(t, func(t *rapid.T) {
		uses := rapid.SliceOfN(rapid.Int64Range(1, 3000), 1, 12).Draw(t, "uses")
		c, total := fixture.New("a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l", "m"), int64(0)
		for i, use := range uses {
			c.Add(fmt.Sprint("web-", i), "a", use, 0)
			total += use
		}
		least := 0
		for slices.Sort(uses); total > 6000; least++ {
			total -= uses[len(uses)-1-least]
		}
		if p, _ := plan.Make(settings, c.Snapshot(), nil); len(p.Moves) != least {
			t.Fatalf("%d would do:\n%s", least, text(p))
		}
	})
}
