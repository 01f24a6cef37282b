package feed

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	slo "headroom.dev/headroom/apis/slo/v1alpha1"
)

// reportSource lists and watches NodeMetrics, and decodes them itself for two reasons. client-go scans
// each event's JSON many times over, which would be half of the manager's CPU. And it gives up on all
// of a kind when one object is unreadable, so a single node could stop lending everywhere.
type reportSource struct {
	log    *slog.Logger
	client rest.Interface
}

func (s reportSource) open(ctx context.Context, options metav1.ListOptions) (io.ReadCloser, error) {
	return s.client.Get().Resource("nodemetrics").SetHeader("Accept", runtime.ContentTypeJSON).
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion).Stream(ctx)
}

func (s reportSource) ListWithContext(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	body, err := s.open(ctx, options)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	var page struct {
		Metadata metav1.ListMeta
		Items    []json.RawMessage
	}
	if err := json.NewDecoder(body).Decode(&page); err != nil {
		return nil, err
	}
	list := &slo.NodeMetricList{ListMeta: page.Metadata, Items: make([]slo.NodeMetric, len(page.Items))}
	for i, item := range page.Items {
		if err := s.salvage(&list.Items[i], json.Unmarshal(item, &list.Items[i])); err != nil {
			return nil, err
		}
	}
	return list, nil
}

// salvage makes a report that failed to decode count as none. The API server writes the name first.
func (s reportSource) salvage(metric *slo.NodeMetric, err error) error {
	if err == nil || metric.Name == "" {
		return err
	}
	s.log.Warn("ignoring a report that cannot be read", "node", metric.Name, "error", err)
	metric.Status = slo.NodeMetricStatus{}
	return nil
}

func (s reportSource) WatchWithContext(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	body, err := s.open(ctx, options)
	if err != nil {
		return nil, err
	}
	reporter := apierrors.NewClientErrorReporter(http.StatusInternalServerError, http.MethodGet, "ClientWatchDecoding")
	return watch.NewStreamWatcher(reportDecoder{s, body, json.NewDecoder(body)}, reporter), nil
}

type reportDecoder struct {
	source  reportSource
	body    io.Closer
	decoder *json.Decoder
}

func (d reportDecoder) Close() { _ = d.body.Close() }

func (d reportDecoder) Decode() (watch.EventType, runtime.Object, error) {
	var event struct {
		Type   watch.EventType
		Object struct {
			slo.NodeMetric
			// An error event has these instead.
			Code    int32
			Message string
		}
	}
	err := d.decoder.Decode(&event)
	if event.Type == watch.Error {
		return event.Type, &metav1.Status{Status: metav1.StatusFailure, Code: event.Object.Code, Message: event.Object.Message}, nil
	}
	return event.Type, &event.Object.NodeMetric, d.source.salvage(&event.Object.NodeMetric, err)
}
