package observe

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	inspect "headroom.dev/headroom/apis/inspect/v1alpha1"
)

func writePodReceipt(p *page, r *inspect.Receipt) {
	p.heading("Delay that batch added, over all threads:")
	p.row("  OF", "WHEN", "CPU", "MEMORY", "IO", "OVER-BUDGET", "WORST-HOUR")
	if r.Pod != nil {
		writeDays(p, "this pod", *r.Pod)
	}
	if len(r.Pods) > 1 {
		writeDays(p, r.Workload.Kind+" "+r.Workload.Name+" on this node", r.Total)
	}
	if b := r.Budget; b != nil {
		p.row(fmt.Sprintf("  Its budget is %g%% of its time for CPU, %g%% for memory and %g%% for I/O.",
			b.CPUPercent, b.MemoryPercent, b.IOPercent))
	}
	if r.Method != "" {
		p.row("  On this node, " + r.Method + ".")
	}
}

// writeDays writes a row for today and one for yesterday, in this machine's time zone. An hour counts for the day in
// which it starts.
func writeDays(p *page, subject string, r inspect.PodReceipt) {
	year, month, day := p.now.Date()
	for daysAgo, name := range []string{"today", "yesterday"} {
		from := time.Date(year, month, day-daysAgo, 0, 0, 0, 0, p.now.Location())
		until := from.AddDate(0, 0, 1)
		hours := slices.DeleteFunc(slices.Clone(r.Hours), func(h inspect.HourOfDelay) bool {
			return h.Start.Time.Before(from) || !h.Start.Time.Before(until)
		})
		if len(hours) == 0 && (r.LastSeen.Time.Before(from) || !r.FirstSeen.Time.Before(until)) {
			p.row("  "+subject, name, absent, absent, absent, absent, absent)
			continue
		}
		var total inspect.Delay
		for _, hour := range hours {
			total.Add(hour.Delay)
		}
		worst := absent
		if len(hours) > 0 {
			hour := slices.MaxFunc(hours, func(a, b inspect.HourOfDelay) int { return cmp.Compare(a.Seconds(), b.Seconds()) })
			worst = seconds(hour.Seconds()) + " from " + hour.Start.In(p.now.Location()).Format("15:04")
		}
		p.row(slices.Concat([]string{"  " + subject, name}, delayCells(total), []string{worst})...)
	}
}

func delayCells(d inspect.Delay) []string {
	return []string{seconds(d.CPUSeconds), seconds(d.MemorySeconds), seconds(d.IOSeconds), seconds(d.OverBudgetSeconds)}
}

// seconds keeps about 3 digits.
func seconds(amount float64) string {
	d := time.Duration(amount * float64(time.Second))
	unit := time.Microsecond
	for unit < time.Second && d >= 1000*unit {
		unit *= 10
	}
	return d.Round(unit).String()
}
