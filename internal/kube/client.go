// Package kube is how Headroom's programs reach the API server. It leaves out client-go's clientset and
// controller-runtime, which would link every API group into the koordlet.
//
// A program makes one [Client], and from it a typed [Resource] for each kind. That costs next to nothing:
//
//	client, err := kube.New(log, config, slo.AddToScheme)
//	pods := kube.For[corev1.Pod](client, kube.Pods())
//	metrics := kube.For[slo.NodeMetric](client, slo.GroupVersion.WithResource("nodemetrics"))
//
// Single objects are read and written as with a generated client:
//
//	pod, err := pods.In("default").Get(ctx, "web-0", metav1.GetOptions{})
//	metric, err = metrics.UpdateStatus(ctx, metric, metav1.UpdateOptions{})
//
// A command reads many objects once, a page at a time:
//
//	err := pods.Where("status.phase=Pending").Each(ctx, func(pod *corev1.Pod) { ... })
//
// A daemon that needs few objects keeps them in one of client-go's informers, ready-made or its own:
//
//	local := pods.Where("spec.nodeName="+node).StartCache(ctx, trimPod, changed)
//	informer := cache.NewSharedIndexInformer(metrics.Consistent().ListWatch(), &slo.NodeMetric{}, 0, nil)
//
// A daemon that needs a little of every object in a large cluster keeps its own records:
//
//	go pods.Follow(ctx, kube.Sink[*corev1.Pod]{Set: store.SetPod, Delete: store.DeletePod, Keys: store.PodKeys})
//
// In every list and watch, a custom resource that cannot be decoded is logged and counts as absent.
//
// Evictions and events:
//
//	err := client.Evict(ctx, kube.PodReference(pod), metav1.DeleteOptions{})
//	client.Recorder(ctx, source).Event(kube.PodReference(pod), corev1.EventTypeWarning, reason, message)
package kube

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
)

// Client is one connection pool, scheme and rate limiter. It is safe for concurrent use.
type Client struct {
	log       *slog.Logger
	scheme    *runtime.Scheme
	rest      *rest.RESTClient
	noRetries bool
}

// New returns a client for the core group and the groups given. It does not contact the server.
// config's QPS and Burst limit all of its requests together.
func New(log *slog.Logger, config *rest.Config, groups ...func(*runtime.Scheme) error) (*Client, error) {
	config = rest.CopyConfig(config)
	if config.UserAgent == "" {
		config.UserAgent = rest.DefaultKubernetesUserAgent()
	}
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	return NewWithHTTPClient(log, config, httpClient, groups...)
}

// NewWithHTTPClient is New for a caller that has its own transport, with the credentials in it.
func NewWithHTTPClient(
	log *slog.Logger, config *rest.Config, httpClient *http.Client, groups ...func(*runtime.Scheme) error,
) (*Client, error) {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(policyv1.SchemeGroupVersion, &policyv1.Eviction{})
	builder := runtime.NewSchemeBuilder(corev1.AddToScheme)
	builder.Register(groups...)
	if err := builder.AddToScheme(scheme); err != nil {
		return nil, err
	}

	config = rest.CopyConfig(config)
	// Each request names its own group in its path, and chooses between JSON and protobuf.
	config.APIPath = "/api"
	config.ContentConfig = rest.ContentConfig{
		GroupVersion:         new(corev1.SchemeGroupVersion),
		NegotiatedSerializer: serializer.NewCodecFactory(scheme).WithoutConversion(),
	}
	restClient, err := rest.RESTClientForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	return &Client{log: log, scheme: scheme, rest: restClient}, nil
}

// WithoutRetries returns a client that shares c's rate limiter and sends each request only once,
// even if the server answers with Retry-After.
func (c *Client) WithoutRetries() *Client {
	once := *c
	once.noRetries = true
	return &once
}

// GetPath reads the JSON at an API path. It is for what is not an object, such as a discovery document.
func GetPath[T any](ctx context.Context, c *Client, path ...string) (*T, error) {
	result := c.rest.Get().AbsPath(path...).Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	data, _ := result.Raw()
	value := new(T)
	return value, json.Unmarshal(data, value)
}

// Evict calls the Eviction API, with the pod's UID as a precondition so that a later pod of its name is spared.
// A disruption budget's refusal is returned at once as TooManyRequests, and not retried.
func (c *Client) Evict(ctx context.Context, pod *corev1.ObjectReference, options metav1.DeleteOptions) error {
	options.Preconditions = metav1.NewUIDPreconditions(string(pod.UID))
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: &options,
	}
	request := c.rest.Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction")
	return request.MaxRetries(0).Body(eviction).Do(ctx).Error()
}

// PodReference names a pod as the object of an eviction or an event.
func PodReference(pod *corev1.Pod) *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
}
