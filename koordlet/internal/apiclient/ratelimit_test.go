package apiclient

import (
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// countingTransport answers every request with success.
type countingTransport struct{ requests atomic.Int64 }

func (c *countingTransport) RoundTrip(*http.Request) (*http.Response, error) {
	c.requests.Add(1)
	return &http.Response{
		StatusCode: http.StatusCreated, Header: http.Header{"Content-Type": {"application/json"}},
		Body: io.NopCloser(strings.NewReader(`{"apiVersion": "v1", "kind": "Event"}`)),
	}, nil
}

// The clock stands still, so the limiter never refills and exactly one burst gets through.
func TestOneRateLimiterCoversEvictionsAndEvents(t *testing.T) {
	for _, test := range []struct {
		name              string
		evictions, events int
	}{
		{name: "evictions", evictions: 2 * burst},
		{name: "events", events: 2 * burst},
		{name: "both together", evictions: burst - 10, events: burst - 10},
	} {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				transport := &countingTransport{}
				config := &rest.Config{Host: "http://apiserver.invalid"}
				client, err := newClient(slog.New(slog.DiscardHandler), config, &http.Client{Transport: transport}, "node")
				if err != nil {
					t.Fatal(err)
				}
				pod := func(i int) *corev1.ObjectReference {
					return &corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: "default", Name: "pod-" + strconv.Itoa(i)}
				}
				recorder := client.Recorder(t.Context(), corev1.EventSource{Component: "koordlet"})
				for i := range test.events {
					recorder.Event(pod(i), corev1.EventTypeWarning, "Reason", "message")
				}
				for i := range test.evictions {
					go func() { _ = client.Evict(t.Context(), pod(i), metav1.DeleteOptions{}) }()
				}
				synctest.Wait()
				if got := transport.requests.Load(); got != burst {
					t.Errorf("%d requests were sent, want %d", got, burst)
				}
			})
		})
	}
}
