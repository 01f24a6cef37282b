// Package cdispec reads the node's specs of the Container Device Interface, with the library that runtimes use.
package cdispec

import (
	"tags.cncf.io/container-device-interface/pkg/cdi"

	"headroom.dev/headroom/hooks"
)

// Read returns the devices that a runtime can resolve, sorted by full name. The error is about the others:
// those of an invalid spec, and those that two specs in one directory define.
func Read(dirs []string) ([]hooks.CDIDevice, error) {
	if len(dirs) == 0 {
		return nil, nil // the library would take its own defaults
	}
	cache, err := cdi.NewCache(cdi.WithSpecDirs(dirs...), cdi.WithAutoRefresh(false))
	if err != nil {
		return nil, err
	}
	err = cache.Refresh()
	var devices []hooks.CDIDevice
	for _, name := range cache.ListDevices() {
		found := cache.GetDevice(name)
		device := hooks.CDIDevice{Kind: found.GetSpec().Kind, Name: found.Name}
		for _, node := range found.ContainerEdits.DeviceNodes {
			device.Nodes = append(device.Nodes, node.Path)
		}
		devices = append(devices, device)
	}
	return devices, err
}
