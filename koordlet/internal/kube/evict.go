package kube

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Evict asks the Eviction API for this very pod, and not a later one of its name. A nil grace means the pod's own.
func (c *Client) Evict(ctx context.Context, pod *corev1.Pod, grace *int64) error {
	pods, err := Resource[corev1.Pod, corev1.PodList](c, corev1.SchemeGroupVersion.WithResource("pods"), pod.Namespace)
	if err != nil {
		return err
	}
	body, err := json.Marshal(struct {
		metav1.TypeMeta
		Metadata metav1.ObjectMeta    `json:"metadata"`
		Options  metav1.DeleteOptions `json:"deleteOptions"`
	}{
		metav1.TypeMeta{APIVersion: "policy/v1", Kind: "Eviction"},
		metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		metav1.DeleteOptions{GracePeriodSeconds: grace, Preconditions: metav1.NewUIDPreconditions(string(pod.UID))},
	})
	if err != nil {
		return err
	}
	// A refusal comes with a time to wait, which the client would otherwise sit out.
	return pods.GetClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
		SetHeader("Content-Type", "application/json").MaxRetries(0).Body(body).Do(ctx).Error()
}
