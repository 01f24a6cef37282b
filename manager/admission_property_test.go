package manager_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/internal/testenv"
)

// sized returns one of six growing sizes of cpu or memory.
func sized(name corev1.ResourceName, step int) resource.Quantity {
	if name == corev1.ResourceCPU {
		return *resource.NewMilliQuantity(125<<step, resource.DecimalSI)
	}
	return *resource.NewQuantity(32<<20<<step, resource.BinarySI)
}

func cpuAndMemory() []corev1.ResourceName {
	return []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}
}

// oneIn is true about once in n draws. rapid's own integers favour the small ones.
func oneIn(t *rapid.T, n int, label string) bool {
	choices := make([]bool, n)
	choices[n/2] = true
	return rapid.SampledFrom(choices).Draw(t, label)
}

func drawResources(t *rapid.T, least int) corev1.ResourceRequirements {
	resources := corev1.ResourceRequirements{Requests: corev1.ResourceList{}, Limits: corev1.ResourceList{}}
	for _, name := range cpuAndMemory() {
		step := rapid.IntRange(least, least+2).Draw(t, "size")
		if !oneIn(t, 4, "no request") {
			resources.Requests[name] = sized(name, step)
		}
		if !oneIn(t, 3, "no limit") {
			resources.Limits[name] = sized(name, step+rapid.IntRange(0, 1).Draw(t, "burst"))
		}
	}
	return resources
}

func drawPod(t *rapid.T) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "pod"}, Spec: corev1.PodSpec{
		PriorityClassName: rapid.SampledFrom([]string{"", "koord-prod"}).Draw(t, "class"),
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		Volumes: []corev1.Volume{
			{Name: "shm", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}}},
			{Name: "size", VolumeSource: corev1.VolumeSource{DownwardAPI: &corev1.DownwardAPIVolumeSource{Items: []corev1.DownwardAPIVolumeFile{
				{Path: "memory", ResourceFieldRef: &corev1.ResourceFieldSelector{ContainerName: "c0", Resource: "limits.memory"}},
			}}}},
		},
	}}
	for i := range rapid.IntRange(1, 3).Draw(t, "containers") {
		container := corev1.Container{Name: fmt.Sprint("c", i), Image: "i", Resources: drawResources(t, 0), SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		}}
		if oneIn(t, 12, "huge pages") {
			container.Resources.Limits["hugepages-2Mi"] = resource.MustParse("2Mi")
		}
		if i == 0 || rapid.Bool().Draw(t, "regular") {
			pod.Spec.Containers = append(pod.Spec.Containers, container)
			continue
		}
		if rapid.Bool().Draw(t, "sidecar") {
			container.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		}
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, container)
	}
	if oneIn(t, 4, "pod-level resources") {
		pod.Spec.Resources = new(drawResources(t, 2))
	}
	if oneIn(t, 4, "deadline") {
		pod.Spec.ActiveDeadlineSeconds = new(int64(60))
	}
	return pod
}

// drawLimitRange draws one with a single item.
func drawLimitRange(t *rapid.T, kind corev1.LimitType) *corev1.LimitRange {
	item := corev1.LimitRangeItem{
		Type: kind, Min: corev1.ResourceList{}, Max: corev1.ResourceList{}, MaxLimitRequestRatio: corev1.ResourceList{},
		Default: corev1.ResourceList{}, DefaultRequest: corev1.ResourceList{},
	}
	for _, name := range cpuAndMemory() {
		if oneIn(t, 8, "min") {
			item.Min[name] = sized(name, 0)
		}
		if oneIn(t, 8, "ratio") {
			item.MaxLimitRequestRatio[name] = resource.MustParse("8")
		}
		if oneIn(t, 3, "max") {
			item.Max[name] = sized(name, rapid.IntRange(3, 5).Draw(t, "largest"))
		}
		if kind == corev1.LimitTypeContainer && !oneIn(t, 3, "no defaults") {
			item.DefaultRequest[name] = sized(name, 0)
			item.Default[name] = sized(name, rapid.IntRange(2, 3).Draw(t, "default"))
		}
	}
	return &corev1.LimitRange{ObjectMeta: metav1.ObjectMeta{GenerateName: "range-"}, Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{item}}}
}

