package savings

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	inspect "headroom.dev/headroom/apis/inspect/v1alpha1"
	"headroom.dev/headroom/koordctl/internal/cli"
	"headroom.dev/headroom/koordctl/internal/host"
	"headroom.dev/headroom/koordctl/internal/observe"
	"headroom.dev/headroom/koordctl/internal/report"
)

type row struct {
	Name                                           string
	Saved, DelaySeconds, OverBudgetSeconds         float64
	LentCoreHours, UsedCoreHours, EvictedCoreHours float64
	LentGiBHours, UsedGiBHours, EvictedGiBHours    float64
}

type document struct {
	Figures row
	Tables  struct{ Workloads, Namespaces []row }
}

// printed returns the report as a script reads it, at 2 a core-hour and 0.5 a GiB-hour.
func printed(t *testing.T, h *history) (doc document) {
	t.Helper()
	var out bytes.Buffer
	err := report.Output{Format: report.FormatJSON}.Print(&out, io.Discard, h.report(report.Prices{CoreHour: 2, GiBHour: 0.5}))
	if err := errors.Join(err, json.Unmarshal(out.Bytes(), &doc)); err != nil {
		t.Fatal(err)
	}
	return doc
}

// answer is of a node where one workload used 1 core and 2 GiB for the first hour, and lost half of that.
func answer(node, workload string, change func(*inspect.Savings)) observe.Reply {
	used := inspect.ResourceTime{CoreSeconds: 3600, ByteSeconds: 3600 * (2 << 30)}
	lending := inspect.Lending{Lent: used.Times(3), Used: used, Evicted: used.Times(0.5)}
	savings := &inspect.Savings{
		Began: metav1.NewTime(minute(-600)), DelayMeasured: true,
		Hours:     []inspect.HourOfLending{{Start: metav1.NewTime(minute(0)), NodeLending: inspect.NodeLending{Lending: lending}}},
		Workloads: []inspect.WorkloadLending{{WorkloadName: inspect.WorkloadName{Namespace: "ci", Name: workload}, Lending: lending}},
		Services:  []inspect.WorkloadDelay{{Delay: inspect.Delay{CPUSeconds: 1, IOSeconds: 2, OverBudgetSeconds: 4}}},
	}
	if change != nil {
		change(savings)
	}
	return observe.Reply{Node: node, Answer: &inspect.Answer{Savings: savings}}
}

func TestNodesAddUp(t *testing.T) {
	h, err := fromKoordlets([]observe.Reply{answer("a", "small", nil), answer("b", "wide", nil), answer("c", "wide", nil)}, minute(0), minute(150), true)
	if err != nil {
		t.Fatal(err)
	}
	times := func(name string, n float64) row {
		return row{Name: name, Saved: 1.5 * n, LentCoreHours: 3 * n, UsedCoreHours: n, EvictedCoreHours: n / 2, LentGiBHours: 6 * n, UsedGiBHours: 2 * n, EvictedGiBHours: n}
	}
	want := document{Figures: times("", 3)}
	want.Figures.DelaySeconds, want.Figures.OverBudgetSeconds = 9, 12
	want.Tables.Workloads, want.Tables.Namespaces = []row{times("wide", 2), times("small", 1)}, []row{times("", 3)}
	if diff := cmp.Diff(want, printed(t, h)); diff != "" {
		t.Error(diff)
	}
	if means := h.timeline.means; len(means) != 3 || means[0].Used.CoreSeconds != 3 || means[1] != nil {
		t.Errorf("the timeline is %+v", means)
	}
}

func TestOneNamespace(t *testing.T) {
	inNamespaces := func(batch, service string) func(*inspect.Savings) {
		return func(s *inspect.Savings) {
			s.Workloads[0].Namespace = batch
			s.Services[0].Namespace = service
		}
	}
	for _, test := range []struct {
		name, namespace, third string
		saved, delay           float64
		summary                string
		warnings               []string
	}{
		{name: "with batch work", namespace: "ci", third: "ci", saved: 3, summary: "This namespace's batch work used 2"},
		{name: "with services", namespace: "shop", third: "ci", delay: 6, summary: "ran in this period. Batch work from any namespace delayed its"},
		{name: "with both", namespace: "ml", third: "ci", saved: 1.5, delay: 3, summary: "capacity. Batch work from any namespace delayed its"},
		{name: "some work has no namespace", namespace: "ci", third: inspect.Other, saved: 1.5, warnings: []string{"may be of ci"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			h, err := fromKoordlets([]observe.Reply{
				answer("a", "job", inNamespaces("ci", "shop")), answer("b", "job", inNamespaces("ml", "shop")),
				answer("c", "job", inNamespaces(test.third, "ml")),
			}, minute(0), minute(240), true)
			if err != nil {
				t.Fatal(err)
			}
			h.total.Offered.CoreSeconds = 1e6
			h.keepNamespace(test.namespace)
			if got := printed(t, h); got.Figures.Saved != test.saved || got.Figures.DelaySeconds != test.delay || len(got.Tables.Namespaces) > 1 {
				t.Errorf("got %+v", got)
			}
			if r := h.report(report.Prices{}); !strings.Contains(r.Summary, test.summary) || len(r.TimePlots) > 0 {
				t.Errorf("got %q and %d plots of the whole cluster", r.Summary, len(r.TimePlots))
			}
			expectWarnings(t, test.warnings, h.warnings)
		})
	}
}

