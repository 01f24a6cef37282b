package main

import (
	"encoding/xml"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func TestRatios(t *testing.T) {
	nan := math.NaN()
	for _, test := range []struct {
		name      string
		got, want ratio
	}{
		// The logarithms to base 2 are 1, 2, 3 and -1, 0, 1: a difference of 2 ± 2.776 × √(2/3).
		{"latencies with equal spread", ratioOfGeometricMeans([]float64{2, 4, 8}, []float64{0.5, 1, 2}), ratio{4, 0.8313, 19.247}},
		// Only one side varies, so there are 2 degrees of freedom: 2 ± 4.303 × √(1/3).
		{"latencies with unequal spread", ratioOfGeometricMeans([]float64{2, 4, 8}, []float64{1, 1, 1, 1}), ratio{4, 0.7148, 22.383}},
		{"one round has no interval", ratioOfGeometricMeans([]float64{3}, []float64{1, 4}), ratio{1.5, nan, nan}},
		{"an arm that did not run has no ratio", ratioOfGeometricMeans(nil, []float64{1, 4}), ratio{nan, nan, nan}},
		// The relative error is 10 / √3 / 50, times 4.303.
		{"throughputs", ratioOfMeans([]float64{40, 50, 60}, []float64{100, 100}), ratio{0.5, 0.3042, 0.8218}},
		{"no throughput at all", ratioOfMeans([]float64{0, 0}, []float64{90, 110}), ratio{0, nan, nan}},
	} {
		t.Run(test.name, func(t *testing.T) {
			if diff := cmp.Diff(test.want, test.got, cmp.AllowUnexported(ratio{}), cmpopts.EquateApprox(0.001, 0), cmpopts.EquateNaNs()); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
		})
	}
}

func TestTheIntervalHoldsTheTrueRatio95TimesIn100(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	draw := func(count int, median, spread float64) (values []float64) {
		for range count {
			values = append(values, median*math.Exp(spread*random.NormFloat64()))
		}
		return values
	}
	const runs = 5000
	held := 0
	for range runs {
		if r := ratioOfGeometricMeans(draw(5, 3, 0.6), draw(10, 2, 0.2)); r.low <= 1.5 && 1.5 <= r.high {
			held++
		}
	}
	if share := float64(held) / runs; share < 0.94 || share > 0.97 {
		t.Errorf("it held it in %.3f of the runs", share)
	}
}

// measured is three rounds of every service beside one antagonist. Alone, p99 is 1 ms, and BestEffort does 100 units of work.
func measured(antagonist string, plainP99, ourP99, work, node float64) (results []result) {
	for _, service := range serviceNames() {
		for _, noise := range []float64{0.98, 1, 1.02} {
			results = append(results,
				result{Version: resultVersion, Service: service, Arm: alone, P99: noise},
				result{Version: resultVersion, Service: service, Antagonist: antagonist, Arm: bestEffort, P99: plainP99 * noise, Work: 100, NodeCPU: 1},
				result{Version: resultVersion, Service: service, Antagonist: antagonist, Arm: headroom, P99: ourP99 * noise, Work: work, NodeCPU: node})
		}
	}
	return results
}

func TestJudge(t *testing.T) {
	withoutAlone := slices.DeleteFunc(measured("cpu", 3, 1, 90, 0.95), func(r result) bool { return r.Arm == alone })
	evicted := measured("scan", 3, 1, 90, 0.95)
	evicted[len(evicted)-1].BatchEnded = true
	for _, test := range []struct {
		name    string
		results []result
		want    []bool
	}{
		{"every target is met", slices.Concat(measured("cpu", 3, 1.09, 86, 0.91), measured("writes", 60, 1.4, 31, 0.2)), []bool{true, true, true}},
		{"too slow beside CPU work", measured("cpu", 3, 1.2, 90, 0.95), []bool{false, true}},
		{"too little CPU work", measured("cpu", 3, 1, 80, 0.95), []bool{false, true}},
		{"the node is not busy enough", measured("cpu", 3, 1, 90, 0.85), []bool{false, true}},
		{"too slow beside other work", measured("scan", 3, 1.6, 90, 0.95), []bool{false, true}},
		{"too little other work", measured("scan", 3, 1, 25, 0.95), []bool{false, true}},
		{"a gain within the interval is none", measured("scan", 1.02, 1, 90, 0.95), []bool{true, false}},
		{"worse somewhere", slices.Concat(measured("scan", 3, 1, 90, 1), measured("forks", 1, 1.3, 90, 1)), []bool{true, false}},
		{"a latency after an eviction proves nothing", evicted, []bool{false, true}},
		{"what was not measured is not met", withoutAlone, []bool{false, true}},
	} {
		t.Run(test.name, func(t *testing.T) {
			figures := judge(cellsOf(test.results))
			if !slices.EqualFunc(figures, test.want, func(f figure, met bool) bool { return f.met == met }) {
				t.Errorf("got %v, want %v", figures, test.want)
			}
		})
	}
}

func TestSavedResultsAreDrawnAgain(t *testing.T) {
	results, path := measured("cpu", 3, 1, 90, 1), filepath.Join(t.TempDir(), "results")
	if err := writeResults(path, results); err != nil {
		t.Fatal(err)
	}
	read, err := readResults([]string{path})
	if diff := cmp.Diff(results, read); err != nil || diff != "" {
		t.Fatalf("%v\n%s", err, diff)
	}
	svg := chart(cellsOf(read))
	var drawn struct {
		Points []struct{} `xml:"circle"`
	}
	// Each cell has a point for each arm, and so has the legend.
	if err := xml.Unmarshal([]byte(svg), &drawn); err != nil || len(drawn.Points) != 2*(len(services())+1) || strings.Contains(svg, "%!") {
		t.Errorf("%v\n%s", err, svg)
	}
}

func TestPlan(t *testing.T) {
	all := []string{alone, bestEffort, headroom}
	for _, test := range []struct {
		name              string
		round             int
		antagonists, arms []string
		want              []turn
	}{
		{"a long round runs alone twice", 0, []string{"a", "b", "c"}, all, []turn{
			{"", alone}, {"a", bestEffort}, {"a", headroom}, {"b", headroom}, {"", alone}, {"b", bestEffort}, {"c", bestEffort}, {"c", headroom},
		}},
		{"the next round has the other arm first", 1, []string{"a"}, all, []turn{{"a", headroom}, {"", alone}, {"a", bestEffort}}},
		{"without BestEffort", 1, []string{"a", "b", "c"}, []string{alone, headroom}, []turn{{"", alone}, {"c", headroom}, {"a", headroom}, {"b", headroom}}},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got := plan(test.round, test.antagonists, test.arms); !slices.Equal(got, test.want) {
				t.Errorf("got %v, want %v", got, test.want)
			}
		})
	}
}
