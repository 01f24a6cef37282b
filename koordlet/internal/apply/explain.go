package apply

import (
	"slices"

	inspect "headroom.dev/headroom/apis/inspect/v1alpha1"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/policy/setting"
)

// Explain returns what the last reconcile decided about a pod: its warnings, and the settings of its cgroups and of
// their ancestors, which limit it too.
func (l *Loop) Explain(pod *inventory.Pod) (values []inspect.Value, warnings []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, decision := range l.decisions {
		for _, warning := range decision.Warnings {
			if warning.Pod != nil && warning.Pod.UID == pod.UID && !slices.Contains(warnings, warning.Message) {
				warnings = append(warnings, warning.Message)
			}
		}
	}
	return l.options.Writer.Explain(slices.DeleteFunc(l.settings(), func(s setting.Setting) bool {
		return pod.Cgroup == "" || s.Cgroup == "" || !pod.Cgroup.Contains(s.Cgroup) && !s.Cgroup.Contains(pod.Cgroup)
	})), warnings
}
