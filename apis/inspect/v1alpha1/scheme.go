// Package v1alpha1 holds the inspect.headroom.dev API: what koordctl asks a koordlet, and what it is told.
//
// On its node, root posts a Question to the koordlet's socket. From anywhere else the Question travels
// in a NodeInquiry, so that the API server decides who may ask, and no node needs an open port.
//
// +kubebuilder:object:generate=true
// +groupName=inspect.headroom.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Where a koordlet is found on its node, unless its flags say otherwise.
const (
	DefaultSocket   = "/var/run/koordlet/inspect.sock"
	DefaultStateDir = "/var/lib/koordlet"
	// QuestionPath takes a Question by POST on that socket, and returns an Answer.
	QuestionPath = "/v1alpha1/question"
)

// Inquiries names the NodeInquiry resource.
var Inquiries = schema.GroupVersionResource{Group: "inspect.headroom.dev", Version: "v1alpha1", Resource: "nodeinquiries"}

// AddToScheme registers this API's kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(Inquiries.GroupVersion(), &NodeInquiry{}, &NodeInquiryList{})
	metav1.AddToGroupVersion(scheme, Inquiries.GroupVersion())
	return nil
}

// NewInquiry returns the object that puts a question to a node.
func NewInquiry(node string, question Question) *NodeInquiry {
	return &NodeInquiry{
		TypeMeta:   metav1.TypeMeta{APIVersion: Inquiries.GroupVersion().String(), Kind: "NodeInquiry"},
		ObjectMeta: metav1.ObjectMeta{Name: node}, Spec: question,
	}
}
