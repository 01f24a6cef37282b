package plan

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"headroom.dev/headroom/internal/terminal"
)

// Hot counts the nodes that are hot before and after the moves.
func (p *Plan) Hot() (before, after int) {
	for _, n := range p.Nodes {
		if n.HotBefore {
			before++
		}
		if n.HotAfter {
			after++
		}
	}
	return before, after
}

// WriteText prints the plan for people.
func (p *Plan) WriteText(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	table := func(head string, rows int, row func(i int) []string) {
		if rows == 0 {
			return
		}
		fmt.Fprintln(w, head)
		for i := range rows {
			cells := row(i)
			for j := range cells {
				cells[j] = cmp.Or(terminal.Plain(cells[j]), "-")
			}
			fmt.Fprintln(w, strings.Join(cells, "\t"))
		}
		fmt.Fprintln(w)
	}
	table("POD\tFROM\tTO\tPOLICY\tREASON", len(p.Moves), func(i int) []string {
		m := p.Moves[i]
		if m.DryRun {
			m.Policy += " (dry run)"
		}
		return []string{m.Namespace + "/" + m.Pod, m.From, m.To, m.Policy, m.Reason}
	})
	table("NODE\tCPU\tMEMORY\tHOT", len(p.Nodes), func(i int) []string {
		n, answer := p.Nodes[i], map[bool]string{false: "no", true: "yes"}
		return []string{
			n.Name,
			fmt.Sprintf("%g%% -> %g%%", n.Before.CPU, n.After.CPU),
			fmt.Sprintf("%g%% -> %g%%", n.Before.Memory, n.After.Memory),
			answer[n.HotBefore] + " -> " + answer[n.HotAfter],
		}
	})
	table("STAYS\tON\tPOLICY\tWHY", len(p.Skipped), func(i int) []string {
		h := p.Skipped[i]
		if h.Pods > 1 {
			h.Example += fmt.Sprintf(" and %d more", h.Pods-1)
		}
		return []string{h.Example, h.Node, h.Policy, h.Why}
	})
	before, after := p.Hot()
	fmt.Fprintf(w, "Moves: %d. Hot nodes: %d before, %d after. Nothing was changed.\n", len(p.Moves), before, after)
	if count := len(p.Unmeasured); count > 0 {
		examples := strings.Join(p.Unmeasured[:min(count, 3)], ", ")
		fmt.Fprintf(w, "Not measured, as not Ready or without a fresh NodeMetric: %d, such as %s.\n", count, examples)
	}
	for _, note := range p.Notes {
		fmt.Fprintf(w, "Note: %s.\n", terminal.Plain(note))
	}
	return w.Flush()
}
