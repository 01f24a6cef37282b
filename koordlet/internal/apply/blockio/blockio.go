// Package blockio has the accessors (the functions that read and write one kind of kernel value) of the io controller,
// and of blkio on cgroup v1.
//
// Each of their files has a line for each disk, "major:minor" and then its values.
// An accessor's text is such lines, for the disks that its key names.
package blockio

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"headroom.dev/headroom/internal/cgroup"
	"headroom.dev/headroom/koordlet/internal/apply/cgroupfile"
	"headroom.dev/headroom/koordlet/internal/apply/writer"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

// perDisk describes one control: a kind of value, such as a limit on reads, that is set for each disk.
type perDisk struct {
	// file returns the name of the file that contains the control for a disk.
	file func(disk string) string
	// pick extracts this control's part of a line's values. There are none for a disk that the file does not list.
	pick func(values []string) string
	// encode is what pick would return for a setting's value.
	encode func(disk, value string) (string, error)
}

// New returns the accessors.
func New(mount cgroup.Mount, procRoot, sysRoot string) writer.Accessors {
	r := resolver{mount: mount, procRoot: procRoot, sysRoot: sysRoot}
	// On v1 the cost controller exists only in Anolis (Alibaba's Linux) kernels.
	prefix, weightFile, bfqFile := "blkio.", "blkio.cost.weight", "blkio.bfq.weight_device"
	controls := map[setting.Control]perDisk{
		setting.DiskReadBytes: limitV1("read_bps"), setting.DiskWriteBytes: limitV1("write_bps"),
		setting.DiskReads: limitV1("read_iops"), setting.DiskWrites: limitV1("write_iops"),
	}
	if mount.Version() == cgroup.V2 {
		prefix, weightFile, bfqFile = "io.", "io.weight", "io.bfq.weight"
		controls = map[setting.Control]perDisk{
			setting.DiskReadBytes: limitV2("rbps"), setting.DiskWriteBytes: limitV2("wbps"),
			setting.DiskReads: limitV2("riops"), setting.DiskWrites: limitV2("wiops"),
		}
	}
	controls[setting.DiskCostQoS] = ioCost(prefix+"cost.qos", "enable=0 ctrl=auto",
		"enable", "ctrl", "rpct", "rlat", "wpct", "wlat")
	controls[setting.DiskCostModel] = ioCost(prefix+"cost.model", "ctrl=auto", "ctrl", "model",
		"rbps", "rseqiops", "rrandiops", "wbps", "wseqiops", "wrandiops")

	bfq := func(disk string) bool { return strings.Contains(r.text("dev/block", disk, "queue/scheduler"), "[bfq]") }
	controls[setting.DiskWeight] = perDisk{
		file: func(disk string) string {
			if bfq(disk) {
				return bfqFile
			}
			return weightFile
		},
		pick: func(values []string) string { return cmp.Or(strings.Join(values, " "), "default") },
		encode: func(disk, value string) (string, error) {
			qos, _ := cgroupfile.File{Mount: mount, Controller: cgroup.BlockIO, Name: prefix + "cost.qos"}.Read(cgroup.Root)
			if !bfq(disk) && !slices.Contains(valuesOf(qos, disk), "enable=1") {
				return "", fmt.Errorf("nothing enforces weights on disk %s; give it the bfq scheduler, "+
					"or list it in cgroupRoot's blkioQOS", disk)
			}
			return value, nil
		},
	}

	accessors := writer.Accessors{setting.DiskDefaultWeight: defaultWeight(mount)}
	for name, control := range controls {
		accessors[name] = control.accessor(r)
	}
	return accessors
}

// defaultWeight reads and writes the line "default N" of io.weight.
func defaultWeight(mount cgroup.Mount) writer.Accessor {
	file := cgroupfile.File{Mount: mount, Controller: cgroup.BlockIO, Name: "io.weight"}
	return writer.Accessor{
		Read: func(key setting.Key) (string, error) {
			text, err := file.Read(key.Cgroup)
			return strings.Join(valuesOf(text, "default"), " "), err
		},
		Write: func(key setting.Key, text string) error { return file.Write(key.Cgroup, "default "+text) },
	}
}

func fixedFile(file string) func(string) string { return func(string) string { return file } }

func limitV1(kind string) perDisk {
	return perDisk{
		file: fixedFile("blkio.throttle." + kind + "_device"),
		pick: func(values []string) string { return cmp.Or(strings.Join(values, " "), "0") },
		encode: func(_, value string) (string, error) {
			if value == setting.Max {
				return "0", nil
			}
			return value, nil
		},
	}
}

func limitV2(key string) perDisk {
	return perDisk{
		file:   fixedFile("io.max"),
		pick:   func(values []string) string { return cmp.Or(withKeys(values, key), key+"="+setting.Max) },
		encode: func(_, value string) (string, error) { return key + "=" + value, nil },
	}
}

// ioCost ignores the parameters under ctrl=auto: the kernel tunes those, and writing them would switch to ctrl=user.
func ioCost(file, off string, keys ...string) perDisk {
	return perDisk{
		file: fixedFile(file),
		pick: func(values []string) string {
			if slices.Contains(values, "ctrl=auto") {
				return withKeys(values, "enable", "ctrl")
			}
			return cmp.Or(withKeys(values, keys...), off)
		},
		encode: func(_, value string) (string, error) { return value, nil },
	}
}

func withKeys(values []string, keys ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(values), func(value string) bool {
		key, _, _ := strings.Cut(value, "=")
		return !slices.Contains(keys, key)
	}), " ")
}

func valuesOf(text, disk string) []string {
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); len(fields) > 0 && fields[0] == disk {
			return fields[1:]
		}
	}
	return nil
}

func (c perDisk) accessor(r resolver) writer.Accessor {
	file := func(disk string) cgroupfile.File {
		return cgroupfile.File{Mount: r.mount, Controller: cgroup.BlockIO, Name: c.file(disk)}
	}
	eachDisk := func(key setting.Key, values func(disk string) (string, error)) (string, error) {
		// A cgroup that has gone must read as gone, even if its disk has too.
		procs := cgroupfile.File{Mount: r.mount, Controller: cgroup.BlockIO, Name: "cgroup.procs"}
		if _, err := procs.Read(key.Cgroup); err != nil {
			return "", err
		}
		disks, err := r.disks(key)
		lines := make([]string, len(disks))
		for i, disk := range disks {
			text, valuesErr := values(disk)
			lines[i], err = disk+" "+text, cmp.Or(err, valuesErr)
		}
		return strings.Join(lines, "\n"), err
	}
	return writer.Accessor{
		Read: func(key setting.Key) (string, error) {
			return eachDisk(key, func(disk string) (string, error) {
				text, err := file(disk).Read(key.Cgroup)
				return c.pick(valuesOf(text, disk)), err
			})
		},
		Encode: func(key setting.Key, value string) ([]string, error) {
			text, err := eachDisk(key, func(disk string) (string, error) { return c.encode(disk, value) })
			return []string{text}, err
		},
		Write: func(key setting.Key, text string) (err error) {
			for line := range strings.SplitSeq(text, "\n") {
				disk, _, _ := strings.Cut(line, " ")
				err = errors.Join(err, file(disk).Write(key.Cgroup, line))
			}
			return err
		},
	}
}
