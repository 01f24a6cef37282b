package copilot

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"headroom.dev/headroom/apis/extension"
	tasks "headroom.dev/headroom/apis/tasks/v1alpha1"
	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/internal/cgroup/cgrouptest"
	"headroom.dev/headroom/internal/hadoop/nodemanager"
	"headroom.dev/headroom/internal/testenv"
	"headroom.dev/headroom/internal/testenv/load"
	"headroom.dev/headroom/internal/testenv/yarntest"
)

const (
	hierarchy      = cgroup.Path("/kubepods/besteffort/hadoop-yarn")
	master, worker = "container_1700000000000_0001_01_000001", "container_1700000000000_0001_01_000002"
)

func TestMain(m *testing.M) {
	if os.Args[len(os.Args)-1] == "load" {
		panic(load.Main(os.Args[1:]))
	}
	m.Run()
}

// env is a copilot in real cgroups, beside a stand-in NodeManager.
type env struct {
	*testing.T
	testenv.Checks
	*yarntest.NodeManager
	down, restarted atomic.Bool
	client          http.Client
}

// One grace period is soon waited out, and the other outlasts any stall.
const shortGrace, longGrace = 100 * time.Millisecond, 10 * time.Second

func newEnv(t *testing.T, grace time.Duration, changes ...func(*options)) *env {
	scratch := cgrouptest.New(t)
	scratch.Make(hierarchy.Parent())
	r := &env{T: t, Checks: testenv.ChecksOf(t), NodeManager: &yarntest.NodeManager{Mount: scratch.Mount, Hierarchy: hierarchy}}
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if r.down.Load() {
			fmt.Fprint(w, "<html>")
		} else if id, one := strings.CutPrefix(request.URL.Path, nodemanager.ContainersPath+"/"); one {
			serveContainer(w, id)
		} else if r.restarted.Load() {
			fmt.Fprint(w, `{"containers": null}`)
		} else {
			r.ServeHTTP(w, request)
		}
	}))
	t.Cleanup(web.Close)
	options := options{
		NodeManager: web.URL, CgroupRoot: scratch.Root, Cgroup: hierarchy.Name(), Owner: 1234, LimitMemory: true,
		Interval: 20 * time.Millisecond, Grace: grace, Socket: filepath.Join(t.TempDir(), "s"),
	}
	for _, change := range changes {
		change(&options)
	}
	r.client.Transport = &http.Transport{
		DialContext: func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", options.Socket) },
	}
	done := make(chan error)
	go func() { done <- run(t.Context(), slog.New(slog.NewTextHandler(t.Output(), nil)), options) }()
	t.Cleanup(func() {
		r.Must(<-done)
		g := newCgroups(scratch.Mount, hierarchy)
		r.Must(testenv.Await(context.Background(), "the tasks to end", func() (err error) {
			for _, id := range g.list() {
				_, signalErr := g.signal(id, syscall.SIGKILL)
				err = errors.Join(err, signalErr, g.remove(id))
			}
			return err
		}))
	})
	r.await("the NodeManager's cgroup", func() bool {
		info, err := os.Stat(scratch.Dir(cgroup.Memory, hierarchy))
		return err == nil && info.Sys().(*syscall.Stat_t).Uid == 1234
	})
	return r
}

// serveContainer is a NodeManager that knows only the master, whether or not it lists it.
func serveContainer(w http.ResponseWriter, id string) {
	if id == master {
		fmt.Fprintf(w, `{"container": {"id": %q, "state": "RUNNING"}}`, master)
		return
	}
	w.WriteHeader(http.StatusNotFound)
	_ = json.NewEncoder(w).Encode(map[string]map[string]string{"RemoteException": {
		"exception": "NotFoundException", "message": "java.lang.Exception: container with id, " + id + ", not found",
	}})
}

func (r *env) await(what string, done func() bool) {
	r.Helper()
	r.Must(testenv.Await(r.Context(), what, func() error {
		if done() {
			return nil
		}
		_, list := r.call(http.MethodGet, tasks.ListPath, "")
		return errors.New(list)
	}))
}

