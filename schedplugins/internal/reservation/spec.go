package reservation

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.dev/headroom/apis/extension"
	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
)

// Spec is a Reservation's spec, labels and annotations, parsed.
type Spec struct {
	// ReservePod is the pod that is scheduled to find the Reservation a node. It exists only in memory, and has no
	// nodeName.
	ReservePod *corev1.Pod
	// PinnedNode is the template's nodeName, if it has one.
	PinnedNode string

	constraints   constraints
	owners        []owner
	labels        map[string]string
	taints        []corev1.Taint
	order         int64 // extension.LabelReservationOrder; lower is used first
	allocateOnce  bool  // only one pod may ever use it
	unschedulable bool
	// restricted means that a pod must fit within the Reservation, and cannot take the rest from the node. That applies
	// to the resources in restrictedTo or, if that is empty, to all that are reserved.
	restricted   bool
	restrictedTo []corev1.ResourceName
}

// ReadSpec reads a Reservation. Its error is worded for the user who wrote the Reservation.
func ReadSpec(r *scheduling.Reservation) (*Spec, error) {
	template, err := r.Spec.PodTemplate()
	if err != nil {
		return nil, err
	}
	s := &Spec{
		PinnedNode: template.Spec.NodeName, labels: r.Labels, taints: r.Spec.Taints,
		allocateOnce: r.Spec.Once(), unschedulable: r.Spec.Unschedulable,
		restricted: r.Spec.AllocatePolicy == scheduling.AllocateRestricted,
	}
	if s.owners, err = readOwners(r.Spec.AllOwners(), template.Namespace); err != nil {
		return nil, err
	}
	if s.order, err = extension.ReadReservationOrder(r.Labels); err != nil {
		return nil, err
	}
	s.order = cmp.Or(s.order, math.MaxInt64)
	if s.restrictedTo, err = extension.ReadRestrictedResources(r.Annotations); err != nil {
		return nil, err
	}
	if s.ReservePod, err = reservePod(r, template); err == nil {
		s.constraints, err = constraintsOf(s.ReservePod)
	}
	if err != nil {
		return nil, fmt.Errorf("spec.template.spec.%w", err)
	}
	return s, nil
}

// reservePod turns a template into a pod, with those of the API server's defaults that affect placement.
func reservePod(r *scheduling.Reservation, template *corev1.PodTemplateSpec) (*corev1.Pod, error) {
	pod := &corev1.Pod{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: cmp.Or(template.Namespace, metav1.NamespaceDefault), Name: r.Name, UID: r.UID,
		OwnerReferences: template.OwnerReferences,
		Labels:          overlay(template.Labels, r.Labels), Annotations: overlay(template.Annotations, r.Annotations),
	}}
	pod.Annotations[extension.AnnotationReservePod] = "true"
	spec := &pod.Spec
	switch {
	case len(spec.Containers) == 0:
		return nil, errors.New("containers: there are none; give one with the requests to reserve")
	case len(spec.ResourceClaims) > 0:
		return nil, errors.New("resourceClaims: they cannot be reserved; request devices as resources")
	}
	spec.NodeName = ""
	// An ephemeral volume's claim is created only for a real pod, so the volume plugins would wait for it for ever.
	spec.Volumes = slices.DeleteFunc(spec.Volumes, func(v corev1.Volume) bool { return v.Ephemeral != nil })
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			c := &containers[i]
			c.Resources.Requests = overlay(c.Resources.Limits, c.Resources.Requests)
			for name, request := range c.Resources.Requests {
				if request.Sign() < 0 {
					return nil, fmt.Errorf("containers: %s requests %s of %s, which is negative", c.Name, &request, name)
				}
			}
			for j := 0; spec.HostNetwork && j < len(c.Ports); j++ {
				c.Ports[j].HostPort = c.Ports[j].ContainerPort
			}
		}
	}
	// A pod-level request defaults to the limit, for a resource that nothing requests.
	if podLevel := spec.Resources; podLevel != nil {
		limitsOnly, requested := maps.Clone(podLevel.Limits), extension.PodRequests(pod)
		for name := range requested {
			delete(limitsOnly, name)
		}
		podLevel.Requests = overlay(limitsOnly, podLevel.Requests)
	}
	return pod, nil
}

// overlay merges two maps into a new one. The values of over win.
func overlay[M ~map[K]V, K comparable, V any](under, over M) M {
	both := M{}
	maps.Copy(both, under)
	maps.Copy(both, over)
	return both
}

// constraints are a pod's host ports and required anti-affinity, which can keep it off a node that has room.
type constraints struct {
	pod          *corev1.Pod
	ports        []corev1.ContainerPort
	antiAffinity []fwk.AffinityTerm
}

func constraintsOf(pod *corev1.Pod) (c constraints, err error) {
	c.pod = pod
	c.ports = HostPorts(pod)
	if c.antiAffinity, err = fwk.GetAffinityTerms(pod, fwk.GetPodAntiAffinityTerms(pod.Spec.Affinity)); err != nil {
		return c, fmt.Errorf("affinity.podAntiAffinity: %w", err)
	}
	return c, nil
}

// HostPorts returns the ports that NodePorts counts. It leaves out those of init containers, except for sidecars.
func HostPorts(pod *corev1.Pod) (ports []corev1.ContainerPort) {
	add := func(container *corev1.Container) {
		for _, port := range container.Ports {
			if port.HostPort > 0 {
				ports = append(ports, port)
			}
		}
	}
	for i := range pod.Spec.InitContainers {
		container := &pod.Spec.InitContainers[i]
		if policy := container.RestartPolicy; policy != nil && *policy == corev1.ContainerRestartPolicyAlways {
			add(container)
		}
	}
	for i := range pod.Spec.Containers {
		add(&pod.Spec.Containers[i])
	}
	return ports
}

// sharedPort returns a host port that both need, or 0.
func (c *constraints) sharedPort(other *constraints) int32 {
	if len(c.ports) == 0 || len(other.ports) == 0 {
		return 0
	}
	used := fwk.HostPortInfo{}
	for _, port := range c.ports {
		used.Add(port.HostIP, string(port.Protocol), port.HostPort)
	}
	for _, port := range other.ports {
		if used.CheckConflict(port.HostIP, string(port.Protocol), port.HostPort) {
			return port.HostPort
		}
	}
	return 0
}

// avoids reports whether required anti-affinity keeps this pod off a node that has the other.
func (c *constraints) avoids(other *constraints, nodeLabels map[string]string, namespaces NamespaceLabels) bool {
	for i := range c.antiAffinity {
		term := &c.antiAffinity[i]
		_, applies := nodeLabels[term.TopologyKey]
		if applies && term.Matches(other.pod, namespaces(other.pod.Namespace)) {
			return true
		}
	}
	return false
}
