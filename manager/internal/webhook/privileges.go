package webhook

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	config "headroom.dev/headroom/apis/config/v1alpha1"
	"headroom.dev/headroom/apis/extension"
	sigs "headroom.dev/headroom/apis/sigs/v1alpha1"
	"headroom.dev/headroom/manager/internal/podcheck"
	"headroom.dev/headroom/manager/internal/quotas"
)

const pathPrivilege = "/validate-privilege/" // and the grant's name, and the key

// notAnAdministrator exempts those whom the chart's admission policies trust with any key.
const notAnAdministrator = "!authorizer.group('scheduling.koordinator.sh').resource('allocations').check('create').allowed()"

// privilegeHooks has one webhook for each grant. It sees only pods that write one of its keys in a namespace that lacks it.
func (r registration) privilegeHooks() (hooks []admissionv1.ValidatingWebhook) {
	var grants []string
	writes := map[string][]string{}
	for _, privilege := range podcheck.Privileges() {
		field := "annotations"
		if privilege.IsLabel {
			field = "labels"
		}
		change := changed(field, privilege.Key)
		if privilege.Key == extension.LabelPreemptible {
			change = changed(field, privilege.Key, extension.LabelQuotaName)
		}
		grants = append(grants, privilege.Grant)
		writes[privilege.Grant] = append(writes[privilege.Grant],
			fmt.Sprintf("%s && (oldObject == null || %s)", hasAny("object", field, privilege.Key), change))
	}
	for _, grant := range slices.Compact(grants) {
		name := path.Base(grant)
		hook := r.hook(name+".privilege", pathPrivilege+name+"/"+r.key,
			rule("", "v1", []string{"pods", "pods/status"}, admissionv1.Create, admissionv1.Update),
			anyOf(writes[grant]...)+" && "+notAMirrorPod+" && "+notAnAdministrator)
		hook.NamespaceSelector.MatchExpressions = []metav1.LabelSelectorRequirement{
			{Key: grant, Operator: metav1.LabelSelectorOpNotIn, Values: []string{extension.Allowed}},
			r.notASystemNamespace(),
		}
		hooks = append(hooks, failClosed(hook))
	}
	return hooks
}

func (h handlers) validatePrivileges(ctx context.Context, r review[corev1.Pod]) ([]string, error) {
	if !h.hasKey(ctx) {
		return nil, nil
	}
	requested, _ := ctx.Value(pathKey{}).(string)
	for _, privilege := range podcheck.Privileges() {
		if path.Base(privilege.Grant) != path.Base(path.Dir(requested)) {
			continue
		}
		if err := h.confirmed(func(from client.Reader) error { return checkPrivilege(ctx, from, privilege, r) }); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

func checkPrivilege(ctx context.Context, from client.Reader, privilege podcheck.Privilege, r review[corev1.Pod]) error {
	old, pod := r.old, r.object
	pod.Namespace = r.Namespace
	if privilege.Key == extension.LabelPreemptible && privilege.UsedBy(pod) {
		if within, err := withinAMin(ctx, from, pod); within || err != nil {
			return err
		}
		if old != nil && old.Labels[extension.LabelQuotaName] != pod.Labels[extension.LabelQuotaName] {
			// Its last quota's min may have been what allowed it.
			old = nil
		}
	}
	if !privilege.NewIn(old, pod) {
		return nil
	}
	var namespace corev1.Namespace
	var profiles config.ClusterColocationProfileList
	if err := errors.Join(
		from.Get(ctx, client.ObjectKey{Name: r.Namespace}, &namespace),
		from.List(ctx, &profiles, client.UnsafeDisableDeepCopy),
	); err != nil {
		return err
	}
	if privilege.AllowedIn(&namespace, profiles.Items, pod) {
		return nil
	}
	return privilege.Refusal(r.Namespace)
}

// withinAMin reports whether a non-preemptible pod has to fit in its quota's min, which is what an administrator guarantees.
func withinAMin(ctx context.Context, from client.Reader, pod *corev1.Pod) (bool, error) {
	var all sigs.ElasticQuotaList
	if err := from.List(ctx, &all, client.UnsafeDisableDeepCopy); err != nil {
		return false, err
	}
	charged := quotas.ReadPod(pod, extension.DesiredRequests(pod))
	return slices.ContainsFunc(quotas.NewLimits(nil, all.Items).Claims(&charged), func(claim quotas.Claim) bool {
		return claim.Kind == quotas.NonPreemptibleMin
	}), nil
}

// confirmed checks against the cache, and repeats a refusal against the API server, so that the cache's lag refuses nothing.
func (h handlers) confirmed(check func(from client.Reader) error) error {
	if check(h.Manager.GetClient()) == nil {
		return nil
	}
	return check(h.Manager.GetAPIReader())
}
