package copilot

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
	tasks "headroom.dev/headroom/apis/tasks/v1alpha1"
	"headroom.dev/headroom/internal/hadoop/nodemanager"
)

func idOf(application, sequence int) nodemanager.ContainerID {
	return nodemanager.ContainerID(fmt.Sprintf("container_1700000000000_%04d_01_%06d", application, sequence))
}

// busyCopilot has five tasks, which YARN would preempt in the order 1/3, 2/2, 1/2, 2/1 and 1/1. 1/2 started after 1/3.
// Each has had as many seconds of CPU as it has MiB.
func busyCopilot() *copilot {
	c := &copilot{
		log: slog.New(slog.DiscardHandler), options: options{Grace: longGrace}, preemptionChanged: make(chan struct{}, 1),
		tasks:  map[nodemanager.ContainerID]task{},
		killAt: map[nodemanager.ContainerID]time.Time{}, termAt: map[nodemanager.ContainerID]time.Time{},
	}
	for i, id := range []nodemanager.ContainerID{idOf(1, 1), idOf(1, 3), idOf(2, 1), idOf(2, 2), idOf(1, 2)} {
		size := map[nodemanager.ContainerID]int64{idOf(1, 3): 1, idOf(2, 2): 2, idOf(1, 2): 4, idOf(2, 1): 8, idOf(1, 1): 16}[id]
		c.tasks[id] = task{
			Container: nodemanager.Container{ID: id, State: "RUNNING", Mebibytes: size},
			usage:     usage{cpu: time.Duration(size) * time.Second}, seenAt: time.Unix(int64(i), 0),
		}
	}
	return c
}

func TestWhatYARNIsAskedToKeep(t *testing.T) {
	for _, test := range []struct {
		name            string
		victims, ending []nodemanager.ContainerID
		want            uint32
		wanted          bool
	}{
		{name: "no victim"},
		{name: "the newest", victims: []nodemanager.ContainerID{idOf(1, 3)}, want: 30, wanted: true},
		{name: "an older one takes the newer with it", victims: []nodemanager.ContainerID{idOf(1, 2)}, want: 24, wanted: true},
		{name: "two", victims: []nodemanager.ContainerID{idOf(2, 2), idOf(1, 3)}, want: 28, wanted: true},
		{name: "a master goes last", victims: []nodemanager.ContainerID{idOf(2, 1)}, want: 16, wanted: true},
		{name: "what is ending is not kept", victims: []nodemanager.ContainerID{idOf(1, 3)},
			ending: []nodemanager.ContainerID{idOf(1, 2)}, want: 26, wanted: true},
		{name: "the victim is being killed", victims: []nodemanager.ContainerID{idOf(1, 3)}, ending: []nodemanager.ContainerID{idOf(1, 3)}},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := busyCopilot()
			for _, id := range test.victims {
				// There are no cgroups, so a signal would be an error.
				if err := c.evict(id, false); err != nil {
					t.Fatal(err)
				}
			}
			for _, id := range test.ending {
				killed := c.tasks[id]
				killed.State = "KILLING"
				c.tasks[id] = killed
			}
			if got, wanted := c.memoryToKeep(); got != test.want || wanted != test.wanted {
				t.Errorf("got %d, %t", got, wanted)
			}
		})
	}
}

func TestATasksLostWorkIncludesThoseThatGoBeforeIt(t *testing.T) {
	got := map[nodemanager.ContainerID]float64{}
	for _, listed := range busyCopilot().list().Tasks {
		got[nodemanager.ContainerID(listed.ID)] = listed.CPUSeconds
	}
	want := map[nodemanager.ContainerID]float64{idOf(1, 3): 1, idOf(2, 2): 3, idOf(1, 2): 7, idOf(2, 1): 15, idOf(1, 1): 31}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

// withAPIServer gives the copilot a pod, on a stand-in that answers each patch with a status and passes its request on.
func withAPIServer(t *testing.T, status int, requests chan<- extension.YARNPreemption) func(*options) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var patch metav1.PartialObjectMetadata
		err := json.NewDecoder(r.Body).Decode(&patch)
		request, _ := extension.ReadYARNPreemption(patch.Annotations)
		if err != nil || request == nil || r.URL.Path != "/api/v1/namespaces/hadoop/pods/nm/status" {
			t.Errorf("%s got %+v, %v", r.URL, patch, err)
			return
		}
		select {
		case requests <- *request:
		default:
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		fmt.Fprint(w, `{"apiVersion": "v1", "kind": "Pod"}`)
	}))
	t.Cleanup(server.Close)
	path := filepath.Join(t.TempDir(), "kubeconfig")
	text := `{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: "` + server.URL + `"}}]}`
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return func(o *options) { o.Pod, o.Kubeconfig = "hadoop/nm", path }
}

func TestATaskThatYARNDoesNotPreemptStillEnds(t *testing.T) {
	for _, test := range []struct {
		name   string
		status int
		urgent bool
	}{
		{name: "no operator answers", status: http.StatusOK},
		{name: "the API server refuses", status: http.StatusForbidden},
		{name: "there is no time to ask", status: http.StatusOK, urgent: true},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			requests := make(chan extension.YARNPreemption, 1)
			r := newEnv(t, longGrace, withAPIServer(t, test.status, requests))
			r.launch(master, "", "exec sleep 600")
			ended := r.launch(worker, "", "exec sleep 600")
			eviction := fmt.Sprintf(`{"id": %q, "urgent": %t}`, worker, test.urgent)
			if status, reply := r.call(http.MethodPost, tasks.EvictPath, eviction); status != http.StatusOK {
				t.Fatal(status, reply)
			}
			signal := (<-ended).Sys().(syscall.WaitStatus).Signal()
			if test.urgent {
				if signal != syscall.SIGKILL || len(requests) > 0 {
					t.Errorf("it ended by %v, after %d requests", signal, len(requests))
				}
				return
			}
			if signal != syscall.SIGTERM || len(requests) == 0 {
				t.Fatalf("it ended by %v, after %d requests", signal, len(requests))
			}
			if request := <-requests; request.KeepMebibytes != 96 {
				t.Errorf("the request was %+v, want the master kept", request)
			}
		})
	}
}
