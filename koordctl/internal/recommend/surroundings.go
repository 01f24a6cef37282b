package recommend

import (
	"cmp"
	"context"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// surroundings is the objects of a namespace that a change of resources must agree with.
type surroundings struct {
	limitRanges []corev1.LimitRange
	quotas      []corev1.ResourceQuota
	autoscalers []autoscalingv2.HorizontalPodAutoscaler
	// problem says why some could not be read.
	problem error
}

func (r reader) readSurroundings(ctx context.Context, subjects []*subject) {
	limitRanges, rangesErr := byNamespace[corev1.LimitRange](ctx, r, corev1.SchemeGroupVersion.WithResource("limitranges"))
	quotas, quotasErr := byNamespace[corev1.ResourceQuota](ctx, r, corev1.SchemeGroupVersion.WithResource("resourcequotas"))
	autoscalers, autoscalersErr := byNamespace[autoscalingv2.HorizontalPodAutoscaler](
		ctx, r, autoscalingv2.SchemeGroupVersion.WithResource("horizontalpodautoscalers"))
	problem := cmp.Or(rangesErr, quotasErr, autoscalersErr)
	for _, s := range subjects {
		s.surroundings = surroundings{limitRanges[s.Namespace], quotas[s.Namespace], autoscalers[s.Namespace], problem}
	}
}

func byNamespace[T any](ctx context.Context, r reader, resource schema.GroupVersionResource) (map[string][]T, error) {
	objects := map[string][]T{}
	err := r.list(ctx, resource, r.namespace, metav1.ListOptions{}, func(object *unstructured.Unstructured) error {
		var typed T
		err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed)
		objects[object.GetNamespace()] = append(objects[object.GetNamespace()], typed)
		return err
	})
	return objects, err
}
