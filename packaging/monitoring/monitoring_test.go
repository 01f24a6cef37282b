package monitoring

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"headroom.dev/headroom/internal/testenv"
	"headroom.dev/headroom/internal/testenv/programs"
)

func TestPromtoolPassesTheRules(t *testing.T) {
	promtool, err := programs.Path(t.Context(), programs.Promtool)
	if err != nil {
		testenv.Unavailable(t, err)
	}
	if said, err := exec.CommandContext(t.Context(), promtool, "test", "rules", "alerts_test.yaml").CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, said)
	}
}

func TestEachAlertHasARunbookEntryAndATest(t *testing.T) {
	queries, err := Alerts()
	if err != nil || len(queries) == 0 {
		t.Fatal(queries, err)
	}
	var want []string
	for _, query := range queries {
		want = append(want, query.Name)
	}
	for file, pattern := range map[string]string{"../../docs/runbook.md": `(?m)^## (Headroom\w+)$`, "alerts_test.yaml": `alertname: (\w+)`} {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(text, -1) {
			got = append(got, string(match[1]))
		}
		if diff := cmp.Diff(want, slices.Compact(got)); diff != "" {
			t.Errorf("%s, against alerts.yaml:\n%s", file, diff)
		}
	}
}
