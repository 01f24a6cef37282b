package sloconfig

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"headroom.dev/headroom/apis/internal/overlay"
)

// layers is one key's settings for the cluster, and for the nodes that override them.
type layers[T any] struct {
	cluster   T
	overrides []override[T]
	// unreachable has a warning for each override that no node can match.
	unreachable []string
}

type override[T any] struct {
	selector labels.Selector
	// settings is already laid over the cluster's.
	settings T
}

// forNode returns the settings of the first override that matches, or else the cluster's.
func (l *layers[T]) forNode(nodeLabels map[string]string) T {
	for _, o := range l.overrides {
		if o.selector.Matches(labels.Set(nodeLabels)) {
			return o.settings
		}
	}
	return l.cluster
}

// forSelector returns the settings of the first override with this very selector, or else the cluster's.
func (l *layers[T]) forSelector(selector labels.Selector) T {
	for _, o := range l.overrides {
		if o.selector.String() == selector.String() {
			return o.settings
		}
	}
	return l.cluster
}

// all returns the cluster's settings and those of each override.
func (l *layers[T]) all() []T {
	all := []T{l.cluster}
	for _, o := range l.overrides {
		all = append(all, o.settings)
	}
	return all
}

// nodeEntry is what an override has beside its settings.
type nodeEntry struct {
	Name         string                `json:"name"`
	NodeSelector *metav1.LabelSelector `json:"nodeSelector"`
}

// inline reads a key whose cluster settings stand beside "nodeConfigs".
func inline[T any](into *layers[T], check func(checker, *T)) section {
	return func(text string, at *field.Path) field.ErrorList {
		var cluster T
		var written struct {
			Nodes []json.RawMessage `json:"nodeConfigs"`
		}
		if errs := decode(text, at, &cluster, &written); len(errs) > 0 {
			return errs
		}
		return into.set(cluster, at, written.Nodes, at.Child("nodeConfigs"), check)
	}
}

// nested reads a key made of "clusterStrategy" and "nodeStrategies".
func nested[T any](into *layers[T], check func(checker, *T)) section {
	return func(text string, at *field.Path) field.ErrorList {
		var written struct {
			Cluster T                 `json:"clusterStrategy"`
			Nodes   []json.RawMessage `json:"nodeStrategies"`
		}
		if errs := decode(text, at, &written); len(errs) > 0 {
			return errs
		}
		return into.set(written.Cluster, at.Child("clusterStrategy"), written.Nodes, at.Child("nodeStrategies"), check)
	}
}

func (l *layers[T]) set(
	cluster T, clusterAt *field.Path, nodes []json.RawMessage, nodesAt *field.Path, check func(checker, *T),
) (errs field.ErrorList) {
	if len(nodes) > MaxNodeEntries {
		return field.ErrorList{field.TooMany(nodesAt, len(nodes), MaxNodeEntries)}
	}
	// Every override would repeat an error of the cluster's.
	check(checker{clusterAt, &errs}, &cluster)
	if len(errs) > 0 {
		return errs
	}
	result := layers[T]{cluster: cluster}
	for i, text := range nodes {
		at := nodesAt.Index(i)
		var entry nodeEntry
		var own T
		if invalid := decode(string(text), at, &entry, &own); len(invalid) > 0 {
			errs = append(errs, invalid...)
			continue
		}
		selector, err := metav1.LabelSelectorAsSelector(entry.NodeSelector)
		if err != nil {
			errs = append(errs, field.Invalid(at.Child("nodeSelector"), field.OmitValueType{}, err.Error()))
		}
		if entry.NodeSelector == nil {
			result.unreachable = append(result.unreachable, at.String()+" has no nodeSelector, so it matches no node; {} matches all")
		}
		settings := cluster
		overlay.Apply(&settings, &own)
		check(checker{at, &errs}, &settings)
		result.overrides = append(result.overrides, override[T]{selector, settings})
	}
	if len(errs) == 0 {
		*l = result
	}
	return errs
}
