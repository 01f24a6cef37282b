package hardware

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"headroom.dev/headroom/apis/extension"
	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	"headroom.dev/headroom/koordlet/internal/collect/sample"
)

// describeDevices returns the koordlet's fields of the node's Device object. A label with an empty value is to be
// removed.
func describeDevices(devices *sample.Devices) *scheduling.Device {
	object := &scheduling.Device{Spec: scheduling.DeviceSpec{Devices: devices.List}}
	object.Labels = map[string]string{
		extension.LabelGPUVendor:        labelValue(devices.GPUVendor),
		extension.LabelGPUModel:         labelValue(devices.GPUModel),
		extension.LabelGPUDriverVersion: labelValue(devices.GPUDriver),
	}
	return object
}

func mergeDevices(stored, ours *scheduling.Device) {
	stored.Labels, stored.Spec = mergeKeys(stored.Labels, ours.Labels), ours.Spec
}

// labelValue joins a name's words with dashes, and drops what a label cannot contain.
func labelValue(name string) string {
	words := strings.FieldsFunc(name, func(r rune) bool {
		return r != '.' && r != '_' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
	})
	value := strings.Join(words, "-")
	return strings.Trim(value[:min(len(value), validation.LabelValueMaxLength)], "-._")
}
