package device

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	"headroom.dev/headroom/internal/topology"
)

// readRDMA lists the RDMA NICs, without their SR-IOV virtual functions, in order of PCI address. One with an active
// port is healthy.
func readRDMA(sysRoot string, machine *topology.Topology) []scheduling.DeviceInfo {
	class := filepath.Join(sysRoot, "class/infiniband")
	entries, _ := os.ReadDir(class)
	var nics []scheduling.DeviceInfo
	for _, entry := range entries {
		dir := filepath.Join(class, entry.Name())
		pci := findPCI(dir + "/device")
		if pci == "" || findPCI(string(pci)+"/physfn") != "" {
			continue
		}
		nic := scheduling.DeviceInfo{
			Type:      scheduling.RDMA,
			ID:        pci.address(),
			Resources: corev1.ResourceList{extension.RDMA: hundredPercent()},
			Topology:  pci.topology(machine),
		}
		ports, _ := os.ReadDir(dir + "/ports")
		for _, port := range ports {
			nic.Health = nic.Health ||
				strings.HasSuffix(readText(filepath.Join(dir, "ports", port.Name(), "state")), " ACTIVE")
		}
		if functions := pci.virtualFunctions(); len(functions) > 0 {
			nic.VFGroups = []scheduling.VirtualFunctionGroup{{VFs: functions}}
		}
		nics = append(nics, nic)
	}
	slices.SortFunc(nics, func(a, b scheduling.DeviceInfo) int { return cmp.Compare(a.ID, b.ID) })
	for i := range nics {
		nics[i].Minor = new(int32(i))
	}
	return nics
}
