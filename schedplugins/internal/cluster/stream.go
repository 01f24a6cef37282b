package cluster

import (
	"context"
	"encoding/json"
	"io"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

// listWatch follows a resource whose objects are like empty. It decodes each event once, where
// client-go's own watch goes over it several times: 5,000 nodes send 80 reports a second.
func listWatch(client rest.Interface, resource string, empty runtime.Object) *cache.ListWatch {
	request := func(options metav1.ListOptions) *rest.Request {
		consistent(&options)
		return client.Get().Resource(resource).VersionedParams(&options, metav1.ParameterCodec)
	}
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return request(options).Do(ctx).Get()
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.Watch = true
			body, err := request(options).Stream(ctx)
			if err != nil {
				return nil, err
			}
			return watch.NewStreamWatcher(&events{body, json.NewDecoder(body), empty}, apierrors.NewClientErrorReporter(500, "GET", "ClientWatchDecoding")), nil
		},
	}
}

type events struct {
	body    io.Closer
	decoder *json.Decoder
	empty   runtime.Object
}

func (e *events) Decode() (watch.EventType, runtime.Object, error) {
	event := watch.Event{Object: e.empty.DeepCopyObject()}
	err := e.decoder.Decode(&event)
	if event.Type == watch.Error {
		// Its object was a Status, and is lost. Listing again cures whatever it was.
		return watch.Error, &apierrors.NewResourceExpired("the API server ended the watch").ErrStatus, nil
	}
	return event.Type, event.Object, err
}

func (e *events) Close() { _ = e.body.Close() }
