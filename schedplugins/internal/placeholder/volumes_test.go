package placeholder

import (
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	storagelisters "k8s.io/client-go/listers/storage/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

func TestANodeIsAskedForWhereThePodsVolumesAre(t *testing.T) {
	inZones := func(zones ...string) *corev1.NodeSelector {
		selector := &corev1.NodeSelector{}
		for _, zone := range zones {
			selector.NodeSelectorTerms = append(selector.NodeSelectorTerms, corev1.NodeSelectorTerm{
				MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "zone", Operator: corev1.NodeSelectorOpIn, Values: []string{zone}}},
			})
		}
		return selector
	}
	newIndexer := func() cache.Indexer { return cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil) }
	claims, persistent, classes := newIndexer(), newIndexer(), newIndexer()
	addClaim := func(name string) error {
		return claims.Add(&corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name},
			Spec:       corev1.PersistentVolumeClaimSpec{VolumeName: name, StorageClassName: new("in-c")},
		})
	}
	addBound := func(name string, required *corev1.NodeSelector) error {
		return errors.Join(addClaim(name), persistent.Add(&corev1.PersistentVolume{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec:       corev1.PersistentVolumeSpec{NodeAffinity: &corev1.VolumeNodeAffinity{Required: required}},
		}))
	}
	err := errors.Join(addBound("zonal", inZones("a")), addBound("regional", inZones("a", "b")), addBound("shared", nil),
		addBound("db-scratch", inZones("b")), addClaim("unbound"), classes.Add(&storagev1.StorageClass{
			ObjectMeta: metav1.ObjectMeta{Name: "in-c"},
			AllowedTopologies: []corev1.TopologySelectorTerm{{
				MatchLabelExpressions: []corev1.TopologySelectorLabelRequirement{{Key: "zone", Values: []string{"c"}}},
			}},
		}))
	if err != nil {
		t.Fatal(err)
	}
	v := volumes{
		corelisters.NewPersistentVolumeClaimLister(claims), corelisters.NewPersistentVolumeLister(persistent), storagelisters.NewStorageClassLister(classes),
	}

	for _, test := range []struct {
		name      string
		claims    []string
		ephemeral bool
		affinity  *corev1.NodeSelector
		want      []string
	}{
		{name: "a zonal volume", claims: []string{"zonal"}, want: []string{"a"}},
		{name: "a volume for any node", claims: []string{"shared"}, want: []string{"a", "b", "c"}},
		{name: "a claim that has gone", claims: []string{"absent"}, want: []string{"a", "b", "c"}},
		{name: "two volumes", claims: []string{"zonal", "regional"}, want: []string{"a"}},
		{name: "the pod's own affinity", claims: []string{"regional"}, affinity: inZones("b", "c"), want: []string{"b"}},
		{name: "a volume yet to be made", claims: []string{"unbound"}, want: []string{"c"}},
		{name: "an ephemeral volume", ephemeral: true, want: []string{"b"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db"}}
			pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: test.affinity}}
			for _, name := range test.claims {
				source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}
				pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{VolumeSource: source})
			}
			if test.ephemeral {
				pod.Spec.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{}}}}
			}
			required := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: v.narrow(newNodeFor(pod)).spec(corev1.DefaultSchedulerName)})
			var got []string
			for _, zone := range []string{"a", "b", "c"} {
				if matches, _ := required.Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"zone": zone}}}); matches {
					got = append(got, zone)
				}
			}
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}
