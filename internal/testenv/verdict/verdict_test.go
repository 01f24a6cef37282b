package verdict

import (
	"errors"
	"strings"
	"testing"
)

func TestLineAndStatus(t *testing.T) {
	for name, c := range map[string]struct {
		met            []bool
		err            error
		stdout, stderr string
		status         int
	}{
		"all met":    {met: []bool{true, true}, stdout: "bench: figure 0; figure 1\n"},
		"one missed": {met: []bool{false, true}, stdout: "bench: figure 0 MISSED; figure 1\n", status: 1},
		"failed":     {met: []bool{true}, err: errors.New("no lab"), stderr: "bench: no lab\n", status: 2},
		"empty":      {stderr: "bench: nothing was measured; check the flags\n", status: 2},
	} {
		var line Line
		for i, met := range c.met {
			line.Add(met, "figure %d", i)
		}
		var stdout, stderr strings.Builder
		status := line.write(&stdout, &stderr, "bench", c.err)
		if status != c.status || stdout.String() != c.stdout || stderr.String() != c.stderr {
			t.Errorf("%s: status %d, stdout %q, stderr %q", name, status, &stdout, &stderr)
		}
	}
}
