package webhook

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	config "headroom.dev/headroom/apis/config/v1alpha1"
	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/apis/sloconfig"
	"headroom.dev/headroom/internal/cluster"
	"headroom.dev/headroom/internal/kube"
	"headroom.dev/headroom/internal/overcommit"
	"headroom.dev/headroom/manager/internal/controller"
	"headroom.dev/headroom/manager/internal/normalize"
	"headroom.dev/headroom/manager/internal/podcheck"
	"headroom.dev/headroom/manager/internal/profile"
	"headroom.dev/headroom/manager/internal/quotagate"
	"headroom.dev/headroom/manager/internal/workload"
)

const (
	pathSelect          = "/select-profile/"    // and the profile's name
	pathApply           = "/apply-profiles/"    // and the key
	pathConvert         = "/convert-resources/" // and the key
	pathUntranslated    = "/gate-untranslated"
	pathNode            = "/mutate-node-status"
	pathValidatePod     = "/validate-pod"
	pathBinding         = "/validate-binding/" // and the key
	pathValidateConfig  = "/validate-config"
	pathValidateProfile = "/validate-profile"
	pathValidateClass   = "/validate-priority-class"
	pathProbe           = "/probe"

	pathJob              = "/mutate-job/" // and the key
	pathStopped          = "/mark-stopped-pod"
	pathValidateWorkload = "/validate-workload/" // and the key
)

type handlers struct {
	*controller.Env
	quotas    *quotaValidator
	workloads *workload.Reader
	quotaGate *quotagate.Cache
}

func (h handlers) byPath() map[string]admission.HandlerFunc {
	return map[string]admission.HandlerFunc{
		pathSelect:          mutate(noteProfile),
		pathApply:           mutate(h.applyProfiles),
		pathConvert:         mutate(h.convertResources),
		pathUntranslated:    mutate(gateUntranslated),
		pathNode:            mutate(h.rewriteAllocatable),
		pathValidatePod:     validate(validatePod),
		pathBinding:         validate(h.validateBinding),
		pathValidateConfig:  validate(validateConfig),
		pathValidateProfile: validate(h.validateProfile),
		pathValidateClass:   validate(validatePriorityClass),
		pathProbe:           answerProbe,
		pathQuota:           validate(h.validateQuota),
		pathQuotaPod:        validate(h.validateQuotaPod),
		pathGate:            mutate(h.addGate),
		pathPrivilege:       validate(h.validatePrivileges),
		pathQuotaProfile:    validate(validateQuotaProfile),
		pathResourceQuota:   validate(validateResourceQuota),

		pathJob:              mutate(h.mutateJob),
		pathStopped:          mutate(markStopped),
		pathValidateWorkload: validate(h.validateWorkload),
	}
}

// leaderByPath is the handlers that only the leader runs.
func (h handlers) leaderByPath() map[string]admission.HandlerFunc {
	if h.quotaGate == nil {
		return nil
	}
	return map[string]admission.HandlerFunc{
		pathQuotaUpdate:  validate(h.validateQuotaUpdate),
		pathQuotaBinding: validate(h.validateQuotaBinding),
	}
}

// cachedKinds lists what the handlers read through the cache.
func cachedKinds() []client.Object {
	return []client.Object{
		&corev1.Secret{}, &corev1.Node{}, &config.ClusterColocationProfile{}, &schedulingv1.PriorityClass{},
		&corev1.Namespace{}, &corev1.LimitRange{}, &corev1.ResourceQuota{}, &corev1.ConfigMap{}, &autoscalingv2.HorizontalPodAutoscaler{},
	}
}

// review is an admission request, decoded. old is nil unless it is an update or a deletion.
type review[T any] struct {
	admission.Request
	old, object *T
}

// decision allows a request, or refuses it with the error's text.
type decision[T any] func(context.Context, review[T]) (warnings []string, err error)

func validate[T any](decide decision[T]) admission.HandlerFunc {
	return func(ctx context.Context, request admission.Request) admission.Response {
		r := review[T]{Request: request, object: new(T)}
		if request.Operation == admissionv1.Delete {
			request.Object = request.OldObject
		}
		err := json.Unmarshal(request.Object.Raw, r.object)
		if err == nil && len(request.OldObject.Raw) > 0 {
			err = json.Unmarshal(request.OldObject.Raw, &r.old)
		}
		if err != nil {
			return admission.Errored(http.StatusBadRequest, err)
		}
		warnings, err := decide(ctx, r)
		if err != nil {
			return admission.Denied(err.Error()).WithWarnings(warnings...)
		}
		return admission.Allowed("").WithWarnings(warnings...)
	}
}

// mutate answers with the changes that change makes to the object. It compares two encodings of its own,
// so that fields newer than this program's types appear in neither and are left alone.
func mutate[T any](change decision[T]) admission.HandlerFunc {
	return func(ctx context.Context, request admission.Request) admission.Response {
		var before, after []byte
		response := validate(func(ctx context.Context, r review[T]) (warnings []string, err error) {
			if before, err = json.Marshal(r.object); err != nil {
				return nil, err
			}
			if warnings, err = change(ctx, r); err != nil {
				return warnings, err
			}
			after, err = json.Marshal(r.object)
			return warnings, err
		})(ctx, request)
		if !response.Allowed {
			return response
		}
		return admission.PatchResponseFromRaw(before, after).WithWarnings(response.Warnings...)
	}
}

