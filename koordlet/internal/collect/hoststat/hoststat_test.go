package hoststat

import (
	"errors"
	"fmt"
	"net"
	"os/exec"
	"runtime"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"headroom.dev/headroom/internal/cgroup/cgrouptest"
	"headroom.dev/headroom/internal/testenv"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
)

func TestCPUHotplugGivesNoSpike(t *testing.T) {
	proc, now := t.TempDir(), time.Now()
	node := NewNode(proc, "", func() time.Time { return now })
	defer node.Close()
	for i, step := range []struct {
		busy []int // each CPU's ticks; -1 is offline
		want float64
	}{
		{[]int{1000, 90000, -1}, -1}, {[]int{1050, 90025, -1}, 0.75}, {[]int{1100, -1, -1}, 0.5},
		{[]int{1150, 90025, 70000}, 0.5}, {[]int{1200, 90125, 70010}, 1.6},
	} {
		text := "cpu  1 0 0 0 0 0 0 0 0 0\n"
		for id, busy := range step.busy {
			if busy >= 0 {
				// Idle, iowait, steal and guest time all move, and none of them counts.
				text += fmt.Sprintf("cpu%d %d 1 1 %d %[3]d 1 1 %[3]d %[3]d 0\n", id, busy, i*100)
			}
		}
		cgrouptest.Write(t, proc, map[string]string{"stat": text + "intr 1 2 3\n"})
		now = now.Add(time.Second)
		cpus, err := node.CPUs()
		got := -1.0
		if cpus.Total != nil {
			got = cpus.Total.Cores
		}
		if err != nil || got != step.want {
			t.Errorf("%v: got %v cores, %v; want %v", step.busy, got, err, step.want)
		}
	}
}

func TestMemoryAndMissingPressure(t *testing.T) {
	root := cgrouptest.Write(t, t.TempDir(), map[string]string{
		"meminfo": "MemTotal:  1000 kB\nMemFree: 200 kB\nMemAvailable: 600 kB\n" +
			"Buffers: 10 kB\nCached: 400 kB\nSwapCached: 0 kB\nInactive(file): 300 kB\nAnonPages: 250 kB\n",
		"devices/system/node/node1/meminfo": "Node 1 MemTotal:  500 kB\nNode 1 MemFree: 100 kB\n" +
			"Node 1 Active(file): 50 kB\nNode 1 Inactive(file): 100 kB\nNode 1 SReclaimable: 10 kB\n",
	})
	node := NewNode(root, root, time.Now)
	defer node.Close()
	memory, total, err := node.Memory()
	if diff := cmp.Diff(&sample.Memory{WithoutCache: 400 << 10, WithCache: 800 << 10, WorkingSet: 360 << 10},
		memory); diff != "" || total != 1000<<10 {
		t.Error(diff, total, err)
	}
	if diff := cmp.Diff(&sample.Memory{WithoutCache: 240 << 10, WithCache: 400 << 10, WorkingSet: 300 << 10},
		node.NUMAMemory(1)); diff != "" {
		t.Error(diff)
	}
	if pressure, err := node.Pressure(); err == nil || pressure != (sample.Pressure{}) {
		t.Errorf("without /proc/pressure: got %+v, %v", pressure, err)
	}
}

func TestOnlyPhysicalDisksCount(t *testing.T) {
	root, now := t.TempDir(), time.Now()
	cgrouptest.Write(t, root, map[string]string{"block/sda/device": "", "block/sda/dev": "8:0\n", "block/dm-0/dev": "253:0\n"})
	disks := NewDisks(root, root, func() time.Time { return now })
	var got []sample.Disk
	for n := range 2 {
		counters := fmt.Sprintf("%d 0 %d 0 %d 0 %d 0 0 %d 0\n", 2*n, 16*n, 4*n, 32*n, 500*n)
		cgrouptest.Write(t, root, map[string]string{
			"diskstats": "8 0 sda " + counters + "8 1 sda1 " + counters + "253 0 dm-0 " + counters,
		})
		now = now.Add(2 * time.Second)
		got, _ = disks.Read()
	}
	want := []sample.Disk{
		{Name: "sda", DiskIO: sample.DiskIO{ReadBytes: 4096, WriteBytes: 8192, Reads: 1, Writes: 2, Busy: new(0.25)}},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestPhysicalLinks(t *testing.T) {
	device := func(index, master int, flags net.Flags) netlink.Link {
		return &netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: index, MasterIndex: master, Flags: flags}}
	}
	var got []int
	for _, link := range physicalLinks([]netlink.Link{
		device(1, 0, net.FlagUp|net.FlagLoopback), device(2, 3, net.FlagUp),
		&netlink.Bond{LinkAttrs: netlink.LinkAttrs{Index: 3, Flags: net.FlagUp}},
		device(4, 0, 0), device(5, 0, net.FlagUp), device(6, 5, net.FlagUp),
	}) {
		got = append(got, link.Index)
	}
	if diff := cmp.Diff([]int{2, 5}, got); diff != "" {
		t.Error(diff)
	}
}

func TestTrafficInARealNamespace(t *testing.T) {
	runtime.LockOSThread() // for good: the thread ends with the test, and the namespace with it
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		testenv.Unavailable(t, fmt.Errorf("cannot make a network namespace: %w", err))
	}
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	out := &netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: "out"}, PeerName: "peer"}
	peer := &netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: "peer"}}
	must(netlink.LinkAdd(out))
	address, _ := netlink.ParseAddr("192.0.2.1/24")
	target := net.ParseIP("192.0.2.2")
	must(errors.Join(netlink.LinkSetUp(out), netlink.LinkSetUp(peer), netlink.AddrAdd(out, address),
		netlink.RouteAdd(&netlink.Route{LinkIndex: out.Index, Gw: target}),
		netlink.NeighAdd(&netlink.Neigh{
			LinkIndex: out.Index, IP: target, HardwareAddr: net.HardwareAddr{2, 0, 0, 0, 0, 2}, State: netlink.NUD_PERMANENT,
		})))
	process := exec.Command("sleep", "600")
	must(process.Start())
	stop := func() { _ = process.Process.Kill(); _ = process.Wait() }
	defer stop()
	namespace, err := OpenNamespace("/proc", process.Process.Pid)
	must(err)
	defer namespace.Close()

	now, buffer := time.Now(), make([]byte, 4096)
	links := NewLinks(t.TempDir(), func() time.Time { return now })
	_, err = links.Read()
	_, namespaceErr := namespace.Read(buffer, now)
	socket, dialErr := net.Dial("udp", "192.0.2.2:9")
	must(errors.Join(err, namespaceErr, dialErr))
	defer socket.Close()
	now = now.Add(time.Second)
	for range 100 {
		_, err := socket.Write(make([]byte, 958)) // 1000 with its headers
		must(err)
	}
	// IPv6 has a few packets of its own to send.
	near := func(bytes float64) bool { return bytes >= 100_000 && bytes < 105_000 }
	if got, err := links.Read(); len(got) != 1 || got[0].Name != "out" || !near(got[0].Transmit) ||
		got[0].Receive > 5000 || got[0].SpeedBits != 10e9 {
		t.Errorf("uplinks: got %+v, %v", got, err)
	}
	if got, err := namespace.Read(buffer, now); got == nil || !near(got.Transmit) || !near(got.Receive) {
		t.Errorf("namespace: got %+v, %v", got, err)
	}
	stop()
	if got, err := namespace.Read(buffer, now.Add(time.Second)); err == nil {
		t.Errorf("read %+v through a process that has ended", got)
	}
}
