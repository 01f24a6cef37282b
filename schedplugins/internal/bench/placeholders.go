package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
)

// writePlaceholder stores and streams a placeholder, so that the scheduler pays for its informer's copy. None is ever
// deleted here.
func (s *fakeAPI) writePlaceholder(w http.ResponseWriter, r *http.Request) {
	body := must(io.ReadAll(r.Body))
	pod, change := &corev1.Pod{}, watch.Added
	if r.Method == http.MethodPost {
		must(0, runtime.DecodeInto(scheme.Codecs.UniversalDeserializer(), body, pod))
		pod.UID = types.UID(pod.Name)
	} else {
		stored, _ := s.placeholders.Load(path.Base(path.Dir(r.URL.Path))) // the path ends in NAME/status
		pod, change = stored.(*corev1.Pod).DeepCopy(), watch.Modified
		must(0, json.Unmarshal(body, pod))
	}
	s.send(change, pod)
	s.placeholders.Store(pod.Name, pod)
	fmt.Fprint(w, `{"apiVersion":"v1","kind":"Pod"}`)
}