func (r *env) call(method, path, body string) (int, string) {
	request, err := http.NewRequest(method, "http://plugin"+path, strings.NewReader(body))
	r.Must(err)
	response, err := r.client.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	r.Must(err)
	return response.StatusCode, string(reply)
}

func (r *env) task(id string) tasks.Task {
	var list tasks.TaskList
	_, reply := r.call(http.MethodGet, tasks.ListPath, "")
	r.Must(json.Unmarshal([]byte(reply), &list))
	return append(slices.DeleteFunc(list.Tasks, func(t tasks.Task) bool { return t.ID != id }), tasks.Task{})[0]
}

// launch returns once the task is limited. Its script starts after that, and after its setup.
func (r *env) launch(id, setup, script string) <-chan *os.ProcessState {
	gate := filepath.Join(r.TempDir(), "gate")
	ended, err := r.Launch(id, yarntest.Size{VCores: 2, Mebibytes: 96},
		fmt.Sprintf("%s\ntouch %[2]s; while [ -e %[2]s ]; do sleep 0.02; done\n%s", setup, gate, script))
	r.Must(err)
	r.await("its memory limit", func() bool {
		v1, _ := read(r.Mount.Dir(cgroup.Memory, hierarchy.Child(id)), "memory.limit_in_bytes")
		v2, _ := read(r.Mount.Dir(cgroup.Memory, hierarchy.Child(id)), "memory.max")
		return v1+v2 == fmt.Sprint(96<<20) && r.task(id).RequestMilliCPU == 2000 && os.Remove(gate) == nil
	})
	return ended
}

func (r *env) awaitRemoval(id string) {
	r.Helper()
	r.await("its cgroups to go", func() bool {
		return r.task(id).ID == "" && !slices.Contains(newCgroups(r.Mount, hierarchy).list(), nodemanager.ContainerID(id))
	})
}

func TestTasksAreMeasuredAndMastersRankLast(t *testing.T) {
	r := newEnv(t, shortGrace)
	r.launch(master, "", "exec sleep 600")
	r.launch(worker, "", "exec "+os.Args[0]+" -touch 48 -work 300ms -cores 0.1 load")
	r.await("its use", func() bool {
		task := r.task(worker)
		return task.UsedMemoryBytes >= 48<<20 && task.CPUSeconds >= 0.3 && task.UsedMilliCPU > 0 && task.Priority == nil
	})
	task := r.task(master)
	rank := extension.Rank(*task.Priority)
	if rank <= extension.PriorityBatch.Value() || rank >= extension.PriorityMid.Value() || task.UsedMemoryBytes > 16<<20 {
		t.Errorf("the master is %+v, and ranks at %d", task, rank)
	}
	want := `headroom_yarn_task_allocated_memory_bytes{application="application_1700000000000_0001",master="false",task="` +
		worker + `",user="alice"} 1.00663296e+08`
	if _, metrics := r.call(http.MethodGet, "/metrics", ""); !strings.Contains(metrics, want) {
		t.Errorf("no %s in\n%s", want, metrics)
	}
	if weight, _ := read(r.Mount.Dir(cgroup.CPU, hierarchy), "cpu.shares"); weight != "4096" && r.Mount.Version() == cgroup.V1 {
		t.Errorf("four vcores weigh %s", weight)
	}
}

func TestEvictionEndsEveryProcessWithTheNodeManagerDown(t *testing.T) {
	for name, test := range map[string]struct {
		setup  string
		urgent bool
		grace  time.Duration
		want   syscall.Signal
	}{
		"asked": {"", false, longGrace, syscall.SIGTERM}, "deaf": {"trap '' TERM", false, shortGrace, syscall.SIGKILL},
		"urgent": {"", true, longGrace, syscall.SIGKILL},
	} {
		t.Run(name, func(t *testing.T) {
			r := newEnv(t, test.grace)
			r.launch(master, "", "exec sleep 600")
			ended := r.launch(worker, test.setup+"\nsetsid sleep 600 &", "exec sleep 600")
			r.down.Store(true)
			if status, reply := r.call(http.MethodPost, tasks.EvictPath,
				fmt.Sprintf(`{"id": %q, "urgent": %t}`, worker, test.urgent)); status != http.StatusOK {
				t.Fatal(status, reply)
			}
			if got := (<-ended).Sys().(syscall.WaitStatus).Signal(); got != test.want {
				t.Errorf("it ended by %v", got)
			}
			r.down.Store(false)
			r.awaitRemoval(worker)
			if task := r.task(master); task.ID == "" || task.Terminating {
				t.Errorf("the other task is %+v", task)
			}
		})
	}
}

