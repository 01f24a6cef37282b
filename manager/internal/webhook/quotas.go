package webhook

import (
	"context"
	"fmt"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/apis/extension"
	profiles "headroom.dev/headroom/apis/quota/v1alpha1"
	sigs "headroom.dev/headroom/apis/sigs/v1alpha1"
	"headroom.dev/headroom/manager/internal/quotas"
)

const (
	pathQuota        = "/validate-quota/"        // and the key
	pathQuotaPod     = "/validate-quota-pod/"    // and the key
	pathQuotaResize  = "/validate-quota-resize/" // and the key
	pathQuotaProfile = "/validate-quota-profile"

	// byName indexes the cached ElasticQuotas.
	byName = "name"
)

// quotaHooks fail open: the scheduler sets aside a quota that is unsound, and says so in its status.
func (r registration) quotaHooks() []admissionv1.ValidatingWebhook {
	changed := func(field string, keys ...string) string {
		var conditions []string
		for _, key := range keys {
			conditions = append(conditions, fmt.Sprintf("object.metadata.?%[1]s[?%[2]q] != oldObject.metadata.?%[1]s[?%[2]q]", field, key))
		}
		return strings.Join(conditions, " || ")
	}
	podLabels := []string{extension.LabelQuotaName, extension.LabelPreemptible}
	return []admissionv1.ValidatingWebhook{
		// The scheduler's writes of status do not come here.
		r.hook("validate-quota", pathQuota+r.key,
			rule(sigs.GroupVersion.Group, sigs.GroupVersion.Version, []string{"elasticquotas"}, admissionv1.Create, admissionv1.Update, admissionv1.Delete),
			anyOf("object == null", "oldObject == null", "object.?spec.orValue({}) != oldObject.?spec.orValue({})", "object.metadata.?labels != oldObject.metadata.?labels",
				changed("annotations", extension.AnnotationQuotaWeight, extension.AnnotationQuotaNamespaces, extension.AnnotationQuotaNodes))),
		r.hook("validate-quota-profile", pathQuotaProfile,
			rule(profiles.GroupVersion.Group, profiles.GroupVersion.Version, []string{"elasticquotaprofiles"}, admissionv1.Create, admissionv1.Update), "true"),
		r.hook("validate-quota-pod", pathQuotaPod+r.key, rule("", "v1", []string{"pods", "pods/status"}, admissionv1.Create, admissionv1.Update),
			fmt.Sprintf("oldObject == null ? %s : (%s)", hasAny("object", "labels", podLabels...), changed("labels", podLabels...))),
		// No quota stops the stock scheduler's pods, at their start or later.
		r.hook("validate-quota-resize", pathQuotaResize+r.key, rule("", "v1", []string{"pods/resize"}, admissionv1.Update),
			fmt.Sprintf("object.spec.schedulerName != %q", corev1.DefaultSchedulerName)),
	}
}

// validateQuota reads past the cache, which may lack a parent made a moment ago from the same file.
func (h handlers) validateQuota(ctx context.Context, r review[sigs.ElasticQuota]) ([]string, error) {
	if !h.keyed(ctx) {
		return nil, nil
	}
	api, judged := h.Manager.GetAPIReader(), r.object
	var all sigs.ElasticQuotaList
	if err := api.List(ctx, &all); err != nil {
		return []string{"this was not checked against the other quotas, which could not be listed: " + err.Error()}, nil
	}
	podIn := func() (string, error) {
		if len(judged.Name) > validation.LabelValueMaxLength {
			return "", nil
		}
		pods := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}}
		err := api.List(ctx, pods, client.MatchingLabels{extension.LabelQuotaName: judged.Name}, client.MatchingFieldsSelector{
			Selector: fields.ParseSelectorOrDie("status.phase!=Succeeded,status.phase!=Failed")})
		if len(pods.Items) == 0 {
			return "", err
		}
		return pods.Items[0].Namespace + "/" + pods.Items[0].Name, nil
	}
	tree := quotas.Beside(judged, all.Items)
	if string(r.Operation) == string(admissionv1.Delete) {
		return nil, tree.CheckDelete(judged, podIn)
	}
	return quotas.Warnings(judged), tree.CheckWrite(r.old, r.object, podIn)
}

func (h handlers) validateQuotaPod(ctx context.Context, r review[corev1.Pod]) ([]string, error) {
	var named sigs.ElasticQuotaList
	if !h.keyed(ctx) || h.Manager.GetClient().List(ctx, &named, client.MatchingFields{byName: r.object.Labels[extension.LabelQuotaName]}) != nil {
		return nil, nil
	}
	return quotas.CheckPod(r.old, r.object, named.Items)
}

func (h handlers) validateQuotaResize(ctx context.Context, r review[corev1.Pod]) ([]string, error) {
	var all sigs.ElasticQuotaList
	if r.old == nil || !h.keyed(ctx) || h.Manager.GetClient().List(ctx, &all, client.UnsafeDisableDeepCopy) != nil {
		return nil, nil
	}
	return nil, quotas.CheckResize(r.old, r.object, all.Items)
}

func validateQuotaProfile(_ context.Context, r review[profiles.ElasticQuotaProfile]) ([]string, error) {
	const keys = extension.AnnotationQuotaResourceKeys
	if r.old != nil && equality.Semantic.DeepEqual(r.old.Spec, r.object.Spec) && r.old.Annotations[keys] == r.object.Annotations[keys] {
		return nil, nil
	}
	_, err := quotas.ReadProfile(r.object)
	return nil, err
}
