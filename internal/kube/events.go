package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
)

// Recorder sends events until ctx ends. client-go merges repeats and drops floods.
func (c *Client) Recorder(ctx context.Context, source corev1.EventSource) record.EventRecorder {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	broadcaster.StartRecordingToSink(eventSink{ctx, For[corev1.Event](c, corev1.SchemeGroupVersion.WithResource("events"))})
	return broadcaster.NewRecorder(c.scheme, source)
}

type eventSink struct {
	ctx    context.Context
	events Resource[*corev1.Event]
}

func (s eventSink) Create(event *corev1.Event) (*corev1.Event, error) {
	return s.events.In(event.Namespace).Create(s.ctx, event, metav1.CreateOptions{})
}

func (s eventSink) Update(event *corev1.Event) (*corev1.Event, error) {
	return s.events.In(event.Namespace).Update(s.ctx, event, metav1.UpdateOptions{})
}

func (s eventSink) Patch(event *corev1.Event, patch []byte) (*corev1.Event, error) {
	return s.events.In(event.Namespace).Patch(s.ctx, event.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{})
}
