package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// chart draws p99 against node CPU, a panel for each load. A bar through each point spans the rounds.
func chart(arms []*arm) string {
	const panel, top, height, margin = 330.0, 40.0, 250.0, 55.0
	colours := []string{"#555555", "#c0392b", "#d68910", "#7d3c98", "#5dade2", "#1a7f37"}
	lowest, highest := math.Inf(1), 0.0
	for _, a := range arms {
		all := slices.Concat(a.series(0, p99Of), a.series(1, p99Of))
		lowest, highest = min(lowest, slices.Min(all)), max(highest, slices.Max(all))
	}
	first, last := math.Floor(math.Log2(lowest)), math.Ceil(math.Log2(highest)+0.01)
	y := func(ms float64) float64 { return top + height*(last-math.Log2(ms))/(last-first) }

	var svg strings.Builder
	draw := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	draw(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="-10 0 815 370" font-family="sans-serif" font-size="12"><rect x="-10" width="815" height="370" fill="white"/>`)
	for i, name := range loadNames() {
		left := margin + float64(i)*(panel+margin+10)
		x := func(share float64) float64 { return left + panel*share }
		draw(`<text x="%.0f" y="24" font-weight="bold">Service p99, load: %s</text>`, left, name)
		for power := first; power <= last; power++ {
			ms := math.Exp2(power)
			draw(`<path d="M%.0f %.1fh%.0f" stroke="#ddd"/><text x="%.0f" y="%.1f" text-anchor="end">%g ms</text>`, left, y(ms), panel, left-6, y(ms)+4, ms)
		}
		for percent := 0.0; percent <= 100; percent += 25 {
			draw(`<text x="%.0f" y="%.0f" text-anchor="middle">%.0f%%</text>`, x(percent/100), top+height+16, percent)
		}
		draw(`<text x="%.0f" y="%.0f" text-anchor="middle">node CPU</text>`, x(0.5), top+height+34)
		target := y(arms[0].summary(i).p99 * mostSlowdown)
		draw(`<path d="M%.0f %.1fh%.0f" stroke="#555" stroke-dasharray="4 4"/><text x="%.0f" y="%.1f" fill="#555">alone + 10%%</text>`, left, target, panel, left+2, target-4)
		for k, a := range arms {
			m, p99s := a.summary(i), a.series(i, p99Of)
			draw(`<path d="M%.1f %.1fV%.1f" stroke="%s" stroke-width="2"/><circle cx="%.1f" cy="%.1f" r="5" fill="%s"/>`,
				x(m.node), y(slices.Min(p99s)), y(slices.Max(p99s)), colours[k], x(m.node), y(m.p99), colours[k])
		}
	}
	for k, a := range arms {
		draw(`<circle cx="%d" cy="350" r="5" fill="%s"/><text x="%d" y="354">%s</text>`, 50+k*125, colours[k], 60+k*125, a.name)
	}
	draw(`</svg>`)
	return svg.String()
}
