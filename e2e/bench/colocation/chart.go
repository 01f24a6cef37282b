package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// chart draws p99 as a multiple of p99 alone: a panel for each service, and a row for each antagonist.
func chart(cells []cell) string {
	const left, top, panel, gap, row = 135.0, 62.0, 165.0, 18.0, 34.0
	const plainColour, ourColour = "#c4620a", "#0b62a4"
	var services, antagonists []string
	lowest, highest := 0.7, 3.0
	for _, c := range cells {
		if !slices.Contains(services, c.service) {
			services = append(services, c.service)
		}
		if !slices.Contains(antagonists, c.antagonist) {
			antagonists = append(antagonists, c.antagonist)
		}
		for _, r := range []ratio{c.plain, c.ours} {
			if r.known() {
				lowest, highest = min(lowest, r.estimate), max(highest, r.estimate)
			}
		}
	}
	// The axis is logarithmic, and an interval is cut off at its ends.
	first, last := math.Log(lowest/1.3), math.Log(highest*1.5)
	x := func(service int, multiple float64) float64 {
		return left + float64(service)*(panel+gap) + panel*min(max((math.Log(multiple)-first)/(last-first), 0), 1)
	}
	width, bottom := max(left+float64(len(services))*(panel+gap), 640), top+float64(len(antagonists))*row

	var svg strings.Builder
	draw := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	draw(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %.0f %.0f" font-family="sans-serif" font-size="12">`, width, bottom+56)
	draw(`<rect width="100%%" height="100%%" fill="white"/>`)
	draw(`<text x="10" y="22" font-size="14" font-weight="bold">A service's p99 beside batch work, as a multiple of its p99 alone</text>`)
	for i, name := range antagonists {
		draw(`<text x="%.0f" y="%.0f" text-anchor="end">%s</text>`, left-10, top+(float64(i)+0.5)*row+4, antagonistNamed(name).title)
	}
	for i, name := range services {
		draw(`<text x="%.0f" y="%.0f" font-weight="bold">%s</text>`, x(i, 0), top-10, serviceNamed(name).title)
		for k := range antagonists {
			draw(`<rect x="%.0f" y="%.0f" width="%.0f" height="%.0f" fill="#f4f4f4"/>`, x(i, 0), top+float64(k)*row+1, panel, row-2)
		}
		for _, multiple := range []float64{1, 3, 10, 30, 100, 1000} {
			if math.Log(multiple) <= last {
				draw(`<path d="M%.1f %.0fV%.0f" stroke="#ccc"/><text x="%.1[1]f" y="%.0[4]f" text-anchor="middle">%g</text>`, x(i, multiple), top, bottom, bottom+15, multiple)
			}
		}
	}
	for _, c := range cells {
		service, y := slices.Index(services, c.service), top+float64(slices.Index(antagonists, c.antagonist))*row
		draw(`<path d="M%.1f %.0fv%.0f" stroke="#333" stroke-dasharray="2 2"/>`, x(service, targetOf(c.antagonist).mostSlowdown), y+1, row-2)
		point := func(r ratio, y float64, colour string) {
			if !math.IsNaN(r.low) {
				draw(`<path d="M%.1f %.0fH%.1f" stroke="%s" stroke-width="2"/>`, x(service, r.low), y, x(service, r.high), colour)
			}
			if r.known() {
				draw(`<circle cx="%.1f" cy="%.0f" r="4" fill="%s"/>`, x(service, r.estimate), y, colour)
			}
		}
		point(c.plain, y+11, plainColour)
		point(c.ours, y+23, ourColour)
	}
	for i, key := range []struct{ name, colour string }{{"plain BestEffort", plainColour}, {"Headroom", ourColour}} {
		at := left + float64(i)*125
		draw(`<circle cx="%.0f" cy="%.0f" r="4" fill="%s"/><text x="%.0f" y="%.0f">%s</text>`, at+4, bottom+38, key.colour, at+14, bottom+42, key.name)
	}
	draw(`<text x="%.0f" y="%.0f" fill="#555">Bars are 95%% intervals, and dashes are targets.</text>`, left+230, bottom+42)
	draw(`</svg>`)
	return svg.String()
}
