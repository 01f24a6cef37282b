package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	slo "headroom.dev/headroom/apis/slo/v1alpha1"
)

// replay stands in front of the API server. It answers lists and watches of pods and NodeMetrics itself, in
// the API server's encodings, and forwards the rest. Storing them would take more CPU than a small machine has.
type replay struct {
	options
	server        *httptest.Server
	config        *rest.Config
	pods, reports chan []byte
}

func newReplay(o options, backend *rest.Config) (*replay, error) {
	transport, err := rest.TransportFor(backend)
	if err != nil {
		return nil, err
	}
	target, err := url.Parse(backend.Host)
	if err != nil {
		return nil, err
	}
	r := &replay{options: o, pods: make(chan []byte), reports: make(chan []byte)}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/v1/pods", serve(runtime.ContentTypeProtobuf, r.pods, r.listPods))
	mux.HandleFunc("GET /apis/"+slo.GroupVersion.String()+"/nodemetrics", serve(runtime.ContentTypeJSON, r.reports, r.listReports))
	mux.Handle("/", &httputil.ReverseProxy{Transport: transport, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(request *httputil.ProxyRequest) {
			request.SetURL(target)
			request.Out.Header.Del("Authorization")
		}})
	token := rand.Text()
	r.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Header.Get("Authorization") != "Bearer "+token {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		mux.ServeHTTP(w, request)
	}))
	r.server.EnableHTTP2 = true
	r.server.StartTLS()
	r.config = &rest.Config{Host: r.server.URL, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{
		CAData: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: r.server.Certificate().Raw})}}
	return r, nil
}

func serve(contentType string, events <-chan []byte, list func(w io.Writer, from, limit int) error) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Content-Type", contentType)
		query := request.URL.Query()
		if query.Get("watch") == "" {
			from, _ := strconv.Atoi(query.Get("continue"))
			limit, _ := strconv.Atoi(query.Get("limit"))
			_ = list(w, from, limit) // the manager reports a list that is cut short
			return
		}
		for {
			w.(http.Flusher).Flush()
			select {
			case event := <-events:
				_, _ = w.Write(event)
			case <-request.Context().Done():
				return
			}
		}
	}
}

func page(from, limit, total int) (to int, meta metav1.ListMeta) {
	meta.ResourceVersion = "1"
	if to = from + limit; limit == 0 || to >= total {
		return total, meta
	}
	meta.Continue = strconv.Itoa(to)
	return to, meta
}

func encodeProtobuf(object runtime.Object, w io.Writer) error {
	return protobuf.NewSerializer(scheme.Scheme, scheme.Scheme).Encode(object, w)
}

func (r *replay) listPods(w io.Writer, from, limit int) error {
	to, meta := page(from, limit, r.nodes*r.podsPerNode)
	pods := &corev1.PodList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}, ListMeta: meta}
	for i := from; i < to; i++ {
		pods.Items = append(pods.Items, *newPod(i/r.podsPerNode, i%r.podsPerNode))
	}
	return encodeProtobuf(pods, w)
}

func (r *replay) listReports(w io.Writer, from, limit int) error {
	to, meta := page(from, limit, r.nodes)
	reports := slo.NodeMetricList{TypeMeta: metav1.TypeMeta{APIVersion: slo.GroupVersion.String(), Kind: "NodeMetricList"}, ListMeta: meta}
	for node := from; node < to; node++ {
		reports.Items = append(reports.Items, *newReport(node, r.podsPerNode, 0))
	}
	return json.NewEncoder(w).Encode(reports)
}

func (r *replay) sendPod(ctx context.Context, pod *corev1.Pod) error {
	pod.ResourceVersion = "2"
	var object, frame bytes.Buffer
	if err := encodeProtobuf(pod, &object); err != nil {
		return err
	}
	event, err := (&metav1.WatchEvent{Type: "MODIFIED", Object: runtime.RawExtension{Raw: object.Bytes()}}).Marshal()
	if err != nil {
		return err
	}
	if _, err := protobuf.LengthDelimitedFramer.NewFrameWriter(&frame).Write(event); err != nil {
		return err
	}
	return send(ctx, r.pods, frame.Bytes())
}

func (r *replay) sendReport(ctx context.Context, report *slo.NodeMetric) error {
	report.ResourceVersion = "2"
	object, err := json.Marshal(report)
	if err != nil {
		return err
	}
	return send(ctx, r.reports, bytes.Join([][]byte{[]byte(`{"type":"MODIFIED","object":`), object, []byte("}\n")}, nil))
}

func send(ctx context.Context, events chan<- []byte, event []byte) error {
	select {
	case events <- event:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