func TestWhatTheNodesLackIsSaid(t *testing.T) {
	whole := answer("a", "job", nil)
	silent, old := observe.Reply{Node: "b", Err: errors.New("timed out")}, observe.Reply{Node: "b", Answer: &inspect.Answer{}}
	young := answer("b", "job", func(s *inspect.Savings) { s.Began = metav1.NewTime(minute(30)) })
	for _, test := range []struct {
		name       string
		replies    []observe.Reply
		sinceGiven bool
		warnings   []string
		err        string
	}{
		{name: "nothing", replies: []observe.Reply{whole}},
		{name: "a node does not answer", replies: []observe.Reply{whole, silent}, warnings: []string{"node b, with no answer: timed out"}},
		{name: "a node is of an older release", replies: []observe.Reply{whole, old}, warnings: []string{"node b, where the koordlet"}},
		{name: "a node is new", replies: []observe.Reply{whole, young}, warnings: []string{"begins later on node b"}},
		{name: "the record is shorter than was asked for", replies: []observe.Reply{young}, sinceGiven: true, warnings: []string{"begin at 2026-03-02 01:30"}},
		{name: "a new installation, and no --since", replies: []observe.Reply{young}},
		{name: "a koordlet was down", warnings: []string{"up to 10m0s on node a"},
			replies: []observe.Reply{answer("a", "job", func(s *inspect.Savings) { s.Hours[0].UnmeasuredSeconds = 600 })}},
		{name: "pods went during a short restart", warnings: []string{"may be too high. It is not known how 2 pods"},
			replies: []observe.Reply{answer("a", "job", func(s *inspect.Savings) { s.Hours[0].UnknownPods = 2 })}},
		{name: "delay is not measured", warnings: []string{"not measured on node a"},
			replies: []observe.Reply{answer("a", "job", func(s *inspect.Savings) { s.DelayMeasured = false })}},
		{name: "no node answers", replies: []observe.Reply{silent}, err: "no node answered: timed out"},
		{name: "every node is of an older release", replies: []observe.Reply{old}, err: "too old"},
		{name: "there is no koordlet", err: "no koordlet"},
	} {
		t.Run(test.name, func(t *testing.T) {
			h, err := fromKoordlets(test.replies, minute(0), minute(60), test.sinceGiven)
			if (err == nil) != (test.err == "") || err != nil && !strings.Contains(err.Error(), test.err) {
				t.Fatalf("the error is %v, want %q", err, test.err)
			}
			if err == nil {
				expectWarnings(t, test.warnings, h.warnings)
			}
		})
	}
}

func TestWhatIsNotKnownIsNotZero(t *testing.T) {
	var out bytes.Buffer
	if err := (report.Output{Format: report.FormatJSON}).Print(&out, io.Discard, newHistory(minute(0), minute(60)).report(report.Prices{})); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{`"saved": null`, `"delaySeconds": null`, `"overBudgetSeconds": null`, `"usedCoreHours": 0`} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %s in %s", want, &out)
		}
	}
}

func TestBadFlagsAreRefusedBeforeAnyRequest(t *testing.T) {
	const server = " --prometheus-url=not-a-url"
	for _, test := range []struct{ args, want string }{
		{"--since=0", "at least 1m"},
		{"--until=2026-01-01", "needs --prometheus-url"},
		{`--prometheus-selector=cluster="a"`, "--context picks"},
		{"--until=yesterday" + server, "is not a time"},
		{"--until=" + time.Now().AddDate(0, 0, 3).Format(time.DateOnly) + server, "in the future"},
	} {
		t.Run(test.want, func(t *testing.T) {
			cmd := NewCommand(host.Machine{})
			cmd.SilenceErrors, cmd.SilenceUsage = true, true
			cmd.SetArgs(strings.Fields(test.args))
			if err := cmd.ExecuteContext(t.Context()); cli.ExitStatus(err) != cli.ExitUsage || !strings.Contains(err.Error(), test.want) {
				t.Error(err)
			}
		})
	}
}
