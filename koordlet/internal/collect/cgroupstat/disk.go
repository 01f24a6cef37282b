package cgroupstat

import (
	"bytes"

	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
	"headroom.dev/headroom/koordlet/internal/collect/statfile"
)

// Disks is a set of block devices by number, such as "8:0".
type Disks map[string]bool

// CountsDiskIO reports whether the kernel counts I/O on any of these disks by cgroup.
// On v1, recent kernels start to count on a disk only once some cgroup has been given a limit there.
func (r *Reader) CountsDiskIO(disks Disks) bool {
	if !r.v1() {
		return len(disks) > 0
	}
	text, _ := r.Group(cgroup.Root).read(ioBytes)
	for line := range bytes.Lines(text) {
		if device, _ := statfile.Field(line); disks[string(device)] {
			return true
		}
	}
	return false
}

// Disk reads the cgroup's I/O on the given disks. Naming only physical ones keeps I/O through LVM or RAID from counting
// twice.
func (g *Group) Disk(disks Disks) *sample.DiskIO {
	text, ok := g.read(ioBytes)
	var totals [4]uint64 // bytes read and written, then reads and writes
	if g.reader.v1() && ok {
		totals[0], totals[1] = sumBlkio(text, disks)
		text, ok = g.read(ioOperations)
		totals[2], totals[3] = sumBlkio(text, disks)
	} else {
		totals = sumIOStat(text, disks)
	}
	if !ok {
		return nil
	}
	rates, ok := g.disk.Rates(g.reader.now(), totals[:]...)
	if !ok {
		return nil
	}
	return &sample.DiskIO{ReadBytes: rates[0], WriteBytes: rates[1], Reads: rates[2], Writes: rates[3]}
}

// sumBlkio adds up lines such as "8:0 Read 4096".
func sumBlkio(text []byte, disks Disks) (read, written uint64) {
	for line := range bytes.Lines(text) {
		device, rest := statfile.Field(line)
		operation, rest := statfile.Field(rest)
		var amount [1]uint64
		if !disks[string(device)] || !statfile.Uints(rest, amount[:]) {
			continue
		}
		switch string(operation) {
		case "Read":
			read += amount[0]
		case "Write":
			written += amount[0]
		}
	}
	return read, written
}

// sumIOStat adds up lines such as "8:0 rbytes=4096 wbytes=0 rios=1 wios=0 dbytes=0 dios=0".
func sumIOStat(text []byte, disks Disks) (totals [4]uint64) {
	for line := range bytes.Lines(text) {
		device, rest := statfile.Field(line)
		if !disks[string(device)] {
			continue
		}
		for word := range bytes.FieldsSeq(rest) {
			key, value, _ := bytes.Cut(word, []byte("="))
			amount, _ := statfile.Uint(value)
			for i, name := range [...]string{"rbytes", "wbytes", "rios", "wios"} {
				if string(key) == name {
					totals[i] += amount
				}
			}
		}
	}
	return totals
}
