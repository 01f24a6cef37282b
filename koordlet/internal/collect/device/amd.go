package device

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
)

// readAMD lists the cards of the amdgpu driver: https://docs.kernel.org/gpu/amdgpu/driver-misc.html.
func readAMD(sysRoot string) []gpu {
	class := filepath.Join(sysRoot, "class/drm")
	entries, _ := os.ReadDir(class)
	var gpus []gpu
	for _, entry := range entries {
		minor := number(strings.TrimPrefix(entry.Name(), "card"), 1)
		if minor == nil {
			continue
		}
		pci := findPCI(filepath.Join(class, entry.Name(), "device"))
		if pci == "" || pci.text("vendor") != "0x1002" { // AMD
			continue
		}
		g := gpu{
			vendor: "amd", model: pci.text("product_name"),
			driver: readText(filepath.Join(sysRoot, "module/amdgpu/version")), pci: pci,
		}
		if g.MemoryBytes = number(pci.text("mem_info_vram_total"), 1); g.MemoryBytes == nil {
			continue // a server's display adapter
		}
		g.ID, g.Minor = cmp.Or(pci.text("unique_id"), pci.address()), int32(*minor)
		g.UsedBytes, g.Busy = number(pci.text("mem_info_vram_used"), 1), share(pci.text("gpu_busy_percent"))
		// "ue: 0" and "ce: 0" are the memory's uncorrectable and corrected errors.
		counts := strings.Fields(pci.text("ras/umc_err_count"))
		g.Healthy = len(counts) < 2 || counts[1] == "0"
		gpus = append(gpus, g)
	}
	return gpus
}
