// Package quotas decides which limits a pod is under, which changes leave the tree of ElasticQuotas valid,
// and what root a profile's nodes make. It is pure.
package quotas

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"headroom.dev/headroom/apis/extension"
	sigs "headroom.dev/headroom/apis/sigs/v1alpha1"
)

type quota struct {
	*sigs.ElasticQuota
	extension.QuotaSettings
	min, max extension.Amounts
}

func read(object *sigs.ElasticQuota) (*quota, error) {
	terms, err := extension.ReadQuotaSettings(object.Labels, object.Annotations)
	return &quota{object, terms, extension.QuotaLimits(object.Spec.Min), extension.QuotaLimits(object.Spec.Max)}, err
}

// namespaces lists those whose pods the quota takes.
func (q *quota) namespaces() []string {
	if q.Name == q.Namespace {
		return append(slices.Clone(q.Namespaces), q.Name)
	}
	return q.Namespaces
}

// users lists the namespaces whose pods may name the quota.
func (q *quota) users() []string {
	return slices.Concat([]string{q.Namespace}, q.Namespaces, q.AllowedNamespaces)
}

// Tree is all the quotas but the one that is being validated.
type Tree struct {
	byName index
	// children is by the parent's name, and sorted.
	children map[string][]*quota
}

// TreeWithout returns the Tree of all quotas but one.
func TreeWithout(validated *sigs.ElasticQuota, all []sigs.ElasticQuota) Tree {
	t := Tree{index{}, map[string][]*quota{}}
	for i := range all {
		if other := &all[i]; other.Name != validated.Name || other.Namespace != validated.Namespace {
			t.byName.add(other)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.byName)) {
		q := t.byName[name]
		t.children[q.Parent] = append(t.children[q.Parent], q)
	}
	return t
}

// PodIn names a pod that has the validated quota in its label, or returns "".
type PodIn func() (string, error)

// CheckDelete says why a quota must stay.
func (t Tree) CheckDelete(object *sigs.ElasticQuota, podIn PodIn) error {
	children := t.children[object.Name]
	switch {
	case t.byName[object.Name] != nil:
		// One of two with the same name.
		return nil
	case extension.BuiltInQuota(object.Name):
		return fmt.Errorf("%s is built in and cannot be deleted", object.Name)
	case len(children) > 0:
		return fmt.Errorf("%s has %d children, such as %s; delete or move them first", object.Name, len(children), children[0].Name)
	}
	return noPods(object.Name, podIn)
}

func noPods(name string, podIn PodIn) error {
	pod, err := podIn()
	if pod != "" {
		return fmt.Errorf("%s still has pods, such as %s; delete them first", name, pod)
	}
	return err
}

// CheckWrite says why a quota cannot be created, or with old changed.
func (t Tree) CheckWrite(old, object *sigs.ElasticQuota, podIn PodIn) error {
	q, err := read(object)
	if err := errors.Join(err, object.Spec.Check()); err != nil {
		return err
	}
	var was *quota
	if old != nil {
		was, _ = read(old)
	} else if duplicate := t.byName[q.Name]; duplicate != nil {
		return fmt.Errorf("metadata.name: namespace %s has a quota named %s, and names are unique across the cluster",
			duplicate.Namespace, q.Name)
	}
	if extension.BuiltInQuota(q.Name) {
		return errors.Join(checkBuiltIn(was, q), t.checkNamespaces(q))
	}
	if err := t.checkAncestry(was, q); err != nil {
		return err
	}
	errs := []error{t.checkNamespaces(q), t.checkUnderParent(was, q), t.checkOverChildren(was, q)}
	if was != nil && q.IsParent && !was.IsParent {
		errs = append(errs, noPods(q.Name, podIn))
	}
	return errors.Join(errs...)
}

func checkBuiltIn(was, q *quota) error {
	var before sigs.ElasticQuotaSpec
	if was != nil {
		before = was.Spec
	}
	switch {
	case q.Parent != extension.RootQuota:
		return fmt.Errorf("label %s: %s is built in and cannot be moved", extension.LabelQuotaParent, q.Name)
	case !equality.Semantic.DeepEqual(before.Min, q.Spec.Min):
		return fmt.Errorf("spec.min: %s is built in and has no min", q.Name)
	case q.Name == extension.RootQuota && !equality.Semantic.DeepEqual(before.Max, q.Spec.Max):
		return fmt.Errorf("spec.max: %s is as large as the cluster and cannot be edited", q.Name)
	}
	return nil
}

func (t Tree) checkNamespaces(q *quota) error {
	own := q.namespaces()
	for _, name := range slices.Sorted(maps.Keys(t.byName)) {
		for _, namespace := range t.byName[name].namespaces() {
			if slices.Contains(own, namespace) {
				return fmt.Errorf("namespace %s already belongs to quota %s", namespace, name)
			}
		}
	}
	return nil
}

