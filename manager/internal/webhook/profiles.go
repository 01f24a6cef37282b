package webhook

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	config "headroom.dev/headroom/apis/config/v1alpha1"
	"headroom.dev/headroom/manager/internal/profile"
)

// annotationSelectedBy carries the names of the profiles that select a pod from one webhook to the next, and
// is never stored. An author who writes it can only add profiles, whose changes are checked as the author's own.
const annotationSelectedBy = "headroom.dev/selected-by"

// maxProfiles bounds the lookups that one pod can cause.
const maxProfiles = 64

func noteProfile(ctx context.Context, r review[corev1.Pod]) ([]string, error) {
	path, _ := ctx.Value(pathKey{}).(string)
	noted := r.object.Annotations[annotationSelectedBy] + " " + strings.TrimPrefix(path, pathSelect)
	metav1.SetMetaDataAnnotation(&r.object.ObjectMeta, annotationSelectedBy, noted)
	return nil, nil
}

func (h handlers) applyProfiles(ctx context.Context, r review[corev1.Pod]) ([]string, error) {
	pod := r.object
	names := slices.Compact(slices.Sorted(strings.FieldsSeq(pod.Annotations[annotationSelectedBy])))
	if len(names) > maxProfiles {
		return nil, fmt.Errorf("%d profiles select this pod, and the limit is %d", len(names), maxProfiles)
	}
	delete(pod.Annotations, annotationSelectedBy)

	var profiles []*config.ClusterColocationProfile
	for _, name := range names {
		selected := &config.ClusterColocationProfile{}
		if err := h.get(ctx, name, selected); err == nil {
			profiles = append(profiles, selected)
		} else if !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	if err := profile.Apply(pod, profiles, profile.Dependencies{
		Draw:          func() int { return rand.IntN(100) },
		PriorityClass: h.priorityClasses(ctx),
	}); err != nil {
		return nil, err
	}
	// The webhook that converts fails open, so a selected pod does not depend on it.
	return h.convertResources(ctx, r)
}

func (h handlers) convertResources(ctx context.Context, r review[corev1.Pod]) ([]string, error) {
	warnings := profile.Convert(r.object)
	profile.DefaultPriority(r.object, profile.Dependencies{PriorityClass: h.priorityClasses(ctx)})
	return warnings, nil
}

func (h handlers) priorityClasses(ctx context.Context) func(name string) (*schedulingv1.PriorityClass, error) {
	return func(name string) (*schedulingv1.PriorityClass, error) {
		class := &schedulingv1.PriorityClass{}
		return class, h.get(ctx, name, class)
	}
}

// get asks the API server for what is too new to be in the cache.
func (h handlers) get(ctx context.Context, name string, into client.Object) error {
	if h.Manager.GetClient().Get(ctx, client.ObjectKey{Name: name}, into) == nil {
		return nil
	}
	return h.Manager.GetAPIReader().Get(ctx, client.ObjectKey{Name: name}, into)
}
