// Package v1alpha1 is the runtime hook protocol: the gRPC service that hook
// servers implement, and the file by which they register with the proxy.
package v1alpha1

// DefaultRegistrationDir is where the proxy looks for registrations.
const DefaultRegistrationDir = "/etc/runtime/hookserver.d"

// SkipHooksLabel, set to "true" on a pod, keeps the proxy from calling hooks for it.
const SkipHooksLabel = "runtimeproxy.koordinator.sh/skip-hookserver"

// CDIDevicesKey is a container annotation in which a hook lists CDI devices, with commas between them. The proxy gives the
// container these in place of the kubelet's devices of the same kinds. Runtimes also read annotations of this prefix.
const CDIDevicesKey = "cdi.k8s.io/runtime-hook_devices"

// Registration is the content of one *.json file in the registration directory.
type Registration struct {
	// RemoteEndpoint is the path of the server's Unix socket on the host.
	RemoteEndpoint string `json:"remote-endpoint"`
	// FailurePolicy defaults to PolicyIgnore.
	FailurePolicy FailurePolicy `json:"failure-policy,omitempty"`
	// RuntimeHooks lists the stages at which the server is called.
	RuntimeHooks []Stage `json:"runtime-hooks"`
	// Timeout is the deadline of each call, such as "500ms". It defaults to 2s.
	Timeout string `json:"timeout,omitempty"`
}

// FailurePolicy says what becomes of a CRI call when a hook before it fails.
type FailurePolicy string

// The failure policies.
const (
	// PolicyIgnore goes on without the hook.
	PolicyIgnore FailurePolicy = "Ignore"
	// PolicyFail refuses the call.
	PolicyFail FailurePolicy = "Fail"
)

// Stage is a hook point: the name of an RPC without its "Hook" suffix.
type Stage string

// The stages, in the order of a pod's life.
const (
	PreRunPodSandbox            Stage = "PreRunPodSandbox"
	PreCreateContainer          Stage = "PreCreateContainer"
	PreStartContainer           Stage = "PreStartContainer"
	PostStartContainer          Stage = "PostStartContainer"
	PreUpdateContainerResources Stage = "PreUpdateContainerResources"
	PostStopContainer           Stage = "PostStopContainer"
	PostStopPodSandbox          Stage = "PostStopPodSandbox"
)
