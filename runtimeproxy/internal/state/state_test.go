package state

import (
	"bytes"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	hookapi "headroom.dev/headroom/apis/runtime/v1alpha1"
	"headroom.dev/headroom/runtimeproxy/internal/resources"
)

func open(t *testing.T, dir string) *Store {
	return Open(dir, nil, slog.New(slog.DiscardHandler), func() { t.Error("a write failed") })
}

// A release wrote testdata/v1, with every field set. Never regenerate it: an upgrade has to read such files.
func TestFormatVersion1(t *testing.T) {
	const sample = "testdata/v1"
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(sample)); err != nil {
		t.Fatal(err)
	}
	pod := Pod{
		ID: "p1", Name: "spark-1", Namespace: "jobs", UID: "u1", Attempt: 1, RuntimeHandler: "runc", Stopped: true,
		Labels: map[string]string{"app": "spark", "hook": "l"}, HookLabels: map[string]string{"hook": "l"},
		Annotations: map[string]string{"hook": "a"}, HookAnnotations: map[string]string{"hook": "a"},
		CgroupParent: "/kubepods/besteffort/moved", RequestedCgroupParent: "/kubepods/besteffort/podu1",
		Overhead: &resources.Set{CpuShares: 10}, Resources: &resources.Set{CpuShares: 2},
	}
	container := Container{
		ID: "c1", PodID: "p1", Name: "app", Attempt: 2, CgroupParent: "/kubepods/other", Stopped: true,
		Annotations: map[string]string{"a": "hook"}, RequestedAnnotations: map[string]string{"a": "kubelet"},
		Requested: &resources.Set{CpuShares: 2},
		Applied: &resources.Set{
			CpuPeriod: 100000, CpuQuota: 50000, CpuShares: 512, CpusetCpus: "2-3", CpusetMems: "0",
			MemoryLimitInBytes: 1 << 30, MemorySwapLimitInBytes: 1 << 31, OomScoreAdj: 1000,
			HugepageLimits: []*hookapi.HugepageLimit{{PageSize: "2MB", Limit: 1 << 21}},
			Unified:        map[string]string{"memory.high": "max"},
		},
	}
	store := open(t, dir)
	if diff := cmp.Diff([]Pod{pod}, store.Pods.All(), protocmp.Transform()); diff != "" {
		t.Errorf("pods (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff([]Container{container}, store.Containers.All(), protocmp.Transform()); diff != "" {
		t.Errorf("containers (-want +got):\n%s", diff)
	}

	// A downgrade has to read what is written now.
	store.Pods.Put(pod)
	store.Containers.Put(container)
	for _, name := range []string{"pods/p1.json", "containers/c1.json"} {
		want, wantErr := os.ReadFile(filepath.Join(sample, name))
		got, gotErr := os.ReadFile(filepath.Join(dir, name))
		if err := errors.Join(wantErr, gotErr); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s is now written as %s, %v; want %s", name, got, err, want)
		}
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
