package cluster

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

// Follow is Handle for a handler that needs only each object's newest state. An object that has been
// replaced by another of its name is removed first.
func Follow[Object metav1.Object](c *Cluster, informer cache.SharedInformer, set, remove func(Object)) error {
	return c.Handle(informer, cache.ResourceEventHandlerFuncs{
		AddFunc: func(object any) { set(object.(Object)) },
		UpdateFunc: func(old, object any) {
			if old.(Object).GetUID() != object.(Object).GetUID() {
				remove(old.(Object))
			}
			set(object.(Object))
		},
		DeleteFunc: func(object any) {
			if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
				object = tombstone.Obj
			}
			remove(object.(Object))
		},
	})
}
