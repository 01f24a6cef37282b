package savings

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"

	"headroom.dev/headroom/internal/testenv"
	"headroom.dev/headroom/internal/testenv/controlplane"
	"headroom.dev/headroom/internal/testenv/programs"
	"headroom.dev/headroom/koordctl/internal/prometheus"
	"headroom.dev/headroom/packaging/monitoring"
)

// The period of each case is minutes 0 to 60, and Prometheus scrapes once a minute.
func minute(n int) time.Time { return time.Date(2026, 3, 2, 1, n, 0, 0, time.UTC) }

// scrapes holds the samples of every series, in OpenMetrics lines.
type scrapes struct {
	cluster string
	lines   map[string][]string
}

// koordlet is the life of one set of counters on a node.
type koordlet struct {
	node string
	// It counts from minute started, and is scraped from then to minute ended, except where missed says so.
	started, ended int
	missed         func(minute int) bool
	// labels are the scraper's own.
	labels string
	// plain is scraped without authentication.
	plain bool
	// The workload uses 1 core from minute jobFrom to jobTo, or throughout if they are equal.
	jobFrom, jobTo int
	unmeasured     float64
	// unknown is how many pods went during a restart in minute 30.
	unknown int
	// delay is the receipts' counter. It defaults to 1 a minute.
	delay func(minute int) float64
}

func (s scrapes) add(metric, labels string, at int, value float64) {
	series := fmt.Sprintf("%s{cluster=%q,%s}", metric, s.cluster, strings.Trim(labels, ","))
	s.lines[series] = append(s.lines[series], fmt.Sprintf("%s %f %d\n", series, value, minute(at).Unix()))
}

func (s scrapes) run(k koordlet) {
	if k.jobFrom == k.jobTo {
		k.jobFrom, k.jobTo = k.started, k.ended
	}
	target := fmt.Sprintf(`%s,instance=%q,job="koordlet"`, k.labels, k.node)
	node := fmt.Sprintf(`%s,node=%q`, target, k.node)
	for at := max(k.started, -20); at <= k.ended; at++ {
		if k.missed != nil && k.missed(at) {
			continue
		}
		s.add("up", target, at, 1)
		used := 60 * float64(max(min(at, k.jobTo)-k.jobFrom, 0))
		counters := func(prefix, labels string, started int) string {
			labels += fmt.Sprintf(`,counted_since="%d"`, started)
			s.add(prefix+startSuffix, labels, at, float64(minute(started).Unix()))
			for kind, share := range map[string]float64{"lent": 2, "used": 1, "evicted": 0.25} {
				s.add(prefix+cpuSuffix, labels+`,type="`+kind+`"`, at, share*used)
				s.add(prefix+memorySuffix, labels+`,type="`+kind+`"`, at, share*used*(4<<30))
			}
			return labels
		}
		counted := counters(nodePrefix, node, k.started)
		s.add(nodePrefix+unmeasuredSuffix, counted, at, k.unmeasured)
		s.add(nodePrefix+podsSuffix, counted+`,type="unknown"`, at, float64(k.unknown*min(at/30, 1)))
		if k.plain {
			continue
		}
		// A workload's first sample is already above 0.
		if at > k.jobFrom {
			counters(workloadPrefix, node+`,workload_namespace="ci",workload_kind="Job",workload_name="build"`, k.jobFrom)
		}
		delay := float64(at - k.started)
		if k.delay != nil {
			delay = k.delay(at)
		}
		service := node + `,workload_namespace="shop",workload_kind="Deployment",workload_name="web"`
		s.add(delayMetric, service+`,resource="cpu"`, at, delay)
		s.add(overBudgetMetric, service, at, delay/2)
	}
}

// each adds a constant from one minute to another.
func (s scrapes) each(metric, labels string, from, to int, value float64) {
	for at := from; at <= to; at++ {
		s.add(metric, labels, at, value)
	}
}