func TestWhatATaskLeavesBehindIsRemoved(t *testing.T) {
	r := newEnv(t, shortGrace)
	<-r.launch(worker, "setsid sleep 600 &", "exit")
	r.Must(os.Mkdir(r.Mount.Dir(cgroup.Memory, hierarchy.Child(master)), 0o755)) // from before a restart
	r.Must(os.Mkdir(r.Mount.Dir(cgroup.CPU, hierarchy.Child("not-a-task")), 0o755))
	r.awaitRemoval(worker)
	r.awaitRemoval(master)
	if left := r.Mount.Children(hierarchy); len(left) != 1 {
		t.Errorf("left: %v", left)
	}
	for body, want := range map[string]int{
		`{"id": "` + worker + `"}`: http.StatusOK, `{"id": "../not-a-task"}`: http.StatusBadRequest, `{`: http.StatusBadRequest,
	} {
		if status, reply := r.call(http.MethodPost, tasks.EvictPath, body); status != want {
			t.Errorf("%s: got %d %s", body, status, reply)
		}
	}
}

func TestATaskThatTheNodeManagerForgotIsEnded(t *testing.T) {
	r := newEnv(t, shortGrace)
	r.launch(worker, "", "exec sleep 600")
	r.restarted.Store(true)
	r.awaitRemoval(worker)
}

func TestATaskThatWasNeverListedIsEndedOnlyIfNoNodeManagerKnowsIt(t *testing.T) {
	const anothers, later = "container_1700000000000_0002_01_000002", "container_1700000000000_0002_01_000003"
	r := newEnv(t, shortGrace)
	r.down.Store(true)
	r.restarted.Store(true)
	start := func(id, script string) <-chan *os.ProcessState {
		ended, err := r.Launch(id, yarntest.Size{VCores: 1, Mebibytes: 96}, script)
		r.Must(err)
		return ended
	}
	hidden := start(master, "exec sleep 600")
	// Its shell has the command line of a NodeManager by the time that it makes the file.
	started := filepath.Join(t.TempDir(), "started")
	foreign := start(anothers, fmt.Sprintf("exec sh -c 'touch %s; sleep 600; true' %s", started, nodeManagerClass))
	r.await("both to be seen", func() bool {
		_, err := os.Stat(started)
		return err == nil && r.task(master).ID != "" && r.task(anothers).ID != ""
	})
	r.down.Store(false)
	// Whatever would end those two has happened by the time that a second orphan has gone.
	for _, id := range []string{worker, later} {
		ended := start(id, "exec sleep 600")
		r.await("the orphan to end", func() bool { return len(ended) > 0 })
		r.awaitRemoval(id)
	}
	if len(hidden) > 0 || len(foreign) > 0 {
		t.Errorf("the hidden task has ended: %t; the other NodeManager's has: %t", len(hidden) > 0, len(foreign) > 0)
	}
}

