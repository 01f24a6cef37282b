package nri

import (
	"slices"
	"strings"

	"github.com/containerd/nri/pkg/api"

	protocol "headroom.dev/headroom/apis/runtime/v1alpha1"
	"headroom.dev/headroom/hooks"
)

// envCUDA limits CUDA to some of a container's GPUs.
const envCUDA = "CUDA_VISIBLE_DEVICES"

// addCDIDevices adds the pod's GPUs that the container lacks. Adding one twice would run its hooks twice.
func addCDIDevices(adjustment *api.ContainerAdjustment, container *api.Container, result hooks.Result) {
	if len(result.CDIDevices) == 0 || container.GetAnnotations()[protocol.CDIDevicesKey] != "" {
		return // it has none, or the proxy has seen to them
	}
	kind, _, _ := strings.Cut(result.CDIDevices[0], "=")
	var kubelets []string
	for _, device := range container.GetCDIDevices() {
		if strings.HasPrefix(device.GetName(), kind+"=") {
			kubelets = append(kubelets, device.GetName())
		}
	}
	for _, name := range result.CDIDevices {
		if !slices.Contains(kubelets, name) {
			adjustment.AddCDIDevice(&api.CDIDevice{Name: name})
		}
	}

	// NRI cannot take away a GPU that the kubelet chose, but CUDA can be kept off it.
	hasOthers := slices.ContainsFunc(kubelets, func(name string) bool { return !slices.Contains(result.CDIDevices, name) })
	setByAuthor := slices.ContainsFunc(container.GetEnv(), func(variable string) bool { return strings.HasPrefix(variable, envCUDA+"=") })
	if uuids := result.GPUUUIDs(); hasOthers && !setByAuthor && uuids != "" {
		adjustment.AddEnv(envCUDA, uuids)
	}
}
