package extension

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Workload names what a pod belongs to within its namespace, and outlasts the pod.
type Workload struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

// WorkloadOf returns a pod's controller, or the pod itself if it has none. It sees through a
// ReplicaSet to its Deployment and a Job to its CronJob by the names that those give.
func WorkloadOf(pod *corev1.Pod) Workload {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil || owner.Kind == "Node" {
		return Workload{"Pod", pod.Name}
	}
	if dash := strings.LastIndexByte(owner.Name, '-'); dash > 0 {
		parent, suffix := owner.Name[:dash], owner.Name[dash+1:]
		switch {
		case owner.Kind == "ReplicaSet" && suffix == pod.Labels["pod-template-hash"]:
			return Workload{"Deployment", parent}
		// A CronJob appends the minute of the run, counted from 1970: eight digits until the year 2160.
		case owner.Kind == "Job" && len(suffix) == 8 && strings.Trim(suffix, "0123456789") == "" && suffix >= "28000000":
			return Workload{"CronJob", parent}
		}
	}
	return Workload{owner.Kind, owner.Name}
}
