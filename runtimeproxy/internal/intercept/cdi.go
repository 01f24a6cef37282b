package intercept

import (
	"maps"
	"slices"
	"strings"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	hookapi "headroom.dev/headroom/apis/runtime/v1alpha1"
)

// cdiPrefix starts each annotation in which a device plugin lists CDI devices.
const cdiPrefix = "cdi.k8s.io/"

// replaceCDIDevices gives a container a hook's devices in place of the kubelet's of the same kinds.
// A name is KIND=DEVICE, and the kubelet passes on each in a field, in an annotation or in both.
func replaceCDIDevices(config *cri.ContainerConfig, list string) {
	if list == "" {
		return
	}
	names := strings.Split(list, ",")
	replaced := func(name string) bool {
		kind, _, _ := strings.Cut(name, "=")
		return slices.ContainsFunc(names, func(own string) bool { return strings.HasPrefix(own, kind+"=") })
	}
	config.CDIDevices = slices.DeleteFunc(config.CDIDevices, func(device *cri.CDIDevice) bool { return replaced(device.GetName()) })
	for _, name := range names {
		config.CDIDevices = append(config.CDIDevices, &cri.CDIDevice{Name: name})
	}
	// The map may be shared with the container's record, which keeps what the kubelet asked for.
	config.Annotations = maps.Clone(config.Annotations)
	for key, value := range config.Annotations {
		if !strings.HasPrefix(key, cdiPrefix) || key == hookapi.CDIDevicesKey {
			continue
		}
		if kept := slices.DeleteFunc(strings.Split(value, ","), replaced); len(kept) > 0 {
			config.Annotations[key] = strings.Join(kept, ",")
		} else {
			delete(config.Annotations, key)
		}
	}
}
