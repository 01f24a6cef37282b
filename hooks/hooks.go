// Package hooks decides a container's resources from facts about its pod and its node.
//
// The rules are pure, and every value is worked out from the pod's spec, never from what
// the container has now. So the proxy's hook server, the NRI plugin and the koordlet's
// drift repair agree, and running any of them twice changes nothing more.
package hooks

import (
	"context"

	"github.com/opencontainers/runtime-spec/specs-go"
	"k8s.io/apimachinery/pkg/types"
)

// Rule names the rule that set a value.
type Rule string

const (
	RuleLent          Rule = "LentResources"
	RuleNormalization Rule = "CPUNormalization"
	RuleCPUSet        Rule = "CPUSets"
)

// Field names a value of a Result.
type Field int

const (
	FieldShares Field = iota
	FieldQuota
	FieldCPUs
	FieldMems
	FieldMemoryLimit
	fieldCount
)

// Cause is the rule behind a value, and its reason in words.
type Cause struct {
	Rule   Rule
	Reason string
}

// EnvVar is one variable of a container's environment.
type EnvVar struct{ Name, Value string }

// Result is what the rules change. What it leaves unset stays as Kubernetes made it.
type Result struct {
	// Resources always has CPU and Memory. Its quota is per Period; see QuotaFor.
	Resources specs.LinuxResources
	Env       []EnvVar
	// Causes is indexed by Field.
	Causes [fieldCount]Cause
}

// Unchanged is the Result that changes nothing.
func Unchanged() Result {
	return Result{Resources: specs.LinuxResources{CPU: &specs.LinuxCPU{}, Memory: &specs.LinuxMemory{}}}
}

// Empty reports whether the rules changed nothing.
func (r *Result) Empty() bool {
	return r.Causes == [fieldCount]Cause{} && len(r.Env) == 0 && len(r.Resources.Unified) == 0
}

func (r *Result) setShares(shares uint64, cause Cause) {
	r.Resources.CPU.Shares, r.Causes[FieldShares] = &shares, cause
}

func (r *Result) setQuota(quota int64, cause Cause) {
	r.Resources.CPU.Quota, r.Causes[FieldQuota] = &quota, cause
}

func (r *Result) setMemoryLimit(bytes int64, cause Cause) {
	r.Resources.Memory.Limit, r.Causes[FieldMemoryLimit] = &bytes, cause
}

// ForContainer applies the rules to a container, init container or sidecar. A later rule
// overrides an earlier one. A name that the pod lacks, such as "" for its sandbox, gets
// only what all of the pod's processes share.
func ForContainer(node *Node, pod *Pod, name string) Result {
	result := Unchanged()
	if container, ok := pod.Containers[name]; ok && !pod.Unmanaged {
		lend(&result, container)
		normalize(&result, node, pod, container)
		liftQuota(&result, node, pod, container)
	}
	place(&result, node, pod)
	result.Env = deviceEnv(pod.Devices)
	return result
}

// ForPod applies the rules to a pod's own cgroup. It never has a cpuset: one there would
// make a container that arrives with a wider set, while the koordlet is down, fail to start.
func ForPod(node *Node, pod *Pod) Result {
	result := Unchanged()
	if !pod.Unmanaged {
		lendToPod(&result, pod)
		normalizePod(&result, node, pod)
		liftQuota(&result, node, pod, pod.Total)
	}
	return result
}

// Sandbox is what a runtime knows of a pod. It lacks the pod's lent resources.
type Sandbox struct {
	UID             types.UID
	Namespace, Name string
	Labels          map[string]string
	Annotations     map[string]string
	CgroupParent    string
}

// Request is a runtime's question about one container.
type Request struct {
	Sandbox   Sandbox
	Container string
	// ID is the runtime's name for the container. It is set for PrepareContainer.
	ID string
	// Quota and Period are what the runtime has been told so far, or 0.
	Quota, Period int64
}

// ForRequest is ForContainer as a runtime may be told it, with the quota in the runtime's own period. Lent values
// are in Resources.Unified on cgroup v2, and are left to ForStart on v1. A quota in the
// request that the spec does not explain comes from a resize or from another hook, and stands.
func ForRequest(node *Node, pod *Pod, request Request) Result {
	if container := pod.Containers[request.Container]; container.NativeLimit.MilliCPU > 0 &&
		request.Quota != QuotaFor(container.Kubernetes().Quota, request.Period) {
		resizing := *pod
		resizing.Resizing = true
		pod = &resizing
	}
	result := ForContainer(node, pod, request.Container)
	lent := takeLent(&result, pod.Containers[request.Container])
	period := request.Period
	if period <= 0 {
		period = Period
	}
	if node.Unified {
		result.Resources.Unified = unifiedFiles(lent, period)
	}
	if cpu := result.Resources.CPU; cpu.Quota != nil {
		cpu.Quota, cpu.Period = new(QuotaFor(*cpu.Quota, period)), new(uint64(period))
	}
	return result
}

// ForStart returns what ForRequest could not tell the runtime. It belongs in the container's cgroup before that starts.
func ForStart(node *Node, pod *Pod, name string) Result {
	if node.Unified {
		return Unchanged()
	}
	result := ForContainer(node, pod, name)
	return takeLent(&result, pod.Containers[name])
}

// Agent is the node's side of a delivery: it finds the facts, and writes what a runtime cannot.
type Agent interface {
	// PreparePod readies the node for a pod that is about to start.
	PreparePod(ctx context.Context, sandbox Sandbox) error
	// Decide returns ForRequest for a container that is about to be created or updated.
	Decide(ctx context.Context, request Request) (Result, error)
	// PrepareContainer writes ForStart for a container that is about to start.
	PrepareContainer(ctx context.Context, request Request) error
}
