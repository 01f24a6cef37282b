package workload

import (
	"context"
	"fmt"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/internal/cluster"
	"headroom.dev/headroom/manager/internal/profile"
)

// discoveryInterval is how often a cluster without VerticalPodAutoscalers is asked whether it has gained them.
const discoveryInterval = 30 * time.Second

// Autoscaler is one that needs its pods to request cpu and memory.
type Autoscaler struct {
	Target   cluster.Owner
	Obstacle *profile.Obstacle
}

// AutoscalerObstacle keeps a pod's resources from being converted if an autoscaler goes by them.
func (r *Reader) AutoscalerObstacle(ctx context.Context, pod *corev1.Pod) (*profile.Obstacle, error) {
	if metav1.GetControllerOf(pod) == nil {
		return nil, nil
	}
	horizontal, err := r.HorizontalAutoscalers(ctx, pod.Namespace)
	if err != nil {
		return nil, err
	}
	vertical, err := r.verticalAutoscalers(ctx, pod.Namespace)
	if err != nil || len(horizontal)+len(vertical) == 0 {
		return nil, err
	}
	chain, err := r.controllers(ctx, pod)
	for _, autoscaler := range slices.Concat(horizontal, vertical) {
		if slices.ContainsFunc(chain, func(ref metav1.OwnerReference) bool {
			return autoscaler.Target == cluster.Owner{Kind: ref.Kind, Name: ref.Name}
		}) {
			return autoscaler.Obstacle, nil
		}
	}
	return nil, err
}

// HorizontalAutoscalers returns those of a namespace that divide use by requests.
func (r *Reader) HorizontalAutoscalers(ctx context.Context, namespace string) (autoscalers []Autoscaler, err error) {
	var list autoscalingv2.HorizontalPodAutoscalerList
	if err := r.env.Manager.GetCache().List(ctx, &list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing HorizontalPodAutoscalers: %w", err)
	}
	for i := range list.Items {
		hpa := &list.Items[i]
		if slices.ContainsFunc(hpa.Spec.Metrics, onUtilization) {
			autoscalers = append(autoscalers, Autoscaler{
				Target: cluster.Owner{Kind: hpa.Spec.ScaleTargetRef.Kind, Name: hpa.Spec.ScaleTargetRef.Name},
				Obstacle: profile.Obstaclef("HorizontalPodAutoscaler", "HorizontalPodAutoscaler %s scales it by utilization, "+
					"which needs requests of cpu and memory; give that a target of type AverageValue", hpa.Name),
			})
		}
	}
	return autoscalers, nil
}

func onUtilization(metric autoscalingv2.MetricSpec) bool {
	return (metric.Resource != nil && metric.Resource.Target.AverageUtilization != nil) ||
		(metric.ContainerResource != nil && metric.ContainerResource.Target.AverageUtilization != nil)
}

// verticalAutoscalers returns those of a namespace that set requests.
func (r *Reader) verticalAutoscalers(ctx context.Context, namespace string) (autoscalers []Autoscaler, err error) {
	r.mu.Lock()
	absent := time.Now().Before(r.noVPAUntil)
	r.mu.Unlock()
	if absent {
		return nil, nil
	}
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(schema.GroupVersionKind{Group: "autoscaling.k8s.io", Version: "v1", Kind: "VerticalPodAutoscalerList"})
	err = r.env.Manager.GetCache().List(ctx, &list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy)
	if meta.IsNoMatchError(err) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.noVPAUntil = time.Now().Add(discoveryInterval)
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("listing VerticalPodAutoscalers: %w", err)
	}
	for _, vpa := range list.Items {
		text := func(path ...string) string {
			value, _, _ := unstructured.NestedString(vpa.Object, path...)
			return value
		}
		if text("spec", "updatePolicy", "updateMode") != "Off" {
			autoscalers = append(autoscalers, Autoscaler{
				Target: cluster.Owner{Kind: text("spec", "targetRef", "kind"), Name: text("spec", "targetRef", "name")},
				Obstacle: profile.Obstaclef("VerticalPodAutoscaler",
					"VerticalPodAutoscaler %s sets its cpu and memory; set that one's updateMode to Off", vpa.GetName()),
			})
		}
	}
	return autoscalers, nil
}