func TestATaskThatWasForgottenWhileTheCopilotRestartedIsAnOrphan(t *testing.T) {
	const parent = "kubepods/besteffort/hadoop-yarn/"
	files := map[string]string{"cgroup.controllers": "", parent + "cpu.weight": "100"}
	for _, dir := range []string{"", "../", "../../"} {
		files[parent+dir+"cgroup.subtree_control"] = "cpuset cpu memory"
	}
	for _, id := range []string{master, worker} {
		// No process can have this ID.
		files[parent+id+"/cgroup.procs"], files[parent+id+"/cpu.stat"], files[parent+id+"/memory.stat"] = "4194305", "", ""
	}
	mount, err := cgroup.Detect(cgrouptest.Write(t, t.TempDir(), files))
	if err != nil {
		t.Fatal(err)
	}
	options := options{Cgroup: "hadoop-yarn", Socket: filepath.Join(t.TempDir(), "s")}
	before := &copilot{log: slog.New(slog.DiscardHandler), mount: mount, options: options}
	before.listing.containers = map[nodemanager.ContainerID]nodemanager.Container{worker: {ID: worker, State: "RUNNING"}}
	if err := before.sync(); err != nil {
		t.Fatal(err)
	}

	after := &copilot{log: before.log, mount: mount, options: options}
	after.restore()
	for i := range int64(orphanAfter) {
		after.listing.askedAt = time.Unix(i, 0)
		_ = after.sync() // it finds no process to signal
	}
	forgotten, hidden := after.tasks[worker], after.tasks[master]
	if !forgotten.orphaned() || hidden.orphaned() {
		t.Errorf("the task that was listed is %+v, and the one that never was is %+v", forgotten, hidden)
	}
}

func TestWhenATaskIsAnOrphan(t *testing.T) {
	// A letter is a pass: a new listing that has it Listed, Missing or Disowned, or the Same one again.
	for passes, want := range map[string]bool{
		"lmmmmm": true, "lmmmm": false, "lmssssss": false, "lmmmlmmm": false, "mmmmmmmm": false,
		"mddddd": true, "dsssssss": false, "dddmddd": false,
	} {
		subject, last := task{Container: nodemanager.Container{ID: worker}}, listing{}
		for i, pass := range passes {
			if pass != 's' {
				last = listing{askedAt: time.Unix(int64(i), 0), disowned: map[nodemanager.ContainerID]bool{worker: pass == 'd'}}
			}
			if pass == 'l' {
				last.containers = map[nodemanager.ContainerID]nodemanager.Container{worker: {ID: worker, State: "RUNNING"}}
			}
			subject.update(last)
		}
		if subject.orphaned() != want {
			t.Errorf("after %s it is %+v", passes, subject)
		}
	}
}

func TestCgroupV2UnderSystemd(t *testing.T) {
	const parent = "kubepods.slice/kubepods-besteffort.slice/hadoop-yarn/"
	root := cgrouptest.Write(t, t.TempDir(), map[string]string{
		"cgroup.controllers": "", parent + "../cgroup.subtree_control": "cpuset cpu memory",
		parent + "cgroup.subtree_control": "cpuset", parent + "cpu.weight": "100",
		parent + worker + "/cgroup.procs": "4194305", parent + worker + "/memory.max": "max",
		parent + worker + "/cpu.stat":    "usage_usec 2500000\nuser_usec 7",
		parent + worker + "/memory.stat": "anon 1\nactive_anon 100\ninactive_anon 20\nactive_file 5000\nunevictable 3",
	})
	mount, err := cgroup.Detect(root)
	c := &copilot{log: slog.New(slog.DiscardHandler), mount: mount,
		options: options{Cgroup: "hadoop-yarn", LimitMemory: true, Socket: filepath.Join(t.TempDir(), "s")},
		listing: listing{
			containers: map[nodemanager.ContainerID]nodemanager.Container{worker: {ID: worker, State: "RUNNING", Mebibytes: 1, VCores: 2}},
		}}
	if err := errors.Join(err, c.sync()); err != nil {
		t.Fatal(err)
	}
	if got, want := c.list().Tasks, (tasks.Task{
		ID: worker, RequestMilliCPU: 2000, UsedMemoryBytes: 123, CPUSeconds: 2.5,
	}); len(got) != 1 || got[0] != want {
		t.Errorf("got %+v", got)
	}
	for ago, terminating := range map[time.Duration]bool{-time.Hour: true, time.Hour: false} {
		c.killAt = (map[nodemanager.ContainerID]time.Time{worker: time.Now().Add(-ago)})
		if c.list().Tasks[0].Terminating != terminating {
			t.Errorf("due to be killed %s ago, it is %+v", ago, c.list().Tasks[0])
		}
	}
	for name, want := range map[string]string{
		"cgroup.subtree_control": "+cpu +memory", "cpu.weight": "79", worker + "/memory.max": "1048576",
	} {
		if got, _ := read(root, parent+name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}
