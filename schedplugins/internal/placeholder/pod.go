// Package placeholder shows other schedulers the room that this one holds: for a Reservation, for a pod that waits for
// its gang or for its victims to leave, and for the replacement of a running gang's pod.
//
// A placeholder is a pod of the other scheduler's, with a scheduling gate and a status.nominatedNodeName. kube-scheduler
// counts a nominated pod on its node against pods of equal or lower priority. No kubelet sees it, so the real pod can be
// bound before its placeholder is deleted, and the room is not free for a moment in between.
package placeholder

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/schedplugins/internal/reservation"
)

// Room is what is held for one Reservation or pod.
type Room struct {
	// UID is the Reservation's or pod's, and For names it.
	UID types.UID
	For string
	// Node is empty for a Reservation that fits nowhere, and for a service that is refused for load. Its placeholder holds
	// nothing, and has autoscalers add a node that suits NodeSelector, NodeAffinity, Tolerations and the volumes of Claims.
	Node         string
	NodeSelector map[string]string
	NodeAffinity *corev1.NodeAffinity
	Tolerations  []corev1.Toleration
	Claims       []types.NamespacedName

	Requests          corev1.ResourceList
	HostPorts         []corev1.ContainerPort
	PriorityClassName string

	// These are set for a Reservation: see extension.Placeholder. Owner deletes the placeholder along with it, even
	// while no scheduler runs.
	Reserved corev1.ResourceList
	Expires  *metav1.Time
	Owner    *metav1.OwnerReference
}

// roomFor is the room that a pod needs on a node.
func roomFor(pod *corev1.Pod, node string) *Room {
	room := &Room{
		UID:               pod.UID,
		For:               "pod " + pod.Namespace + "/" + pod.Name,
		Node:              node,
		Requests:          extension.PodRequests(pod),
		HostPorts:         reservation.HostPorts(pod),
		PriorityClassName: pod.Spec.PriorityClassName,
	}
	if extension.YieldsToServices(pod) {
		room.PriorityClassName = extension.PlaceholderClassLent
	}
	return room
}

// newNodeFor is the room that a pod needs on a node yet to come.
func newNodeFor(pod *corev1.Pod) *Room {
	room := roomFor(pod, "")
	room.NodeSelector = pod.Spec.NodeSelector
	room.Tolerations = pod.Spec.Tolerations
	room.Claims = claimsOf(pod)
	if pod.Spec.Affinity != nil {
		room.NodeAffinity = pod.Spec.Affinity.NodeAffinity
	}
	return room
}

// awayFromServices keeps a placeholder, in an autoscaler's simulation, off the nodes that are in use. The autoscaler
// knows neither their load nor what is held there. A new node passes with its DaemonSets, batch and other placeholders.
func awayFromServices() *corev1.PodAntiAffinity {
	return &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
		TopologyKey: corev1.LabelHostname,
		NamespaceSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{
			Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpNotIn,
			Values: []string{metav1.NamespaceSystem, extension.PlaceholderNamespace},
		}}},
		LabelSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: "pod-template-generation", Operator: metav1.LabelSelectorOpDoesNotExist}, // only a DaemonSet's pods have it
			{Key: extension.LabelQoSClass, Operator: metav1.LabelSelectorOpNotIn, Values: []string{string(extension.QoSBE)}},
		}},
	}}}
}

// pod returns the placeholder for one scheduler. Its name changes with its spec, which cannot be edited.
func (r *Room) pod(scheduler string, about extension.Placeholder) *corev1.Pod {
	about.For = r.For
	about.Reserved = r.Reserved
	about.Expires = r.Expires
	described, _ := json.Marshal(about) // these types always encode
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: extension.PlaceholderNamespace,
			Labels:    map[string]string{extension.LabelPlaceholderFor: string(r.UID)},
			Annotations: map[string]string{
				extension.AnnotationPlaceholder:                  string(described),
				"cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
			},
		},
		Spec: r.spec(scheduler),
	}
	if extension.Tier(pod) == extension.PriorityBatch {
		pod.Annotations[extension.LabelQoSClass] = string(extension.QoSBE) // admission requires it with batch resources
	}
	if r.Owner != nil {
		pod.OwnerReferences = []metav1.OwnerReference{*r.Owner}
	}
	spec, _ := json.Marshal(pod.Spec)
	readable := regexp.MustCompile("[^a-z0-9]").ReplaceAllString(strings.ToLower(r.For), "-")
	pod.Name = fmt.Sprintf("%.46s-%.8x", readable, sha256.Sum256(append(spec, r.UID...)))
	return pod
}

func (r *Room) spec(scheduler string) corev1.PodSpec {
	container := corev1.Container{
		Name:            "placeholder",
		Image:           "localhost/headroom/placeholder:never-pulled",
		ImagePullPolicy: corev1.PullNever,
		Resources:       requirements(r.Requests),
		// For policies that ask this of every pod.
		SecurityContext: &corev1.SecurityContext{
			RunAsNonRoot:             new(true),
			AllowPrivilegeEscalation: new(false),
			Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
	}
	for _, port := range r.HostPorts {
		port.Name, port.ContainerPort = "", port.HostPort
		container.Ports = append(container.Ports, port)
	}
	spec := corev1.PodSpec{
		SchedulerName:                scheduler,
		SchedulingGates:              []corev1.PodSchedulingGate{{Name: extension.SchedulingGatePlaceholder}},
		PriorityClassName:            r.PriorityClassName,
		AutomountServiceAccountToken: new(false),
		Containers:                   []corev1.Container{container},
		NodeSelector:                 r.NodeSelector,
		Tolerations:                  r.Tolerations,
	}
	if r.Node == "" {
		spec.Affinity = &corev1.Affinity{NodeAffinity: r.NodeAffinity, PodAntiAffinity: awayFromServices()}
	}
	return spec
}

// requirements leaves out the shares of devices, which no node advertises and no other scheduler places.
func requirements(requests corev1.ResourceList) corev1.ResourceRequirements {
	requests = maps.Clone(requests)
	maps.DeleteFunc(requests, func(name corev1.ResourceName, _ resource.Quantity) bool {
		return name == corev1.ResourcePods || slices.Contains(extension.DeviceResources(), name)
	})
	// The API server refuses huge pages without one of these, and extended resources without a limit.
	if len(requests) > 0 && extension.Native(requests) == (extension.Amount{}) {
		requests[corev1.ResourceMemory] = resource.Quantity{}
	}
	return corev1.ResourceRequirements{Requests: requests, Limits: requests}
}
