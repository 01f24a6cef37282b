package apply

import (
	"io/fs"
	"strings"
	"testing"

	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/koordlet/internal/apply/writer"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/policy"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

func TestACgroupThatIsNotThereIsNoFailedWrite(t *testing.T) {
	for _, test := range []struct {
		err             error
		reason, message string
	}{
		{fs.ErrNotExist, "NotRunning", "cgroup /host-best-effort/backup does not exist"},
		{fs.ErrPermission, "WriteFailed", "permission denied"},
		{writer.ErrUnsupported, "Unsupported", "not supported"},
	} {
		failure := writer.Failure{
			Key:     setting.Key{Control: setting.JournalOnly, Cgroup: "/host-best-effort/backup"},
			Feature: "HostApplications", Err: test.err,
		}
		got := conditionsOf(&inventory.Snapshot{}, nil, nil, []writer.Failure{failure}, false)
		if len(got) != 1 || got[0].Available || got[0].Reason != test.reason || !strings.Contains(got[0].Message, test.message) {
			t.Errorf("%v: got %+v", test.err, got)
		}
	}
}

func TestADryRunKeepsNoBatchPodAway(t *testing.T) {
	decisions := []policy.Decision{{Conditions: []sample.Condition{{Type: slo.ConditionBatchSchedulable, Available: true}}}}
	if got := conditionsOf(&inventory.Snapshot{}, decisions, nil, nil, true); len(got) > 0 {
		t.Errorf("got %+v", got)
	}
}
