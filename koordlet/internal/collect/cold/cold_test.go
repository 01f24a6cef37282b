package cold

import (
	"context"
	"encoding/binary"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/internal/cgroup/cgrouptest"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
)

func TestMain(m *testing.M) { cgrouptest.Main(m) }

const (
	kidledFile = `# version: 1.0
# scan_period_in_seconds: 5
# buckets: 1,2,5,15,30,60,120,240
#
#   _-----=> clean/dirty
#  ||||     [1,2)  [2,5)  [5,15)  [15,30)  [30,60)  [60,120)  [120,240)  [240,+inf)
  csei  9 9 9 9 9 1 0 0
  cfei  9 9 9 9 9 10 20 30
  dfui  9 9 9 9 9 9 9 9
  dfea  9 9 9 9 9 0 0 40
  slab  9 9 9 9 9 9 9 9
`
	kstaledFile = "idle_clean 999\nidle_dirty_file 999\nidle_dirty_swap 999\nidle_60_clean 70\n" +
		"idle_60_dirty_file 30\nidle_60_dirty_swap 1\n" +
		"idle_120_clean 5\nscans 400\n"
	zoneinfo = "Node 0, zone DMA\n  pages free 1\n  spanned 1024\n  present 1024\n  start_pfn:  0\nNode 0, " +
		"zone Movable\n  spanned 0\n  present 0\n"
)

// fixture is /proc, /sys and a v1 cgroup mount in one directory.
func fixture(t *testing.T, files map[string]string) Config {
	root := cgrouptest.Write(t, t.TempDir(), map[string]string{
		"cpu/tasks": "", "memory/pod/app/tasks": "", "zoneinfo": zoneinfo, "sys/kernel/random/boot_id": "b\n",
	})
	mount, err := cgroup.Detect(cgrouptest.Write(t, root, files))
	if err != nil {
		t.Fatal(err)
	}
	return Config{Source: Auto, Mount: mount, ProcRoot: root, SysRoot: root, StateDir: t.TempDir(), Age: 5 * time.Minute, MaxCPUShare: 1}
}

func TestVendorKernels(t *testing.T) {
	one, three := sample.Cold{Anon: 1, File: 100}, sample.Cold{Anon: 3, File: 300}
	for name, tc := range map[string]struct {
		sys           map[string]string
		file, content string
		source        Source
		node          sample.Cold
	}{
		"kidled adds up its tree": {
			map[string]string{"kernel/mm/kidled/scan_period_in_seconds": "5\n", "kernel/mm/kidled/use_hierarchy": "1\n"},
			"memory.idle_page_stats", kidledFile, Kidled, one,
		},
		"kidled leaves that to us": {
			map[string]string{"kernel/mm/kidled/scan_period_in_seconds": "5\n"}, "memory.idle_stat", kidledFile, Kidled, three,
		},
		"kstaled": {
			map[string]string{"kernel/mm/kstaled/scan_seconds": "5\n"}, "memory.idle_page_stats", kstaledFile, Kstaled, three,
		},
	} {
		for _, dir := range []string{"memory/", "memory/pod/", "memory/pod/app/"} {
			tc.sys[dir+tc.file] = tc.content
		}
		scanner, err := Open(fixture(t, tc.sys))
		if err != nil || scanner.Source() != tc.source {
			t.Fatalf("%s: got %v, %v", name, scanner, err)
		}
		result, err := scanner.Scan(t.Context())
		if err != nil || result.Node != tc.node || *result.Cgroup("/pod/app") != one || result.Cgroup("/gone") != nil {
			t.Errorf("%s: got %+v, %v", name, result, err)
		}
	}
}

func FuzzVendorFiles(f *testing.F) {
	f.Add(kidledFile, 60)
	f.Add(kstaledFile, 1)
	f.Fuzz(func(t *testing.T, text string, minScans int) {
		for _, parse := range []func(string, int) (sample.Cold, error){parseKidled, parseKstaled} {
			if cold, _ := parse(text, minScans); cold.Anon < 0 || cold.File < 0 {
				t.Errorf("got %+v", cold)
			}
		}
	})
}

