package main

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"headroom.dev/headroom/apis/crds"
	"headroom.dev/headroom/apis/extension"
	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
)

type object interface {
	runtime.Object
	metav1.Object
}

// fakeAPI plays the API server for one scheduler. Each kind is one stream of watch events,
// encoded as the real server encodes them: protobuf for Kubernetes' kinds and JSON for ours.
type fakeAPI struct {
	mutex   sync.Mutex
	version int
	streams map[schema.GroupVersionKind]*stream
	byPath  map[string]*stream
	custom  map[string][]metav1.APIResource // by the path of their group
	// placeholders has each placeholder pod by its name.
	placeholders sync.Map
	// decided is told of each pod or Reservation that is placed, and with a blank node of each pod that is refused.
	decided func(pod, node string, annotations map[string]string)
}

type stream struct {
	kind    schema.GroupVersionKind
	unsent  [][]byte
	arrived chan struct{}
}

func newFakeAPI() (*fakeAPI, error) {
	s := &fakeAPI{
		streams: map[schema.GroupVersionKind]*stream{},
		byPath:  map[string]*stream{},
		custom:  map[string][]metav1.APIResource{},
	}
	serve := func(kind schema.GroupVersionKind, plural string) string {
		group := "/apis/" + kind.GroupVersion().String()
		if kind.Group == "" {
			group = "/api/v1"
		}
		s.streams[kind] = &stream{kind: kind, arrived: make(chan struct{}, 1)}
		s.byPath[group+"/"+plural] = s.streams[kind]
		return group
	}
	for kind := range scheme.Scheme.AllKnownTypes() {
		resource, _ := meta.UnsafeGuessKindToResource(kind)
		serve(kind, resource.Resource)
	}
	return s, fs.WalkDir(crds.Files(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		var crd struct {
			Spec struct {
				Group string
				Names struct{ Kind, Plural string }
			}
		}
		text, err := fs.ReadFile(crds.Files(), name)
		if err == nil {
			err = yaml.Unmarshal(text, &crd)
		}
		group := serve(schema.GroupVersionKind{Group: crd.Spec.Group, Version: "v1alpha1", Kind: crd.Spec.Names.Kind},
			crd.Spec.Names.Plural)
		s.custom[group] = append(s.custom[group], metav1.APIResource{Name: crd.Spec.Names.Plural})
		return err
	})
}

// send queues a change. A custom resource must state its kind.
func (s *fakeAPI) send(change watch.EventType, changed object) {
	if kinds, _, err := scheme.Scheme.ObjectKinds(changed); err == nil {
		changed.GetObjectKind().SetGroupVersionKind(kinds[0])
	}
	s.sendOn(s.streams[changed.GetObjectKind().GroupVersionKind()], change, changed)
}

func (s *fakeAPI) sendOn(to *stream, change watch.EventType, changed object) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.version++
	changed.SetResourceVersion(strconv.Itoa(s.version))
	to.unsent = append(to.unsent, to.encode(change, changed))
	select {
	case to.arrived <- struct{}{}:
	default:
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (s *stream) builtIn() bool { return scheme.Scheme.Recognizes(s.kind) }

func (s *stream) encode(change watch.EventType, changed object) []byte {
	if !s.builtIn() {
		return fmt.Appendf(nil, "{\"type\":%q,\"object\":%s}\n", change, must(json.Marshal(changed)))
	}
	var raw bytes.Buffer
	must(0, protobuf.NewSerializer(scheme.Scheme, scheme.Scheme).Encode(changed, &raw))
	event := must((&metav1.WatchEvent{Type: string(change), Object: runtime.RawExtension{Raw: raw.Bytes()}}).Marshal())
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(event))), event...)
}

func (s *fakeAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	path := r.URL.Path
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	switch {
	case strings.Contains(path, "/namespaces/"+extension.PlaceholderNamespace+"/pods"):
		s.writePlaceholder(w, r)
	case r.Method != http.MethodGet:
		s.write(w, r)
	case strings.HasSuffix(path, "/leases/kube-scheduler"):
		fmt.Fprint(w, `{"apiVersion":"coordination.k8s.io/v1","kind":"Lease",`+
			`"spec":{"acquireTime":"2030-01-01T00:00:00.000000Z","renewTime":"2030-01-01T01:00:00.000000Z"}}`)
	case path == "/version":
		fmt.Fprint(w, `{"major":"1","minor":"99"}`)
	case s.byPath[path] != nil && r.URL.Query().Get("watch") == "true":
		s.watch(w, r, s.byPath[path])
	case s.custom[path] != nil, path == "/apis/events.k8s.io/v1":
		_ = json.NewEncoder(w).Encode(metav1.APIResourceList{APIResources: s.custom[path]})
	default:
		http.NotFound(w, r)
	}
}

// watch serves a watch that begins with the objects that exist, which is how clients list today.
func (s *fakeAPI) watch(w http.ResponseWriter, r *http.Request, from *stream) {
	// No pod here ever finishes, and a watch for those that have must not take the others' events.
	if strings.Contains(r.URL.Query().Get("fieldSelector"), "status.phase!=Running") {
		from = &stream{kind: from.kind}
	}
	var bookmark object = &unstructured.Unstructured{}
	if from.builtIn() {
		bookmark = must(scheme.Scheme.New(from.kind)).(object)
		w.Header().Set("Content-Type", runtime.ContentTypeProtobuf+";stream=watch")
	}
	if r.URL.Query().Get("sendInitialEvents") == "true" {
		bookmark.GetObjectKind().SetGroupVersionKind(from.kind)
		bookmark.SetAnnotations(map[string]string{metav1.InitialEventsAnnotationKey: "true"})
		s.sendOn(from, watch.Bookmark, bookmark)
	}
	for {
		s.mutex.Lock()
		events := from.unsent
		from.unsent = nil
		s.mutex.Unlock()
		for _, event := range events {
			_, _ = w.Write(event)
		}
		_ = http.NewResponseController(w).Flush()
		select {
		case <-from.arrived:
		case <-r.Context().Done():
			return
		}
	}
}

// write reports bindings and refusals, and answers any other write with what was written.
func (s *fakeAPI) write(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	_, pod, isPod := strings.Cut(r.URL.Path, "/pods/")
	pod, subresource, _ := strings.Cut(pod, "/")
	switch {
	case isPod && subresource == "binding":
		binding := &corev1.Binding{}
		if err := runtime.DecodeInto(scheme.Codecs.UniversalDeserializer(), body, binding); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		s.decided(pod, binding.Target.Name, binding.Annotations)
		w.WriteHeader(http.StatusCreated)
	case isPod && subresource == "status":
		s.decided(pod, "", nil)
		fmt.Fprint(w, `{"apiVersion":"v1","kind":"Pod"}`)
	case strings.Contains(r.URL.Path, "/reservations/"):
		written := &scheduling.Reservation{}
		must(0, json.Unmarshal(body, written))
		s.send(watch.Modified, written)
		if written.Status.NodeName != "" {
			s.decided(written.Name, written.Status.NodeName, nil)
		}
		_, _ = w.Write(body)
	case r.Method == http.MethodPatch:
		fmt.Fprint(w, "{}")
	default:
		w.Header().Set("Content-Type", r.Header.Get("Content-Type"))
		_, _ = w.Write(body)
	}
}
