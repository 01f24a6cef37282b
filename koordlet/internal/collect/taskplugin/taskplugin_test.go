package taskplugin

import (
	"net/http"
	"path/filepath"
	"slices"
	"testing"

	"go.uber.org/goleak"

	tasks "headroom.dev/headroom/apis/tasks/v1alpha1"
	"headroom.dev/headroom/internal/daemon"
	"headroom.dev/headroom/internal/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestASlowPluginKeepsItsTasksForAWhileAndADeadOneDoesNot(t *testing.T) {
	plugins := &Plugins{Dir: t.TempDir()}
	silent, err := daemon.ListenUnix(filepath.Join(plugins.Dir, "slow.sock"))
	testenv.ChecksOf(t).Must(err)
	defer silent.Close()
	_, slow := plugins.call(t.Context(), "slow", http.MethodGet, tasks.ListPath, nil)
	_, dead := plugins.call(t.Context(), "dead", http.MethodGet, tasks.ListPath, nil)

	var l listing
	var counts []int
	for _, outcome := range []error{nil, slow, slow, nil, slow, slow, slow, nil, dead} {
		l, _ = l.update([]byte(`{"tasks": [{"id": "t1"}]}`), outcome)
		counts = append(counts, len(l.tasks))
	}
	if want := []int{1, 1, 1, 1, 1, 1, 0, 1, 0}; !slices.Equal(counts, want) {
		t.Errorf("tasks after each call: %v, want %v", counts, want)
	}
}
