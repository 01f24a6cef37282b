package extension

import (
	"fmt"
	"math"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/yaml"

	"headroom.dev/headroom/apis/internal/annotation"
)

// Lent resources. CPU is a plain number of millicores, memory is bytes.
const (
	BatchCPU    corev1.ResourceName = "kubernetes.io/batch-cpu"
	BatchMemory corev1.ResourceName = "kubernetes.io/batch-memory"
	MidCPU      corev1.ResourceName = "kubernetes.io/mid-cpu"
	MidMemory   corev1.ResourceName = "kubernetes.io/mid-memory"
)

// The older names of the batch resources. They are renamed at admission, so only the manager reads them.
const (
	LegacyBatchCPU    corev1.ResourceName = "koordinator.sh/batch-cpu"
	LegacyBatchMemory corev1.ResourceName = "koordinator.sh/batch-memory"
)

const (
	// AnnotationExtendedResourceSpec repeats a pod's lent resources where a runtime can see them.
	AnnotationExtendedResourceSpec = "node.koordinator.sh/extended-resource-spec"
	// AnnotationResourceLimit limits a pod that runs on lent resources, in their units.
	AnnotationResourceLimit = "koordinator.sh/resource-limit"
)

// The most that one container may ask for of a lent resource, which is far more than any machine has.
// Kubernetes takes a quantity that overflows for zero, and would run such a pod anywhere.
const (
	MaxLentMilliCPU = 100_000_000
	MaxLentMemory   = 1 << 50
)

// Amount is some CPU and memory. Zero means none was asked for.
type Amount struct {
	MilliCPU int64
	Memory   int64 // bytes
}

// Amounts is any resources, each as a whole number. Its user says in which units.
type Amounts map[corev1.ResourceName]int64

// Add returns the sum of two amounts. It saturates instead of overflowing.
func (a Amount) Add(b Amount) Amount {
	return Amount{MilliCPU: saturatingAdd(a.MilliCPU, b.MilliCPU), Memory: saturatingAdd(a.Memory, b.Memory)}
}

func saturatingAdd(x, y int64) int64 {
	if y > 0 && x > math.MaxInt64-y {
		return math.MaxInt64
	}
	return x + y
}

// Max returns the larger CPU and the larger memory of two amounts.
func (a Amount) Max(b Amount) Amount {
	return Amount{MilliCPU: max(a.MilliCPU, b.MilliCPU), Memory: max(a.Memory, b.Memory)}
}

// Native returns the cpu and memory in a list.
func Native(list corev1.ResourceList) Amount {
	return Amount{
		MilliCPU: scaled(list[corev1.ResourceCPU], resource.Milli),
		Memory:   scaled(list[corev1.ResourceMemory], 0),
	}
}

// Batch returns the batch resources in a list.
func Batch(list corev1.ResourceList) Amount { return named(list, BatchCPU, BatchMemory) }

// Mid returns the mid resources in a list.
func Mid(list corev1.ResourceList) Amount { return named(list, MidCPU, MidMemory) }

// Lent returns the batch and mid resources in a list, added up.
func Lent(list corev1.ResourceList) Amount { return Batch(list).Add(Mid(list)) }

func named(list corev1.ResourceList, cpu, memory corev1.ResourceName) Amount {
	return Amount{MilliCPU: scaled(list[cpu], 0), Memory: scaled(list[memory], 0)}
}

// scaled keeps a quantity within 0 and MaxInt64; Quantity's own conversion wraps around.
func scaled(q resource.Quantity, scale resource.Scale) int64 {
	if q.Sign() <= 0 {
		return 0
	}
	if q.AsApproximateFloat64() >= 9e18*math.Pow10(int(scale)) {
		return math.MaxInt64
	}
	return q.ScaledValue(scale)
}

// Tier returns PriorityBatch or PriorityMid for a pod that asks for those resources, else PriorityNone.
func Tier(pod *corev1.Pod) PriorityClass {
	tier := PriorityNone
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			r := &containers[i].Resources
			if Batch(r.Requests).Max(Batch(r.Limits)) != (Amount{}) {
				return PriorityBatch
			}
			if Mid(r.Requests).Max(Mid(r.Limits)) != (Amount{}) {
				tier = PriorityMid
			}
		}
	}
	return tier
}

// PodTotal adds up an amount over a pod as Kubernetes does: the containers and
// sidecars together, or an init container with the sidecars before it if that is more.
// It leaves out spec.overhead.
func PodTotal(pod *corev1.Pod, of func(*corev1.Container) Amount) Amount {
	var running, peak Amount
	for i := range pod.Spec.InitContainers {
		container := &pod.Spec.InitContainers[i]
		with := running.Add(of(container))
		peak = peak.Max(with)
		if policy := container.RestartPolicy; policy != nil && *policy == corev1.ContainerRestartPolicyAlways {
			running = with
		}
	}
	for i := range pod.Spec.Containers {
		running = running.Add(of(&pod.Spec.Containers[i]))
	}
	return running.Max(peak)
}

// ExtendedResourceSpec is the value of AnnotationExtendedResourceSpec.
type ExtendedResourceSpec struct {
	Containers map[string]ExtendedResources `json:"containers,omitempty"`
}

// ExtendedResources is one container's lent resources.
type ExtendedResources struct {
	Limits   corev1.ResourceList `json:"limits,omitempty"`
	Requests corev1.ResourceList `json:"requests,omitempty"`
}

// ReadExtendedResourceSpec reads AnnotationExtendedResourceSpec.
func ReadExtendedResourceSpec(annotations map[string]string) (*ExtendedResourceSpec, error) {
	return annotation.Decode[ExtendedResourceSpec](annotations, AnnotationExtendedResourceSpec,
		`{"containers":{"main":{"requests":{"kubernetes.io/batch-cpu":"500"}}}}`)
}

// ReadResourceLimit reads AnnotationResourceLimit, in JSON or YAML. Its cpu is in
// millicores, like batch-cpu: {cpu: "5k"} is five cores.
func ReadResourceLimit(annotations map[string]string) (Amount, error) {
	text, err := annotation.Text(annotations, AnnotationResourceLimit)
	if text == "" {
		return Amount{}, err
	}
	var limit struct {
		CPU    resource.Quantity `json:"cpu"`
		Memory resource.Quantity `json:"memory"`
	}
	encoded, err := yaml.YAMLToJSONStrict([]byte(strings.ReplaceAll(text, "\u00a0", " ")))
	if err == nil {
		err = annotation.Unmarshal(string(encoded), &limit, true)
	}
	if err == nil {
		amount := Amount{MilliCPU: scaled(limit.CPU, 0), Memory: scaled(limit.Memory, 0)}
		switch {
		case limit.CPU.Sign() < 0 || limit.Memory.Sign() < 0:
			err = fmt.Errorf("a limit is negative")
		case amount.MilliCPU > 0 && amount.MilliCPU < 10:
			// The kernel's smallest quota is 10 millicores, so the author meant cores.
			err = fmt.Errorf("cpu %s is under 10 millicores", &limit.CPU)
		default:
			return amount, nil
		}
	}
	return Amount{}, fmt.Errorf(`annotation %s: %.200s; write cpu in millicores, such as {cpu: "5k", memory: 2Gi}`,
		AnnotationResourceLimit, err.Error())
}