// rewriteAllocatable never refuses: a node whose status cannot be written goes NotReady.
func (h handlers) rewriteAllocatable(_ context.Context, r review[corev1.Node]) ([]string, error) {
	if r.old == nil {
		return nil, nil
	}
	if err := normalize.Amplify(r.old, r.object, h.Requested(r.old)); err != nil {
		return []string{"allocatable is not amplified: " + err.Error()}, nil
	}
	return nil, nil
}

func validatePod(_ context.Context, r review[corev1.Pod]) ([]string, error) {
	if r.old != nil {
		return nil, denial(podcheck.Update(r.old, r.object))
	}
	errs, warnings := podcheck.Create(r.object)
	return warnings, denial(errs)
}

// keyOf is a secret that only the API server is told, in a webhook's path. The API server has no client certificate to show.
func keyOf(secret *corev1.Secret) string {
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(secret.UID)))
}

// hasKey reports whether a request's path ends in the key. A webhook whose answer reveals
// other objects allows every request that lacks it, and so tells that caller nothing.
func (h handlers) hasKey(ctx context.Context) bool {
	requested, _ := ctx.Value(pathKey{}).(string)
	secret, err := ownSecret(ctx, h.Env)
	return err == nil && subtle.ConstantTimeCompare([]byte(path.Base(requested)), []byte(keyOf(secret))) == 1
}

// validateBinding allows what it cannot check.
func (h handlers) validateBinding(ctx context.Context, r review[corev1.Binding]) ([]string, error) {
	if !h.hasKey(ctx) {
		return nil, nil
	}
	if err := h.checkHeldRoom(ctx, r); err != nil {
		return nil, err
	}
	if err := h.checkGPUs(ctx, r); err != nil {
		return nil, err
	}
	pod, node := h.Store.Pod(r.Namespace, r.Name), &corev1.Node{}
	if pod == nil || pod.Node != "" || h.Manager.GetClient().Get(ctx, client.ObjectKey{Name: r.object.Target.Name}, node) != nil {
		return nil, nil
	}
	return nil, cmp.Or(h.checkLentRoom(ctx, node, pod), normalize.CheckBinding(node, h.Requested(node), pod.Request))
}

// confirmTimeout leaves time to answer within the binding webhook's timeout.
const confirmTimeout = 500 * time.Millisecond

// checkLentRoom confirms a refusal against the API server, since the scheduler may be the first to see room come free.
func (h handlers) checkLentRoom(ctx context.Context, cached *corev1.Node, pod *cluster.Pod) error {
	refusal := overcommit.CheckBinding(cached, h.Store.PodsOn(cached.Name), pod)
	if refusal == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, confirmTimeout)
	defer cancel()
	var nodes corev1.NodeList
	nodeErr := h.Manager.GetAPIReader().List(ctx, &nodes, client.MatchingFields{metav1.ObjectNameField: cached.Name})
	onNode, podsErr := h.podsOn(ctx, cached.Name)
	if nodeErr != nil || podsErr != nil || len(nodes.Items) != 1 {
		return refusal
	}
	var bound []*cluster.Pod
	for i := range onNode {
		bound = append(bound, cluster.NewPod(&onNode[i]))
	}
	return overcommit.CheckBinding(&nodes.Items[0], bound, pod)
}

// unboundPod asks the API server for a binding's pod. It is nil if that cannot be read, or is bound already.
func (h handlers) unboundPod(ctx context.Context, r review[corev1.Binding]) *corev1.Pod {
	var named corev1.PodList
	_ = h.Manager.GetAPIReader().List(ctx, &named, client.InNamespace(r.Namespace), client.MatchingFields{metav1.ObjectNameField: r.Name})
	if len(named.Items) != 1 || named.Items[0].Spec.NodeName != "" {
		return nil
	}
	return &named.Items[0]
}

// podsOn asks the API server for a node's pods that have not ended.
func (h handlers) podsOn(ctx context.Context, node string) ([]corev1.Pod, error) {
	active := fields.AndSelectors(fields.OneTermEqualSelector("spec.nodeName", node), fields.ParseSelectorOrDie(kube.PodsNotEnded))
	var pods corev1.PodList
	err := h.Manager.GetAPIReader().List(ctx, &pods, client.MatchingFieldsSelector{Selector: active})
	return pods.Items, err
}

func validateConfig(_ context.Context, r review[corev1.ConfigMap]) ([]string, error) {
	// A bad value that is already there must not block changes to labels and finalizers.
	if r.old != nil && equality.Semantic.DeepEqual(r.old.Data, r.object.Data) &&
		equality.Semantic.DeepEqual(r.old.BinaryData, r.object.BinaryData) {
		return nil, nil
	}
	parsed, errs := sloconfig.ParseConfigMap(r.object, nil)
	return parsed.Warnings(), denial(errs)
}

func (h handlers) validateProfile(ctx context.Context, r review[config.ClusterColocationProfile]) ([]string, error) {
	if r.old != nil && equality.Semantic.DeepEqual(r.old.Spec, r.object.Spec) {
		return nil, nil
	}
	if errs := profile.Validate(r.object); len(errs) > 0 {
		return nil, denial(errs)
	}
	return profile.DryRun(r.object, h.priorityClasses(ctx)), nil
}

// validatePriorityClass only warns, since a value in Koordinator's ranges may be meant for services.
func validatePriorityClass(_ context.Context, r review[schedulingv1.PriorityClass]) ([]string, error) {
	if class := r.object; class.Value >= 0 && extension.PriorityClassOf(class.Name, class.Value).Lent() {
		return []string{extension.OutranksServices(class.Name, class.Value)}, nil
	}
	return nil, nil
}

func denial(errs field.ErrorList) error {
	if len(errs) == 0 {
		return nil
	}
	return errors.New(sloconfig.Describe(errs))
}
