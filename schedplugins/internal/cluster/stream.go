package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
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
			body, err := request(options).DoRaw(ctx)
			if err != nil {
				return nil, err
			}
			return decodeList(body, empty)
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

func decodeList(body []byte, empty runtime.Object) (runtime.Object, error) {
	var page struct {
		Metadata metav1.ListMeta
		Items    []json.RawMessage
	}
	if err := json.Unmarshal(body, &page); err != nil {
		return nil, err
	}
	list := &internalversion.List{ListMeta: page.Metadata}
	for _, item := range page.Items {
		object := empty.DeepCopyObject()
		if err := json.Unmarshal(item, object); err == nil {
			list.Items = append(list.Items, object)
		} else if !setAside(object, err) {
			return nil, err
		}
	}
	return list, nil
}

// setAside reports whether an object that failed to decode can be taken as absent. A schema lets in
// more than Go's types take, and one node's or tenant's object must not stop the watch of all.
func setAside(partial runtime.Object, cause error) bool {
	object, ok := partial.(metav1.Object)
	if ok = ok && object.GetName() != ""; ok {
		slog.Warn("taking an object that cannot be read as absent", "type", fmt.Sprintf("%T", partial), "namespace", object.GetNamespace(), "name", object.GetName(), "error", cause)
	}
	return ok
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
		// Its object was a Status, and is lost. A plain list cures whatever it was, and this error leads to one.
		// "Expired" would not: a server that cannot stream a list would be asked for that again at once, for ever.
		return watch.Error, &apierrors.NewInternalError(errors.New("the API server ended the watch")).ErrStatus, nil
	}
	if err != nil && setAside(event.Object, err) {
		return watch.Deleted, event.Object, nil
	}
	return event.Type, event.Object, err
}

func (e *events) Close() { _ = e.body.Close() }
