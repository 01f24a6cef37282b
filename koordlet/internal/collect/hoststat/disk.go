package hoststat

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/prometheus/procfs/blockdevice"

	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/collect/statfile"
)

const sectorBytes = 512 // /proc/diskstats counts in these, whatever the disk's sector size

// PhysicalDisks returns the device number, such as "8:0", of each whole disk with hardware behind it, by name.
// Partitions, LVM, RAID and loop devices pass their I/O on to those.
func PhysicalDisks(sysRoot string) map[string]string {
	disks := map[string]string{}
	entries, _ := os.ReadDir(filepath.Join(sysRoot, "block"))
	for _, entry := range entries {
		dir := filepath.Join(sysRoot, "block", entry.Name())
		if _, err := os.Lstat(dir + "/device"); err != nil {
			continue
		}
		// The hidden paths of a multipath NVMe namespace have no number.
		if number, err := os.ReadFile(dir + "/dev"); err == nil {
			disks[entry.Name()] = strings.TrimSpace(string(number))
		}
	}
	return disks
}

// Disks reads the I/O of the physical disks.
type Disks struct {
	procRoot, sysRoot string
	now               func() time.Time
	counters          map[string]diskCounters
}

type diskCounters struct{ io, busy statfile.Counters }

// NewDisks returns a Disks that reads the given mounts.
func NewDisks(procRoot, sysRoot string, now func() time.Time) *Disks {
	return &Disks{procRoot: procRoot, sysRoot: sysRoot, now: now}
}

// Read returns each disk's I/O rates since the last Read. A disk that is seen for the first time is left out.
func (d *Disks) Read() ([]sample.Disk, error) {
	devices, err := blockdevice.NewFS(d.procRoot, d.sysRoot)
	if err != nil {
		return nil, err
	}
	stats, err := devices.ProcDiskstats()
	if err != nil {
		return nil, err
	}
	now, physical := d.now(), PhysicalDisks(d.sysRoot)
	if len(physical) == 0 {
		return nil, fmt.Errorf("%s/block lists no physical disk", d.sysRoot)
	}
	var disks []sample.Disk
	next := make(map[string]diskCounters, len(physical))
	for _, stat := range stats {
		if physical[stat.DeviceName] == "" {
			continue
		}
		counters := d.counters[stat.DeviceName]
		io, ok := counters.io.Rates(now, stat.ReadSectors, stat.WriteSectors, stat.ReadIOs, stat.WriteIOs)
		busy, busyOK := counters.busy.Rates(now, stat.IOsTotalTicks)
		next[stat.DeviceName] = counters
		if !ok {
			continue
		}
		disk := sample.DiskIO{ReadBytes: io[0] * sectorBytes, WriteBytes: io[1] * sectorBytes, Reads: io[2], Writes: io[3]}
		if busyOK { // false when the kernel's 32-bit count of busy milliseconds has wrapped
			disk.Busy = new(min(busy[0]/1000, 1))
		}
		disks = append(disks, sample.Disk{Name: stat.DeviceName, DiskIO: disk})
	}
	d.counters = next
	return disks, nil
}
