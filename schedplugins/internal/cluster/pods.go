package cluster

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
)

// NewInformerFactory is the stock scheduler's, except that its first list of pods is never stale.
// A stale one could lack the last leader's bindings, whose CPUs would then be given out again.
func NewInformerFactory(client kubernetes.Interface) informers.SharedInformerFactory {
	factory := informers.NewSharedInformerFactoryWithOptions(client, 0, informers.WithTransform(dropManagedFields))
	factory.InformerFor(&corev1.Pod{}, func(client kubernetes.Interface, resync time.Duration) cache.SharedIndexInformer {
		return coreinformers.NewFilteredPodInformer(client, metav1.NamespaceAll, resync, cache.Indexers{}, func(options *metav1.ListOptions) {
			options.FieldSelector = "status.phase!=Succeeded,status.phase!=Failed"
			consistent(options)
		})
	})
	return factory
}

// Current returns the informer's copy of a pod, or nil if it is gone. The queue and each event handler
// trail the informer by different amounts, so what is fed by several of them reads this, and never goes back in time.
func Current(pods corelisters.PodLister, pod *corev1.Pod) *corev1.Pod {
	if now, err := pods.Pods(pod.Namespace).Get(pod.Name); err == nil && now.UID == pod.UID {
		return now
	}
	return nil
}

// consistent turns a list of "any version" into a list of the newest.
func consistent(options *metav1.ListOptions) {
	if options.ResourceVersion == "0" {
		options.ResourceVersion = ""
	}
}

func dropManagedFields(object any) (any, error) {
	if typed, ok := object.(metav1.Object); ok {
		typed.SetManagedFields(nil)
	}
	return object, nil
}
