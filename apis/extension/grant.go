package extension

// A namespace with one of these labels, set to Allowed, may give its pods more than their requests pay for.
// Most pods are made by a controller, whose rights say nothing of the author's, so the grant is on the namespace.
const (
	// LabelBurst lets a pod use more than its limits.
	LabelBurst = "headroom.dev/burst"
	// LabelEvictionProtection lets a pod put off or avoid being evicted or preempted.
	LabelEvictionProtection = "headroom.dev/eviction-protection"
	// LabelQoSOverrides lets a pod replace its class's settings for memory and core scheduling.
	LabelQoSOverrides = "headroom.dev/qos-overrides"
	// LabelExtraDevices lets a pod have more devices, or more of each, than it requests.
	LabelExtraDevices = "headroom.dev/extra-devices"
	// LabelExclusiveCPUs lets a pod be LSE or LSR without the PriorityClass koord-prod.
	LabelExclusiveCPUs = "headroom.dev/exclusive-cpus"
	// LabelSystemPods lets a pod be SYSTEM or skip the hooks, and includes LabelExclusiveCPUs.
	LabelSystemPods = "headroom.dev/system-pods"

	Allowed = "allowed"
)
