package topology

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Model is what CPU normalization looks a node's ratio up by.
type Model struct {
	Name   string
	Vendor string
	SMT    bool
	Turbo  bool
	// L3Mask is the cache ways that resctrl can assign, in hexadecimal; empty without resctrl.
	L3Mask string
}

// ReadModel describes the machine's first CPU.
func ReadModel(procRoot, sysRoot string) (Model, error) {
	cpuinfo, err := os.Open(filepath.Join(procRoot, "cpuinfo"))
	if err != nil {
		return Model{}, fmt.Errorf("read the CPU model: %w", err)
	}
	defer cpuinfo.Close()
	return readModel(cpuinfo, os.DirFS(sysRoot)), nil
}

func readModel(cpuinfo io.Reader, sys fs.FS) Model {
	var model Model
	var implementer, part string
	// Stop at the first CPU: the kernel formats each further one on demand.
	for lines := bufio.NewScanner(cpuinfo); lines.Scan() && lines.Text() != ""; {
		key, value, _ := strings.Cut(lines.Text(), ":")
		value = strings.TrimSpace(value)
		switch strings.TrimSpace(key) {
		case "model name":
			model.Name = value
		case "vendor_id":
			model.Vendor = value
		case "CPU implementer":
			implementer = value
		case "CPU part":
			part = value
		}
	}
	if implementer != "" {
		model.Vendor = cmp.Or(armVendor(implementer), implementer)
		model.Name = cmp.Or(armCore(implementer+"/"+part), implementer+"/"+part)
	}
	is := func(name, want string) bool {
		text, _ := readText(sys, cpuDir+"/"+name)
		return text == want
	}
	model.SMT = is("smt/active", "1")
	// Every driver but intel_pstate (acpi-cpufreq, amd-pstate, cppc) has the boost file.
	model.Turbo = is("intel_pstate/no_turbo", "0") || is("cpufreq/boost", "1")
	model.L3Mask, _ = readText(sys, "fs/resctrl/info/L3/cbm_mask")
	return model
}

// arm64 has no model name, only numbers. These are lscpu's names for those of servers.

func armVendor(implementer string) string {
	return map[string]string{
		"0x41": "ARM", "0x43": "Cavium", "0x46": "FUJITSU", "0x48": "HiSilicon", "0x4e": "NVIDIA", "0xc0": "Ampere",
	}[implementer]
}

func armCore(implementerAndPart string) string {
	return map[string]string{
		"0x41/0xd08": "Cortex-A72", "0x41/0xd0c": "Neoverse-N1", "0x41/0xd40": "Neoverse-V1",
		"0x41/0xd49": "Neoverse-N2", "0x41/0xd4f": "Neoverse-V2", "0x46/0x001": "A64FX",
		"0x48/0xd01": "Kunpeng-920", "0xc0/0xac3": "Ampere-1",
	}[implementerAndPart]
}
