package apiclient

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/internal/kube"
)

// DeletePod does what the Eviction API does, without asking a PodDisruptionBudget. It first sets the condition
// DisruptionTarget, by which a Job tells an eviction from a failure. A later pod of the same name is spared.
func (c *Client) DeletePod(ctx context.Context, pod *corev1.ObjectReference, message string, options metav1.DeleteOptions) error {
	var change struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Status   corev1.PodStatus  `json:"status"`
	}
	// A UID cannot change, so in a patch it is a precondition.
	change.Metadata.UID = pod.UID
	change.Status.Conditions = []corev1.PodCondition{{
		Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now(),
		Reason: "TerminationByKoordlet", Message: message,
	}}
	patch, err := json.Marshal(change)
	if err != nil {
		return err
	}
	pods := kube.For[corev1.Pod](c.Client, kube.Pods()).In(pod.Namespace)
	_, err = pods.Patch(ctx, pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
	if err != nil {
		return fmt.Errorf("set the condition %s: %w", corev1.DisruptionTarget, err)
	}
	options.Preconditions = metav1.NewUIDPreconditions(string(pod.UID))
	return pods.Delete(ctx, pod.Name, options)
}
