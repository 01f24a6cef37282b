package resctrl

import (
	"fmt"
	"math/bits"
	"strconv"
	"strings"
)

// hardware is what resctrl's info directory and root schemata say.
type hardware struct {
	// template is the root group's schemata, which lists every resource and cache.
	template string
	// ways has a bit for each way (slice) of the cache, as in cbm_mask. A group needs at least minWays of them.
	ways    uint64
	minWays int
	// On Intel CPUs memory bandwidth is a percentage: at least minBandwidth, and a multiple of bandwidthStep.
	bandwidthStep, minBandwidth int
}

// amdFullBandwidth is the 20 GB/s that percentages refer to on AMD. There bandwidth is absolute, in eighths of a GB/s,
// and the root group's value means no limit.
const amdFullBandwidth = 160

// schemata formats the part of the cache from start to end, and a share of memory bandwidth. All three are percentages.
func (h hardware) schemata(start, end, bandwidth int) string {
	lines := parseSchemata(h.template)
	for _, line := range lines {
		for i, domain := range line.domains {
			if line.resource == "MB" {
				line.domains[i].value = h.bandwidth(bandwidth, domain.value)
			} else {
				line.domains[i].value = h.mask(start, end)
			}
		}
	}
	return formatSchemata(lines)
}

func (h hardware) mask(start, end int) uint64 {
	width := bits.OnesCount64(h.ways)
	way := func(percent int) int { return min((width*percent+99)/100, width) }
	minimum := min(max(h.minWays, 1), width)
	first := min(way(start), width-minimum)
	last := max(way(end), first+minimum)
	return 1<<last - 1<<first
}

func (h hardware) bandwidth(percent int, unlimited uint64) uint64 {
	step := max(h.bandwidthStep, 1)
	switch {
	case unlimited <= 100:
		return uint64(min(max((percent+step-1)/step*step, h.minBandwidth), 100))
	case percent >= 100:
		return unlimited
	default:
		return uint64(max(amdFullBandwidth*percent/100, 1))
	}
}

// schemaLine is a line such as "L3:0=7ff;1=7ff" or "MB:0=100;1=100".
type schemaLine struct {
	resource string
	domains  []domain
}

// domain is one cache or memory controller, and its mask or bandwidth.
type domain struct {
	id    string
	value uint64
}

func (l schemaLine) base() int {
	if l.resource == "MB" {
		return 10
	}
	return 16
}

func (l schemaLine) String() string {
	parts := make([]string, len(l.domains))
	for i, d := range l.domains {
		parts[i] = d.id + "=" + strconv.FormatUint(d.value, l.base())
	}
	return fmt.Sprintf("%s:%s", l.resource, strings.Join(parts, ";"))
}

// parseSchemata keeps the lines for the last-level cache, split into code and data or not, and for bandwidth.
func parseSchemata(text string) (lines []schemaLine) {
	for raw := range strings.Lines(text) {
		resource, rest, _ := strings.Cut(strings.TrimSpace(raw), ":")
		if resource != "MB" && resource != "L3" && resource != "L3CODE" && resource != "L3DATA" {
			continue
		}
		line := schemaLine{resource: resource}
		for part := range strings.SplitSeq(rest, ";") {
			id, number, _ := strings.Cut(part, "=")
			if value, err := strconv.ParseUint(strings.TrimSpace(number), line.base(), 64); err == nil {
				line.domains = append(line.domains, domain{strings.TrimSpace(id), value})
			}
		}
		lines = append(lines, line)
	}
	return lines
}

// formatSchemata leaves out the padding that the kernel adds.
func formatSchemata(parsed []schemaLine) string {
	var lines []string
	for _, line := range parsed {
		lines = append(lines, line.String())
	}
	return strings.Join(lines, "\n")
}
