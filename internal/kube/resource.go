package kube

import (
	"context"
	"encoding/json"
	"net/http"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/rest"
)

// Objects in a page of a list. JSON is bulkier than protobuf, and a NodeMetric describes every pod on its node.
const (
	protobufPageSize = 500
	jsonPageSize     = 100
)

// PodsNotEnded is the field selector of the pods that have neither succeeded nor failed.
const PodsNotEnded = "status.phase!=Succeeded,status.phase!=Failed"

// Object is a pointer to an API type.
type Object interface {
	runtime.Object
	metav1.Object
}

// CopyByJSON is the DeepCopyObject of a type that has a few fields of another project's custom resource.
func CopyByJSON[O any](object *O) *O {
	copied := new(O)
	text, _ := json.Marshal(object) // it was decoded from JSON
	_ = json.Unmarshal(text, copied)
	return copied
}

// Pods is the resource of pods.
func Pods() schema.GroupVersionResource { return corev1.SchemeGroupVersion.WithResource("pods") }

// Nodes is the resource of nodes.
func Nodes() schema.GroupVersionResource { return corev1.SchemeGroupVersion.WithResource("nodes") }

// Resource is a typed client for one kind. Get, Create, Update, UpdateStatus, Patch and Delete are client-go's.
// In, Where, Labelled and Consistent return changed copies.
type Resource[T Object] struct {
	*gentype.Client[T]

	client     *Client
	resource   schema.GroupVersionResource
	newObject  func() T
	selector   string
	labels     string
	consistent bool
}

// For returns the client of a resource whose objects are O, across all namespaces.
func For[O any, T interface {
	*O
	Object
}](c *Client, resource schema.GroupVersionResource) Resource[T] {
	r := Resource[T]{client: c, resource: resource, newObject: func() T { return new(O) }}
	return r.In(metav1.NamespaceAll)
}

// In limits the client to a namespace.
func (r Resource[T]) In(namespace string) Resource[T] {
	var options []gentype.Option[T]
	if r.usesProtobuf() {
		options = append(options, gentype.PrefersProtobuf[T]())
	}
	group := groupClient{RESTClient: r.client.rest, path: "/api/v1", noRetries: r.client.noRetries}
	if r.resource.Group != corev1.GroupName {
		group.path = path.Join("/apis", r.resource.Group, r.resource.Version)
	}
	r.Client = gentype.NewClient(r.resource.Resource, group, metav1.ParameterCodec, namespace, r.newObject, options...)
	return r
}

// Where limits lists and watches to the objects that a field selector matches.
func (r Resource[T]) Where(fieldSelector string) Resource[T] {
	r.selector = fieldSelector
	return r
}

// Labelled limits lists and watches to the objects that a label selector matches.
func (r Resource[T]) Labelled(labelSelector string) Resource[T] {
	r.labels = labelSelector
	return r
}

// Consistent makes an informer start from the newest state. By default it accepts whatever an API server has cached,
// which is cheaper but may lack the last leader's writes. Each, List and Follow are always consistent.
func (r Resource[T]) Consistent() Resource[T] {
	r.consistent = true
	return r
}

// usesProtobuf is true for groups such as core and apps. A custom resource's group always has a dot in it.
func (r Resource[T]) usesProtobuf() bool { return !strings.Contains(r.resource.Group, ".") }

// List returns all the objects.
func (r Resource[T]) List(ctx context.Context) ([]T, error) {
	var objects []T
	err := r.Each(ctx, func(object T) { objects = append(objects, object) })
	return objects, err
}

// Each visits all the objects, with only one page of them in memory at a time.
func (r Resource[T]) Each(ctx context.Context, visit func(T)) error {
	_, err := r.each(ctx, visit)
	return err
}

func (r Resource[T]) each(ctx context.Context, visit func(T)) (resourceVersion string, err error) {
	options := metav1.ListOptions{Limit: jsonPageSize}
	if r.usesProtobuf() {
		options.Limit = protobufPageSize
	}
	for {
		page, err := r.list(ctx, options)
		if err != nil {
			return "", err
		}
		err = meta.EachListItem(page, func(item runtime.Object) error {
			visit(item.(T))
			return nil
		})
		if err != nil {
			return "", err
		}
		list := page.(metav1.ListInterface)
		options.Continue = list.GetContinue()
		if options.Continue == "" {
			return list.GetResourceVersion(), nil
		}
	}
}

// groupClient points the shared REST client at one API group.
type groupClient struct {
	*rest.RESTClient
	path      string
	noRetries bool
}

func (g groupClient) Verb(verb string) *rest.Request {
	request := g.RESTClient.Verb(verb).AbsPath(g.path)
	if g.noRetries {
		return request.MaxRetries(0)
	}
	return request
}

func (g groupClient) Get() *rest.Request    { return g.Verb(http.MethodGet) }
func (g groupClient) Post() *rest.Request   { return g.Verb(http.MethodPost) }
func (g groupClient) Put() *rest.Request    { return g.Verb(http.MethodPut) }
func (g groupClient) Delete() *rest.Request { return g.Verb(http.MethodDelete) }

func (g groupClient) Patch(patchType types.PatchType) *rest.Request {
	return g.Verb(http.MethodPatch).SetHeader("Content-Type", string(patchType))
}
