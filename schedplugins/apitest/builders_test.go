package apitest

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/schedplugins/internal/fixture"
)

type nodeBuilder struct{ *corev1.Node }

func newNode(name, allocatable string) *nodeBuilder {
	list := fixture.Resources("pods=250 " + allocatable)
	return &nodeBuilder{&corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}},
		Status:     corev1.NodeStatus{Capacity: list, Allocatable: list},
	}}
}

func (n *nodeBuilder) label(key, value string) *nodeBuilder {
	n.Labels[key] = value
	return n
}

func (n *nodeBuilder) annotate(key, value string) *nodeBuilder {
	metav1.SetMetaDataAnnotation(&n.ObjectMeta, key, value)
	return n
}

type podBuilder struct{ *corev1.Pod }

// newPod returns a pod for koord-scheduler. Its extended resources are limits too, as the API demands.
func newPod(name, requests string) *podBuilder {
	limits := fixture.Resources(requests)
	maps.DeleteFunc(limits, func(name corev1.ResourceName, _ resource.Quantity) bool {
		return name == corev1.ResourceCPU || name == corev1.ResourceMemory
	})
	return &podBuilder{&corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name},
		Spec: corev1.PodSpec{
			SchedulerName: "koord-scheduler", TerminationGracePeriodSeconds: ptr.To[int64](0),
			Containers: []corev1.Container{{
				Name: "main", Image: "none", Resources: corev1.ResourceRequirements{Requests: fixture.Resources(requests), Limits: limits},
			}},
		},
	}}
}

func (p *podBuilder) label(key, value string) *podBuilder {
	metav1.SetMetaDataLabel(&p.ObjectMeta, key, value)
	return p
}

func (p *podBuilder) annotate(key, value string) *podBuilder {
	metav1.SetMetaDataAnnotation(&p.ObjectMeta, key, value)
	return p
}

func (p *podBuilder) qos(class extension.QoSClass) *podBuilder {
	return p.label(extension.LabelQoSClass, string(class))
}

func (p *podBuilder) priority(class extension.PriorityClass) *podBuilder {
	p.Spec.PriorityClassName = string(class)
	return p
}

// guaranteed makes the limits equal the requests.
func (p *podBuilder) guaranteed() *podBuilder {
	p.Spec.Containers[0].Resources.Limits = p.Spec.Containers[0].Resources.Requests
	return p
}

// running makes a pod that is already bound.
func (p *podBuilder) running(node string) *podBuilder {
	p.Spec.NodeName = node
	return p
}

// only restricts a pod to one node.
func (p *podBuilder) only(node string) *podBuilder {
	p.Spec.NodeSelector = map[string]string{corev1.LabelHostname: node}
	return p
}