// serve starts a real Prometheus that has the samples, and returns its URL.
func serve(t *testing.T, lines map[string][]string) string {
	paths := map[programs.Program]string{}
	for _, program := range []programs.Program{programs.Prometheus, programs.Promtool} {
		path, err := programs.Path(t.Context(), program)
		if err != nil {
			testenv.Unavailable(t, err)
		}
		paths[program] = path
	}
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	input, data, log := filepath.Join(dir, "samples"), filepath.Join(dir, "data"), filepath.Join(dir, "log")
	must(os.WriteFile(input, []byte(strings.Join(slices.Concat(slices.Collect(maps.Values(lines))...), "")+"# EOF\n"), 0o600))
	if said, err := exec.CommandContext(t.Context(), paths[programs.Promtool], "tsdb", "create-blocks-from", "openmetrics", input, data).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, said)
	}
	address, err := testenv.FreeAddress()
	must(err)
	process, err := controlplane.Spawn(exec.Command(paths[programs.Prometheus], "--config.file="+os.DevNull,
		"--storage.tsdb.path="+data, "--storage.tsdb.retention.time=100y", "--web.listen-address="+address.String()), log)
	must(err)
	t.Cleanup(func() { process.End(os.Kill) })
	url := "http://" + address.String()
	client := connect(t, url, "")
	must(testenv.Await(t.Context(), "Prometheus", func() error {
		if process.Ended() {
			return testenv.Hopeless(fmt.Errorf("it ended: %s", testenv.Tail(log, 10)))
		}
		_, err := client.Query(t.Context(), "up", minute(0))
		return err
	}))
	return url
}

func connect(t *testing.T, url, selector string) *prometheus.Client {
	client, err := (&prometheus.Server{URL: url, Selector: selector}).Connect()
	if err != nil {
		t.Fatal(err)
	}
	return client
}

// expectWarnings checks that each warning has the text that is expected of it, and that there is no other.
func expectWarnings(t *testing.T, want, got []string) {
	t.Helper()
	if !slices.EqualFunc(got, want, strings.Contains) {
		t.Errorf("the warnings are %q, want %q", got, want)
	}
}

