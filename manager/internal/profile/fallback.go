package profile

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	config "headroom.dev/headroom/apis/config/v1alpha1"
	"headroom.dev/headroom/apis/extension"
)

// FallbackAfter returns how long a pod waits for lent resources: the last of its profiles to say so decides.
func FallbackAfter(pod *corev1.Pod, profiles []*config.ClusterColocationProfile) (wait time.Duration, limited bool) {
	for _, name := range extension.ProfilesOf(pod) {
		i := slices.IndexFunc(profiles, func(p *config.ClusterColocationProfile) bool { return p.Name == name })
		if i >= 0 && profiles[i].Spec.FallbackAfterSeconds != nil {
			wait, limited = time.Duration(*profiles[i].Spec.FallbackAfterSeconds)*time.Second, true
		}
	}
	return wait, limited
}