// top returns the ancestor just below the root, and how many levels deep the quota is.
func (t Tree) top(q *quota) (top *quota, depth int, err error) {
	top = q
	for depth = 1; top.Parent != extension.RootQuota; depth++ {
		switch {
		case top.Parent == q.Name || depth > len(t.byName)+1:
			return q, 0, fmt.Errorf("label %s: %s would be below a cycle through %s", extension.LabelQuotaParent, q.Name, top.Name)
		case t.byName[top.Parent] == nil:
			return q, 0, fmt.Errorf("label %s: there is no quota %s; create it first", extension.LabelQuotaParent, top.Parent)
		}
		top = t.byName[top.Parent]
	}
	return top, depth, nil
}

// height is how many levels lie below name, in the validated quota's branch.
// Each quota has one parent, so a cycle can only lead back through another quota of the validated one's name.
func (t Tree) height(name, validated string) (levels int) {
	for _, child := range t.children[name] {
		if child.Name != validated {
			levels = max(levels, 1+t.height(child.Name, validated))
		}
	}
	return levels
}

func (t Tree) checkAncestry(was, q *quota) error {
	top, depth, err := t.top(q)
	depth += t.height(q.Name, q.Name)
	switch {
	case err != nil:
		return err
	case depth > extension.MaxQuotaDepth:
		return fmt.Errorf("label %s: the tree would be %d levels deep, and the limit is %d",
			extension.LabelQuotaParent, depth, extension.MaxQuotaDepth)
	case q.IsRoot && top != q:
		return fmt.Errorf("label %s: the root of a tree has no parent; remove the label", extension.LabelQuotaParent)
	case q.TreeID != "" && q.TreeID != top.TreeID:
		return fmt.Errorf("label %s: %q is not that of its ancestor %s, %q; leave it out",
			extension.LabelQuotaTreeID, q.TreeID, top.Name, top.TreeID)
	case was == nil:
		return nil
	}
	// A profile may take over a quota that was in no tree.
	if before, _, err := t.top(was); err == nil && before.TreeID != top.TreeID && (before.TreeID != "" || !q.IsRoot) {
		return fmt.Errorf("%s cannot move to another tree, since its pods would be on the wrong nodes; create a new quota there", q.Name)
	}
	return nil
}

func (t Tree) checkUnderParent(was, q *quota) error {
	parent := t.byName[q.Parent]
	if q.Parent == extension.RootQuota {
		return nil
	}
	if !parent.IsParent && !parent.IsRoot || extension.BuiltInQuota(parent.Name) {
		return fmt.Errorf("label %s: %s is not a parent; label it %s: \"true\"",
			extension.LabelQuotaParent, parent.Name, extension.LabelQuotaIsParent)
	}
	// Mins that are too large already, as after a tree has lost nodes, may be lowered one by one.
	raised := func(r corev1.ResourceName) bool {
		return !q.ForceUpdate && (was == nil || was.Parent != q.Parent || q.min[r] > was.min[r])
	}
	return errors.Join(checkKeys(parent, q), checkMins(parent, append(slices.Clone(t.children[q.Parent]), q), raised))
}

func (t Tree) checkOverChildren(was, q *quota) error {
	children := t.children[q.Name]
	if len(children) == 0 {
		return nil
	}
	if !q.IsParent && !q.IsRoot {
		return fmt.Errorf("label %s: %s has children, such as %s, so it must be \"true\"",
			extension.LabelQuotaIsParent, q.Name, children[0].Name)
	}
	for _, child := range children {
		if err := checkKeys(q, child); err != nil {
			return err
		}
	}
	// A tree's root follows its nodes, whatever its children were promised.
	return checkMins(q, children, func(r corev1.ResourceName) bool {
		return !q.ForceUpdate && !q.IsRoot && (was == nil || q.min[r] < was.min[r])
	})
}

func checkKeys(parent, child *quota) error {
	for _, r := range slices.Sorted(maps.Keys(child.max)) {
		if _, ok := parent.max[r]; !ok {
			return fmt.Errorf("spec.max: %s has a max for %s and its parent %s has none; give the parent one", child.Name, r, parent.Name)
		}
	}
	return nil
}

func checkMins(parent *quota, children []*quota, matters func(corev1.ResourceName) bool) error {
	sums := corev1.ResourceList{}
	for _, child := range children {
		for r, amount := range child.min {
			sum := sums[r]
			sum.Add(extension.QuotaQuantity(r, amount))
			sums[r] = sum
		}
	}
	for _, r := range slices.Sorted(maps.Keys(sums)) {
		if sum, limit := sums[r], extension.QuotaQuantity(r, parent.min[r]); sum.Cmp(limit) > 0 && matters(r) {
			return fmt.Errorf("spec.min.%s: the mins of the children of %s would add up to %s, which is above its own of %s",
				r, parent.Name, &sum, &limit)
		}
	}
	return nil
}
