package recommend

import (
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"
)

// object is part of a manifest. It is untyped because a field that is absent must stay absent.
type object = map[string]any

// manifest returns what kubectl apply takes to set the resources and nothing else.
//
// Apply deletes the fields that the last applied manifest had and this one lacks, sets
// those that this one has, and records it for next time. So this one has the same fields
// as the last, lest any be deleted now or by the owner's next apply; and it has their
// live values, lest a scaling or a new image be undone.
func (c change) manifest() (object, error) {
	live := c.workload.DeepCopy()
	fields := object{}
	if text := live.GetAnnotations()[corev1.LastAppliedConfigAnnotation]; text != "" {
		if err := json.Unmarshal([]byte(text), &fields); err != nil || fields == nil {
			return nil, fmt.Errorf("annotation %s is not a JSON object; mend it with kubectl apply set-last-applied",
				corev1.LastAppliedConfigAnnotation)
		}
	}
	for _, key := range []string{"uid", "resourceVersion", "generation", "creationTimestamp"} {
		unstructured.RemoveNestedField(live.Object, "metadata", key)
	}
	unstructured.RemoveNestedField(live.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	delete(live.Object, "status")

	fields["apiVersion"], fields["kind"] = true, true
	child(fields, "metadata")["name"], child(fields, "metadata")["namespace"] = true, true
	podSpec := append(templatePath(live), "spec")
	for _, key := range []string{"initContainers", "containers"} {
		c.setResources(child(live.Object, podSpec...), child(fields, podSpec...), key)
	}

	// kubectl merges lists by key only for the kinds that it knows.
	var meta strategicpatch.LookupPatchMeta
	if typed, err := scheme.Scheme.New(live.GroupVersionKind()); err == nil {
		if meta, err = strategicpatch.NewPatchMetaFromStruct(typed); err != nil {
			return nil, err
		}
	}
	return project(live.Object, fields, meta), nil
}

// setResources changes the containers in live, and adds what it changed to fields.
func (c change) setResources(live, fields object, key string) {
	containers, _ := live[key].([]any)
	for _, item := range containers {
		container, _ := item.(object)
		name, _ := container["name"].(string)
		resources, changed := c.resources[name]
		if !changed {
			continue
		}
		listed, _ := fields[key].([]any)
		wanted := find(listed, "name", name)
		if wanted == nil {
			wanted = object{"name": name}
			fields[key] = append(listed, wanted)
		}
		for kind, list := range map[string]corev1.ResourceList{"requests": resources.Requests, "limits": resources.Limits} {
			for resource, quantity := range list {
				child(container, "resources", kind)[string(resource)] = quantity.String()
				child(wanted, "resources", kind)[string(resource)] = true
			}
		}
	}
}

// child returns the object at a path, making it if need be.
func child(parent object, path ...string) object {
	for _, key := range path {
		next, ok := parent[key].(object)
		if !ok {
			next = object{}
			parent[key] = next
		}
		parent = next
	}
	return parent
}

func find(list []any, key string, value any) object {
	for _, item := range list {
		// Numbers are int64 in a live object, and float64 in the annotation.
		if o, ok := item.(object); ok && fmt.Sprint(o[key]) == fmt.Sprint(value) {
			return o
		}
	}
	return nil
}

// project returns those parts of live that fields names. A nil meta means that lists are replaced whole.
func project(live, fields object, meta strategicpatch.LookupPatchMeta) object {
	result := object{}
	for key, field := range fields {
		value, present := live[key]
		if !present {
			continue
		}
		switch typed := value.(type) {
		case object:
			named, _ := field.(object)
			if inner, patch := lookUp(meta, key, strategicpatch.LookupPatchMeta.LookupPatchMetadataForStruct); !replacedWhole(patch) {
				value = project(typed, named, inner)
			}
		case []any:
			named, _ := field.([]any)
			if inner, patch := lookUp(meta, key,
				strategicpatch.LookupPatchMeta.LookupPatchMetadataForSlice); patch.GetPatchMergeKey() != "" {
				value = projectList(typed, named, inner, patch)
			}
		}
		result[key] = value
	}
	return result
}

func projectList(live, fields []any, meta strategicpatch.LookupPatchMeta, patch strategicpatch.PatchMeta) []any {
	key, result := patch.GetPatchMergeKey(), []any{}
	for _, item := range live {
		o, _ := item.(object)
		named := find(fields, key, o[key])
		// A key can repeat, as port 53 does for TCP and UDP.
		repeats := len(slices.DeleteFunc(slices.Clone(live), func(other any) bool { return find([]any{other}, key, o[key]) == nil })) > 1
		switch {
		case named == nil:
		case repeats || replacedWhole(patch):
			result = append(result, o)
		default:
			result = append(result, project(o, named, meta))
		}
	}
	return result
}

// replacedWhole reports whether apply clears the keys that a manifest leaves out, whoever set them.
func replacedWhole(patch strategicpatch.PatchMeta) bool {
	return slices.ContainsFunc(patch.GetPatchStrategies(), func(s string) bool { return s == "retainKeys" || s == "replace" })
}

type lookUpFunc func(strategicpatch.LookupPatchMeta, string) (strategicpatch.LookupPatchMeta, strategicpatch.PatchMeta, error)

// lookUp returns nothing for a field that the type lacks, such as a label or a newer API's field.
func lookUp(meta strategicpatch.LookupPatchMeta, key string, in lookUpFunc) (strategicpatch.LookupPatchMeta, strategicpatch.PatchMeta) {
	if meta != nil {
		if inner, patch, err := in(meta, key); err == nil {
			return inner, patch
		}
	}
	return nil, strategicpatch.PatchMeta{}
}
