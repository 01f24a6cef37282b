package state

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"headroom.dev/headroom/runtimeproxy/internal/resources"
)

func open(t *testing.T, dir string) *Store {
	return Open(dir, nil, slog.New(slog.DiscardHandler), func() { t.Error("a write failed") })
}

// An upgrade must be able to read what the release before it wrote.
func TestFormatVersion1(t *testing.T) {
	dir := t.TempDir()
	open(t, dir)
	const file = `{"version":1,"record":{"podID":"p1","name":"app","attempt":1,"annotations":{"a":"b"},` +
		`"requested":{"cpu_quota":200,"cpuset_cpus":"1"},"applied":{"cpu_quota":100},"stopped":true}}`
	if err := os.WriteFile(filepath.Join(dir, "containers", "c1.json"), []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	want := []Container{{
		ID: "c1", PodID: "p1", Name: "app", Attempt: 1, Annotations: map[string]string{"a": "b"},
		Requested: &resources.Set{CpuQuota: 200, CpusetCpus: "1"}, Applied: &resources.Set{CpuQuota: 100}, Stopped: true,
	}}
	if diff := cmp.Diff(want, open(t, dir).Containers.All(), protocmp.Transform()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAnIDIsNotAPath(t *testing.T) {
	dir := t.TempDir()
	const id = "../containers/x"
	open(t, dir).Pods.Put(Pod{ID: id})
	store := open(t, dir)
	if _, ok := store.Pods.Get(id); !ok || len(store.Containers.All()) != 0 {
		t.Errorf("pods %v, containers %v", store.Pods.All(), store.Containers.All())
	}
}

func TestADeletedDirectoryIsMadeAgain(t *testing.T) {
	dir := t.TempDir()
	store := open(t, dir)
	if err := os.RemoveAll(dir); err != nil {
		t.Fatal(err)
	}
	store.Pods.Put(Pod{ID: "p"})
	if _, ok := open(t, dir).Pods.Get("p"); !ok {
		t.Error("the record wasn't saved")
	}
}

func TestSweepSparesWhatIsCreatedMeanwhile(t *testing.T) {
	pods := open(t, t.TempDir()).Pods
	pods.Put(Pod{ID: "gone"})
	err := sweep(pods, func() ([]*cri.PodSandbox, error) {
		pods.Put(Pod{ID: "new"})
		return nil, nil
	})
	if diff := cmp.Diff([]Pod{{ID: "new"}}, pods.All()); err != nil || diff != "" {
		t.Errorf("error %v; (-want +got):\n%s", err, diff)
	}
}

func TestParentOf(t *testing.T) {
	for cgroupsPath, want := range map[string]string{
		"/kubepods/burstable/pod1/abc":              "/kubepods/burstable/pod1",
		"kubepods-besteffort-pod1_2.slice:crio:abc": "/kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-pod1_2.slice",
		"system.slice:cri-containerd:abc":           "/system.slice",
		"":                                          "",
	} {
		if got := parentOf(cgroupsPath); got != want {
			t.Errorf("parentOf(%q) = %q; want %q", cgroupsPath, got, want)
		}
	}
}
