package backtest

import (
	"slices"
	"strings"
	"time"

	"headroom.dev/headroom/internal/forecast"
	"headroom.dev/headroom/internal/trace"
)

// Report is the outcome of one trace.
type Report struct {
	File        string   `json:"file"`
	Series      int      `json:"series"`
	Nodes       int      `json:"nodes"`
	Days        float64  `json:"days"`
	RiskPercent float64  `json:"riskPercent"`
	Results     []Result `json:"results"`
	Notes       []string `json:"notes,omitempty"`
}

// Result compares the models on one resource and horizon.
type Result struct {
	Resource trace.Resource `json:"resource"`
	Horizon  string         `json:"horizon"`
	// Forecasts is how many node forecasts each model made.
	Forecasts   int      `json:"forecasts"`
	Headroom    Score    `json:"headroom"`
	Koordinator Baseline `json:"koordinator"`
	VPA         Baseline `json:"vpa"`
	// Calibration is how ours does at other risks.
	Calibration     []RiskScore     `json:"calibration"`
	Recommendations Recommendations `json:"recommendations"`
}

// Score is how one model did.
type Score struct {
	// ViolationsPercent is how often the real peak exceeded the forecast.
	ViolationsPercent float64 `json:"violationsPercent"`
	// ExcessPercent is the sum of what was forecast above the real peaks, over the sum of those peaks.
	ExcessPercent float64 `json:"excessPercent"`
}

// RiskScore is the score of ours at one risk.
type RiskScore struct {
	RiskPercent float64 `json:"riskPercent"`
	Score
}

// Baseline is another model's score, and the two ways to compare at equal violations.
type Baseline struct {
	// Score is with the margin that the model ships with.
	Score
	// MarginMatched changes the baseline's margin, with hindsight, until it has as many violations as ours.
	MarginMatched MarginMatched `json:"marginMatched"`
	// RiskMatched changes our risk, with hindsight, to the highest with no more violations
	// than the baseline as shipped. It is absent if even the lowest has more.
	RiskMatched *RiskMatched `json:"riskMatched,omitempty"`
}

// MarginMatched is a baseline's score with another margin.
type MarginMatched struct {
	MarginPercent float64 `json:"marginPercent"`
	Score
	// SavingPercent is how much less excess ours had.
	SavingPercent float64 `json:"savingPercent"`
}

// RiskMatched is our score at another risk.
type RiskMatched struct {
	RiskScore
	// SavingPercent is how much less excess ours had.
	SavingPercent float64 `json:"savingPercent"`
}

// Recommendations scores sizes for each series alone.
type Recommendations struct {
	Request     Score `json:"request"`
	Limit       Score `json:"limit"`
	Koordinator Score `json:"koordinator"`
	VPA         Score `json:"vpa"`
	// AsRequested scores the trace's own requests, where it has them.
	AsRequested *Score `json:"asRequested,omitempty"`
}

// Saving returns by what percentage this excess is below the other's.
func (s Score) Saving(other Score) float64 {
	return percent(other.ExcessPercent-s.ExcessPercent, max(other.ExcessPercent, 0.01))
}

func newResult(resource trace.Resource, horizon time.Duration, t *tally) Result {
	result := Result{
		Resource: resource, Horizon: shortDuration(horizon), Forecasts: t.ours.forecasts,
		Headroom:    t.ours.score(),
		Koordinator: t.compare(t.koordinator, koordinatorMargin),
		VPA:         t.compare(t.vpa, vpaMargin),
		Recommendations: Recommendations{
			Request: t.series.request.score(), Limit: t.series.limit.score(),
			Koordinator: t.series.koordinator.score(), VPA: t.series.vpa.score(),
		},
	}
	if t.series.requested.forecasts > 0 {
		result.Recommendations.AsRequested = new(t.series.requested.score())
	}
	for i, c := range t.byRisk {
		if risk := sweptRisk(i); slices.Contains([]forecast.Risk{0.1, 1, 2, 5, 10, 25}, risk) {
			result.Calibration = append(result.Calibration, RiskScore{float64(risk), c.score()})
		}
	}
	return result
}

func (t *tally) compare(baseline outcomes, margin float64) Baseline {
	shipped := baseline.scaled(1)
	factor := baseline.factorFor(t.ours.violations)
	matched := baseline.scaled(factor).score()
	b := Baseline{
		Score:         shipped.score(),
		MarginMatched: MarginMatched{100 * (margin*factor - 1), matched, t.ours.score().Saving(matched)},
	}
	for i, c := range t.byRisk {
		if c.violations <= shipped.violations {
			b.RiskMatched = &RiskMatched{RiskScore{float64(sweptRisk(i)), c.score()}, c.score().Saving(b.Score)}
		}
	}
	return b
}

// shortDuration writes 6h for 6h0m0s.
func shortDuration(d time.Duration) string {
	text := d.String()
	for _, zero := range []string{"m0s", "h0m"} {
		if strings.HasSuffix(text, zero) {
			text = text[:len(text)-2]
		}
	}
	return text
}
