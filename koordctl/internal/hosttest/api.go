package hosttest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// API serves one node and its pods.
type API struct {
	*httptest.Server
	mu   sync.Mutex
	node corev1.Node
	pods []corev1.Pod
}

func newAPI(t testing.TB) *API {
	a := &API{node: corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node-a"}, Status: corev1.NodeStatus{
		Allocatable: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("110")},
	}}}
	a.SetReady(corev1.ConditionTrue)
	mux := http.NewServeMux()
	serve := func(path string, object func() any) {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			a.mu.Lock()
			defer a.mu.Unlock()
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(object())
		})
	}
	serve("/api/v1/nodes/", func() any { return a.node })
	serve("/api/v1/pods", func() any {
		return corev1.PodList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}, Items: a.pods}
	})
	a.Server = httptest.NewServer(mux)
	t.Cleanup(a.Close)
	return a
}

// SetReady sets the node's Ready condition.
func (a *API) SetReady(status corev1.ConditionStatus) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status, Message: "runtime is down"}}
}

// Overcommit adds the running pod jobs/spark-1, whose batch CPU the node no longer has.
func (a *API) Overcommit() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.pods = []corev1.Pod{{
		ObjectMeta: metav1.ObjectMeta{Namespace: "jobs", Name: "spark-1"},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{"kubernetes.io/batch-cpu": resource.MustParse("400")},
		}}}},
	}}
}

func (a *API) kubeconfig() string {
	return fmt.Sprintf(`{"apiVersion": "v1", "kind": "Config", "current-context": "c",
"contexts": [{"name": "c", "context": {"cluster": "c"}}], "clusters": [{"name": "c", "cluster": {"server": %q}}]}`, a.URL)
}
