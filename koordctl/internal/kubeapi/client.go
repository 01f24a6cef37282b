// Package kubeapi makes the few API calls that koordctl needs on a node, with the kubelet's rights.
package kubeapi

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	authentication "k8s.io/api/authentication/v1"
	authorization "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
)

// Client talks JSON to an API server.
type Client struct{ rest *rest.RESTClient }

// New makes a client without contacting the server.
func New(config *rest.Config) (*Client, error) {
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, schema.GroupVersion{Version: "v1"})
	config = rest.CopyConfig(config)
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.WarningHandler = rest.NoWarnings{}
	client, err := rest.UnversionedRESTClientFor(config)
	return &Client{client}, err
}

func do[T any](ctx context.Context, request *rest.Request) (*T, error) {
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	data, _ := result.Raw()
	object := new(T)
	return object, json.Unmarshal(data, object)
}

func create[T any](ctx context.Context, c *Client, path string, object *T) (*T, error) {
	body, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	return do[T](ctx, c.rest.Post().AbsPath(path).SetHeader("Content-Type", "application/json").Body(body))
}

// Get reads the object at an API path.
func Get[T any](ctx context.Context, c *Client, path ...string) (*T, error) {
	return do[T](ctx, c.rest.Get().AbsPath(path...))
}

// Node reads one node.
func (c *Client) Node(ctx context.Context, name string) (*corev1.Node, error) {
	return Get[corev1.Node](ctx, c, "/api/v1/nodes", name)
}

// Pods lists the pods bound to a node.
func (c *Client) Pods(ctx context.Context, node string) ([]corev1.Pod, error) {
	list, err := do[corev1.PodList](ctx, c.rest.Get().AbsPath("/api/v1/pods").Param("fieldSelector", "spec.nodeName="+node))
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// Allowed asks whether the client's own credentials may do something.
func (c *Client) Allowed(ctx context.Context, what authorization.ResourceAttributes) (bool, error) {
	review, err := create(ctx, c, "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
		&authorization.SelfSubjectAccessReview{Spec: authorization.SelfSubjectAccessReviewSpec{ResourceAttributes: &what}})
	return err == nil && review.Status.Allowed, err
}

// OwnNodeName returns the node that the credentials belong to, or else the host name, as the kubelet would.
func (c *Client) OwnNodeName(ctx context.Context) (string, error) {
	review, err := create(ctx, c, "/apis/authentication.k8s.io/v1/selfsubjectreviews", &authentication.SelfSubjectReview{})
	if err == nil {
		if name, isNode := strings.CutPrefix(review.Status.UserInfo.Username, "system:node:"); isNode {
			return name, nil
		}
	}
	name, err := os.Hostname()
	if err != nil {
		return "", fmt.Errorf("%w: pass --node-name", err)
	}
	return strings.ToLower(strings.TrimSpace(name)), nil
}

// NotReady returns why a node is not Ready, or nil if it is.
func NotReady(node *corev1.Node) error {
	for _, condition := range node.Status.Conditions {
		if condition.Type != corev1.NodeReady {
			continue
		}
		if condition.Status == corev1.ConditionTrue {
			return nil
		}
		return fmt.Errorf("node %s is not Ready: %s", node.Name, condition.Message)
	}
	return fmt.Errorf("node %s has not reported whether it is Ready", node.Name)
}
