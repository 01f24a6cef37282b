package history

import (
	"hash/crc32"
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"
)

const window = 5 * time.Minute

func cores(value float64) (p Point) {
	p.Set(CPU, value)
	return p
}

// filled has had the values 1 to n, one a second, and returns the time of the last.
func filled(n int) (*History, time.Time) {
	now := time.Now()
	h := New(now)
	for i := 1; i <= n; i++ {
		now = now.Add(time.Second)
		h.Add(Key{Pod, "p"}, now, window, cores(float64(i)))
		h.AddRaw(now, 2*window, cores(float64(i)), Point{})
	}
	return h, now
}

func TestAnAverageCoversAtLeastNineTenthsOfItsWindowAndNothingOlder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(300, 1500).Draw(t, "seconds")
		h, now := filled(n)
		mean, _ := h.Average(Key{Pod, "p"}, now, window)
		got, _ := mean.Get(CPU)
		if covered := 2*(float64(n)-got) + 1; covered < 270 || covered > 301.1 {
			t.Fatalf("a mean of %v after %d s covers %v s", got, n, covered)
		}
		if _, ok := mean.Get(Cold); ok {
			t.Fatal("a field that was never set has an average")
		}
		if buckets := len(*h.series[Key{Pod, "p"}]); buckets > bucketsPerWindow+1 || len(h.raw) > 600 {
			t.Fatalf("holds %d buckets and %d samples", buckets, len(h.raw))
		}
	})
}

func TestPercentiles(t *testing.T) {
	h, now := filled(149)
	if d := h.Distribution(Node, CPU, now, window); d != nil {
		t.Errorf("under half a window gave %d values", len(d))
	}
	h, now = filled(400)
	d := h.Distribution(Node, CPU, now, 100*time.Second)
	if got := [...]float64{d.Mean(), d.Percentile(50), d.Percentile(90), d.Percentile(99)}; got != [...]float64{350.5, 350, 390, 399} {
		t.Errorf("got %v", got)
	}
	if d := h.Distribution(System, CPU, now, window); d != nil {
		t.Errorf("what was never measured has %d values", len(d))
	}
}

func TestARestartKeepsTheWindows(t *testing.T) {
	h, saved := filled(400)
	for name, tc := range map[string]struct {
		away    time.Duration
		samples int
	}{"a minute later": {time.Minute, 240}, "with the clock set back": {-time.Hour, 300}, "a year later": {365 * 24 * time.Hour, 0}} {
		now := saved.Round(0).Add(tc.away)
		loaded, err := decode(h.Checkpoint(saved), now)
		if err != nil {
			t.Fatal(err)
		}
		if got := len(loaded.Distribution(Node, CPU, now, window)); got != tc.samples {
			t.Errorf("%s: %d samples, want %d", name, got, tc.samples)
		}
		want, _ := h.Average(Key{Pod, "p"}, saved.Add(max(tc.away, 0)), window)
		if got, _ := loaded.Average(Key{Pod, "p"}, now, window); got != want {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestADamagedCheckpointIsRefused(t *testing.T) {
	h, now := filled(40)
	good := h.Checkpoint(now)
	for i := range good {
		flipped := append([]byte(nil), good...)
		flipped[i] ^= 0x10
		for _, data := range [][]byte{flipped, good[:i]} {
			if _, err := decode(data, now); err == nil {
				t.Fatalf("accepted damage at byte %d", i)
			}
		}
	}
}

func FuzzCheckpoint(f *testing.F) {
	h, now := filled(3)
	data := h.Checkpoint(now)
	f.Add(data[len(magic) : len(data)-crc32.Size])
	f.Fuzz(func(_ *testing.T, body []byte) {
		if h, err := decodeBody(body, now); err == nil {
			h.Add(Key{Pod, "p"}, now, window, cores(math.Pi))
			h.AddRaw(now, window, Point{}, Point{})
			h.Average(Key{Pod, "p"}, now, window)
			h.Distribution(Node, CPU, now, time.Second)
			h.Checkpoint(now)
		}
	})
}