func drawQuota(t *rapid.T) *corev1.ResourceQuota {
	scope := rapid.SampledFrom([]corev1.ScopedResourceSelectorRequirement{
		{},
		{ScopeName: corev1.ResourceQuotaScopeBestEffort, Operator: corev1.ScopeSelectorOpExists},
		{ScopeName: corev1.ResourceQuotaScopePriorityClass, Operator: corev1.ScopeSelectorOpIn, Values: []string{"koord-batch", "koord-mid"}},
		{ScopeName: corev1.ResourceQuotaScopePriorityClass, Operator: corev1.ScopeSelectorOpNotIn, Values: []string{"koord-prod"}},
		{ScopeName: corev1.ResourceQuotaScopePriorityClass, Operator: corev1.ScopeSelectorOpExists},
		{ScopeName: corev1.ResourceQuotaScopeNotBestEffort, Operator: corev1.ScopeSelectorOpExists},
		{ScopeName: corev1.ResourceQuotaScopeTerminating, Operator: corev1.ScopeSelectorOpExists},
		{ScopeName: corev1.ResourceQuotaScopeNotTerminating, Operator: corev1.ScopeSelectorOpExists},
	}).Draw(t, "scope")
	quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{GenerateName: "quota-"}}
	hard := corev1.ResourceList{corev1.ResourcePods: resource.MustParse("2")}
	used := corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(rapid.Int64Range(0, 2).Draw(t, "pods"), resource.DecimalSI)}
	if scope.ScopeName != "" {
		quota.Spec.ScopeSelector = &corev1.ScopeSelector{MatchExpressions: []corev1.ScopedResourceSelectorRequirement{scope}}
	}
	for _, name := range cpuAndMemory() {
		for _, prefix := range []corev1.ResourceName{"", "requests.", "limits."} {
			if scope.ScopeName != corev1.ResourceQuotaScopeBestEffort && oneIn(t, 3, string(prefix+name)) {
				hard[prefix+name] = sized(name, 6)
				used[prefix+name] = sized(name, rapid.IntRange(0, 6).Draw(t, "used"))
			}
		}
	}
	if oneIn(t, 4, "lent cap") {
		name := corev1.DefaultResourceRequestsPrefix + extension.BatchCPU
		hard[name] = *resource.NewQuantity(125<<rapid.IntRange(0, 5).Draw(t, "cap"), resource.DecimalSI)
	}
	quota.Spec.Hard, quota.Status.Hard, quota.Status.Used = hard, hard, used
	return quota
}

// drawNamespace creates one. No controller runs here, so it also writes the quotas' status.
func drawNamespace(t *rapid.T, api client.Client) (name string) {
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	level := rapid.SampledFrom([]string{"privileged", "baseline", "restricted"}).Draw(t, "Pod Security")
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		GenerateName: "random-", Labels: map[string]string{"pod-security.kubernetes.io/enforce": level},
	}}
	must(api.Create(t.Context(), namespace))
	t.Cleanup(func() {
		must(api.DeleteAllOf(context.Background(), &corev1.ResourceQuota{}, client.InNamespace(namespace.Name)))
	})
	for kind, rarity := range []int{2, 4} {
		if oneIn(t, rarity, "LimitRange") {
			limits := drawLimitRange(t, []corev1.LimitType{corev1.LimitTypeContainer, corev1.LimitTypePod}[kind])
			limits.Namespace = namespace.Name
			must(api.Create(t.Context(), limits))
		}
	}
	for range rapid.IntRange(0, 3).Draw(t, "quotas") {
		quota := drawQuota(t)
		quota.Namespace = namespace.Name
		status := *quota.Status.DeepCopy()
		must(api.Create(t.Context(), quota))
		patch := client.MergeFrom(quota.DeepCopy())
		quota.Status = status
		must(api.Status().Patch(t.Context(), quota, patch))
	}
	return namespace.Name
}

