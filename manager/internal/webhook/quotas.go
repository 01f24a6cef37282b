package webhook

import (
	"context"
	"fmt"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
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

// quotaHooks fail open: the scheduler ignores what is invalid in a quota, and says so in its status.
func (r registration) quotaHooks() []admissionv1.ValidatingWebhook {
	changed := func(field string, keys ...string) string {
		var conditions []string
		for _, key := range keys {
			conditions = append(conditions,
				fmt.Sprintf("object.metadata.?%[1]s[?%[2]q] != oldObject.metadata.?%[1]s[?%[2]q]", field, key))
		}
		return strings.Join(conditions, " || ")
	}
	podLabels := []string{extension.LabelQuotaName, extension.LabelPreemptible}
	return []admissionv1.ValidatingWebhook{
		// The scheduler's writes of status do not come here.
		r.hook("validate-quota", pathQuota+r.key,
			rule(sigs.GroupVersion.Group, sigs.GroupVersion.Version, []string{"elasticquotas"},
				admissionv1.Create, admissionv1.Update, admissionv1.Delete),
			anyOf("object == null", "oldObject == null",
				"object.?spec.orValue({}) != oldObject.?spec.orValue({})", "object.metadata.?labels != oldObject.metadata.?labels",
				changed("annotations",
					extension.AnnotationQuotaWeight, extension.AnnotationQuotaNamespaces, extension.AnnotationQuotaNodes))),
		r.hook("validate-quota-profile", pathQuotaProfile,
			rule(profiles.GroupVersion.Group, profiles.GroupVersion.Version, []string{"elasticquotaprofiles"},
				admissionv1.Create, admissionv1.Update), "true"),
		r.hook("validate-quota-pod", pathQuotaPod+r.key,
			rule("", "v1", []string{"pods", "pods/status"}, admissionv1.Create, admissionv1.Update),
			fmt.Sprintf("oldObject == null ? %s : (%s)", hasAny("object", "labels", podLabels...), changed("labels", podLabels...))),
		// No quota stops the stock scheduler's pods, at their start or later.
		r.hook("validate-quota-resize", pathQuotaResize+r.key, rule("", "v1", []string{"pods/resize"}, admissionv1.Update),
			fmt.Sprintf("object.spec.schedulerName != %q", corev1.DefaultSchedulerName)),
	}
}

func (h handlers) validateQuota(ctx context.Context, r review[sigs.ElasticQuota]) ([]string, error) {
	if !h.hasKey(ctx) {
		return nil, nil
	}
	return h.quotas.validate(ctx, r, time.Now())
}

func (h handlers) validateQuotaPod(ctx context.Context, r review[corev1.Pod]) ([]string, error) {
	var named sigs.ElasticQuotaList
	withName := client.MatchingFields{byName: r.object.Labels[extension.LabelQuotaName]}
	if !h.hasKey(ctx) || h.Manager.GetClient().List(ctx, &named, withName) != nil {
		return nil, nil
	}
	return quotas.CheckPod(r.old, r.object, named.Items)
}

func (h handlers) validateQuotaResize(ctx context.Context, r review[corev1.Pod]) ([]string, error) {
	var all sigs.ElasticQuotaList
	if r.old == nil || !h.hasKey(ctx) || h.Manager.GetClient().List(ctx, &all, client.UnsafeDisableDeepCopy) != nil {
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
