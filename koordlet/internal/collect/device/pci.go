package device

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	"headroom.dev/headroom/internal/topology"
)

// pciDevice is a device's directory under /sys/devices, which spells out the bridges above it:
//
//	/sys/devices/pci0000:3a/0000:3a:00.0/0000:3b:00.0/0000:3c:08.0/0000:3d:00.0
//	             root bus   root port    switch, up   switch, down device
type pciDevice string

// findPCI follows a link to a PCI device. It returns "" for anything else, such as a software RDMA device.
func findPCI(link string) pciDevice {
	dir, err := filepath.EvalSymlinks(link)
	if err != nil || !isPCIAddress(filepath.Base(dir)) {
		return ""
	}
	return pciDevice(dir)
}

func isPCIAddress(name string) bool {
	return strings.Count(name, ":") == 2 && strings.Count(name, ".") == 1
}

func (d pciDevice) address() string { return filepath.Base(string(d)) }

func (d pciDevice) text(name string) string { return readText(filepath.Join(string(d), name)) }

// pcieID identifies the PCIe switch that the device is under: by the upstream port of the switch nearest the CPU or,
// without a switch, by the root bus.
func (d pciDevice) pcieID() string {
	elements := strings.Split(string(d), "/")
	first := slices.IndexFunc(elements, isPCIAddress)
	if chain := elements[first:]; len(chain) >= 4 { // a root port, the two ports of a switch, and the device
		return chain[1]
	}
	return elements[first-1]
}

func (d pciDevice) topology(machine *topology.Topology) *scheduling.DeviceTopology {
	if d == "" {
		return nil
	}
	place := &scheduling.DeviceTopology{SocketID: -1, NodeID: -1, PCIEID: d.pcieID(), BusID: d.address()}
	if node, err := strconv.ParseInt(d.text("numa_node"), 10, 32); err == nil && node >= 0 {
		place.NodeID = int32(node)
	} else if len(machine.Nodes) == 1 {
		place.NodeID = int32(machine.Nodes[0].ID)
	}
	if i := slices.IndexFunc(machine.CPUs, func(c topology.CPU) bool { return c.Node == int(place.NodeID) }); i >= 0 {
		place.SocketID = int32(machine.CPUs[i].Socket)
	}
	return place
}

func (d pciDevice) virtualFunctions() []scheduling.VirtualFunction {
	var functions []scheduling.VirtualFunction
	entries, _ := os.ReadDir(string(d))
	for _, entry := range entries {
		number, isFunction := strings.CutPrefix(entry.Name(), "virtfn")
		minor, err := strconv.ParseInt(number, 10, 32)
		if !isFunction || err != nil {
			continue
		}
		if target, err := os.Readlink(filepath.Join(string(d), entry.Name())); err == nil {
			functions = append(functions, scheduling.VirtualFunction{Minor: int32(minor), BusID: filepath.Base(target)})
		}
	}
	slices.SortFunc(functions, func(a, b scheduling.VirtualFunction) int { return cmp.Compare(a.Minor, b.Minor) })
	return functions
}

func readText(name string) string {
	text, _ := os.ReadFile(name)
	return strings.TrimSpace(string(text))
}

// number parses an integer and multiplies it by unit. It is nil for text such as "[N/A]".
func number(text string, unit int64) *int64 {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 0 || n > 1<<62/unit {
		return nil
	}
	return new(n * unit)
}

// share converts a percentage to a value from 0 to 1.
func share(percent string) *float64 {
	if n := number(percent, 1); n != nil {
		return new(min(float64(*n)/100, 1))
	}
	return nil
}
