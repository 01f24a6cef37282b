package audit

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"go.uber.org/goleak"
	"golang.org/x/sys/unix"

	inspect "headroom.dev/headroom/apis/inspect/v1alpha1"
	"headroom.dev/headroom/internal/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newLog(dir string) *Log { return New(slog.New(slog.DiscardHandler), dir) }

func everything() inspect.AuditFilter { return inspect.AuditFilter{Limit: inspect.MaxRecords} }

func (l *Log) set(values ...string) {
	for _, value := range values {
		l.Add(inspect.Record{Kind: inspect.KindSetting, To: value})
	}
}

func values(report *inspect.AuditReport) string {
	var all []string
	for _, r := range report.Records {
		all = append(all, r.To)
	}
	return strings.Join(all, " ")
}

func TestFiltersSeeTheDiskAndMemoryInOrder(t *testing.T) {
	l := newLog(t.TempDir())
	l.Add(inspect.Record{Kind: inspect.KindEviction, Namespace: "a", Pod: "job", To: "0"})
	l.Add(inspect.Record{Kind: inspect.KindEviction, Namespace: "b", Pod: "job", To: "1"})
	l.Flush()
	l.Add(inspect.Record{Kind: inspect.KindSetting, Namespace: "a", Pod: "job-2", To: "2"})
	l.Flush()
	l.Add(inspect.Record{Kind: inspect.KindAdjustment, Target: inspect.Target{Cgroup: "/be"}, To: "3"})
	l.Flush()
	l.Add(inspect.Record{Kind: inspect.KindSuppression, To: "4"})
	third := must(l.Query(everything())).Records[2].Time
	for want, filter := range map[string]inspect.AuditFilter{
		"0 1 2 3 4": {Limit: 5},
		"3 4 more":  {Limit: 2},
		"0 1":       {Limit: 9, Pod: "job"},
		"0 2":       {Limit: 9, Namespace: "a"},
		"3":         {Limit: 9, Cgroup: "/be"},
		"2 4":       {Limit: 9, Kinds: []inspect.Kind{inspect.KindSuppression, inspect.KindSetting}},
		"2 3 4":     {Limit: 9, Since: &third},
		"1 more":    {Limit: 1, Until: &third},
	} {
		report := must(l.Query(filter))
		if got := values(report) + map[bool]string{true: " more"}[report.More]; got != want {
			t.Errorf("%+v: got %q, want %q", filter, got, want)
		}
	}
	if _, err := l.Query(inspect.AuditFilter{Limit: inspect.MaxRecords + 1}); err == nil {
		t.Error("no limit on the limit")
	}
}

func TestRunWritesWithoutBeingAsked(t *testing.T) {
	dir := t.TempDir()
	l := newLog(dir)
	go l.Run(t.Context())
	l.set("a")
	if err := testenv.Await(t.Context(), "the record", func() error {
		if got := values(must(Read(dir, everything()))); got != "a" {
			return fmt.Errorf("the files hold %q", got)
		}
		return nil
	}); err != nil {
		t.Error(err)
	}
}

func TestItIsBoundedAndChatterKeepsNoEvictionOut(t *testing.T) {
	dir := t.TempDir()
	l := newLog(dir)
	l.Add(inspect.Record{Kind: inspect.KindEviction, To: "evicted"})
	const count = 10_000
	for i := range count {
		l.Add(inspect.Record{Kind: inspect.KindAdjustment, To: strconv.Itoa(i), Reason: strings.Repeat("é", 5000)})
		if i%100 == 99 {
			l.Flush()
		}
	}
	files := must(filepath.Glob(dir + "/audit/*"))
	for _, file := range files {
		if info := must(os.Stat(file)); info.Size() > maxFileBytes || info.Mode().Perm() != 0o600 {
			t.Errorf("%s has %d bytes and mode %v", file, info.Size(), info.Mode())
		}
	}
	last := must(Read(dir, inspect.AuditFilter{Limit: 1}))
	evictions := must(Read(dir, inspect.AuditFilter{Limit: 1, Kinds: []inspect.Kind{inspect.KindEviction}}))
	if len(files) != 3 || values(last) != strconv.Itoa(count-1) || values(evictions) != "evicted" {
		t.Errorf("files %v, last %q, evictions %q", files, values(last), values(evictions))
	}
}

