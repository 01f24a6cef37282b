//go:build vm

package topology

import (
	"runtime"
	"testing"
)

func TestVMReadsTheRealSysfs(t *testing.T) {
	got, err := Read("/sys")
	if err != nil {
		t.Fatal(err)
	}
	if len(got.CPUs) < runtime.NumCPU() {
		t.Errorf("%d CPUs, but this test may run on %d", len(got.CPUs), runtime.NumCPU())
	}
}
