package kube_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/internal/kube"
)

const expired = `{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"Expired","code":410}`

func serve(t *testing.T, handler http.HandlerFunc) *kube.Client {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	client, err := kube.New(slog.New(slog.DiscardHandler), &rest.Config{Host: server.URL, QPS: -1}, slo.AddToScheme)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func nodeMetrics(client *kube.Client) kube.Resource[*slo.NodeMetric] {
	return kube.For[slo.NodeMetric](client, slo.GroupVersion.WithResource("nodemetrics"))
}

func readable(name string) string {
	return fmt.Sprintf(`{"metadata":{"name":%q,"resourceVersion":"2"}}`, name)
}

func unreadable(name string) string {
	return fmt.Sprintf(`{"metadata":{"name":%q,"resourceVersion":"2"},"status":{"updateTime":"soon"}}`, name)
}

func page(next string, items ...string) string {
	return fmt.Sprintf(`{"metadata":{"resourceVersion":"1","continue":%q},"items":[%s]}`, next, strings.Join(items, ","))
}

func event(eventType watch.EventType, object string) string {
	return fmt.Sprintf(`{"type":%q,"object":%s}`+"\n", eventType, object)
}

func TestRequests(t *testing.T) {
	const protobuf, json = "application/vnd.kubernetes.protobuf", "application/json"
	type request struct{ Method, URL, Accept string }
	anyVersion := metav1.ListOptions{ResourceVersion: "0"}
	for _, test := range []struct {
		name string
		call func(context.Context, *kube.Client)
		want request
	}{
		{
			name: "pods are paged in protobuf",
			call: func(ctx context.Context, c *kube.Client) {
				_, _ = kube.For[corev1.Pod](c, kube.Pods()).Where("a=b").In("ns").List(ctx)
			},
			want: request{"GET", "/api/v1/namespaces/ns/pods?fieldSelector=a%3Db&limit=500", protobuf},
		},
		{
			name: "a custom resource is written in its group",
			call: func(ctx context.Context, c *kube.Client) {
				metric := &slo.NodeMetric{ObjectMeta: metav1.ObjectMeta{Name: "n"}}
				_, _ = nodeMetrics(c).UpdateStatus(ctx, metric, metav1.UpdateOptions{FieldManager: "m"})
			},
			want: request{"PUT", "/apis/slo.koordinator.sh/v1alpha1/nodemetrics/n/status?fieldManager=m", json},
		},
		{
			name: "an informer accepts a cached list",
			call: func(ctx context.Context, c *kube.Client) {
				_, _ = nodeMetrics(c).ListWatch().ListWithContext(ctx, anyVersion)
			},
			want: request{"GET", "/apis/slo.koordinator.sh/v1alpha1/nodemetrics?resourceVersion=0", json},
		},
		{
			name: "a consistent informer does not",
			call: func(ctx context.Context, c *kube.Client) {
				_, _ = nodeMetrics(c).Consistent().ListWatch().ListWithContext(ctx, anyVersion)
			},
			want: request{"GET", "/apis/slo.koordinator.sh/v1alpha1/nodemetrics", json},
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			seen := make(chan request, 1)
			test.call(t.Context(), serve(t, func(w http.ResponseWriter, r *http.Request) {
				accept, _, _ := strings.Cut(r.Header.Get("Accept"), ",")
				seen <- request{r.Method, r.URL.String(), accept}
				w.WriteHeader(http.StatusNotFound)
			}))
			if len(seen) == 0 {
				t.Fatal("nothing was sent")
			}
			if diff := cmp.Diff(test.want, <-seen); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestARefusedEvictionIsSentOnceAndNamesTheUID(t *testing.T) {
	bodies := make(chan string, 20)
	client := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- r.URL.Path + " " + string(body)
		w.Header().Set("Retry-After", "0")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	err := client.Evict(t.Context(), &corev1.ObjectReference{Namespace: "ns", Name: "p", UID: "u"}, metav1.DeleteOptions{})
	if !apierrors.IsTooManyRequests(err) || len(bodies) != 1 {
		t.Fatalf("got %v after %d requests, want TooManyRequests after 1", err, len(bodies))
	}
	sent := <-bodies
	for _, want := range []string{"/api/v1/namespaces/ns/pods/p/eviction ", `"apiVersion":"policy/v1"`, `"preconditions":{"uid":"u"}`} {
		if !strings.Contains(sent, want) {
			t.Errorf("%s lacks %s", sent, want)
		}
	}
}

func TestWatchEvents(t *testing.T) {
	for _, test := range []struct {
		name, stream string
		want         []string
	}{
		{
			name:   "an unreadable object is deleted, and the watch goes on",
			stream: event(watch.Modified, unreadable("a")) + event(watch.Added, readable("b")),
			want:   []string{"DELETED a", "ADDED b"},
		},
		{name: "an error keeps its code", stream: event(watch.Error, expired), want: []string{"ERROR 410"}},
		{name: "an object without a name is an error", stream: event(watch.Added, `[]`), want: []string{"ERROR 500"}},
		{name: "an event that is cut short is dropped", stream: `{"type":"ADDED","object":{"metadata":{"name":"a"`},
		{name: "an unknown field is skipped", stream: `{"type":"ADDED","x":{},"object":` + readable("a") + `}`, want: []string{"ADDED a"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			client := serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, test.stream) })
			watcher, err := nodeMetrics(client).ListWatch().WatchWithContext(t.Context(), metav1.ListOptions{})
			if err != nil {
				t.Fatal(err)
			}
			var got []string
			for event := range watcher.ResultChan() {
				switch object := event.Object.(type) {
				case *slo.NodeMetric:
					got = append(got, fmt.Sprint(event.Type, " ", object.Name))
				case *metav1.Status:
					got = append(got, fmt.Sprint(event.Type, " ", object.Code))
				}
			}
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestFollowRelistsWhenItsWatchExpires(t *testing.T) {
	responses := make(chan string, 4)
	responses <- page("more", readable("a"), unreadable("bad"))
	responses <- page("", readable("b"))
	responses <- event(watch.Added, readable("c")) + event(watch.Deleted, readable("a")) + event(watch.Error, expired)
	responses <- page("", readable("c"), readable("d"))
	client := serve(t, func(w http.ResponseWriter, r *http.Request) {
		select {
		case response := <-responses:
			fmt.Fprint(w, response)
		case <-r.Context().Done():
		}
	})

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	want := []string{"1: a b", "2: a b c", "2: b c", ": b c", "1: c d", ": c d"}
	stored := map[types.NamespacedName]string{}
	var got []string
	nodeMetrics(client).Follow(ctx, kube.Sink[*slo.NodeMetric]{
		Set:    func(metric *slo.NodeMetric) { stored[kube.Key(metric)] = metric.Name },
		Delete: func(key types.NamespacedName) { delete(stored, key) },
		Keys:   func() []types.NamespacedName { return slices.Collect(maps.Keys(stored)) },
		Progress: func(version string) {
			got = append(got, version+": "+strings.Join(slices.Sorted(maps.Values(stored)), " "))
			if len(responses) == 0 {
				cancel()
			}
		},
	})
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("versions and contents (-want +got):\n%s", diff)
	}
}

// Kubernetes 1.37 answers so when its etcd cannot report a watch's progress.
func TestACacheFillsFromAServerThatCannotStreamAList(t *testing.T) {
	client := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("watch") {
			fmt.Fprint(w, event(watch.Error, `{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"InternalError","code":500}`))
			return
		}
		fmt.Fprint(w, page("", readable("a"), unreadable("bad")))
	})
	changed := make(chan struct{}, 100)
	trim := func(metric *slo.NodeMetric) { metric.Labels = map[string]string{"trimmed": "yes"} }
	cache := nodeMetrics(client).StartCache(t.Context(), trim, func() { changed <- struct{}{} })
	objects, synced := cache.Objects()
	for !synced {
		<-changed
		objects, synced = cache.Objects()
	}
	if len(objects) != 1 || objects[0].Name != "a" || objects[0].Labels["trimmed"] != "yes" {
		t.Errorf("got %+v, want only a, trimmed", objects)
	}
}
