package observe

import (
	"math"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/google/go-cmp/cmp"

	inspect "headroom.dev/headroom/apis/inspect/v1alpha1"
	"headroom.dev/headroom/internal/testenv"
)

func workloadOnTwoNodes(t *testing.T) *WorkloadExplanation {
	e := &WorkloadExplanation{WorkloadName: inspect.WorkloadName{Namespace: "shop", Kind: "Deployment", Name: "web"}}
	e.add("a", testenv.Decode[inspect.Receipt](t, `{method: it is traced,
		total: {firstSeen: "2026-03-01T20:00:00Z", lastSeen: "2026-03-03T10:00:00Z", hours: [
			{start: "2026-03-01T21:00:00Z", cpuSeconds: 1000},
			{start: "2026-03-01T22:00:00Z", cpuSeconds: 1.23456},
			{start: "2026-03-02T12:00:00Z", cpuSeconds: 60, overBudgetSeconds: 30}]},
		pods: [{name: web-1, lastSeen: "2026-03-03T10:00:00Z", delay: {cpuSeconds: 1061}}]}`))
	e.add("b", testenv.Decode[inspect.Receipt](t, `{method: it is traced,
		total: {firstSeen: "2026-03-02T12:00:00Z", lastSeen: "2026-03-02T13:00:00Z", hours: [{start: "2026-03-02T12:00:00Z", ioSeconds: 0.01234}]},
		pods: [{name: web-2, gone: true, lastSeen: "2026-03-02T13:00:00Z", delay: {ioSeconds: 0.01234}}]}`))
	e.add("c", nil)
	return e
}

func noonOnMarch3() time.Time { return time.Date(2026, 3, 3, 12, 0, 0, 0, time.FixedZone("", 2*60*60)) }

func textAtNoon(r report) string {
	var out strings.Builder
	p := &page{tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0), noonOnMarch3()}
	r.write(p)
	_ = p.out.Flush()
	return out.String()
}

func TestSinceAddsUpWholeHours(t *testing.T) {
	for _, test := range []struct {
		since, row string
		cpuSeconds float64
		pods       int
	}{
		{"2d", "since Mar 1 12:00  17m41s  0s      12.3ms  30s          16m40s from Mar 1 23:00", 1061.23456, 2},
		{"21h30m", "since Mar 2 14:00  1m0s  0s      12.3ms  30s          1m0s from Mar 2 14:00", 60, 2},
		{"2026-03-02T14:10:00Z", "since Mar 2 16:00  0s   0s      0s  0s           -", 0, 1},
	} {
		t.Run(test.since, func(t *testing.T) {
			start, err := firstHour(test.since, noonOnMarch3())
			if err != nil {
				t.Fatal(err)
			}
			e := workloadOnTwoNodes(t)
			e.keepSince(start)
			text := textAtNoon(e)
			if !strings.Contains(text, "all its pods  "+test.row+"\n\n") || strings.Count(text, "  web-") != test.pods {
				t.Errorf("want %q and %d pods in:\n%s", test.row, test.pods, text)
			}
			for _, got := range []float64{e.Total.Delay.CPUSeconds, e.Nodes[0].Total.Delay.CPUSeconds} {
				if math.Abs(got-test.cpuSeconds) > 1e-6 {
					t.Errorf("JSON has %g s of delay, want %g", got, test.cpuSeconds)
				}
			}
		})
	}
}

func TestAWorkloadsDaysAreThoseOfTheReadersTimeZone(t *testing.T) {
	const want = `Deployment:  shop/web

Delay that batch added, over all threads:
  OF            WHEN       CPU     MEMORY  IO      OVER-BUDGET  WORST-HOUR
  all its pods  today      0s      0s      0s      0s           -
  all its pods  yesterday  1m1.2s  0s      12.3ms  30s          1m0s from 14:00

The pods with the most delay in the last 2 days:
  POD    NODE  CPU     MEMORY  IO      OVER-BUDGET  GONE
  web-1  a     17m41s  0s      0s      0s           -
  web-2  b     0s      0s      12.3ms  0s           21h ago

On 2 nodes, it is traced.
`
	if diff := cmp.Diff(want, textAtNoon(workloadOnTwoNodes(t))); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestADayOnWhichAPodWasNotMeasuredIsNotZero(t *testing.T) {
	expectLines(t, &PodExplanation{PodReport: *testenv.Decode[inspect.PodReport](t, `{receipt: {
		budget: {cpuPercent: 2.5, memoryPercent: 2.5, ioPercent: 2.5},
		pod: {firstSeen: "2020-01-01T00:00:00Z", lastSeen: "2020-01-01T01:00:00Z"}}}`)},
		"this pod yesterday - - - - -\n", "Its budget is 2.5% of its time for CPU")
}
