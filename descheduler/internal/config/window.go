package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // the image has no zone files
)

// Windows are the times at which policies may move pods. None means always.
type Windows []Window

// Window runs from Start to End by the wall clock of a zone. One that passes midnight belongs to the day it starts on.
type Window struct {
	Days     []string `json:"days,omitempty"`
	Start    string   `json:"start"`
	End      string   `json:"end"`
	TimeZone string   `json:"timeZone,omitempty"`

	days []time.Weekday
	// start and end are minutes after midnight.
	start, end int
	zone       *time.Location
}

func (ws Windows) compile() error {
	for i := range ws {
		if err := ws[i].compile(); err != nil {
			return fmt.Errorf("timeWindows[%d].%w", i, err)
		}
	}
	return nil
}

func (w *Window) compile() (err error) {
	// Local would give koordctl and each replica a zone of their own.
	if w.zone, err = time.LoadLocation(w.TimeZone); err != nil || w.zone == time.Local {
		return fmt.Errorf("timeZone: %.40q is not a zone such as Europe/Berlin or UTC", w.TimeZone)
	}
	for _, text := range w.Days {
		day := time.Sunday
		for day <= time.Saturday && !strings.EqualFold(text, day.String()) && !strings.EqualFold(text, day.String()[:3]) {
			day++
		}
		if day > time.Saturday {
			return fmt.Errorf("days: %.20q is not a day such as Mon or Monday", text)
		}
		w.days = append(w.days, day)
	}
	minutes := func(field, text string, into *int) error {
		clock, err := time.Parse("15:04", strings.Replace(text, "24:00", "00:00", 1))
		*into = 60*clock.Hour() + clock.Minute()
		return refuseIf(err != nil, `%s: %.20q is not a time such as "22:30"`, field, text)
	}
	return cmp.Or(minutes("start", w.Start, &w.start), minutes("end", w.End, &w.end))
}

func (w *Window) open(at time.Time) bool {
	at = at.In(w.zone)
	on := func(day time.Weekday) bool { return len(w.days) == 0 || slices.Contains(w.days, day) }
	minute, today := 60*at.Hour()+at.Minute(), at.Weekday()
	if w.start < w.end {
		return on(today) && minute >= w.start && minute < w.end
	}
	return (on(today) && minute >= w.start) || (on((today+6)%7) && minute < w.end)
}

// OpenFor returns for how long after now some window stays open, but no more than most.
func (ws Windows) OpenFor(now time.Time, most time.Duration) time.Duration {
	if len(ws) == 0 {
		return most
	}
	at := now
	for at.Sub(now) < most && slices.ContainsFunc(ws, func(w Window) bool { return w.open(at) }) {
		at = at.Truncate(time.Minute).Add(time.Minute)
	}
	return min(at.Sub(now), most)
}
