package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
)

// Interference is a service that was slowed by its neighbours.
type Interference struct {
	Victim InterferingPod `json:"victim"`
	// The pod that was shown to be the cause. Absent while none is.
	Antagonist *InterferingPod `json:"antagonist,omitempty"`
	// The figures, in a sentence.
	Evidence string `json:"evidence,omitempty"`
	// When the victim last suffered.
	LastSeen metav1.Time `json:"lastSeen"`
}

// InterferingPod is a victim or an antagonist, which may since have gone.
type InterferingPod struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// The scheduler takes the workload's other pods to behave alike.
	Workload extension.Workload `json:"workload"`
}
