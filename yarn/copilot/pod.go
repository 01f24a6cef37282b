package copilot

import (
	"context"
	"encoding/json"
	"log/slog"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/kube"
	"headroom.dev/headroom/internal/kubeconfig"
)

// podAnnotator writes requests for preemption on the NodeManager's pod.
type podAnnotator struct {
	pods kube.Resource[*corev1.Pod]
	name string
}

// newPodAnnotator returns nil if no pod is named.
func newPodAnnotator(log *slog.Logger, options options) (*podAnnotator, error) {
	if options.Pod == "" {
		return nil, nil
	}
	config, err := kubeconfig.Load(options.Kubeconfig)
	if err != nil {
		return nil, err
	}
	client, err := kube.New(log, config)
	if err != nil {
		return nil, err
	}
	namespace, name, _ := strings.Cut(options.Pod, "/")
	return &podAnnotator{pods: kube.For[corev1.Pod](client, kube.Pods()).In(namespace), name: name}, nil
}

// write goes through the pod's status, since the right to patch a pod itself would be the right to change its image.
func (a *podAnnotator) write(ctx context.Context, request extension.YARNPreemption) error {
	value, err := json.Marshal(request)
	if err != nil {
		return err
	}
	patch, err := json.Marshal(metav1.PartialObjectMetadata{
		ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{extension.AnnotationYARNPreemption: string(value)}},
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, preemptionTimeout)
	defer cancel()
	_, err = a.pods.Patch(ctx, a.name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	return err
}
