package extension

// AnnotationCPUBasicInfo, on a NodeResourceTopology, describes the node's processors.
const AnnotationCPUBasicInfo = "node.koordinator.sh/cpu-basic-info"

// CPUBasicInfo is the value of AnnotationCPUBasicInfo.
type CPUBasicInfo struct {
	CPUModel           string `json:"cpuModel,omitempty"`
	HyperThreadEnabled bool   `json:"hyperThreadEnabled,omitempty"`
	TurboEnabled       bool   `json:"turboEnabled,omitempty"`
	CatL3CbmMask       string `json:"catL3CbmMask,omitempty"`
	VendorID           string `json:"vendorID,omitempty"`
}

// ReadCPUBasicInfo reads AnnotationCPUBasicInfo.
func ReadCPUBasicInfo(annotations map[string]string) (*CPUBasicInfo, error) {
	return decodeAnnotation[CPUBasicInfo](annotations, AnnotationCPUBasicInfo, `{"cpuModel":"m","hyperThreadEnabled":true}`)
}
