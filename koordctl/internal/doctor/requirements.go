package doctor

import (
	"bytes"
	"errors"
	"io"
	"strings"

	authorization "k8s.io/api/authorization/v1"
	rbac "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"

	"headroom.dev/headroom/packaging/manifest"
)

// nodeRole is the ClusterRole that the manifest binds to every node.
const nodeRole = "headroom-node"

// requirements is what a cluster must have. It is read from the manifest, so the two cannot disagree.
type requirements struct {
	resources []schema.GroupVersionResource
	rights    []authorization.ResourceAttributes
}

// manifestObject has the fields of a CRD and of a ClusterRole that matter here.
type manifestObject struct {
	Kind     string
	Metadata metav1.ObjectMeta
	Rules    []rbac.PolicyRule
	Spec     struct {
		Group    string
		Names    struct{ Plural string }
		Versions []struct{ Name string }
	}
}

func readRequirements() (requirements, error) {
	var n requirements
	decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(manifest.Render(manifest.Options{NoWorkloads: true})))
	for {
		var object manifestObject
		if err := decoder.Decode(&object); errors.Is(err, io.EOF) {
			return n, nil
		} else if err != nil {
			return requirements{}, err
		}
		switch spec := object.Spec; {
		case object.Kind == "CustomResourceDefinition":
			for _, version := range spec.Versions {
				n.resources = append(n.resources, schema.GroupVersionResource{
					Group: spec.Group, Version: version.Name, Resource: spec.Names.Plural,
				})
			}
		case object.Kind == "ClusterRole" && object.Metadata.Name == nodeRole:
			for _, rule := range object.Rules {
				n.rights = append(n.rights, expand(rule)...)
			}
		}
	}
}

func expand(rule rbac.PolicyRule) []authorization.ResourceAttributes {
	var rights []authorization.ResourceAttributes
	for _, group := range rule.APIGroups {
		for _, name := range rule.Resources {
			resource, subresource, _ := strings.Cut(name, "/")
			for _, verb := range rule.Verbs {
				rights = append(rights, authorization.ResourceAttributes{
					Group: group, Resource: resource, Subresource: subresource, Verb: verb,
				})
			}
		}
	}
	return rights
}
