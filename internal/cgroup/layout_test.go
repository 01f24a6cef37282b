package cgroup

import (
	"maps"
	"os"
	"path/filepath"
	"testing"

	"k8s.io/apimachinery/pkg/types"
)

func treeOf(t *testing.T, dirs ...string) Mount {
	root := t.TempDir()
	for _, dir := range append(dirs, "cgroup.controllers") {
		if err := os.MkdirAll(filepath.Join(root, dir), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	mount, err := Detect(root)
	if err != nil {
		t.Fatal(err)
	}
	return mount
}

func TestPodsAreFoundUnderEitherDriver(t *testing.T) {
	for _, pod := range []Path{
		"/kubepods/poda-b",
		"/custom/kubepods/burstable/poda-b",
		"/kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-poda_b.slice",
		"/kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-poda_b.slice",
	} {
		mount := treeOf(t, string(pod))
		if got := mount.Pods(mount.FindLayout()); !maps.Equal(got, map[types.UID]Path{"a-b": pod}) {
			t.Errorf("%s: found %v", pod, got)
		}
	}
}

func TestTheTreeOfAnEarlierDriverIsPassedOver(t *testing.T) {
	if got := treeOf(t, "kubepods/besteffort", "kubepods.slice/kubepods-poda.slice").FindLayout(); got.Kubepods != "/kubepods.slice" {
		t.Errorf("got %s", got.Kubepods)
	}
}

func TestAUnitIsNotFoundInsideAnotherUnitOrAPod(t *testing.T) {
	mount := treeOf(t, "kubepods.slice/db.service", "system.slice/docker.service/db.service", "apps.slice/apps-eu.slice/db.service")
	if got, _ := mount.FindUnit("db.service"); got != "/apps.slice/apps-eu.slice/db.service" {
		t.Errorf("got %s", got)
	}
}
