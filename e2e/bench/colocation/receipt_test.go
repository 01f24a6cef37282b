package main

import (
	"testing"
	"time"

	"headroom.dev/headroom/e2e/internal/openloop"
)

func TestCompareLeavesOutWhatIsSettling(t *testing.T) {
	var requests []openloop.Request
	// One request a second: settling, alone, beside the antagonist twice, settling, and alone.
	for second, latency := range []time.Duration{99, 1, 4, 6, 99, 3} {
		requests = append(requests, openloop.Request{Due: time.Duration(second) * time.Second, Latency: latency * time.Millisecond})
	}
	got := compare(requests, 2*time.Second, 4*time.Second, time.Second, 8*time.Millisecond)
	if want := (comparison{alone: 2, measured: 3, receipt: 4}); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAgreement(t *testing.T) {
	for _, test := range []struct {
		name              string
		measured, receipt float64
		agrees, blames    bool
	}{
		{"within a factor of 2", 3, 1.6, true, true},
		{"too little", 3, 1.4, false, true},
		{"too much", 3, 6.1, false, true},
		{"both lost in the noise", -0.05, 0.005, true, false},
		{"a delay that nobody saw", 0, 0.2, false, true},
		{"a delay that it missed", 0.2, 0, false, false},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := comparison{alone: 1, measured: test.measured, receipt: test.receipt}
			if c.agrees() != test.agrees || c.blames() != test.blames {
				t.Errorf("agrees %t and blames %t, want %t and %t", c.agrees(), c.blames(), test.agrees, test.blames)
			}
		})
	}
}