func TestFromARealPrometheus(t *testing.T) {
	steady := koordlet{node: "a", started: -500, ended: 60}
	with := func(change func(*koordlet)) koordlet {
		k := steady
		change(&k)
		return k
	}
	cases := []struct {
		name  string
		story func(scrapes)
		// usedMinutes is the time for which 1 core was used, and delay the service's.
		usedMinutes, delay float64
		// workload has all of the use. It defaults to build.
		workload string
		warnings []string
	}{
		{name: "steady work", usedMinutes: 60, delay: 60, story: func(s scrapes) { s.run(steady) }},
		{name: "a pod that ends before its first scrape", usedMinutes: 1, delay: 60, story: func(s scrapes) {
			s.run(with(func(k *koordlet) { k.jobFrom, k.jobTo = 30, 31 }))
		}},
		{name: "a service that is delayed before its first scrape", usedMinutes: 60, delay: 60 + 8, story: func(s scrapes) {
			s.run(steady)
			const service = `node="a",workload_namespace="shop",workload_kind="Job",workload_name="migrate"`
			s.each(delayMetric, service+`,resource="io"`, 30, 60, 8)
			s.each(overBudgetMetric, service, 30, 60, 4)
		}},
		{name: "two replicas, one of which misses scrapes", usedMinutes: 60, delay: 60, story: func(s scrapes) {
			s.run(with(func(k *koordlet) { k.labels = `replica="0"` }))
			s.run(with(func(k *koordlet) { k.labels, k.missed = `replica="1"`, func(at int) bool { return at < 10 || at > 50 } }))
		}},
		{name: "a crash, which sets the receipts back", usedMinutes: 59, delay: 57, warnings: []string{"not measuring for up to 3m0s on node a"},
			story: func(s scrapes) {
				s.run(with(func(k *koordlet) { k.ended = 30 }))
				s.run(koordlet{node: "a", started: 31, ended: 60, unmeasured: 180, delay: func(at int) float64 { return 497 + float64(at) }})
			}},
		{name: "pods that went during a restart", usedMinutes: 60, delay: 60, warnings: []string{"not known how 2 pods"},
			story: func(s scrapes) { s.run(with(func(k *koordlet) { k.unknown = 2 })) }},
		{name: "a node that has gone, and one that has come", usedMinutes: 60 + 20 + 10, delay: 90, story: func(s scrapes) {
			s.run(steady)
			s.run(koordlet{node: "gone", started: -500, ended: 20})
			s.run(koordlet{node: "new", started: 50, ended: 60})
		}},
		{name: "a manager's failover", usedMinutes: 60, delay: 60, story: func(s scrapes) {
			s.run(steady)
			s.each("headroom_manager_nodes", `instance="0",state="Lending"`, -20, 32, 1)
			s.each("headroom_manager_nodes", `instance="1",state="Lending"`, 30, 60, 1)
		}},
		{name: "a node that is no target", usedMinutes: 60, delay: 60, warnings: []string{"no figures of up to 1 node"}, story: func(s scrapes) {
			s.run(steady)
			s.each("headroom_manager_nodes", `state="Lending"`, -20, 60, 2)
		}},
		{name: "a target that is down", usedMinutes: 60, delay: 60, warnings: []string{"no figures of up to 1 node", "Scrapes of node b were failing"},
			story: func(s scrapes) {
				s.run(steady)
				s.each("up", `instance="b",job="koordlet"`, -20, 60, 0)
			}},
		{name: "a gap that the counters bridge", usedMinutes: 60, delay: 60, warnings: []string{"no figures at all"}, story: func(s scrapes) {
			s.run(with(func(k *koordlet) { k.missed = func(at int) bool { return at > 10 && at < 40 } }))
		}},
		{name: "scrapes that stop", usedMinutes: 40, delay: 40, warnings: []string{"no figures at all"}, story: func(s scrapes) {
			s.run(with(func(k *koordlet) { k.ended = 40 }))
		}},
		{name: "short retention", usedMinutes: 20, delay: 20, warnings: []string{"no figures before about 2026-03-02 01:39"}, story: func(s scrapes) {
			s.run(with(func(k *koordlet) { k.missed = func(at int) bool { return at < 40 } }))
		}},
		{name: "one node is scraped late", usedMinutes: 80, delay: 80, warnings: []string{"not scraping node b"}, story: func(s scrapes) {
			s.run(steady)
			s.run(with(func(k *koordlet) { k.node, k.missed = "b", func(at int) bool { return at < 40 } }))
		}},
		{name: "Prometheus is installed after Headroom", usedMinutes: 50, delay: 50, warnings: []string{"began to count at 2026-03-02 01:10", "no figures before about"},
			story: func(s scrapes) {
				s.run(with(func(k *koordlet) { k.started, k.missed = 10, func(at int) bool { return at < 40 } }))
			}},
		{name: "only the plain listener is scraped", usedMinutes: 60, workload: unknown, warnings: []string{"listed as (unknown)", "no figures for the services' delay"},
			story: func(s scrapes) { s.run(with(func(k *koordlet) { k.plain = true })) }},
	}
	lines := map[string][]string{}
	for _, test := range cases {
		test.story(scrapes{test.name, lines})
	}
	url := serve(t, lines)
	panels, err := monitoring.Panels()
	if err != nil {
		t.Fatal(err)
	}
	near := gocmp.Comparer(func(a, b float64) bool { return math.Abs(a-b) < 1e-6 })

	for _, test := range cases {
		t.Run(test.name, func(t *testing.T) {
			selector := fmt.Sprintf("cluster=%q", test.name)
			client := connect(t, url, selector)
			h, err := fromPrometheus(t.Context(), client, minute(0), minute(60))
			if err != nil {
				t.Fatal(err)
			}
			expectWarnings(t, test.warnings, h.warnings)
			hours := test.usedMinutes / 60
			doc := printed(t, h)
			want := row{
				Name: cmp.Or(test.workload, "build"), Saved: 0.75 * hours * (2 + 4*0.5),
				LentCoreHours: 2 * hours, UsedCoreHours: hours, EvictedCoreHours: hours / 4,
				LentGiBHours: 8 * hours, UsedGiBHours: 4 * hours, EvictedGiBHours: hours,
			}
			if diff := gocmp.Diff([]row{want}, doc.Tables.Workloads, near); diff != "" {
				t.Error(diff)
			}
			want.Name, want.DelaySeconds, want.OverBudgetSeconds = "", test.delay, test.delay/2
			if diff := gocmp.Diff(want, doc.Figures, near); diff != "" {
				t.Error(diff)
			}

			lending := []float64{want.LentCoreHours, want.UsedCoreHours, want.EvictedCoreHours, want.LentGiBHours, want.UsedGiBHours, want.EvictedGiBHours}
			wantShown := map[string][]float64{"Saved": {want.Saved}, "Core-hours": {3.25 * hours}, "GiB-hours": {13 * hours}}
			if test.workload != unknown {
				wantShown["Batch work by namespace"], wantShown["Batch work by workload"] = lending, lending
				wantShown["Cost to services"], wantShown["Delay by service"] = []float64{test.delay, test.delay / 2}, []float64{test.delay, test.delay / 2}
			}
			if diff := gocmp.Diff(wantShown, dashboardShows(t, client, panels, selector), near); diff != "" {
				t.Errorf("the dashboard: %s", diff)
			}
		})
	}

	t.Run("the plot has the rate, and the gap", func(t *testing.T) {
		h, err := fromPrometheus(t.Context(), connect(t, url, `cluster="a gap that the counters bridge"`), minute(0), minute(60))
		if err != nil {
			t.Fatal(err)
		}
		if means := h.timeline.means; len(means) != 60 || math.Abs(means[5].Lent.CoreSeconds-2) > 1e-6 || means[25] != nil {
			t.Errorf("%d steps; %+v and %+v", len(means), means[5], means[25])
		}
	})
	t.Run("several clusters", func(t *testing.T) {
		h, err := fromPrometheus(t.Context(), connect(t, url, `cluster=~"steady work|a manager.*"`), minute(0), minute(60))
		if err != nil {
			t.Fatal(err)
		}
		expectWarnings(t, []string{"2 clusters"}, h.warnings)
	})
	t.Run("no series is an error, not a saving of 0", func(t *testing.T) {
		_, err := fromPrometheus(t.Context(), connect(t, url, `cluster="none"`), minute(0), minute(60))
		if err == nil || !strings.Contains(err.Error(), "check that it scrapes") {
			t.Error(err)
		}
	})
}

// dashboardShows returns, by panel, the sum of the results of each query about the time range.
func dashboardShows(t *testing.T, client *prometheus.Client, panels []monitoring.Query, selector string) map[string][]float64 {
	grafana := strings.NewReplacer(`instance=~"$node"`, selector, "$__range_s", "3600", "$__range", "3600s", "$cpu_price", "2", "$memory_price", "0.5")
	shown := map[string][]float64{}
	for _, panel := range panels {
		if !strings.Contains(panel.Expr, "$__range") {
			continue
		}
		sums, err := client.Query(t.Context(), "sum("+grafana.Replace(panel.Expr)+")", minute(60))
		if err != nil {
			t.Fatal(err)
		}
		for _, sum := range sums {
			shown[panel.Name] = append(shown[panel.Name], float64(sum.Value))
		}
	}
	return shown
}
