package statfile

import (
	"bytes"
	"time"

	"headroom.dev/headroom/koordlet/internal/collect/sample"
)

// Stall reads a pressure file (https://docs.kernel.org/accounting/psi.html), whose totals are in microseconds:
//
//	some avg10=1.50 avg60=0.00 avg300=0.00 total=123456
//	full avg10=0.00 avg60=0.00 avg300=0.00 total=0
//
// It returns nil for a file that it cannot read, and until the counters give a rate.
func Stall(text []byte, counters *Counters, now time.Time) *sample.Stall {
	someLine, fullLine, _ := bytes.Cut(text, []byte("\n"))
	someAverage, someTotal, ok := pressureLine(someLine, "some")
	if !ok {
		return nil
	}
	fullAverage, fullTotal, hasFull := pressureLine(fullLine, "full")
	rates, ok := counters.Rates(now, someTotal, fullTotal)
	if !ok {
		return nil
	}
	line := func(rate, average float64, total uint64) sample.StallTime {
		return sample.StallTime{Share: min(rate/1e6, 1), Avg10: average, Total: time.Duration(total) * time.Microsecond}
	}
	// One allocation serves both the Stall and what its Full points to.
	both := &struct {
		sample.Stall
		full sample.StallTime
	}{sample.Stall{Some: line(rates[0], someAverage, someTotal)}, line(rates[1], fullAverage, fullTotal)}
	if hasFull {
		both.Full = &both.full
	}
	return &both.Stall
}

// pressureLine returns avg10 as a share from 0 to 1, and the total in microseconds.
func pressureLine(line []byte, kind string) (avg10 float64, total uint64, ok bool) {
	word, rest := Field(line)
	if string(word) != kind {
		return 0, 0, false
	}
	var hasAverage, hasTotal bool
	for word, rest = Field(rest); len(word) > 0; word, rest = Field(rest) {
		switch key, value, _ := bytes.Cut(word, []byte("=")); string(key) {
		case "avg10":
			whole, fraction, _ := bytes.Cut(value, []byte("."))
			percent, wholeOK := Uint(whole)
			hundredths, fractionOK := Uint(fraction)
			avg10, hasAverage = min((float64(percent)*100+float64(hundredths))/1e4, 1), wholeOK && fractionOK
		case "total":
			total, hasTotal = Uint(value)
		}
	}
	return avg10, total, hasAverage && hasTotal
}
