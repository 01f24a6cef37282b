package main

import (
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"headroom.dev/headroom/internal/testenv/verdict"
)

// target is what Headroom must achieve beside an antagonist.
type target struct{ mostSlowdown, leastWork, leastNodeCPU float64 }

func targetOf(antagonist string) target {
	if antagonist == "cpu" {
		return target{mostSlowdown: 1.10, leastWork: 0.85, leastNodeCPU: 0.90}
	}
	return target{mostSlowdown: 1.5, leastWork: 0.3}
}

const leastBetterCells = 3

// cell is one service beside one antagonist.
type cell struct {
	service, antagonist string
	// aloneP99 is in milliseconds.
	aloneP99 float64
	// plain and ours are BestEffort's and Headroom's p99 over that alone, and versus is Headroom's over BestEffort's.
	plain, ours, versus ratio
	// work is batch's throughput under Headroom over that as BestEffort.
	work                  ratio
	plainNode, ourNode    float64
	plainEnded, oursEnded int
}

// series is one service's measurements in one arm.
type series struct {
	p99, work, node []float64
	ended           int
}

func seriesOf(results []result, service, antagonist, arm string) (s series) {
	for _, r := range results {
		if r.Service != service || r.Antagonist != antagonist || r.Arm != arm {
			continue
		}
		s.p99 = append(s.p99, r.P99)
		s.work = append(s.work, r.Work)
		s.node = append(s.node, r.NodeCPU)
		if r.BatchEnded {
			s.ended++
		}
	}
	return s
}

func cellsOf(results []result) (cells []cell) {
	for _, antagonist := range antagonistNames() {
		for _, service := range serviceNames() {
			base := seriesOf(results, service, "", alone)
			plain, ours := seriesOf(results, service, antagonist, bestEffort), seriesOf(results, service, antagonist, headroom)
			if len(plain.p99)+len(ours.p99) == 0 {
				continue
			}
			cells = append(cells, cell{
				service: service, antagonist: antagonist, aloneP99: geometricMean(base.p99),
				plain: ratioOfGeometricMeans(plain.p99, base.p99), ours: ratioOfGeometricMeans(ours.p99, base.p99),
				versus: ratioOfGeometricMeans(ours.p99, plain.p99), work: ratioOfMeans(ours.work, plain.work),
				plainNode: summarize(plain.node).mean, ourNode: summarize(ours.node).mean,
				plainEnded: plain.ended, oursEnded: ours.ended,
			})
		}
	}
	return cells
}

// misses names the targets that the cell misses. A figure that was not measured misses its target.
func (c cell) misses() (missed []string) {
	t := targetOf(c.antagonist)
	if !c.ours.known() || c.ours.estimate > t.mostSlowdown {
		missed = append(missed, "p99")
	}
	if !c.work.known() || c.work.estimate < t.leastWork {
		missed = append(missed, "work")
	}
	// What follows an eviction is not a latency beside the antagonist.
	if c.oursEnded > 0 {
		missed = append(missed, "a batch pod that lasts")
	}
	if c.ourNode < t.leastNodeCPU {
		missed = append(missed, "node CPU")
	}
	return missed
}

func (c cell) better() bool { return c.versus.high < 1 }
func (c cell) worse() bool  { return c.versus.low > 1 }

func report(results []result, chartFile string, line *verdict.Line) error {
	cells := cellsOf(results)
	if len(cells) == 0 {
		return nil
	}
	printTable(os.Stdout, cells)
	for _, f := range judge(cells) {
		line.Add(f.met, "%s", f.text)
	}
	if chartFile == "" {
		return nil
	}
	return os.WriteFile(chartFile, []byte(chart(cells)), 0o644)
}

// printTable writes Markdown.
func printTable(w io.Writer, cells []cell) {
	table := tabwriter.NewWriter(w, 0, 0, 1, ' ', 0)
	row := func(columns ...string) { fmt.Fprintf(table, "| %s\t|\n", strings.Join(columns, "\t| ")) }
	number := func(format string, value float64) string {
		if math.IsNaN(value) {
			return "-"
		}
		return fmt.Sprintf(format, value)
	}
	heads := []string{"Beside", "Service", "p99 alone, ms", "BestEffort ÷ alone", "Headroom ÷ alone", "Headroom ÷ BestEffort", "Batch work ÷ BestEffort's", "Node CPU: BestEffort, Headroom", "Notes"}
	row(heads...)
	row(slices.Repeat([]string{"---"}, len(heads))...)
	for _, c := range cells {
		row(c.antagonist, c.service, number("%.2f", c.aloneP99), c.plain.String(), c.ours.String(), c.versus.String(), c.work.String(),
			number("%.0f%%", c.plainNode*100)+", "+number("%.0f%%", c.ourNode*100), strings.Join(c.notes(), "; "))
	}
	_ = table.Flush()
}

func (c cell) notes() (notes []string) {
	if missed := c.misses(); len(missed) > 0 {
		notes = append(notes, "misses "+strings.Join(missed, ", "))
	}
	if c.better() {
		notes = append(notes, "better")
	}
	if c.worse() {
		notes = append(notes, "worse")
	}
	if c.plainEnded+c.oursEnded > 0 {
		notes = append(notes, fmt.Sprintf("batch ended in %d runs as BestEffort and %d under Headroom", c.plainEnded, c.oursEnded))
	}
	return notes
}

type figure struct {
	met  bool
	text string
}

// judge gives the worst cell's figures for each target.
func judge(cells []cell) (figures []figure) {
	for _, cpu := range []bool{true, false} {
		group := slices.DeleteFunc(slices.Clone(cells), func(c cell) bool { return (c.antagonist == "cpu") != cpu })
		if len(group) == 0 {
			continue
		}
		met, slowdown, work, node := 0, 0.0, math.Inf(1), math.Inf(1)
		for _, c := range group {
			if len(c.misses()) == 0 {
				met++
			}
			slowdown, work, node = max(slowdown, c.ours.estimate), min(work, c.work.estimate), min(node, c.ourNode)
		}
		t := targetOf(group[0].antagonist)
		text := fmt.Sprintf("%d of %d cells met, p99 up to %.2f of alone (target %.2f), batch from %.2f of BestEffort's (target %.2f)",
			met, len(group), slowdown, t.mostSlowdown, work, t.leastWork)
		if cpu {
			text = fmt.Sprintf("beside CPU work %s, node from %.0f%% (target %.0f)", text, node*100, t.leastNodeCPU*100)
		} else {
			text = "beside other work " + text
		}
		figures = append(figures, figure{met == len(group), text})
	}
	better, worse := 0, 0
	for _, c := range cells {
		if c.better() {
			better++
		} else if c.worse() {
			worse++
		}
	}
	return append(figures, figure{worse == 0 && better >= leastBetterCells,
		fmt.Sprintf("against BestEffort worse in %d cells (target 0) and better in %d (target %d) of %d", worse, better, leastBetterCells, len(cells))})
}
