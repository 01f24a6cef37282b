package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/tools/record"
)

// Recorder sends events until ctx ends, folding repeats and dropping floods. It takes *corev1.ObjectReference as the object.
func (c *Client) Recorder(ctx context.Context) record.EventRecorder {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	broadcaster.StartRecordingToSink(eventSink{ctx, c})
	return broadcaster.NewRecorder(runtime.NewScheme(), corev1.EventSource{Component: "koordlet", Host: c.Node})
}

// PodReference names a pod as the object of an event.
func PodReference(pod *corev1.Pod) *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
}

type eventSink struct {
	ctx    context.Context
	client *Client
}

type eventClient = *gentype.ClientWithList[*corev1.Event, *corev1.EventList]

func (s eventSink) call(event *corev1.Event, verb func(eventClient) (*corev1.Event, error)) (*corev1.Event, error) {
	events, err := Resource[corev1.Event, corev1.EventList](s.client, corev1.SchemeGroupVersion.WithResource("events"), event.Namespace)
	if err != nil {
		return nil, err
	}
	return verb(events)
}

func (s eventSink) Create(event *corev1.Event) (*corev1.Event, error) {
	return s.call(event, func(c eventClient) (*corev1.Event, error) { return c.Create(s.ctx, event, metav1.CreateOptions{}) })
}

func (s eventSink) Update(event *corev1.Event) (*corev1.Event, error) {
	return s.call(event, func(c eventClient) (*corev1.Event, error) { return c.Update(s.ctx, event, metav1.UpdateOptions{}) })
}

func (s eventSink) Patch(event *corev1.Event, patch []byte) (*corev1.Event, error) {
	return s.call(event, func(c eventClient) (*corev1.Event, error) {
		return c.Patch(s.ctx, event.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{})
	})
}
