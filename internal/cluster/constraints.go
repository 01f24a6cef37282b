package cluster

import (
	"encoding/json"
	"unique"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/podspec"
)

// Constraints is what a pod keeps from other pods, besides cpu, memory and lent resources.
type Constraints struct {
	// Requests is its other resources, such as devices, huge pages and ephemeral storage.
	Requests  corev1.ResourceList    `json:"requests,omitempty"`
	HostPorts []corev1.ContainerPort `json:"hostPorts,omitempty"`
	// AntiAffinity is the required terms of its pod anti-affinity.
	AntiAffinity []corev1.PodAffinityTerm `json:"antiAffinity,omitempty"`
}

// PackedConstraints is Constraints as one word in each record: replicas share one copy. It is zero for a pod that has none.
type PackedConstraints struct{ text unique.Handle[string] }

func packConstraints(pod *corev1.Pod, requests corev1.ResourceList) PackedConstraints {
	var c Constraints
	for name, quantity := range requests {
		switch name {
		case corev1.ResourceCPU, corev1.ResourceMemory, extension.BatchCPU, extension.BatchMemory, extension.MidCPU, extension.MidMemory:
			continue
		}
		if c.Requests == nil {
			c.Requests = corev1.ResourceList{}
		}
		c.Requests[name] = quantity
	}
	for container := range podspec.Containers(pod) {
		for _, port := range container.Ports {
			if port.HostPort != 0 {
				c.HostPorts = append(c.HostPorts, port)
			}
		}
	}
	if affinity := pod.Spec.Affinity; affinity != nil && affinity.PodAntiAffinity != nil {
		c.AntiAffinity = affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	if len(c.Requests)+len(c.HostPorts)+len(c.AntiAffinity) == 0 {
		return PackedConstraints{}
	}
	text, _ := json.Marshal(c) // these types always encode
	return PackedConstraints{unique.Make(string(text))}
}

// Unpack decodes them anew. To look at many pods, keep the results in a map.
func (p PackedConstraints) Unpack() (c Constraints) {
	if p != (PackedConstraints{}) {
		_ = json.Unmarshal([]byte(p.text.Value()), &c) // packConstraints wrote it
	}
	return c
}
