package extension

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

func TestNoSpellingEscapesAQuota(t *testing.T) {
	type amounts = map[corev1.ResourceName]int64
	for _, test := range []struct {
		asked map[corev1.ResourceName]string
		want  amounts
	}{
		{map[corev1.ResourceName]string{"cpu": "1.5", "memory": "0"}, amounts{"cpu": 1500}},
		{map[corev1.ResourceName]string{"cpu": "1e30"}, amounts{"cpu": math.MaxInt64}},
		{map[corev1.ResourceName]string{BatchCPU: "100"}, amounts{BatchCPU: 100}},
		{map[corev1.ResourceName]string{"nvidia.com/gpu": "2"}, amounts{"nvidia.com/gpu": 2, GPU: 200, GPUCore: 200, GPUMemoryRatio: 200}},
		{map[corev1.ResourceName]string{"kubernetes.io/gpu": "50"}, amounts{GPU: 50, GPUCore: 50, GPUMemoryRatio: 50}},
		{map[corev1.ResourceName]string{GPUCore: "20", GPUMemoryRatio: "60"}, amounts{GPU: 60, GPUCore: 20, GPUMemoryRatio: 60}},
	} {
		list := corev1.ResourceList{}
		for name, amount := range test.asked {
			list[name] = resource.MustParse(amount)
		}
		test.want[corev1.ResourcePods] = 1
		if diff := cmp.Diff(test.want, QuotaCharge(list)); diff != "" {
			t.Errorf("%v: %s", test.asked, diff)
		}
	}
}

func TestGangSettings(t *testing.T) {
	got, err := ReadGangSettings("ns", map[string]string{
		AnnotationGangMode: " nonstrict\r\n", AnnotationGangWaitingTime: "\ufeff30s", AnnotationGangMatchPolicy: "Only-Waiting", AnnotationGangGroups: `["x/b","a"]`,
	}, 2)
	want := GangSettings{Min: 2, Wait: 30 * time.Second, NonStrict: true, Match: MatchOnlyWaiting, Group: []string{"ns/a", "x/b"}}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Error(diff, err)
	}
	for key, value := range map[string]string{
		AnnotationGangMode: "Loose", AnnotationGangWaitingTime: "30", AnnotationGangMatchPolicy: "any", AnnotationGangTotal: "1",
		AnnotationGangGroups: `["a"` + strings.Repeat(`,"a"`, MaxGangsInGroup) + "]",
	} {
		if _, err := ReadGangSettings("ns", map[string]string{key: value}, 2); err == nil || !strings.Contains(err.Error(), key) {
			t.Errorf("%s: %.20s gives %v", key, value, err)
		}
	}
}

func FuzzQuotaAndGangSettings(f *testing.F) {
	for _, seed := range []string{`{"cpu":"40"}`, `["a","b/c"]`, "zone in (a,b)", "30s", `{"cpu":"1e-999999999"}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		annotations := map[string]string{}
		for _, key := range []string{AnnotationQuotaWeight, AnnotationQuotaNamespaces, AnnotationQuotaNodes, AnnotationGangGroups, AnnotationGangWaitingTime, AnnotationGangTotal} {
			annotations[key] = text
		}
		if settings, _ := ReadQuotaSettings(map[string]string{LabelQuotaIsRoot: "true"}, annotations); settings.Nodes == nil {
			t.Error("the tree's pods are free to go anywhere")
		}
		if settings, err := ReadGangSettings("ns", annotations, 1); err == nil && (settings.Wait < 0 || len(settings.Group) > MaxGangsInGroup) {
			t.Errorf("accepted %+v", settings)
		}
	})
}
