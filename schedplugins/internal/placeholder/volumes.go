package placeholder

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	corelisters "k8s.io/client-go/listers/core/v1"
	storagelisters "k8s.io/client-go/listers/storage/v1"
	"k8s.io/component-helpers/storage/ephemeral"
	storagehelpers "k8s.io/component-helpers/storage/volume"
)

// maxTerms bounds a placeholder's node affinity, whose terms multiply with each volume that has several.
const maxTerms = 64

// volumes tells which nodes a pod's volumes allow. A placeholder is in another namespace, and cannot have the claims themselves.
type volumes struct {
	claims  corelisters.PersistentVolumeClaimLister
	volumes corelisters.PersistentVolumeLister
	classes storagelisters.StorageClassLister
}

func claimsOf(pod *corev1.Pod) (claims []types.NamespacedName) {
	for i := range pod.Spec.Volumes {
		switch volume := &pod.Spec.Volumes[i]; {
		case volume.PersistentVolumeClaim != nil:
			claims = append(claims, types.NamespacedName{Namespace: pod.Namespace, Name: volume.PersistentVolumeClaim.ClaimName})
		case volume.Ephemeral != nil:
			claims = append(claims, types.NamespacedName{Namespace: pod.Namespace, Name: ephemeral.VolumeClaimName(pod, volume)})
		}
	}
	return claims
}

// narrow returns a room whose node affinity allows only the nodes that its claims do.
func (v volumes) narrow(room *Room) *Room {
	narrowed := *room
	for _, claim := range room.Claims {
		narrowed.NodeAffinity = alsoRequire(narrowed.NodeAffinity, v.termsOf(claim))
	}
	return &narrowed
}

// termsOf returns those of a claim's volume, or else of its StorageClass. It returns none for a claim that allows any node.
func (v volumes) termsOf(name types.NamespacedName) (terms []corev1.NodeSelectorTerm) {
	claim, err := v.claims.PersistentVolumeClaims(name.Namespace).Get(name.Name)
	if err != nil {
		return nil
	}
	if volume, err := v.volumes.Get(claim.Spec.VolumeName); err == nil {
		if affinity := volume.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
			return affinity.Required.NodeSelectorTerms
		}
		return nil
	}
	class, err := v.classes.Get(storagehelpers.GetPersistentVolumeClaimClass(claim))
	if err != nil {
		return nil
	}
	for _, topology := range class.AllowedTopologies {
		var term corev1.NodeSelectorTerm
		for _, label := range topology.MatchLabelExpressions {
			term.MatchExpressions = append(term.MatchExpressions,
				corev1.NodeSelectorRequirement{Key: label.Key, Operator: corev1.NodeSelectorOpIn, Values: label.Values})
		}
		terms = append(terms, term)
	}
	return terms
}

// alsoRequire returns an affinity for the nodes that meet both the given one, which may be nil, and any of the terms.
func alsoRequire(affinity *corev1.NodeAffinity, terms []corev1.NodeSelectorTerm) *corev1.NodeAffinity {
	both := *cmp.Or(affinity, &corev1.NodeAffinity{})
	own := []corev1.NodeSelectorTerm{{}}
	if required := both.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
		own = required.NodeSelectorTerms
	}
	if len(terms) == 0 || len(own)*len(terms) > maxTerms || equality.Semantic.DeepEqual(own, terms) {
		return affinity
	}
	var product []corev1.NodeSelectorTerm
	for _, a := range own {
		for _, b := range terms {
			product = append(product, corev1.NodeSelectorTerm{
				MatchExpressions: slices.Concat(a.MatchExpressions, b.MatchExpressions),
				MatchFields:      slices.Concat(a.MatchFields, b.MatchFields),
			})
		}
	}
	both.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: product}
	return &both
}
