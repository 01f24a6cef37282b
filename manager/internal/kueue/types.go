// Package kueue lets Kueue admit workloads to what the cluster lends. See docs/kueue.md.
//
// The quota goes into a Cohort that the manager owns, so no object that an operator keeps in Git is ever written. An
// AdmissionCheck labels the pods of a lent flavor for their profile, and sends a workload back to its queue if they find
// no node or are not translated.
package kueue

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"headroom.dev/headroom/internal/kube"
)

// The types here have the fields of Kueue's that the manager uses.

const (
	// Name is that of the Cohort and of the AdmissionCheck.
	Name           = "headroom"
	controllerName = "headroom.dev/lending"

	labelQueue        = "kueue.x-k8s.io/queue-name"
	labelClusterQueue = "kueue.x-k8s.io/cluster-queue-name"
)

func groupVersion() schema.GroupVersion {
	return schema.GroupVersion{Group: "kueue.x-k8s.io", Version: "v1beta2"}
}

type resourceFlavor struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              flavorSpec `json:"spec"`
}

type flavorSpec struct {
	NodeLabels  map[string]string   `json:"nodeLabels,omitempty"`
	NodeTaints  []corev1.Taint      `json:"nodeTaints,omitempty"`
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`
}

type cohort struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              cohortSpec `json:"spec"`
}

type cohortSpec struct {
	ResourceGroups []resourceGroup `json:"resourceGroups"`
}

type resourceGroup struct {
	CoveredResources []corev1.ResourceName `json:"coveredResources"`
	Flavors          []flavorQuotas        `json:"flavors"`
}

type flavorQuotas struct {
	Name      string          `json:"name"`
	Resources []resourceQuota `json:"resources"`
}

type resourceQuota struct {
	Name         corev1.ResourceName `json:"name"`
	NominalQuota resource.Quantity   `json:"nominalQuota"`
}

type localQueue struct {
	Spec struct {
		ClusterQueue string `json:"clusterQueue"`
	} `json:"spec"`
}

type clusterQueue struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              clusterQueueSpec `json:"spec"`
}

type clusterQueueSpec struct {
	CohortName              string          `json:"cohortName"`
	ResourceGroups          []resourceGroup `json:"resourceGroups"`
	AdmissionChecksStrategy checksStrategy  `json:"admissionChecksStrategy"`
}

type checksStrategy struct {
	AdmissionChecks []checkRule `json:"admissionChecks"`
}

type checkRule struct {
	Name      string   `json:"name"`
	OnFlavors []string `json:"onFlavors"`
}

type admissionCheck struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              checkSpec   `json:"spec"`
	Status            checkStatus `json:"status,omitzero"`
}

type checkSpec struct {
	ControllerName string `json:"controllerName"`
}

type checkStatus struct {
	Conditions []metav1.Condition `json:"conditions"`
}

type workload struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Status            workloadStatus `json:"status"`
}

type workloadStatus struct {
	Admission       *admission         `json:"admission,omitempty"`
	Conditions      []metav1.Condition `json:"conditions,omitempty"`
	AdmissionChecks []checkState       `json:"admissionChecks,omitempty"`
}

type admission struct {
	PodSetAssignments []podSetAssignment `json:"podSetAssignments"`
}

type podSetAssignment struct {
	Name          string                         `json:"name"`
	Flavors       map[corev1.ResourceName]string `json:"flavors"`
	ResourceUsage corev1.ResourceList            `json:"resourceUsage"`
}

type state string

const (
	statePending  state = "Pending"
	stateReady    state = "Ready"
	stateRetry    state = "Retry"
	stateRejected state = "Rejected"
)

type checkState struct {
	Name               string         `json:"name"`
	State              state          `json:"state"`
	LastTransitionTime metav1.Time    `json:"lastTransitionTime"`
	Message            string         `json:"message"`
	PodSetUpdates      []podSetUpdate `json:"podSetUpdates,omitempty"`
}

type podSetUpdate struct {
	Name        string            `json:"name"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

func (f *resourceFlavor) DeepCopyObject() runtime.Object { return kube.CopyByJSON(f) }
func (c *cohort) DeepCopyObject() runtime.Object         { return kube.CopyByJSON(c) }
func (q *clusterQueue) DeepCopyObject() runtime.Object   { return kube.CopyByJSON(q) }
func (c *admissionCheck) DeepCopyObject() runtime.Object { return kube.CopyByJSON(c) }
func (w *workload) DeepCopyObject() runtime.Object       { return kube.CopyByJSON(w) }

// assignments returns the quota that a workload holds, which is none once it has finished.
func (w *workload) assignments() []podSetAssignment {
	if w.Status.Admission == nil || meta.IsStatusConditionTrue(w.Status.Conditions, "Finished") {
		return nil
	}
	return w.Status.Admission.PodSetAssignments
}

// checkIs reports whether a workload holds quota that it is not about to lose, and Headroom's check is in a state.
func (w *workload) checkIs(wanted state) bool {
	if w.assignments() == nil || meta.IsStatusConditionTrue(w.Status.Conditions, "Evicted") {
		return false
	}
	return slices.ContainsFunc(w.Status.AdmissionChecks, func(c checkState) bool { return c.Name == Name && c.State == wanted })
}

// flavor is that of the pod set's cpu and memory, which a ClusterQueue has in one resource group.
func (a podSetAssignment) flavor() string {
	return cmp.Or(a.Flavors[corev1.ResourceCPU], a.Flavors[corev1.ResourceMemory])
}
