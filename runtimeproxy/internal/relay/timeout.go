package relay

import (
	"context"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http2/hpack"
)

// A grpc-timeout header is up to eight digits and one of these letters.
const (
	timeoutLetters  = "numSMH"
	maxTimeoutCount = 99_999_999
)

func timeoutUnits() [len(timeoutLetters)]time.Duration {
	return [...]time.Duration{time.Nanosecond, time.Microsecond, time.Millisecond, time.Second, time.Minute, time.Hour}
}

func isTimeout(field hpack.HeaderField) bool { return field.Name == "grpc-timeout" }

// withTimeoutOf returns a context with the request's deadline. A malformed one is left for the backend to refuse.
func withTimeoutOf(headers []hpack.HeaderField, began time.Time) (context.Context, context.CancelFunc) {
	if i := slices.IndexFunc(headers, isTimeout); i >= 0 {
		if timeout, ok := parseTimeout(headers[i].Value); ok {
			return context.WithDeadline(context.Background(), began.Add(timeout))
		}
	}
	return context.WithCancel(context.Background())
}

func setTimeout(headers []hpack.HeaderField, timeout time.Duration) {
	if i := slices.IndexFunc(headers, isTimeout); i >= 0 {
		headers[i].Value = formatTimeout(timeout)
	}
}

func parseTimeout(text string) (time.Duration, bool) {
	if text == "" {
		return 0, false
	}
	count, err := strconv.ParseUint(text[:len(text)-1], 10, 64)
	letter := strings.IndexByte(timeoutLetters, text[len(text)-1])
	if err != nil || count > maxTimeoutCount || letter < 0 {
		return 0, false
	}
	unit := timeoutUnits()[letter]
	return min(time.Duration(count), math.MaxInt64/unit) * unit, true
}

// formatTimeout rounds up, so that the backend never gives up before the client does.
func formatTimeout(timeout time.Duration) string {
	for letter := 0; ; letter++ {
		if count := (max(timeout, 1)-1)/timeoutUnits()[letter] + 1; count <= maxTimeoutCount {
			return strconv.FormatInt(int64(count), 10) + timeoutLetters[letter:letter+1]
		}
	}
}