func TestAFileCutAnywhereLosesOnlyWhatWasCut(t *testing.T) {
	dir := t.TempDir()
	l := newLog(dir)
	l.set("a", "b")
	l.Flush()
	_, file := streamOf(inspect.KindSetting).files(dir)
	whole := must(os.ReadFile(file))
	for size := range len(whole) {
		must(0, os.WriteFile(file, whole[:size], 0o600))
		l.set("c")
		l.Flush()
		want := strings.Join(append([]string{"a", "b"}[:strings.Count(string(whole[:size]), "}")], "c"), " ")
		if got := values(must(Read(dir, everything()))); got != want {
			t.Fatalf("cut at %d: got %q, want %q", size, got, want)
		}
	}
}

func TestForeignLinesAreCounted(t *testing.T) {
	dir := t.TempDir()
	_, file := streamOf(inspect.KindSetting).files(dir)
	must(0, os.Mkdir(filepath.Dir(file), 0o700))
	must(0, os.WriteFile(file,
		slices.Concat(make([]byte, maxLineBytes+9),
			[]byte("\n"+`{"v":2,"kind":"setting"}`+"\n"+`{"v":1,"kind":"setting","to":"a"}`+"\r\n")), 0o600))
	if report := must(Read(dir, everything())); values(report) != "a" || report.Unreadable != 3 {
		t.Errorf("got %+v", report)
	}
}

func TestAFullDiskKeepsTheLatestRecordsUntilThereIsRoom(t *testing.T) {
	dir := t.TempDir()
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "size=1m"); err != nil {
		t.Skipf("only root can make a small disk: %v", err)
	}
	t.Cleanup(func() { _ = unix.Unmount(dir, unix.MNT_DETACH) })
	l := newLog(dir)
	l.set("first")
	l.Flush()
	if os.WriteFile(dir+"/filler", make([]byte, 1<<20), 0o600) == nil {
		t.Fatal("the disk is not full")
	}
	const count = 1200
	for i := range count {
		l.Add(inspect.Record{Kind: inspect.KindSetting, To: strconv.Itoa(i), Reason: strings.Repeat("x", maxTextBytes)})
	}
	if l.Flush() {
		t.Fatal("a full disk took the records")
	}
	want, dropped := "first", int(testutil.ToFloat64(l.dropped))
	for i := dropped; i < count; i++ {
		want += " " + strconv.Itoa(i)
	}
	if got := values(must(l.Query(everything()))); got != want || dropped == 0 {
		t.Errorf("while full, with %d dropped: %s", dropped, got)
	}
	must(0, os.Remove(dir+"/filler"))
	l.Flush()
	if report := must(Read(dir, everything())); values(report) != want || report.Unreadable > 0 {
		t.Errorf("afterwards, with %d unreadable: %s", report.Unreadable, values(report))
	}
}

func FuzzAnyRecordComesBackAfterAnyDamage(f *testing.F) {
	f.Add([]byte(`{"v":1,"time":"2026`), "\x00\n\"")
	f.Fuzz(func(t *testing.T, damage []byte, text string) {
		search := &search{filter: inspect.AuditFilter{Limit: 1, Pod: "the-pod", Kinds: inspect.Kinds()}}
		record := encode(inspect.Record{
			Kind: inspect.KindSetting, Pod: "the-pod", Task: text, From: text, To: text, Reason: text, Error: text,
		})
		if err := search.lines(strings.NewReader(string(damage) + "\n" + string(record))); err != nil || len(search.Records) == 0 {
			t.Errorf("got %+v, %v", search.AuditReport, err)
		}
	})
}
