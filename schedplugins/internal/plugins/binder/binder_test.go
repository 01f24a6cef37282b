package binder

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

func TestABindingThatMayStillLandIsRepeatedAndNotGivenUp(t *testing.T) {
	var posts atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.Method == http.MethodPost && posts.Add(1) == 1 {
			w.WriteHeader(http.StatusGatewayTimeout)
		}
		fmt.Fprint(w, `{"apiVersion":"v1","kind":"Pod","metadata":{"uid":"u"}}`)
	}))
	defer server.Close()
	plugin := &Plugin{kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL})}
	if err := plugin.bindUntilKnown(t.Context(), &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Namespace: "n",
		Name: "p", UID: "u"}, Target: corev1.ObjectReference{Name: "chosen"}}); err != nil {
		t.Error(err)
	}
}

func TestALostAnswerIsSettledByReadingThePod(t *testing.T) {
	for node, wantBound := range map[string]bool{"chosen": true, "": false, "other": false} {
		t.Run("found on "+node, func(t *testing.T) {
			t.Parallel()
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Method == http.MethodPost {
					http.Error(w, "timed out", http.StatusGatewayTimeout)
					return
				}
				w.Header().Set("Content-Type", "application/json")
				fmt.Fprintf(w, `{"apiVersion":"v1","kind":"Pod","metadata":{"uid":"u"},"spec":{"nodeName":%q}}`, node)
			}))
			defer server.Close()
			plugin := &Plugin{kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL})}
			binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Namespace: "n", Name: "p", UID: "u"},
				Target: corev1.ObjectReference{Name: "chosen"}}
			if err := plugin.bindUntilKnown(t.Context(), binding); (err == nil) != wantBound {
				t.Errorf("got %v", err)
			}
		})
	}
}
