package webhook

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	config "headroom.dev/headroom/apis/config/v1alpha1"
	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/apis/sloconfig"
	"headroom.dev/headroom/manager/internal/quotas"
)

// registration works out what the API server is told. It sets every default,
// so that what is read back compares equal.
type registration struct {
	Options
	namespace string
	trusted   []byte
	key       string
	limits    *quotas.Limits
}

// mutating lists the webhooks in the order in which the API server calls them.
//
// Each profile has its own, with its own selectors, so a pod that no profile selects never reaches
// the manager. These only note the profile's name on the pod, which leaves the labels as they came
// for the next profile's selector. One more call then applies all that were noted.
func (r registration) mutating(profiles []config.ClusterColocationProfile) (hooks []admissionv1.MutatingWebhook) {
	add := func(hook admissionv1.ValidatingWebhook, reinvoke admissionv1.ReinvocationPolicyType) {
		hooks = append(hooks, admissionv1.MutatingWebhook{
			Name: hook.Name, ClientConfig: hook.ClientConfig, Rules: hook.Rules, FailurePolicy: hook.FailurePolicy,
			MatchPolicy: hook.MatchPolicy, NamespaceSelector: hook.NamespaceSelector, ObjectSelector: hook.ObjectSelector,
			SideEffects: hook.SideEffects, TimeoutSeconds: hook.TimeoutSeconds, AdmissionReviewVersions: hook.AdmissionReviewVersions,
			MatchConditions: hook.MatchConditions, ReinvocationPolicy: &reinvoke,
		})
	}
	newPods := rule("", "v1", []string{"pods"}, admissionv1.Create)

	if slices.Contains(r.Names, Profile) && len(profiles) > 0 {
		required := func(hook admissionv1.ValidatingWebhook) admissionv1.ValidatingWebhook {
			hook.FailurePolicy, hook.TimeoutSeconds = new(admissionv1.Fail), new(int32(10))
			hook.NamespaceSelector.MatchExpressions = append(hook.NamespaceSelector.MatchExpressions, r.notASystemNamespace())
			return hook
		}
		for _, profile := range profiles {
			hook := r.hook(hookName(profile.Name), pathSelect+profile.Name, newPods, notASystemPod)
			hook.NamespaceSelector = cmp.Or(profile.Spec.NamespaceSelector.DeepCopy(), hook.NamespaceSelector)
			hook.ObjectSelector = cmp.Or(profile.Spec.Selector, hook.ObjectSelector)
			add(required(hook), admissionv1.NeverReinvocationPolicy)
		}
		apply := r.hook("apply-profiles", pathApply+r.key, newPods, hasAny("object", "annotations", annotationSelectedBy))
		apply.SideEffects = new(admissionv1.SideEffectClassNoneOnDryRun) // an event
		add(required(apply), admissionv1.NeverReinvocationPolicy)
	}
	if slices.Contains(r.Names, Profile) {
		add(r.hook("convert-resources", pathConvert+r.key, newPods, anyOf(
			hasAny("object", "annotations",
				extension.AnnotationConvertResources, extension.AnnotationExtendedResourceSpec, extension.LabelQoSClass),
			hasAny("object", "labels", extension.LabelPriorityClass),
			asksForLentResources())), admissionv1.IfNeededReinvocationPolicy)
		// It has no profile's selector, since a pod that no profile selects is untranslated too.
		untranslated := r.hook("gate-untranslated", pathUntranslated, newPods, hasAny("object", "annotations", extension.AnnotationKueueWorkload))
		untranslated.ObjectSelector.MatchLabels = map[string]string{extension.LabelLent: extension.LentBatch}
		untranslated.NamespaceSelector.MatchExpressions = []metav1.LabelSelectorRequirement{r.notASystemNamespace()}
		add(failClosed(untranslated), admissionv1.NeverReinvocationPolicy)
		// Kueue's webhook comes later, and may give a Job its namespace's default queue.
		for _, hook := range r.jobHooks(profiles) {
			add(hook, admissionv1.IfNeededReinvocationPolicy)
		}
	}
	// After the profiles, which decide a pod's resources and scheduler.
	if slices.Contains(r.Names, Quota) && r.QuotaGate != nil {
		for _, hook := range r.gateHooks() {
			add(hook, admissionv1.IfNeededReinvocationPolicy)
		}
	}
	if slices.Contains(r.Names, Node) {
		amplified := []string{extension.AnnotationAmplificationRatio, extension.AnnotationRawAllocatable}
		hook := r.hook("node-allocatable", pathNode, rule("", "v1", []string{"nodes/status"}, admissionv1.Update),
			anyOf(hasAny("object", "annotations", amplified...), hasAny("oldObject", "annotations", amplified...)))
		// Well within the 10 s after which a kubelet gives up on its update.
		hook.TimeoutSeconds = new(int32(3))
		add(hook, admissionv1.NeverReinvocationPolicy)
	}
	if len(r.Names) > 0 {
		add(r.probeHook(), admissionv1.NeverReinvocationPolicy)
	}
	return hooks
}

