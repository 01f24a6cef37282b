package koordlet

import (
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	inspect "headroom.dev/headroom/apis/inspect/v1alpha1"
	"headroom.dev/headroom/internal/audit"
	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/internal/cgroup/cgrouptest"
	"headroom.dev/headroom/internal/forecast"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/nodetest"
	"headroom.dev/headroom/koordlet/internal/report/history"
)

// stateV1 has state files as the first release wrote them. They are never regenerated: an upgrade must open each whole.
const stateV1 = "testdata/v1"

func readStateV1(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(stateV1, name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// The first release also set a pod's shares and cpu.idle, and quotas on pods and on besteffort. No policy does now.
func TestAJournalOfTheFirstReleaseIsRestored(t *testing.T) {
	const bestEffort, job, idle, mid = "/kubepods/besteffort", "/kubepods/besteffort/podjob",
		"/kubepods/burstable/podidle", "/kubepods/burstable/podmid"
	type file struct {
		cgroup cgroup.Path
		name   string
		// The file's content as the first release left it, after today's first reconcile, and after a restore.
		left, upgraded, restored string
	}
	const noLimit = "9223372036854771712"
	for _, test := range []struct {
		journal string
		version cgroup.Version
		entries int
		files   []file
	}{
		{journal: "journal-cgroup-v1.json", version: cgroup.V1, entries: 9, files: []file{
			{bestEffort, "cpu.cfs_quota_us", "3000", "-1", "-1"},
			{idle, "cpu.cfs_quota_us", "3000", "-1", "-1"},
			{job, "cpu.shares", "512", "2", "2"},
			{job, "cpu.cfs_quota_us", "3000", "100000", "-1"},
			{job, "memory.limit_in_bytes", "67108864", "67108864", noLimit},
			{job + "/c", "cpu.shares", "512", "512", "2"},
			{job + "/c", "cpu.cfs_quota_us", "-1", "100000", "-1"},
			{job + "/c", "memory.limit_in_bytes", "67108864", "67108864", noLimit},
			{mid + "/c", "cpu.shares", "2048", "2048", "2"},
		}},
		{journal: "journal-cgroup-v2.json", version: cgroup.V2, entries: 10, files: []file{
			{bestEffort, "cpu.max", "3000 100000", "max 100000", "max 100000"},
			{idle, "cpu.max", "3000 100000", "max 100000", "max 100000"},
			{idle, "cpu.idle", "1", "0", "0"},
			{idle, "cpu.weight", "0", "4", "4"},
			{job, "cpu.idle", "1", "0", "0"},
			{job, "cpu.weight", "0", "1", "1"},
			{job, "cpu.max", "100000 100000", "100000 100000", "max 100000"},
			{job, "memory.max", "67108864", "67108864", "max"},
			{job + "/c", "cpu.weight", "59", "59", "1"},
			{job + "/c", "cpu.max", "100000 100000", "100000 100000", "max 100000"},
			{job + "/c", "memory.max", "67108864", "67108864", "max"},
			{mid + "/c", "cpu.weight", "174", "174", "1"},
		}},
	} {
		start := func(t *testing.T) *rig {
			r := fixtureRig(t, test.version)
			r.start("job", batchPod)
			r.start("idle", `{metadata: {labels: {$qos: BE}}, spec: {containers: [{name: c, resources: {requests: {cpu: 100m}}}]}}`)
			r.start("mid", `{metadata: {labels: {$qos: LS}},
				spec: {containers: [{name: c, resources: {requests: {kubernetes.io/mid-cpu: 2k, memory: 32Mi}}}]}}`)
			for _, f := range test.files {
				r.Write(f.cgroup, f.name, f.left)
			}
			cgrouptest.WriteFile(t, filepath.Join(r.options.stateDir, "journal.json"), string(readStateV1(t, test.journal)))
			r.restart()
			if got := len(r.kernel.writer.AppliedKeys()); got != test.entries {
				t.Errorf("loaded %d entries, want %d", got, test.entries)
			}
			return r
		}
		restore := func(r *rig) {
			r.restore()
			for _, f := range test.files {
				r.Expect(f.cgroup, f.name, f.restored)
			}
		}
		t.Run(test.journal+"/restore", func(t *testing.T) { restore(start(t)) })
		t.Run(test.journal+"/upgrade and restore", func(t *testing.T) {
			r := start(t)
			r.reconcile()
			for _, f := range test.files {
				r.Expect(f.cgroup, f.name, f.upgraded)
			}
			restore(r)
		})
	}
}

func TestAPodCheckpointOfTheFirstReleaseOpensWhole(t *testing.T) {
	tree := nodetest.Fixture(t, cgroup.V2)
	tree.Start(nodetest.Pod(t, "job", batchPod))
	node, err := inventory.New(slog.New(slog.DiscardHandler), inventory.Options{
		Mount: tree.Mount, SysRoot: nodetest.Sysfs(t, 8), ProcRoot: t.TempDir(), KubeletRoot: t.TempDir(),
		Checkpoint: filepath.Join(stateV1, "objects.json"),
	})
	if err != nil {
		t.Fatal(err)
	}
	s := node.Current()
	if !s.Synced || s.Node == nil || s.Metric == nil || len(s.Pods) != 2 {
		t.Fatalf("got %+v", s)
	}
	want := map[string]int64{
		"node's CPUs": 8, "threshold": 55, "report interval": 30, "job's limit": 1000, "job's containers": 1, "web's request": 500,
	}
	got := map[string]int64{
		"node's CPUs":      s.Node.Status.Allocatable.Cpu().Value(),
		"threshold":        *s.SLO.ResourceUsedThresholdWithBE.CPUSuppressThresholdPercent,
		"report interval":  *s.Metric.Spec.CollectPolicy.ReportIntervalSeconds,
		"job's limit":      s.Pod("job").Info.Total.Limit.MilliCPU,
		"job's containers": int64(len(s.Pod("job").Containers)),
		"web's request":    s.Pod("web").Info.Total.Request.MilliCPU,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// It has one minute, in which CPU usage rose from 1 to 60 cores.
func TestAHistoryOfTheFirstReleaseOpensWhole(t *testing.T) {
	saved := time.Date(2026, 3, 2, 0, 1, 0, 0, time.UTC)
	h, err := history.Load(filepath.Join(stateV1, "history"), saved)
	if err != nil {
		t.Fatal(err)
	}
	for _, key := range []history.Key{{Kind: history.Pod, Name: "web"}, {Kind: history.HostApp, Name: "db"}} {
		mean, _ := h.Average(key, saved, 5*time.Minute)
		// These are the first and the last field.
		cores, _ := mean.Get(history.CPU)
		sent, _ := mean.Get(history.Transmitted)
		if cores != 30.5 || sent != 1000 {
			t.Errorf("%v: %v cores and %v bytes/s, want 30.5 and 1000", key, cores, sent)
		}
	}
	if cores := h.Distribution(history.Node, history.CPU, saved, 2*time.Minute); len(cores) != 60 || cores.Mean() != 30.5 {
		t.Errorf("the node's samples are %v", cores)
	}
}

// It has six hours of constant usage.
func TestAForecastCheckpointOfTheFirstReleaseOpensWhole(t *testing.T) {
	histories, err := forecast.UnmarshalCheckpoint(readStateV1(t, "forecast.bin"))
	if err != nil || len(histories) != 2 {
		t.Fatalf("got %v, %v", histories, err)
	}
	saved := time.Date(2026, 3, 2, 6, 0, 0, 0, time.UTC)
	peak := func(h *forecast.History) float64 {
		return forecast.Fit([]forecast.Member{{History: h}}, saved).Peaks(forecast.DefaultRisk).ShortTerm
	}
	for name, size := range map[string]float64{"system": 1, "web": 2} {
		usage := histories[name]
		if usage.CPU.Length() != 6*time.Hour || usage.Memory.Length() != 6*time.Hour {
			t.Errorf("%s: %v of CPU and %v of memory, want 6h", name, usage.CPU.Length(), usage.Memory.Length())
		}
		if cpu, memory := peak(&usage.CPU), peak(&usage.Memory); cpu != size*1000 || memory != size*(1<<30) {
			t.Errorf("%s: peaks of %vm and %v bytes, want %v cores and as many GiB", name, cpu, memory, size)
		}
	}
}

func TestAnAuditLogOfTheFirstReleaseOpensWhole(t *testing.T) {
	for _, test := range []struct {
		file string
		kind inspect.Kind
	}{
		{"settings.log", inspect.KindSetting},
		{"adjustments.log", inspect.KindAdjustment},
		{"actions.log", inspect.KindEviction},
	} {
		t.Run(test.file, func(t *testing.T) {
			report, err := audit.Read(stateV1, inspect.AuditFilter{Kinds: []inspect.Kind{test.kind}, Limit: 100})
			if err != nil {
				t.Fatal(err)
			}
			// Encoded again, the records are the file: no line and no field is lost.
			var got string
			for _, record := range report.Records {
				line, _ := json.Marshal(record)
				got += `{"v":1,` + string(line[1:]) + "\n"
			}
			if diff := cmp.Diff(string(readStateV1(t, "audit/"+test.file)), got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
