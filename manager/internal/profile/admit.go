package profile

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	podsecurity "k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"

	config "headroom.dev/headroom/apis/config/v1alpha1"
	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/limitrange"
	"headroom.dev/headroom/internal/podspec"
	"headroom.dev/headroom/manager/internal/podcheck"
)

// Namespace is what decides whether a namespace admits a pod.
type Namespace struct {
	Labels      map[string]string
	LimitRanges LimitRanges
	Quotas      []corev1.ResourceQuota
}

// Obstacle is why a pod is left as it is.
type Obstacle struct {
	// Kind is that of the object in the way.
	Kind    string
	Message string
}

// Obstaclef returns an Obstacle with a formatted message.
func Obstaclef(kind, format string, args ...any) *Obstacle {
	return &Obstacle{kind, fmt.Sprintf(format, args...)}
}

// Admit returns a copy of a new pod with its profiles applied and its resources converted.
// If that copy would be refused where the pod itself may not be, it returns the obstacle instead.
func Admit(original *corev1.Pod, profiles []*config.ClusterColocationProfile, namespace Namespace, deps Dependencies) (*corev1.Pod, *Obstacle) {
	changed := original.DeepCopy()
	if err := Apply(changed, profiles, deps); err != nil {
		return nil, Obstaclef("ClusterColocationProfile", "%v", err)
	}
	if obstacle := conversionObstacle(changed, namespace.LimitRanges); obstacle != nil {
		return nil, obstacle
	}
	Convert(changed, namespace.LimitRanges)
	DefaultPriority(changed, deps)

	if errs := invalid(changed); len(errs) > 0 {
		return nil, Obstaclef("Pod", "it would be refused: %v", errs[0])
	}
	if violation := limitrange.Violation(namespace.LimitRanges, changed); violation != "" {
		return nil, Obstaclef("LimitRange", "it would break %s", violation)
	}
	for i := range namespace.Quotas {
		if refusal := quotaRefusal(&namespace.Quotas[i], original, changed); refusal != "" {
			return nil, Obstaclef("ResourceQuota", "%s", refusal)
		}
	}
	if refusal := neverFits(namespace.Quotas, changed); refusal != "" {
		return nil, Obstaclef("ResourceQuota", "%s", refusal)
	}
	if refusal := lacksGrant(original, changed, profiles, namespace.Labels); refusal != "" {
		return nil, Obstaclef("Namespace", "it would be refused: %s", refusal)
	}
	// Nothing but these two fields can change what Pod Security looks at.
	patched := slices.ContainsFunc(profiles, func(p *config.ClusterColocationProfile) bool {
		return p.Spec.Patch != nil || len(p.Spec.Annotations)+len(p.Spec.AnnotationKeysMapping) > 0
	})
	if patched && podSecurityRefusal(original, namespace.Labels) == "" {
		if refusal := podSecurityRefusal(changed, namespace.Labels); refusal != "" {
			return nil, Obstaclef("Namespace", "it would violate the namespace's Pod Security level: %s", refusal)
		}
	}
	return changed, nil
}

// conversionObstacle looks at a pod that has its profiles, and still has its cpu and memory.
func conversionObstacle(pod *corev1.Pod, ranges LimitRanges) *Obstacle {
	if !markedForConversion(pod) {
		return nil
	}
	for _, r := range lentResources(pod) {
		if name := ranges.forbidsZero(r.native); name != "" {
			return Obstaclef("LimitRange", "LimitRange %s sets a min or maxLimitRequestRatio for %s, which no pod on lent resources can meet; "+
				"remove that field, and keep the defaults and max", name, r.native)
		}
	}
	switch violation := limitrange.Violation(ranges, pod); {
	case violation != "" && extension.Tier(pod) == extension.PriorityNone:
		// Zeros would slip past it.
		return Obstaclef("LimitRange", "it breaks %s", violation)
	case hasPodLevelHugePages(pod):
		return Obstaclef("Pod", "huge pages in spec.resources need ordinary cpu or memory beside them; ask for them in its containers")
	case pod.Spec.NodeName != "":
		return Obstaclef("Pod", "it sets spec.nodeName, so it would fail on a node without room instead of waiting; use node affinity")
	}
	return nil
}

