package recommend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/pager"

	analysis "headroom.dev/headroom/apis/analysis/v1alpha1"
	"headroom.dev/headroom/internal/kube"
	"headroom.dev/headroom/koordctl/internal/cli"
)

// subject is a Recommendation and what its target is now.
type subject struct {
	*analysis.Recommendation
	// workload is nil for a pod selector, whose template is then one of its pods.
	workload     *unstructured.Unstructured
	template     corev1.PodTemplateSpec
	replicas     int64
	surroundings surroundings
	// problem says why the target could not be read.
	problem error
}

// target is KIND/NAME, as kubectl writes it.
func (s *subject) target() string {
	if w := s.Spec.Target.Workload; w != nil && s.Spec.Target.Type == analysis.TargetWorkload {
		return strings.ToLower(w.Kind) + "/" + w.Name
	}
	return "recommendation/" + s.Name
}

func (s *subject) String() string { return s.Namespace + " " + s.target() }

func (s *subject) isNamed(name string) bool {
	_, bare, _ := strings.Cut(s.target(), "/")
	return strings.EqualFold(name, s.target()) || name == bare || name == s.Name
}

type reader struct {
	client    dynamic.Interface
	mapper    meta.RESTMapper
	namespace string
	// listed holds each kind of workload, so that thousands cost a few requests.
	listed map[schema.GroupVersionResource]listing
}

type listing struct {
	objects map[types.NamespacedName]*unstructured.Unstructured
	err     error
}

// read returns the Recommendations with the given names or targets, or all, in order of namespace and target.
func read(ctx context.Context, config *rest.Config, namespace string, names []string) ([]*subject, error) {
	client, clientErr := dynamic.NewForConfig(config)
	kinds, kindsErr := discovery.NewDiscoveryClientForConfig(config)
	if err := cmp.Or(clientErr, kindsErr); err != nil {
		return nil, err
	}
	cached := memory.NewMemCacheClient(kinds)
	mapper := restmapper.NewShortcutExpander(restmapper.NewDeferredDiscoveryRESTMapper(cached), cached, nil)
	r := reader{client, mapper, namespace, map[schema.GroupVersionResource]listing{}}
	names = r.expandKinds(names)
	var subjects []*subject
	err := r.list(ctx, analysis.GroupVersion.WithResource("recommendations"), namespace, metav1.ListOptions{},
		func(object *unstructured.Unstructured) error {
			s := &subject{Recommendation: &analysis.Recommendation{}}
			err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, s.Recommendation)
			if len(names) == 0 || slices.ContainsFunc(names, s.isNamed) {
				subjects = append(subjects, s)
			}
			return err
		})
	if apierrors.IsNotFound(err) {
		return nil, errors.New("the cluster has no Recommendation API; " + cli.InstallAdvice)
	} else if err != nil {
		return nil, err
	}
	for _, name := range names {
		if !slices.ContainsFunc(subjects, func(s *subject) bool { return s.isNamed(name) }) {
			return nil, fmt.Errorf("no Recommendation for %q in %s; run koordctl recommend -A to see which there are",
				name, cmp.Or(namespace, "any namespace"))
		}
	}
	for _, s := range subjects {
		if s.Spec.Target.Type == analysis.TargetPodSelector {
			s.problem = r.readPods(ctx, s)
		} else {
			s.problem = r.readWorkload(ctx, s)
		}
	}
	r.readSurroundings(ctx, subjects)
	// Of two for one workload, the one that somebody wrote comes first, and counts.
	slices.SortStableFunc(subjects, func(a, b *subject) int {
		return cmp.Or(cmp.Compare(a.String(), b.String()), cmp.Compare(len(a.OwnerReferences), len(b.OwnerReferences)))
	})
	return subjects, ctx.Err()
}

