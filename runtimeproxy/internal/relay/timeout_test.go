package relay

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestParseTimeout(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"7n": 7, "7u": 7000, "120000m": 2 * time.Minute, "2S": 2 * time.Second, "3M": 3 * time.Minute, "99999999H": 2562047 * time.Hour,
		"": 0, "S": 0, "7": 0, "7s": 0, "-7S": 0, "100000000n": 0,
	} {
		if got, ok := parseTimeout(text); got != want || ok != (want != 0) {
			t.Errorf("parseTimeout(%q) = %v, %v; want %v", text, got, ok, want)
		}
	}
}

func TestATimeoutIsNeverShortened(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		timeout := time.Duration(rapid.Int64Range(1, 1<<62).Draw(t, "timeout"))
		if got, ok := parseTimeout(formatTimeout(timeout)); !ok || got < timeout || got-timeout > timeout/100_000 {
			t.Errorf("%v became %s", timeout, formatTimeout(timeout))
		}
	})
}
