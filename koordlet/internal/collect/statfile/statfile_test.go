package statfile

import (
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"headroom.dev/headroom/koordlet/internal/collect/sample"
)

func TestReaderKeepsOnlySoManyFilesOpen(t *testing.T) {
	name := filepath.Join(t.TempDir(), "stat")
	long := strings.Repeat("x", 10000)
	if err := os.WriteFile(name, []byte(long), 0o600); err != nil {
		t.Fatal(err)
	}
	reader, opens := NewReader(1), 0
	path := func() string { opens++; return name }
	var kept, other File
	defer reader.Close(&kept)
	for _, file := range []*File{&kept, &other, &kept, &other} {
		if data, err := reader.Read(file, path); err != nil || string(data) != long {
			t.Fatalf("read %d bytes, %v", len(data), err)
		}
	}
	if data, err := ReadFile(name); err != nil || string(data) != long {
		t.Errorf("ReadFile read %d bytes, %v", len(data), err)
	}
	if opens != 3 {
		t.Errorf("opened %d times, want once for the first file and each time for the second", opens)
	}
}

func TestCountersGiveNoRateAcrossAReset(t *testing.T) {
	var c Counters
	start := time.Now()
	for i, step := range []struct {
		total uint64
		want  float64
		ok    bool
	}{{100, 0, false}, {120, 10, true}, {5, 0, false}, {7, 1, true}} {
		if rates, ok := c.Rates(start.Add(time.Duration(i)*2*time.Second), step.total); ok != step.ok || rates[0] != step.want {
			t.Errorf("at %d: got %v, %v", step.total, rates[0], ok)
		}
	}
}

func TestLookupMatchesWholeKeys(t *testing.T) {
	var values [2]uint64
	if !Lookup([]byte("anon_thp 9\nfile   2 kB\nanon 1"), []string{"anon", "file"}, values[:]) || values != [2]uint64{1, 2} {
		t.Errorf("got %v", values)
	}
	if Lookup([]byte("anon 1\nfile x\n"), []string{"anon", "file"}, values[:]) {
		t.Error("took x for a number")
	}
}

func TestStall(t *testing.T) {
	var c Counters
	now := time.Now()
	if got := Stall([]byte("some avg10=0.00 avg60=0.00 avg300=0.00 total=1000000\n"), &c, now); got != nil {
		t.Errorf("one reading gave %+v", got)
	}
	got := Stall([]byte("some avg10=12.50 avg60=0.00 avg300=0.00 total=1500000\n"), &c, now.Add(2*time.Second))
	diff := cmp.Diff(&sample.Stall{Some: sample.StallTime{Share: 0.25, Avg10: 0.125, Total: 1500 * time.Millisecond}}, got)
	if diff != "" {
		t.Error(diff)
	}
}

func FuzzParsers(f *testing.F) {
	f.Add([]byte("some avg10=1.50 total=12\nfull avg10=0.00 total=3\n"))
	f.Add([]byte("18446744073709551616"))
	f.Fuzz(func(t *testing.T, text []byte) {
		want, err := strconv.ParseUint(string(text), 10, 64)
		if got, ok := Uint(text); ok != (err == nil) || (ok && got != want) {
			t.Errorf("Uint = %d, %v; strconv has %d, %v", got, ok, want, err)
		}
		Lookup(text, []string{"some", "full"}, make([]uint64, 2))
		c := Counters{at: time.Unix(1, 0)}
		if stall := Stall(text, &c, time.Unix(2, 0)); stall != nil && math.Max(stall.Some.Share, stall.Some.Avg10) > 1 {
			t.Errorf("got %+v", stall)
		}
	})
}
