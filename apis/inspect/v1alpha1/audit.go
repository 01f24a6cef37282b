package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// MaxRecords is the highest AuditFilter.Limit.
const MaxRecords = 1000

// Kind says what a Record is about.
//
// +kubebuilder:validation:Enum=setting;adjustment;reclaim;suppression;eviction;interference
type Kind string

const (
	// KindSetting is a kernel value that follows from a pod's spec or the configuration.
	KindSetting Kind = "setting"
	// KindAdjustment is one that follows the load, and can move every second.
	KindAdjustment Kind = "adjustment"
	// KindReclaim is cold memory ordered out of a cgroup.
	KindReclaim Kind = "reclaim"
	// KindSuppression is a change in what limits batch work: the threshold, pressure, or a lack of measurements.
	KindSuppression Kind = "suppression"
	// KindEviction is an attempt to end a pod or a task.
	KindEviction Kind = "eviction"
	// KindInterference is a batch pod shown to slow a service. Each of the two gets a record.
	KindInterference Kind = "interference"
)

// Kinds lists them all.
func Kinds() []Kind {
	return []Kind{KindSetting, KindAdjustment, KindReclaim, KindSuppression, KindEviction, KindInterference}
}

// Record is one thing that a koordlet did.
type Record struct {
	Time metav1.MicroTime `json:"time"`
	Kind Kind             `json:"kind"`
	// The same word as in the metric that counts it. A value that a hook gave a container is "preset".
	Outcome   string `json:"outcome"`
	Namespace string `json:"namespace,omitempty"`
	Pod       string `json:"pod,omitempty"`
	// PLUGIN/ID, for batch work that is not in a pod.
	Task   string `json:"task,omitempty"`
	Target `json:",inline"`
	From   string `json:"from,omitempty"`
	To     string `json:"to,omitempty"`
	// The feature, or the eviction policy.
	Feature string `json:"feature,omitempty"`
	Reason  string `json:"reason,omitempty"`
	Error   string `json:"error,omitempty"`
}

// AuditFilter chooses records. A field left out matches all.
type AuditFilter struct {
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace,omitempty"`
	// +kubebuilder:validation:MaxLength=253
	Pod string `json:"pod,omitempty"`
	// +kubebuilder:validation:MaxLength=1024
	Cgroup string `json:"cgroup,omitempty"`
	// +kubebuilder:validation:MaxItems=16
	Kinds []Kind `json:"kinds,omitempty"`
	// The first time that matches.
	Since *metav1.MicroTime `json:"since,omitempty"`
	// The first time that does not.
	Until *metav1.MicroTime `json:"until,omitempty"`
	// How many to return: the latest that match.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000
	Limit int32 `json:"limit"`
}

// AuditReport is a part of the audit log.
type AuditReport struct {
	// Oldest first.
	// +optional
	Records []Record `json:"records"`
	// True if earlier records match too.
	More bool `json:"more,omitempty"`
	// The lines passed over, because they are damaged or of another version.
	Unreadable int32 `json:"unreadable,omitempty"`
}
