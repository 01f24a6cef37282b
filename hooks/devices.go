package hooks

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"headroom.dev/headroom/apis/extension"
)

// The variables that name a pod's devices.
const (
	// EnvGPUs is read by the NVIDIA container toolkit.
	EnvGPUs = "NVIDIA_VISIBLE_DEVICES"
	// EnvRDMA lists minor numbers.
	EnvRDMA = "RDMA_VISIBLE_DEVICES"
	// EnvRDMAAddresses lists PCI addresses, named as the SR-IOV device plugin would.
	EnvRDMAAddresses = "PCIDEVICE_KOORDINATOR_SH_RDMA"
)

var (
	gpuUUID    = regexp.MustCompile(`^(GPU|MIG)-[0-9A-Fa-f-]{8,64}$`)
	pciAddress = regexp.MustCompile(`^[0-9A-Fa-f]{4,8}:[0-9A-Fa-f]{2}:[0-9A-Fa-f]{2}\.[0-7]$`)
)

func deviceEnv(devices *extension.DeviceAllocations) (env []EnvVar) {
	if devices == nil {
		return nil
	}
	var gpus, nics, addresses []string
	for _, gpu := range devices.GPU {
		// The toolkit takes a number as an index, which need not equal the minor. A UUID is certain.
		if gpuUUID.MatchString(gpu.ID) {
			gpus = append(gpus, gpu.ID)
		} else {
			gpus = append(gpus, strconv.Itoa(int(gpu.Minor)))
		}
	}
	for _, nic := range devices.RDMA {
		nics = append(nics, strconv.Itoa(int(nic.Minor)))
		functions := []extension.VirtualFunction{{BusID: nic.ID}}
		if nic.Extension != nil && len(nic.Extension.VirtualFunctions) > 0 {
			functions = nic.Extension.VirtualFunctions
		}
		for _, function := range functions {
			if pciAddress.MatchString(function.BusID) {
				addresses = append(addresses, function.BusID)
			}
		}
	}
	add := func(name string, values []string) {
		if len(values) > 0 {
			env = append(env, EnvVar{name, strings.Join(values, ",")})
		}
	}
	add(EnvGPUs, gpus)
	add(EnvRDMA, nics)
	add(EnvRDMAAddresses, addresses)
	return env
}

// GPUUUIDs returns the value of EnvGPUs if it names every GPU by its UUID, and otherwise "".
func (r *Result) GPUUUIDs() string {
	isIndex := func(id string) bool { return !gpuUUID.MatchString(id) }
	for _, variable := range r.Env {
		if variable.Name == EnvGPUs && !slices.ContainsFunc(strings.Split(variable.Value, ","), isIndex) {
			return variable.Value
		}
	}
	return ""
}