// expandKinds turns kubectl's other ways to write a kind, such as deploy/web, deployment.apps/web and "deploy web api",
// into a target's.
func (r reader) expandKinds(names []string) []string {
	names = slices.Clone(names)
	if len(names) > 1 && cli.IsWorkload(cli.KindOf(names[0])) && !strings.Contains(strings.Join(names, ""), "/") {
		for i := 1; i < len(names); i++ {
			names[i] = cli.KindOf(names[0]) + "/" + names[i]
		}
		names = names[1:]
	}
	for i, name := range names {
		if written, bare, ok := strings.Cut(name, "/"); ok {
			if kind, err := r.mapper.KindFor(schema.ParseGroupResource(strings.ToLower(written)).WithVersion("")); err == nil {
				names[i] = strings.ToLower(kind.Kind) + "/" + bare
			} else if kind := cli.KindOf(written); kind != "" {
				names[i] = strings.ToLower(kind) + "/" + bare
			}
		}
	}
	return names
}

func (r reader) list(
	ctx context.Context, resource schema.GroupVersionResource, namespace string, options metav1.ListOptions,
	each func(*unstructured.Unstructured) error,
) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return r.client.Resource(resource).Namespace(namespace).List(ctx, options)
	})
	return pages.EachListItem(ctx, options, func(object runtime.Object) error {
		item := object.(*unstructured.Unstructured)
		item.SetManagedFields(nil)
		return each(item)
	})
}

func (r reader) readPods(ctx context.Context, s *subject) error {
	if s.Spec.Target.PodSelector == nil {
		return errors.New("spec.target.podSelector is missing")
	}
	selector, err := metav1.LabelSelectorAsSelector(s.Spec.Target.PodSelector)
	if err != nil {
		return err
	}
	options := metav1.ListOptions{LabelSelector: selector.String(), FieldSelector: kube.PodsNotEnded}
	err = r.list(ctx, corev1.SchemeGroupVersion.WithResource("pods"), s.Namespace, options, func(pod *unstructured.Unstructured) error {
		s.replicas++
		if s.replicas > 1 {
			return nil
		}
		return runtime.DefaultUnstructuredConverter.FromUnstructured(pod.Object, &s.template)
	})
	if err == nil && s.replicas == 0 {
		return errors.New("no pod matches")
	}
	return err
}

func (r reader) readWorkload(ctx context.Context, s *subject) error {
	ref := s.Spec.Target.Workload
	if ref == nil {
		return errors.New("spec.target.workload is missing")
	}
	version, err := schema.ParseGroupVersion(ref.APIVersion)
	if err != nil {
		return err
	}
	// A kind in lower case is the resource's singular name.
	resource, err := r.mapper.ResourceFor(schema.GroupVersionResource{Group: version.Group, Resource: strings.ToLower(ref.Kind)})
	if err != nil {
		return err
	}
	all, known := r.listed[resource]
	if !known {
		all.objects = map[types.NamespacedName]*unstructured.Unstructured{}
		all.err = r.list(ctx, resource, r.namespace, metav1.ListOptions{}, func(object *unstructured.Unstructured) error {
			all.objects[types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}] = object
			return nil
		})
		r.listed[resource] = all
	}
	s.workload = all.objects[types.NamespacedName{Namespace: s.Namespace, Name: ref.Name}]
	if s.workload == nil {
		return cmp.Or(all.err, errors.New("the workload does not exist"))
	}
	path := templatePath(s.workload)
	template, found, _ := unstructured.NestedMap(s.workload.Object, path...)
	if !found {
		return fmt.Errorf("the workload has no pod template at %s", strings.Join(path, "."))
	}
	s.replicas = replicasOf(s.workload)
	return runtime.DefaultUnstructuredConverter.FromUnstructured(template, &s.template)
}

func templatePath(workload *unstructured.Unstructured) []string {
	if workload.GetKind() == "CronJob" {
		return []string{"spec", "jobTemplate", "spec", "template"}
	}
	return []string{"spec", "template"}
}

func replicasOf(workload *unstructured.Unstructured) int64 {
	for _, path := range []string{
		"spec.replicas", "status.desiredNumberScheduled", "spec.parallelism", "spec.jobTemplate.spec.parallelism",
	} {
		if count, found, _ := unstructured.NestedInt64(workload.Object, strings.Split(path, ".")...); found {
			return count
		}
	}
	return 1
}
