package cluster

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
	"headroom.dev/headroom/internal/testenv"
)

// Kubernetes 1.37 answers so when its etcd cannot report a watch's progress.
func TestAServerThatCannotStreamAListIsAskedForAPlainOne(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.URL.Query().Has("watch") {
			fmt.Fprint(w, `{"type":"ERROR","object":{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"InternalError","code":500}}`)
			return
		}
		fmt.Fprintf(w, `{"apiVersion":%q,"kind":"DeviceList","metadata":{"resourceVersion":"1"},"items":[{"metadata":{"name":"n"}}]}`, scheduling.GroupVersion)
	}))
	t.Cleanup(server.Close)
	client, err := (&Cluster{config: &rest.Config{Host: server.URL}}).RESTClient(scheduling.GroupVersion, scheduling.AddToScheme)
	if err != nil {
		t.Fatal(err)
	}
	informer := cache.NewSharedInformer(listWatch(client, "devices", &scheduling.Device{}), &scheduling.Device{}, 0)
	go informer.RunWithContext(t.Context())
	err = testenv.Await(t.Context(), "the list", func() error {
		if len(informer.GetStore().List()) == 0 {
			return errors.New("the store is empty")
		}
		return nil
	})
	if err != nil {
		t.Error(err)
	}
}
