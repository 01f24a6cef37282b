package controlplane

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"

	"headroom.dev/headroom/internal/testenv"
)

// Decode splits a YAML stream into its objects.
func Decode(manifest []byte) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	decoder := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(manifest), 4096)
	for {
		object := &unstructured.Unstructured{}
		if err := decoder.Decode(&object.Object); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, fmt.Errorf("document %d of the manifest: %w", len(objects)+1, err)
		}
		if len(object.Object) > 0 {
			objects = append(objects, object)
		}
	}
}

// Apply applies a YAML stream on the server side, and returns when any CRDs in it are served.
func Apply(ctx context.Context, config *rest.Config, manifest []byte) error {
	objects, err := Decode(manifest)
	if err != nil {
		return err
	}
	return ApplyObjects(ctx, config, objects)
}

// ApplyObjects is Apply for a decoded stream.
func ApplyObjects(ctx context.Context, config *rest.Config, objects []*unstructured.Unstructured) error {
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	served, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	mapper := restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(served))
	var defined []schema.GroupKind
	for _, object := range objects {
		kind := object.GroupVersionKind()
		mapping, err := mapper.RESTMapping(kind.GroupKind(), kind.Version)
		if err != nil {
			return err
		}
		namespace := object.GetNamespace()
		if mapping.Scope.Name() == meta.RESTScopeNameRoot {
			namespace = ""
		} else if namespace == "" {
			namespace = metav1.NamespaceDefault
		}
		options := metav1.ApplyOptions{FieldManager: "headroom-tests", Force: true}
		if _, err := client.Resource(mapping.Resource).Namespace(namespace).Apply(ctx, object.GetName(), object, options); err != nil {
			return fmt.Errorf("apply %s %s: %w", kind.Kind, object.GetName(), err)
		}
		if kind.Kind == "CustomResourceDefinition" {
			group, _, _ := unstructured.NestedString(object.Object, "spec", "group")
			name, _, _ := unstructured.NestedString(object.Object, "spec", "names", "kind")
			defined = append(defined, schema.GroupKind{Group: group, Kind: name})
		}
	}
	return testenv.Await(ctx, "the CRDs to be served", func() error {
		mapper.Reset()
		for _, kind := range defined {
			if _, err := mapper.RESTMapping(kind); err != nil {
				return err
			}
		}
		return nil
	})
}