// compareAdmitted requires a pod to be wholly as it was, or else to ask in lent resources alone for what it asked before.
func compareAdmitted(plain, profiled *corev1.Pod) error {
	if len(extension.ProfilesOf(profiled)) == 0 {
		if diff := cmp.Diff(plain.Spec, profiled.Spec) + cmp.Diff(plain.Annotations, profiled.Annotations); diff != "" || len(profiled.Labels) != 1 {
			return fmt.Errorf("no profile is named on it, yet it has the labels %v and differs: %s", profiled.Labels, diff)
		}
		return nil
	}
	if !extension.Borrows(profiled) {
		return nil
	}
	requests := extension.DesiredRequests(profiled)
	if profiled.Status.QOSClass != corev1.PodQOSBestEffort || extension.Native(requests) != (extension.Amount{}) {
		return fmt.Errorf("it is %s and is charged twice: %v", profiled.Status.QOSClass, requests)
	}
	before, after := extension.Native(extension.DesiredRequests(plain)), extension.Lent(requests)
	// A pod-level request is cut to what its containers' limits let them use.
	if after != before && (plain.Spec.Resources == nil || after.Max(before) != before) {
		return fmt.Errorf("it asked for %+v, and now for %+v", before, after)
	}
	return nil
}

func TestAPodThatIsAdmittedWithoutAProfileIsAdmittedWithIt(t *testing.T) {
	c := newCluster(t)
	c.start()
	c.lend()
	specs := map[string]string{
		"batch":      "qosClass: BE, priorityClassName: koord-batch",
		"mid":        "qosClass: LS, priorityClassName: koord-mid",
		"privileged": "qosClass: BE, priorityClassName: koord-batch, patch: {spec: {hostPID: true}}",
		"deadline":   "priorityClassName: koord-prod, patch: {spec: {activeDeadlineSeconds: 60}}",
	}
	for name, spec := range specs {
		c.create("ClusterColocationProfile", fmt.Sprintf("{metadata: {name: %s}, spec: {selector: {matchLabels: {profile: %[1]s}}, %s}}", name, spec))
		c.awaitPod("labels: {profile: "+name+"}, "+controlled, requesting("cpu: 1"), profiles, name)
	}

	var admitted, converted, unchanged int
	rapid.Check(t, func(t *rapid.T) {
		namespace := drawNamespace(t, c.api)
		for range 2 {
			pod := drawPod(t)
			pod.Namespace = namespace
			pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: "Runner", Name: "runner", UID: "runner", Controller: new(true)}}
			profile := rapid.SampledFrom([]string{"batch", "mid", "batch", "privileged", "deadline"}).Draw(t, "profile")
			try := func(profile string) (*corev1.Pod, error) {
				tried := pod.DeepCopy()
				tried.Labels = map[string]string{"profile": profile}
				return tried, c.api.Create(t.Context(), tried, client.DryRunAll)
			}
			// The API server's caches and the manager's may each lag behind the namespace's objects.
			err := testenv.Await(t.Context(), "admission with the profile "+profile, func() error {
				plain, err := try("none")
				if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
					return nil
				}
				profiled, refusal := try(profile)
				if err := errors.Join(err, refusal); err != nil {
					return err
				}
				if err := compareAdmitted(plain, profiled); err != nil {
					return err
				}
				admitted++
				if extension.Converted(profiled) {
					converted++
				} else if len(extension.ProfilesOf(profiled)) == 0 {
					unchanged++
				}
				return nil
			})
			if err != nil {
				t.Fatal(err)
			}
		}
	})
	t.Logf("%d pods were admitted without a profile; with it, %d were converted and %d left as they were", admitted, converted, unchanged)
	if admitted >= 100 && (converted == 0 || unchanged == 0) {
		t.Error("the cases do not reach both outcomes")
	}
}
