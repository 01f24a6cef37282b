package openloop

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestFromPgbench(t *testing.T) {
	const ms = time.Millisecond
	for _, test := range []struct {
		name, log string
		want      []Request
	}{
		{
			name: "transactions are ordered by when they were due",
			log:  "1 1 1000 0 1700000000 6000 10\n0 1 8000 0 1700000000 8000 10\n",
			want: []Request{{Due: 0, Latency: 8 * ms}, {Due: 5 * ms, Latency: ms}},
		},
		{
			name: "a stall at the end counts for the transactions that were never sent",
			log:  "0 1 25000 0 1700000000 25000 10\n",
			want: []Request{{Due: 0, Latency: 25 * ms}, {Due: 10 * ms, Latency: 15 * ms}, {Due: 20 * ms, Latency: 5 * ms}},
		},
		{name: "a failed transaction is an error", log: "0 1 failed 0 1700000000 25000 10\n"},
		{name: "an empty log is an error"},
	} {
		t.Run(test.name, func(t *testing.T) {
			got, err := FromPgbench(test.log, 100)
			if diff := cmp.Diff(test.want, got); diff != "" || (err != nil) != (test.want == nil) {
				t.Errorf("error %v; -want +got:\n%s", err, diff)
			}
		})
	}
}