// invalid is what the API server, the chart's policies and the pod webhook would find in the fields that a profile changes.
func invalid(pod *corev1.Pod) field.ErrorList {
	errs, _ := podcheck.Create(pod)
	errs = slices.Concat(errs,
		metavalidation.ValidateLabels(pod.Labels, field.NewPath("metadata", "labels")),
		apivalidation.ValidateAnnotations(pod.Annotations, field.NewPath("metadata", "annotations")))
	for container := range podspec.Containers(pod) {
		at, resources := field.NewPath("spec", "containers").Key(container.Name).Child("resources"), container.Resources
		most := extension.Lent(resources.Requests).Max(extension.Lent(resources.Limits))
		if most.MilliCPU > extension.MaxLentMilliCPU || most.Memory > extension.MaxLentMemory {
			errs = append(errs, field.Forbidden(at, "more lent CPU or memory than any node could have"))
		}
		for name, limit := range resources.Limits {
			if limit.Cmp(resources.Requests[name]) < 0 {
				errs = append(errs, field.Forbidden(at, "the request of "+string(name)+" is above its limit"))
			}
		}
	}
	return errs
}

// lacksGrant says why a key that gains the original pod nothing would need a grant in the changed one, or returns "".
func lacksGrant(original, changed *corev1.Pod, profiles []*config.ClusterColocationProfile, namespaceLabels map[string]string) string {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Labels: namespaceLabels}}
	var selecting []config.ClusterColocationProfile
	for _, profile := range profiles {
		selecting = append(selecting, *profile)
	}
	for _, privilege := range podcheck.Privileges() {
		if !privilege.UsedBy(original) && privilege.UsedBy(changed) && !privilege.AllowedIn(namespace, selecting, changed) {
			return privilege.Refusal(changed.Namespace).Error()
		}
	}
	// The policy headroom-pod-classes has this rule.
	qos := extension.ExplicitQoS(changed)
	granted := namespaceLabels[extension.LabelExclusiveCPUs] == extension.Allowed || namespaceLabels[extension.LabelSystemPods] == extension.Allowed
	if (qos == extension.QoSLSE || qos == extension.QoSLSR) && changed.Spec.PriorityClassName != string(extension.PriorityProd) && !granted {
		return fmt.Sprintf("QoS %s needs priorityClassName %s, or the namespace's label %s", qos, extension.PriorityProd, extension.LabelExclusiveCPUs)
	}
	if qos == extension.QoSSystem && extension.ExplicitQoS(original) != qos && namespaceLabels[extension.LabelSystemPods] != extension.Allowed {
		return "QoS SYSTEM needs the namespace's label " + extension.LabelSystemPods
	}
	return ""
}

// podSecurityRefusal says why the level that a namespace's labels enforce refuses a pod, or returns "".
func podSecurityRefusal(pod *corev1.Pod, namespaceLabels map[string]string) string {
	privileged := podsecurity.LevelVersion{Level: podsecurity.LevelPrivileged, Version: podsecurity.LatestVersion()}
	// Beside an error it returns the restricted level, which is what the API server then enforces.
	levels, _ := podsecurity.PolicyToEvaluate(namespaceLabels, podsecurity.Policy{Enforce: privileged})
	if levels.Enforce.Level == podsecurity.LevelPrivileged {
		return ""
	}
	evaluator, err := policy.NewEvaluator(policy.DefaultChecks(), nil)
	if err != nil {
		return err.Error()
	}
	result := policy.AggregateCheckResults(evaluator.EvaluatePod(levels.Enforce, &pod.ObjectMeta, &pod.Spec))
	return result.ForbiddenDetail()
}
