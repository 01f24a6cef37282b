package quotas

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"math/big"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"headroom.dev/headroom/apis/extension"
	profiles "headroom.dev/headroom/apis/quota/v1alpha1"
	sigs "headroom.dev/headroom/apis/sigs/v1alpha1"
)

// ratioUnit is the finest step of a resourceRatio.
const ratioUnit = 1_000_000

// Profile is an ElasticQuotaProfile that has been validated.
type Profile struct {
	object   *profiles.ElasticQuotaProfile
	selector labels.Selector
	keys     []corev1.ResourceName
	ratio    int64
}

// ReadProfile checks a profile.
func ReadProfile(object *profiles.ElasticQuotaProfile) (*Profile, error) {
	p, spec := &Profile{object: object, ratio: ratioUnit}, object.Spec
	var keysErr, selectorErr, ratioErr, nameErr error
	p.keys, keysErr = extension.ReadQuotaResourceKeys(object.Annotations)
	p.selector, selectorErr = metav1.LabelSelectorAsSelector(cmp.Or(spec.NodeSelector, &metav1.LabelSelector{}))
	if selectorErr != nil {
		selectorErr = fmt.Errorf("spec.nodeSelector: %w", selectorErr)
	}
	if spec.ResourceRatio != nil {
		ratio, err := strconv.ParseFloat(strings.TrimSpace(*spec.ResourceRatio), 64)
		p.ratio = int64(ratio*ratioUnit + 0.5)
		if err != nil || !(ratio > 0 && ratio <= 1) {
			ratioErr = fmt.Errorf(`spec.resourceRatio: %.20q is not above 0 and at most 1; write one such as "0.9"`, *spec.ResourceRatio)
		}
	}
	// Its children name it in a label.
	problems := slices.Concat(validation.IsDNS1123Subdomain(spec.QuotaName), validation.IsValidLabelValue(spec.QuotaName))
	if len(problems) > 0 || extension.BuiltInQuota(spec.QuotaName) {
		nameErr = fmt.Errorf("spec.quotaName: %.70q cannot name a tree's root; use up to 63 lower-case letters, digits and hyphens",
			spec.QuotaName)
	}
	return p, errors.Join(keysErr, selectorErr, ratioErr, nameErr)
}

// Root returns the quota that a profile's nodes make, and how many those are. treeID is the quota's present one, if it has any.
func (p *Profile) Root(nodes []corev1.Node, treeID string) (root *sigs.ElasticQuota, selected int32) {
	var total, unschedulable []extension.Amounts
	for i := range nodes {
		if node := &nodes[i]; p.selector.Matches(labels.Set(node.Labels)) {
			offer := extension.QuotaOffer(node.Status.Allocatable)
			total = append(total, offer)
			if node.Spec.Unschedulable || !slices.ContainsFunc(node.Status.Conditions, isReady) {
				unschedulable = append(unschedulable, offer)
			}
		}
	}
	root = &sigs.ElasticQuota{
		TypeMeta:   metav1.TypeMeta{APIVersion: sigs.GroupVersion.String(), Kind: "ElasticQuota"},
		ObjectMeta: metav1.ObjectMeta{Namespace: p.object.Namespace, Name: p.object.Spec.QuotaName},
		Spec:       sigs.ElasticQuotaSpec{Min: p.share(total), Max: corev1.ResourceList{}},
	}
	for r, least := range root.Spec.Min {
		root.Spec.Max[r] = *resource.NewQuantity(extension.QuotaNoLimit, resource.DecimalSI)
		if least.CmpInt64(extension.QuotaNoLimit) > 0 {
			root.Spec.Max[r] = least
		}
	}
	hash := fnv.New64a()
	hash.Write([]byte(p.object.Namespace + "/" + p.object.Name))
	root.Labels = labels.Merge(p.object.Spec.QuotaLabels, labels.Set{
		extension.LabelQuotaProfile: p.object.Name, extension.LabelQuotaIsRoot: "true",
		extension.LabelQuotaTreeID: cmp.Or(treeID, p.object.Labels[extension.LabelQuotaTreeID], strconv.FormatUint(hash.Sum64(), 10)),
	})
	totalText, _ := json.Marshal(root.Spec.Min)
	unschedulableText, _ := json.Marshal(p.share(unschedulable))
	root.Annotations = map[string]string{
		extension.AnnotationQuotaNodes:         p.selector.String(),
		extension.AnnotationQuotaTotal:         string(totalText),
		extension.AnnotationQuotaUnschedulable: string(unschedulableText),
	}
	return root, int32(len(total))
}

func isReady(condition corev1.NodeCondition) bool {
	return condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue
}

// share is the profile's part of what some nodes offer.
func (p *Profile) share(offers []extension.Amounts) corev1.ResourceList {
	list := corev1.ResourceList{}
	for _, key := range p.keys {
		r, sum := extension.QuotaResource(key), new(big.Int)
		for _, offer := range offers {
			sum.Add(sum, big.NewInt(offer[r]))
		}
		sum.Mul(sum, big.NewInt(p.ratio)).Quo(sum, big.NewInt(ratioUnit))
		if !sum.IsInt64() {
			sum.SetInt64(extension.QuotaNoLimit)
		}
		list[r] = extension.QuotaQuantity(r, sum.Int64())
	}
	return list
}