func TestNoSourceSaysWhyOfEach(t *testing.T) {
	_, err := Open(fixture(t, map[string]string{"kernel/mm/kidled/scan_period_in_seconds": "0\n"}))
	for _, want := range []string{"kidled: turned off", "kstaled: not in this kernel",
		"idle-pages: not in this kernel", "damon: not in this kernel"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
}

func TestIdlePagesCountsLargePagesOnceAndSkipsTheUnevictable(t *testing.T) {
	config := fixture(t, nil)
	config.Age = time.Millisecond
	flags, owners := make([]uint64, 1024), make([]uint64, 1024)
	app, pod := inode(config.Mount.Dir(cgroup.Memory, "/pod/app")), inode(config.Mount.Dir(cgroup.Memory, "/pod"))
	flags[1], owners[1] = flagLRU, pod
	flags[2], owners[2] = flagLRU|flagUnevictable, app
	flags[3] = flagLRU // of some other cgroup
	flags[512], owners[512] = flagLRU|flagSwapBacked|flagCompoundHead, app
	for i := 513; i < 1024; i++ {
		flags[i], owners[i] = flagLRU|flagSwapBacked|flagCompoundTail, app
	}
	encode := func(entries []uint64) string {
		data, _ := binary.Append(nil, binary.NativeEndian, entries)
		return string(data)
	}
	// In a plain file the marks stay, as they do for pages that nobody touches.
	cgrouptest.Write(t, config.SysRoot, map[string]string{
		"kpageflags": encode(flags), "kpagecgroup": encode(owners), "kernel/mm/page_idle/bitmap": "",
	})
	scanner, err := Open(config)
	if err != nil {
		t.Fatal(err)
	}
	defer scanner.Close()
	result, err := scanner.Scan(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	page := int64(os.Getpagesize())
	want := []sample.Cold{{Anon: 512 * page, File: 2 * page}, {Anon: 512 * page, File: page}, {Anon: 512 * page}}
	if diff := cmp.Diff(want, []sample.Cold{result.Node, *result.Cgroup("/pod"), *result.Cgroup("/pod/app")}); diff != "" {
		t.Error(diff)
	}
}

func TestASelectionHasOneWordOfEachRunHoweverItIsCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		chosen := selection{rapid.IntRange(1, 50).Draw(t, "stride"), rapid.Uint64().Draw(t, "seed")}
		end := int64(20 * chosen.stride)
		cut := rapid.Int64Range(0, end).Draw(t, "cut")
		var runs [20]int
		visit := func(word int64) error { runs[word/int64(chosen.stride)]++; return nil }
		_, _ = chosen.each(0, cut, visit), chosen.each(cut, end, visit)
		for run, n := range runs {
			if n != 1 {
				t.Fatalf("run %d has %d words", run, n)
			}
		}
	})
}

func TestASweepRestsToKeepItsBudget(t *testing.T) {
	const budget = 0.05
	began := time.Now()
	used, err := sweep(context.Background(), []frameRange{{0, 64 * chunksPerSweep}}, budget,
		new([chunksPerSweep]time.Time), func(frameRange, int64, int64) error {
			for start := time.Now(); time.Since(start) < 300*time.Microsecond; {
			}
			return nil
		})
	// A slow machine only lowers the share.
	if share := used.Seconds() / time.Since(began).Seconds(); err != nil || used == 0 || share > budget {
		t.Errorf("used %v, a share of %.3f, %v", used, share, err)
	}
}

func TestAKdamondThatIsNotOursIsLeftAlone(t *testing.T) {
	config := fixture(t, map[string]string{kdamondsDir + "/nr_kdamonds": "1\n", kdamondsDir + "/0/state": "on\n"})
	contents := func() (all string) {
		_ = filepath.WalkDir(filepath.Join(config.SysRoot, kdamondsDir), func(name string, _ fs.DirEntry, _ error) error {
			data, _ := os.ReadFile(name)
			all += name + string(data)
			return nil
		})
		return all
	}
	before, here := contents(), inode(filepath.Join(config.SysRoot, kdamondsDir, "0"))
	for name, record := range map[string]string{
		"no record":                "",
		"ours was replaced":        fmt.Sprintf(`{"version":1,"bootID":"b","inode":%d}`, here+1),
		"ours was before a reboot": fmt.Sprintf(`{"version":1,"bootID":"a","inode":%d}`, here),
	} {
		cgrouptest.Write(t, config.StateDir, map[string]string{ownerFile: record})
		if _, err := Open(config); err == nil || !strings.Contains(err.Error(), "another program") {
			t.Errorf("%s: got %v", name, err)
		}
		if contents() != before {
			t.Fatalf("%s: its files were written", name)
		}
	}
}

func TestAKdamondRecordedByTheFirstReleaseIsStopped(t *testing.T) {
	record, err := os.ReadFile("testdata/v1/kdamond.json")
	if err != nil {
		t.Fatal(err)
	}
	config := fixture(t, map[string]string{kdamondsDir + "/nr_kdamonds": "1\n", kdamondsDir + "/0/state": "on\n"})
	// The record names its directory by inode, which differs at each run.
	here := fmt.Sprint(inode(filepath.Join(config.SysRoot, kdamondsDir, "0")))
	cgrouptest.Write(t, config.StateDir, map[string]string{ownerFile: strings.Replace(string(record), "10636338", here, 1)})

	if err := StopKdamond(config.ProcRoot, config.SysRoot, config.StateDir); err != nil {
		t.Fatal(err)
	}
	if count, err := readNumber(config.SysRoot, kdamondsDir, "nr_kdamonds"); err != nil || count != 0 {
		t.Errorf("nr_kdamonds is %d, %v", count, err)
	}
}
