package coscheduling

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/schedplugins/internal/cluster"
)

// recentPod is how old a bound pod may be, when the scheduler starts, and still be warned of.
const recentPod = 10 * time.Minute

// warnOfIgnoredGangs gives an event to each new pod that asks for a gang and will be placed alone. The informer has the
// pods of every scheduler.
func (c *controller) warnOfIgnoredGangs(handle fwk.Handle, clusterState *cluster.Cluster) error {
	warn := func(object any, inFirstList bool) {
		pod := object.(*corev1.Pod)
		if inFirstList && pod.Spec.NodeName != "" && time.Since(pod.CreationTimestamp.Time) > recentPod {
			return
		}
		if why := whyIgnored(pod, c.hasProfile(pod.Spec.SchedulerName)); why != "" {
			handle.EventRecorder().Eventf(pod, nil, corev1.EventTypeWarning, "GangIgnored", "Scheduling",
				"The pod is placed alone, and not with a gang: %.800s", why)
		}
	}
	pods := handle.SharedInformerFactory().Core().V1().Pods().Informer()
	return clusterState.Handle(pods, cache.ResourceEventHandlerDetailedFuncs{AddFunc: warn})
}

// whyIgnored is "" for a pod that asks for no gang, or whose scheduler may honour it. ours means that the pod's
// scheduler is a profile with this plugin.
func whyIgnored(pod *corev1.Pod, ours bool) string {
	name, api := extension.PodGroupOf(pod)
	stock := pod.Spec.SchedulerName == corev1.DefaultSchedulerName
	switch {
	case name == "" && ours:
		if err := extension.CheckGangIsRead(pod); err != nil {
			return err.Error()
		}
		return ""
	case name == "", ours, api == extension.PodGroupAPIKubernetes, api == extension.PodGroupAPISchedulerPlugins && !stock:
		return ""
	default:
		return fmt.Sprintf("it names the gang %.100s and the scheduler %s, which does not run Headroom's Coscheduling; "+
			"set spec.schedulerName to koord-scheduler", name, pod.Spec.SchedulerName)
	}
}
