package state

import (
	"slices"

	"headroom.dev/headroom/apis/extension"

	corev1 "k8s.io/api/core/v1"

	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	"headroom.dev/headroom/descheduler/internal/config"
)

// Protection says why a pod must stay and what would let it go, or returns "".
func (p *Pod) Protection(m *config.Migration, mode scheduling.MigrationMode) string {
	switch {
	case p.Terminating:
		return "it is being deleted"
	case p.Static:
		return "it is a static pod"
	case p.EvictionErr != nil:
		return p.EvictionErr.Error()
	case p.Eviction.OptedOut:
		return "it has opted out, by eviction-cost or prefer-no-eviction"
	case !m.Selects(p.Namespace, &p.Labels):
		return "the MigrationController's namespaces or labelSelector leave it out"
	case m.PriorityThreshold.Value != nil && p.Priority >= *m.PriorityThreshold.Value:
		return "its priority is not below priorityThreshold"
	case mode == scheduling.ReservationFirst && !slices.Contains(m.SchedulerNames, p.Scheduler):
		return "its scheduler is not in schedulerNames and would ignore a reservation (see EvictDirectly)"
	case mode == scheduling.ReservationFirst && p.HasClaims:
		return "it has resourceClaims, and a reservation cannot reserve a device (see EvictDirectly, in a job of your own)"
	case p.Eviction.OptedIn:
		return ""
	case p.OwnerKind == "DaemonSet":
		return "it belongs to a DaemonSet"
	case p.OwnerKind == "" && !m.EvictAllBarePods && (!m.EvictFailedBarePods || p.Phase != corev1.PodFailed):
		return "no controller would replace it (see evictAllBarePods)"
	case p.LocalStorage && !m.EvictLocalStoragePods:
		return "it has an emptyDir or hostPath volume (see evictLocalStoragePods)"
	case p.Priority >= extension.CriticalPriority && !m.EvictSystemCriticalPods:
		return "it is system-critical (see evictSystemCriticalPods)"
	case p.HasPVC && m.IgnorePVCPods:
		return "it has a PersistentVolumeClaim (see ignorePvcPods)"
	default:
		return ""
	}
}
