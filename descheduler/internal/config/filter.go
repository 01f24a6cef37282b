package config

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Selector is a label selector. The zero value matches everything.
type Selector struct {
	metav1.LabelSelector
	compiled labels.Selector
}

func (s *Selector) compile(field string) (err error) {
	if len(s.MatchLabels)+len(s.MatchExpressions) == 0 {
		return nil
	}
	if s.compiled, err = metav1.LabelSelectorAsSelector(&s.LabelSelector); err != nil {
		return fmt.Errorf("%s: %w", field, err)
	}
	return nil
}

// Matches reports whether an object with these labels is selected.
func (s *Selector) Matches(set labels.Labels) bool {
	return s.compiled == nil || s.compiled.Matches(set)
}

// Names lists what is in or what is out. The zero value lets everything in.
type Names struct {
	Include []string `json:"include,omitempty"`
	Exclude []string `json:"exclude,omitempty"`
}

func (n *Names) check(field string) error {
	return refuseIf(len(n.Include) > 0 && len(n.Exclude) > 0, "%s: give include or exclude, not both", field)
}

// checkNamespaces also refuses a name that no namespace can have, since an exclusion by it would protect nothing.
func (n *Names) checkNamespaces(field string) error {
	for _, name := range slices.Concat(n.Include, n.Exclude) {
		if len(validation.IsDNS1123Label(name)) > 0 {
			return fmt.Errorf("%s: no namespace can be named %.80q; list whole names, one to an item, as in [kube-system, prod]", field, name)
		}
	}
	return n.check(field)
}

// Has reports whether a name is in.
func (n *Names) Has(name string) bool {
	return (len(n.Include) == 0 || slices.Contains(n.Include, name)) && !slices.Contains(n.Exclude, name)
}

// Filter narrows a plugin to some pods.
type Filter struct {
	Meta
	Namespaces    Names    `json:"namespaces,omitzero"`
	LabelSelector Selector `json:"labelSelector,omitzero"`
}

func (f *Filter) complete(*Config) error {
	return cmp.Or(f.Namespaces.checkNamespaces("namespaces"), f.LabelSelector.compile("labelSelector"))
}

// Selects reports whether a pod passes.
func (f *Filter) Selects(namespace string, set labels.Labels) bool {
	return f.Namespaces.Has(namespace) && f.LabelSelector.Matches(set)
}