func (r registration) validating(checkBindings bool) (hooks []admissionv1.ValidatingWebhook) {
	if slices.Contains(r.Names, Pod) {
		classified := func(object string) string {
			return anyOf(
				hasAny(object, "labels", extension.LabelQoSClass, extension.LabelPriorityClass, extension.LabelSubPriority),
				hasAny(object, "annotations", extension.LabelQoSClass, extension.AnnotationResourceLimit, extension.AnnotationReservePod))
		}
		hooks = append(hooks, r.hook("validate-pod", pathValidatePod,
			rule("", "v1", []string{"pods", "pods/resize"}, admissionv1.Create, admissionv1.Update),
			anyOf(classified("object"), "oldObject != null && "+classified("oldObject"), asksForLentResources())))
		hooks = append(hooks, r.workloadHooks()...)
	}
	// A binding does not say what its pod asks for, so this one sees them all; but only while a node lends, has a
	// ratio or has a device plugin's GPUs, or once room has been held.
	if slices.Contains(r.Names, Binding) && checkBindings {
		hook := r.hook("validate-binding", pathBinding+r.key, rule("", "v1", []string{"pods/binding"}, admissionv1.Create), "true")
		hook.TimeoutSeconds = new(int32(1))
		hooks = append(hooks, hook)
	}
	if slices.Contains(r.Names, Config) {
		hook := r.hook("validate-config", pathValidateConfig,
			rule("", "v1", []string{"configmaps"}, admissionv1.Create, admissionv1.Update),
			fmt.Sprintf("object.metadata.?name.orValue('') == %q", sloconfig.ConfigMapName))
		hook.NamespaceSelector.MatchLabels = map[string]string{corev1.LabelMetadataName: r.namespace}
		hooks = append(hooks, hook, r.hook("validate-profile", pathValidateProfile,
			rule(config.GroupVersion.Group, config.GroupVersion.Version, []string{"clustercolocationprofiles"},
				admissionv1.Create, admissionv1.Update), "true"))
		hooks = append(hooks, r.hook("validate-priority-class", pathValidateClass,
			rule("scheduling.k8s.io", "v1", []string{"priorityclasses"}, admissionv1.Create), "!request.name.startsWith('system-')"))
	}
	if slices.Contains(r.Names, Quota) {
		hooks = append(hooks, r.quotaHooks()...)
	}
	if slices.Contains(r.Names, Quota) && r.QuotaGate != nil {
		hooks = append(hooks, r.growthHooks()...)
	}
	if slices.Contains(r.Names, Privilege) {
		hooks = append(hooks, r.privilegeHooks()...)
	}
	return hooks
}

// hook returns a webhook that fails open, for the requests that match the rule and the CEL condition.
func (r registration) hook(name, path string, rule admissionv1.RuleWithOperations, condition string) admissionv1.ValidatingWebhook {
	hook := admissionv1.ValidatingWebhook{
		Name:                    name + ".headroom.dev",
		ClientConfig:            admissionv1.WebhookClientConfig{CABundle: r.trusted},
		Rules:                   []admissionv1.RuleWithOperations{rule},
		FailurePolicy:           new(admissionv1.Ignore),
		MatchPolicy:             new(admissionv1.Equivalent),
		NamespaceSelector:       &metav1.LabelSelector{},
		ObjectSelector:          &metav1.LabelSelector{},
		SideEffects:             new(admissionv1.SideEffectClassNone),
		TimeoutSeconds:          new(int32(5)),
		AdmissionReviewVersions: []string{"v1"},
		MatchConditions:         []admissionv1.MatchCondition{{Name: "concerns-headroom", Expression: condition}},
	}
	if endpoint := r.Endpoint; endpoint.URL != nil {
		hook.ClientConfig.URL = new(endpoint.URL.String() + path)
	} else {
		hook.ClientConfig.Service = &admissionv1.ServiceReference{
			Namespace: endpoint.Namespace, Name: endpoint.Service, Path: &path, Port: new(int32(443)),
		}
	}
	return hook
}

func (r registration) notASystemNamespace() metav1.LabelSelectorRequirement {
	return metav1.LabelSelectorRequirement{
		Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpNotIn,
		Values: []string{metav1.NamespaceSystem, r.namespace, extension.PlaceholderNamespace},
	}
}

func rule(group, version string, resources []string, operations ...admissionv1.OperationType) admissionv1.RuleWithOperations {
	return admissionv1.RuleWithOperations{Operations: operations, Rule: admissionv1.Rule{
		APIGroups: []string{group}, APIVersions: []string{version}, Resources: resources, Scope: new(admissionv1.AllScopes)}}
}

// hookName shows in the message of a refused pod. Each of its labels must fit DNS, which a profile's need not.
func hookName(profile string) string {
	if len(profile) > 63 {
		profile = fmt.Sprintf("%.16x", sha256.Sum256([]byte(profile)))
	}
	return profile + ".profile"
}

// The conditions are CEL, which the API server evaluates without asking the manager.

const notASystemPod = `!object.spec.?priorityClassName.orValue('').startsWith('system-') && ` +
	`!('` + corev1.MirrorPodAnnotationKey + `' in object.metadata.?annotations.orValue({}))`

func anyOf(conditions ...string) string { return "(" + strings.Join(conditions, " || ") + ")" }

func hasAny(object, field string, keys ...string) string {
	list, _ := json.Marshal(keys)
	return fmt.Sprintf("%s.exists(key, key in %s.metadata.?%s.orValue({}))", list, object, field)
}

// asksForLentResources looks at requests only: the API server has already copied any limit that lacks one.
func asksForLentResources() string {
	list, _ := json.Marshal([]corev1.ResourceName{extension.BatchCPU, extension.BatchMemory, extension.MidCPU, extension.MidMemory,
		extension.LegacyBatchCPU, extension.LegacyBatchMemory})
	return fmt.Sprintf("(object.spec.?containers.orValue([]) + object.spec.?initContainers.orValue([]))"+
		".exists(c, c.?resources.?requests.orValue({}).exists(name, name in %s))", list)
}
