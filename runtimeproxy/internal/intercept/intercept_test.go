package intercept

import (
	"log/slog"
	"testing"
)

func TestAPanicIsConfined(t *testing.T) {
	i, handled := &Interceptor{log: slog.New(slog.DiscardHandler)}, 0
	for _, bug := range []bool{false, true} {
		func() {
			defer i.recovered(func() { handled++ })
			if bug {
				panic("a bug")
			}
		}()
	}
	if handled != 1 {
		t.Errorf("%d of one panic were handled", handled)
	}
}
