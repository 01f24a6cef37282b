package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/testenv"
)

// Pod builds a pod. Methods that set a container's fields set those of the one added last.
type Pod struct {
	corev1.Pod
	container *corev1.Container
}

// NewPod starts a pod with one idle container of Image, named "main".
func NewPod(name string) *Pod {
	p := &Pod{}
	p.Name = name
	p.Spec.TerminationGracePeriodSeconds = ptr.To[int64](1)
	p.Spec.AutomountServiceAccountToken = ptr.To(false)
	return p.Container("main")
}

func (p *Pod) add(list *[]corev1.Container, name string) *Pod {
	*list = append(*list, corev1.Container{
		Name: name, Image: Image, ImagePullPolicy: corev1.PullNever,
		Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{}, Limits: corev1.ResourceList{}},
	})
	p.container = &(*list)[len(*list)-1]
	return p
}

// Container adds a container.
func (p *Pod) Container(name string) *Pod { return p.add(&p.Spec.Containers, name) }

// InitContainer adds an init container that runs script.
func (p *Pod) InitContainer(name, script string) *Pod {
	return p.add(&p.Spec.InitContainers, name).Script(script)
}

// Sidecar adds an init container that keeps running.
func (p *Pod) Sidecar(name string) *Pod {
	p.add(&p.Spec.InitContainers, name).container.RestartPolicy = ptr.To(corev1.ContainerRestartPolicyAlways)
	return p
}

// Image sets the container's image.
func (p *Pod) Image(image string) *Pod {
	p.container.Image = image
	return p
}

// Command sets the container's command.
func (p *Pod) Command(argv ...string) *Pod {
	p.container.Command = argv
	return p
}

// Script has the container run a shell script.
func (p *Pod) Script(script string) *Pod { return p.Command("sh", "-c", script) }

// Resource sets the container's request and limit of one resource. An empty quantity sets nothing.
func (p *Pod) Resource(name corev1.ResourceName, request, limit string) *Pod {
	if request != "" {
		p.container.Resources.Requests[name] = resource.MustParse(request)
	}
	if limit != "" {
		p.container.Resources.Limits[name] = resource.MustParse(limit)
	}
	return p
}

// CPU is Resource for cpu.
func (p *Pod) CPU(request, limit string) *Pod { return p.Resource(corev1.ResourceCPU, request, limit) }

// Memory is Resource for memory.
func (p *Pod) Memory(request, limit string) *Pod {
	return p.Resource(corev1.ResourceMemory, request, limit)
}

// Batch makes it a BE pod of class koord-batch, and gives the container batch resources:
// CPU in thousandths, as in Batch("500", "1000", "64Mi").
func (p *Pod) Batch(cpuRequest, cpuLimit, memory string) *Pod {
	return p.Class(extension.QoSBE, extension.PriorityBatch).
		Resource(extension.BatchCPU, cpuRequest, cpuLimit).Resource(extension.BatchMemory, memory, memory)
}

// Mid is Batch for an LS pod of class koord-mid.
func (p *Pod) Mid(cpuRequest, cpuLimit, memory string) *Pod {
	return p.Class(extension.QoSLS, extension.PriorityMid).
		Resource(extension.MidCPU, cpuRequest, cpuLimit).Resource(extension.MidMemory, memory, memory)
}

// Deployment makes the pod the template of a Deployment of its name. A rollout of that needs no spare room.
func (p *Pod) Deployment(replicas int32) *appsv1.Deployment {
	p.Label("app", p.Name)
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: p.Name},
		Spec: appsv1.DeploymentSpec{
			Replicas: &replicas,
			Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": p.Name}},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: p.Labels, Annotations: p.Annotations}, Spec: p.Spec},
			Strategy: appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{
				MaxSurge: new(intstr.FromInt32(0)), MaxUnavailable: new(intstr.FromInt32(1)),
			}},
		},
	}
}

// Class sets the QoS label and the priority class.
func (p *Pod) Class(qos extension.QoSClass, priority extension.PriorityClass) *Pod {
	p.Spec.PriorityClassName = string(priority)
	return p.Label(extension.LabelQoSClass, string(qos))
}

// Label sets a label.
func (p *Pod) Label(key, value string) *Pod {
	metav1.SetMetaDataLabel(&p.ObjectMeta, key, value)
	return p
}

// Annotation sets an annotation.
func (p *Pod) Annotation(key, value string) *Pod {
	metav1.SetMetaDataAnnotation(&p.ObjectMeta, key, value)
	return p
}

// With makes any other change.
func (p *Pod) With(change func(*corev1.Pod, *corev1.Container)) *Pod {
	change(&p.Pod, p.container)
	return p
}

// CreatePod creates a pod without waiting for it.
func (l *Lab) CreatePod(ctx context.Context, namespace string, pod *Pod) (*corev1.Pod, error) {
	return l.Client.CoreV1().Pods(namespace).Create(ctx, &pod.Pod, metav1.CreateOptions{})
}

// RunPod creates a pod and returns it once it is Ready.
func (l *Lab) RunPod(ctx context.Context, namespace string, pod *Pod) (*corev1.Pod, error) {
	created, err := l.CreatePod(ctx, namespace, pod)
	if err != nil {
		return nil, err
	}
	return l.AwaitPod(ctx, created, Ready)
}

// Ready is a condition for AwaitPod.
func Ready(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// Succeeded is a condition for AwaitPod.
func Succeeded(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodSucceeded }

// AwaitPod returns the pod as it is once it meets the condition. It gives up if the pod ends first.
func (l *Lab) AwaitPod(ctx context.Context, pod *corev1.Pod, condition func(*corev1.Pod) bool) (current *corev1.Pod, err error) {
	err = testenv.Await(ctx, "pod "+pod.Name, func() (err error) {
		if current, err = l.Client.CoreV1().Pods(pod.Namespace).Get(ctx, pod.Name, metav1.GetOptions{}); err != nil || condition(current) {
			return err
		}
		if current.Status.Phase == corev1.PodFailed || Succeeded(current) {
			return testenv.Hopeless(describe(current))
		}
		return describe(current)
	})
	return current, err
}

func describe(pod *corev1.Pod) error {
	details := []string{pod.Status.Message}
	for _, condition := range pod.Status.Conditions {
		details = append(details, condition.Message)
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := container.State.Waiting; waiting != nil {
			details = append(details, container.Name+": "+waiting.Reason+" "+waiting.Message)
		}
	}
	return fmt.Errorf("it is %s %q", pod.Status.Phase, slices.DeleteFunc(details, func(s string) bool { return s == "" }))
}

// DeletePod deletes a pod and returns once the kubelet has stopped it.
func (l *Lab) DeletePod(ctx context.Context, pod *corev1.Pod) error {
	return testenv.Await(ctx, "pod "+pod.Name+" to go", func() error {
		err := l.Client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{})
		if apierrors.IsNotFound(err) {
			return nil
		}
		return cmp.Or(err, errors.New("it is terminating"))
	})
}

// PodLog returns what a container has printed.
func (l *Lab) PodLog(ctx context.Context, pod *corev1.Pod, container string) (string, error) {
	log, err := l.Client.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{Container: container}).DoRaw(ctx)
	return string(log), err
}
