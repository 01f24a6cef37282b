package apply

import (
	"io/fs"
	"strings"
	"testing"

	"headroom.dev/headroom/koordlet/internal/apply/writer"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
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
