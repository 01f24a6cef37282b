package webhook

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	config "headroom.dev/headroom/apis/config/v1alpha1"
	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/manager/internal/fallback"
	"headroom.dev/headroom/manager/internal/kueue"
	"headroom.dev/headroom/manager/internal/profile"
	"headroom.dev/headroom/manager/internal/workload"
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
	if !h.hasKey(ctx) {
		return nil, errors.New("the request's path lacks the key that only the API server is given")
	}
	pod := r.object
	pod.Namespace = r.Namespace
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
	if len(profiles) == 0 {
		return nil, nil
	}
	namespace, err := h.namespace(ctx, r.Namespace)
	if err != nil {
		return nil, err
	}
	deps := profile.Dependencies{Draw: func() int { return rand.IntN(100) }, PriorityClass: h.priorityClasses(ctx)}
	changed, obstacle, err := h.admit(ctx, pod, profiles, namespace, deps)
	if changed != nil && extension.Borrows(changed) && !extension.Borrows(pod) {
		// Kueue has charged the pod to ordinary capacity.
		if ordinary, err := kueue.AdmittedAsOrdinary(ctx, h.Manager.GetCache(), pod); ordinary || err != nil {
			return nil, err
		}
	}
	if changed != nil {
		obstacle, err = h.podObstacle(ctx, pod, changed, profiles, namespace)
	}
	if err != nil {
		return nil, err
	}
	if obstacle == nil {
		*pod = *changed
		return nil, nil
	}
	note := fmt.Sprintf("ClusterColocationProfile %s leaves the pod as it is: %s", strings.Join(names, ", "), obstacle.Message)
	if r.DryRun == nil || !*r.DryRun {
		// Events that differ only in their note are merged, so the action tells the causes apart.
		h.workloads.Record(ctx, pod, workload.Event{
			Type: corev1.EventTypeWarning, Reason: "ProfileNotApplied", Action: "Check" + obstacle.Kind, Note: note,
		})
	}
	return []string{note}, nil
}

// admit returns the pod with its profiles applied, or else what is in the way. A template can be put through it too.
func (h handlers) admit(
	ctx context.Context, pod *corev1.Pod, profiles []*config.ClusterColocationProfile, namespace profile.Namespace, deps profile.Dependencies,
) (*corev1.Pod, *profile.Obstacle, error) {
	changed, obstacle := profile.Admit(pod, profiles, namespace, deps)
	if obstacle != nil || !gainsLentResources(pod, changed) {
		return changed, obstacle, nil
	}
	for _, check := range []func(context.Context, *corev1.Pod) (*profile.Obstacle, error){
		h.workloads.AutoscalerObstacle, h.workloads.LendingObstacle,
	} {
		if obstacle, err := check(ctx, changed); obstacle != nil || err != nil {
			return nil, obstacle, err
		}
	}
	return changed, nil, nil
}

func gainsLentResources(pod, changed *corev1.Pod) bool {
	return extension.Tier(pod) == extension.PriorityNone && extension.Tier(changed) != extension.PriorityNone
}

// podObstacle makes the checks that depend on the moment or on a stored Job, and so say nothing about a template.
func (h handlers) podObstacle(
	ctx context.Context, pod, changed *corev1.Pod, profiles []*config.ClusterColocationProfile, namespace profile.Namespace,
) (*profile.Obstacle, error) {
	if extension.Borrows(changed) && !extension.Borrows(pod) {
		if obstacle, err := h.workloads.JobObstacle(ctx, pod); obstacle != nil || err != nil {
			return obstacle, err
		}
	}
	if !gainsLentResources(pod, changed) {
		return nil, nil
	}
	records, err := fallback.ReadRecords(ctx, h.Env)
	if err != nil {
		return nil, err
	}
	if since, active := records.Since(pod, time.Now()); active {
		return profile.Obstaclef("Fallback", "its workload has fallen back to ordinary capacity until %s",
			since.Add(fallback.Period).Format(time.RFC3339)), nil
	}
	if metav1.GetControllerOfNoCopy(pod) == nil && len(pod.Spec.SchedulingGates) > 0 {
		return profile.Obstaclef("Pod", "there may be no room once its scheduling gates are removed, and %s", noController), nil
	}
	why := whyNoWait(changed, profiles)
	if why == "" {
		return nil, nil
	}
	obstacle := profile.CapObstacle(namespace.Quotas, changed)
	if obstacle == nil {
		obstacle, err = h.workloads.RoomObstacle(ctx, changed)
	}
	if obstacle != nil {
		obstacle.Message += ", and " + why
	}
	return obstacle, err
}

const noController = "it could not fall back later, since it has no controller"

// whyNoWait says why a pod is converted only if there is room for it now, or returns "".
func whyNoWait(pod *corev1.Pod, profiles []*config.ClusterColocationProfile) string {
	if wait, limited := profile.FallbackAfter(pod, profiles); limited && wait == 0 {
		return "the profile's fallbackAfterSeconds is 0"
	}
	if metav1.GetControllerOfNoCopy(pod) == nil {
		return noController
	}
	return ""
}

func (h handlers) convertResources(ctx context.Context, r review[corev1.Pod]) ([]string, error) {
	var ranges corev1.LimitRangeList
	// A caller without the key is told nothing about LimitRanges.
	if h.hasKey(ctx) {
		if err := h.Manager.GetCache().List(ctx, &ranges, client.InNamespace(r.Namespace)); err != nil {
			return nil, err
		}
	}
	warnings := profile.Convert(r.object, ranges.Items)
	profile.DefaultPriority(r.object, profile.Dependencies{PriorityClass: h.priorityClasses(ctx)})
	return warnings, nil
}

func gateUntranslated(_ context.Context, r review[corev1.Pod]) ([]string, error) {
	return kueue.GateUntranslated(r.object), nil
}

// namespace reads from the cache, as the API server's own admission does.
func (h handlers) namespace(ctx context.Context, name string) (profile.Namespace, error) {
	var namespace corev1.Namespace
	var ranges corev1.LimitRangeList
	var quotas corev1.ResourceQuotaList
	err := errors.Join(
		h.get(ctx, name, &namespace),
		h.Manager.GetCache().List(ctx, &ranges, client.InNamespace(name)),
		h.Manager.GetCache().List(ctx, &quotas, client.InNamespace(name)))
	return profile.Namespace{Labels: namespace.Labels, LimitRanges: ranges.Items, Quotas: quotas.Items}, err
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
