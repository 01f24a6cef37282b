package normalize

import (
	"fmt"
	"math"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/apis/sloconfig"
)

func TestAnnotate(t *testing.T) {
	models := map[string]sloconfig.ModelRatios{"Fast CPU": {
		BaseRatio: new(1.29), HyperThreadEnabledRatio: new(0.82), TurboEnabledRatio: new(1.52), HyperThreadTurboEnabledRatio: new(1.0)}}
	on := sloconfig.NormalizationStrategy{Enable: new(true), RatioModel: models}
	withDefault := sloconfig.NormalizationStrategy{Enable: new(true), RatioModel: models, DefaultRatio: new(1.104)}
	off := sloconfig.NormalizationStrategy{Enable: new(false)}
	cpu := func(model string, threads, turbo bool) *extension.CPUBasicInfo {
		return &extension.CPUBasicInfo{CPUModel: model, HyperThreadEnabled: threads, TurboEnabled: turbo}
	}
	for name, test := range map[string]struct {
		strategy      sloconfig.NormalizationStrategy
		amplification extension.AmplificationRatios
		cpu           *extension.CPUBasicInfo
		byHand        bool
		want          string
	}{
		"base":                   {strategy: on, cpu: cpu("Fast CPU", false, false), want: `1.29 {"cpu":1.29} false`},
		"SMT, below 1":           {strategy: on, cpu: cpu("Fast CPU", true, false), want: `0.82 {"cpu":0.82} false`},
		"turbo, padded model":    {strategy: on, cpu: cpu("fast    CPU ", false, true), want: `1.52 {"cpu":1.52} false`},
		"both":                   {strategy: on, cpu: cpu("Fast CPU", true, true), want: `1.00  false`},
		"default":                {strategy: withDefault, cpu: cpu("Other", false, false), want: `1.10 {"cpu":1.1} false`},
		"unlisted model":         {strategy: on, cpu: cpu("Other", false, false), want: `  true`},
		"model not yet reported": {strategy: withDefault, want: `2.00  false`},
		"with amplification":     {strategy: on, amplification: extension.AmplificationRatios{"cpu": 2, "memory": 1.5}, cpu: cpu("Fast CPU", false, false), want: `1.29 {"cpu":2.58,"memory":1.5} false`},
		"off":                    {strategy: off, want: `  false`},
		"off, set by hand":       {strategy: off, byHand: true, want: `2.00  false`},
	} {
		node := &metav1.ObjectMeta{Annotations: map[string]string{extension.AnnotationCPUNormalizationRatio: "2.00"}}
		if !test.byHand {
			node.Annotations[extension.AnnotationRatioSource] = "earlier"
		}
		err := Annotate(node, test.strategy, test.amplification, test.cpu)
		got := fmt.Sprint(node.Annotations[extension.AnnotationCPUNormalizationRatio], " ", node.Annotations[extension.AnnotationAmplificationRatio], " ", err != nil)
		if got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestARatioNeverCompounds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// No figure here times a ratio gives another, which would be an update that changes nothing.
		cores, memory, ratio := int64(7), int64(1<<30), 1.0
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{}}}
		report := func(n *corev1.Node) {
			n.Status.Allocatable = corev1.ResourceList{"cpu": *resource.NewQuantity(cores, resource.DecimalSI), "memory": *resource.NewQuantity(memory, resource.BinarySI)}
		}
		report(node)
		update := func(t *rapid.T, change func(*corev1.Node)) {
			updated := node.DeepCopy()
			change(updated)
			for range rapid.IntRange(1, 2).Draw(t, "invocations") {
				if err := Amplify(node, updated, extension.Amount{}); err != nil {
					t.Fatal(err)
				}
			}
			node = updated
			want := extension.Amount{MilliCPU: int64(math.Round(float64(cores) * 1000 * ratio)), Memory: int64(float64(memory) * math.Ceil(ratio))}
			if got := extension.Native(node.Status.Allocatable); got != want || !UpToDate(node, extension.Amount{}) {
				t.Fatalf("got %+v, want %+v", got, want)
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"the kubelet reports": func(t *rapid.T) {
				cores, memory = rapid.SampledFrom([]int64{7, 11}).Draw(t, "cores"), rapid.SampledFrom([]int64{1 << 30, 5 << 30}).Draw(t, "memory")
				update(t, report)
			},
			"the kubelet reports with the manager down": func(*rapid.T) { report(node) },
			"another writer": func(t *rapid.T) { update(t, func(*corev1.Node) {}) },
			"a writer drops the raw figures": func(t *rapid.T) {
				update(t, func(n *corev1.Node) { delete(n.Annotations, extension.AnnotationRawAllocatable) })
			},
			// As with kubectl annotate, which does not pass through the webhook.
			"the ratio changes": func(t *rapid.T) {
				ratio = rapid.SampledFrom([]float64{0.82, 1, 1.29, 2}).Draw(t, "ratio")
				node.Annotations[extension.AnnotationAmplificationRatio] = fmt.Sprintf(`{"cpu": %v, "memory": %v}`, ratio, math.Ceil(ratio))
				if ratio == 1 {
					delete(node.Annotations, extension.AnnotationAmplificationRatio)
				}
			},
		})
	})
}

func TestAllocatableFallsNoFasterThanPodsLeave(t *testing.T) {
	node := &corev1.Node{}
	for _, step := range []struct {
		name, ratios string
		requested    int64
		// want is allocatable cpu, whether the kubelet's figures are kept, and whether a pod of one core may bind.
		want string
	}{
		{"no ratio: the kubelet's word stands", "", 12, "10 false true"},
		{"doubled", `{"cpu": 2}`, 8, "20 true true"},
		{"lowered under the pods", `{"cpu": 1.2}`, 16, "16 true false"},
		{"a resize makes no room", `{"cpu": 1.2}`, 100, "16 true false"},
		{"a pod ends", `{"cpu": 1.2}`, 13, "13 true false"},
		{"switched off", "", 11, "11 true false"},
		{"and the kubelet reports again", "", 11, "11 true false"},
		{"the pods fit", "", 9, "10 false true"},
		{"below 1 on a full node", `{"cpu": 0.5}`, 9, "9 true false"},
	} {
		updated := node.DeepCopy()
		metav1.SetMetaDataAnnotation(&updated.ObjectMeta, extension.AnnotationAmplificationRatio, step.ratios)
		updated.Status.Allocatable = corev1.ResourceList{"cpu": resource.MustParse("10"), "memory": resource.MustParse("1Gi")}
		requested := extension.Amount{MilliCPU: 1000 * step.requested, Memory: 2 << 30}
		if err := Amplify(node, updated, requested); err != nil {
			t.Fatal(err)
		}
		node = updated
		got := fmt.Sprint(node.Status.Allocatable.Cpu(), node.Annotations[extension.AnnotationRawAllocatable] != "",
			CheckBinding(node, requested, extension.Amount{MilliCPU: 1000}) == nil)
		if got != step.want || !UpToDate(node, requested) || CheckBinding(node, requested, extension.Amount{}) != nil {
			t.Errorf("%s: got %s, want %s", step.name, got, step.want)
		}
	}
}
