package extension

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/internal/annotation"
)

// The ways for a pod to name its gang, strongest first. Its spec.schedulingGroup comes last.
const (
	// LabelPodGroup names a PodGroup.
	LabelPodGroup = "pod-group.scheduling.sigs.k8s.io"
	// LabelGangName goes with LabelGangMin.
	LabelGangName = LabelPodGroup + "/name"
	// AnnotationGangName goes with AnnotationGangMin.
	AnnotationGangName = gangPrefix + "name"
	// LabelSchedulerPluginsPodGroup names a PodGroup of PodGroupAPISchedulerPlugins. Kubeflow writes it.
	LabelSchedulerPluginsPodGroup = string(PodGroupAPISchedulerPlugins) + "/pod-group"
)

// PodGroupAPI is an API group that has a kind PodGroup.
type PodGroupAPI string

// Headroom installs the first, kubernetes-sigs/scheduler-plugins the second, and the third is built in from Kubernetes 1.36.
const (
	PodGroupAPIHeadroom         PodGroupAPI = "scheduling.sigs.k8s.io"
	PodGroupAPISchedulerPlugins PodGroupAPI = "scheduling.x-k8s.io"
	PodGroupAPIKubernetes       PodGroupAPI = "scheduling.k8s.io"
)

// A gang's settings, on its PodGroup or else on its pods.
const (
	LabelGangMin              = LabelPodGroup + "/min-available"
	AnnotationGangMin         = gangPrefix + "min-available"
	AnnotationGangTotal       = gangPrefix + "total-number"
	AnnotationGangWaitingTime = gangPrefix + "waiting-time"
	AnnotationGangMode        = gangPrefix + "mode"
	AnnotationGangGroups      = gangPrefix + "groups"
	AnnotationGangMatchPolicy = gangPrefix + "match-policy"
)

const gangPrefix = "gang.scheduling.koordinator.sh/"

// MaxGangsInGroup bounds AnnotationGangGroups.
const MaxGangsInGroup = 64

// GangMatchPolicy says which pods count towards a gang's minimum.
type GangMatchPolicy string

const (
	MatchOnceSatisfied     GangMatchPolicy = "once-satisfied" // waiting pods; and once the gang has started, there is no minimum
	MatchOnlyWaiting       GangMatchPolicy = "only-waiting"
	MatchWaitingAndRunning GangMatchPolicy = "waiting-and-running"
)

// ParseGangMatchPolicy reads a policy in any letter case. It may be empty.
func ParseGangMatchPolicy(text string) (GangMatchPolicy, error) {
	switch policy := GangMatchPolicy(strings.ToLower(text)); policy {
	case "", MatchOnceSatisfied, MatchOnlyWaiting, MatchWaitingAndRunning:
		return policy, nil
	default:
		return "", fmt.Errorf("%.30q is not %s, %s or %s", text, MatchOnceSatisfied, MatchOnlyWaiting, MatchWaitingAndRunning)
	}
}

// GangOf returns the name of a pod's gang within its namespace, or "". needsPodGroup tells that the settings are a PodGroup's.
func GangOf(pod *corev1.Pod) (name string, needsPodGroup bool) {
	name, api := PodGroupOf(pod)
	return name, api != ""
}

// PodGroupOf returns the name of a pod's gang, and the API of the PodGroup that it names. That is "" for a pod that has
// the gang's settings itself.
func PodGroupOf(pod *corev1.Pod) (name string, api PodGroupAPI) {
	if name := pod.Labels[LabelPodGroup]; name != "" {
		return name, PodGroupAPIHeadroom
	}
	if name := cmp.Or(pod.Labels[LabelGangName], strings.TrimSpace(pod.Annotations[AnnotationGangName])); name != "" {
		return name, ""
	}
	if name := pod.Labels[LabelSchedulerPluginsPodGroup]; name != "" {
		return name, PodGroupAPISchedulerPlugins
	}
	if group := pod.Spec.SchedulingGroup; group != nil && group.PodGroupName != nil {
		return *group.PodGroupName, PodGroupAPIKubernetes
	}
	return "", ""
}

// CronJobRunOf returns the number with which a CronJob ends the name of a pod's Job, or "". Each run is a gang of its
// own. The number is the scheduled minute, so the runs of two CronJobs with one schedule share it.
func CronJobRunOf(pod *corev1.Pod) string {
	workload, owner := WorkloadOf(pod), metav1.GetControllerOfNoCopy(pod)
	if workload.Kind != "CronJob" || owner.Kind != "Job" {
		return ""
	}
	return strings.TrimPrefix(owner.Name, workload.Name+"-")
}

// CheckGangIsRead reports a label or annotation that asks for a gang and has no effect, on a pod that names none in a
// way that GangOf reads.
func CheckGangIsRead(pod *corev1.Pod) error {
	if _, ok := pod.Labels[LabelGangMin]; ok {
		return fmt.Errorf("label %s names no gang; add the label %s", LabelGangMin, LabelGangName)
	}
	if _, ok := pod.Annotations[AnnotationGangMin]; ok {
		return fmt.Errorf("annotation %s names no gang; add the annotation %s", AnnotationGangMin, AnnotationGangName)
	}
	for _, key := range []string{LabelPodGroup, LabelGangName, LabelSchedulerPluginsPodGroup} {
		if pod.Annotations[key] != "" {
			return fmt.Errorf("annotation %s is read only as a label; move it to the pod's labels", key)
		}
	}
	if pod.Labels[AnnotationGangName] != "" {
		return fmt.Errorf("label %s is read only as an annotation; move it to the pod's annotations", AnnotationGangName)
	}
	for _, other := range []struct{ key, scheduler string }{
		{"scheduling.k8s.io/group-name", "Volcano"},
		{"scheduling.volcano.sh/group-name", "Volcano"},
		{"yunikorn.apache.org/task-group-name", "YuniKorn"},
	} {
		if pod.Annotations[other.key] != "" {
			return fmt.Errorf("annotation %s is %s's; name a PodGroup in the label %s", other.key, other.scheduler, LabelPodGroup)
		}
	}
	return nil
}

// GangSettings says how a gang is scheduled. What is zero is left to the scheduler.
type GangSettings struct {
	Min       int
	Wait      time.Duration
	NonStrict bool
	Match     GangMatchPolicy
	// Group lists the gangs that start together, as namespace/name.
	Group []string
}

// ReadPodGangSettings reads the settings of a gang that has no PodGroup.
func ReadPodGangSettings(pod *corev1.Pod) (GangSettings, error) {
	where := "annotation " + AnnotationGangMin
	text, err := annotation.Text(pod.Annotations, AnnotationGangMin)
	if label, ok := pod.Labels[LabelGangMin]; ok {
		where, text = "label "+LabelGangMin, label
	} else if err != nil {
		return GangSettings{}, err
	}
	minMember, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return GangSettings{}, fmt.Errorf(`%s: %.20q is not a number of pods; write one such as "2"`, where, text)
	}
	return ReadGangSettings(pod.Namespace, pod.Annotations, int(minMember))
}

// ReadGangSettings reads the annotations of a pod or PodGroup, whose gang needs minMember pods.
func ReadGangSettings(namespace string, annotations map[string]string, minMember int) (GangSettings, error) {
	settings := GangSettings{Min: max(minMember, 1)}
	read := func(key string, parse func(text string) error) error {
		text, err := annotation.Text(annotations, key)
		if text == "" {
			return err
		}
		if err := parse(text); err != nil {
			return fmt.Errorf("annotation %s: %w", key, err)
		}
		return nil
	}
	err := errors.Join(
		read(AnnotationGangTotal, func(text string) error {
			if total, err := strconv.Atoi(text); err != nil || total < minMember {
				return fmt.Errorf("%.20q is not a number of at least the minimum, %d", text, minMember)
			}
			return nil
		}),
		read(AnnotationGangWaitingTime, func(text string) (err error) {
			if settings.Wait, err = time.ParseDuration(text); err != nil || settings.Wait < 0 {
				return fmt.Errorf(`%.20q is not a duration such as "30s"`, text)
			}
			return nil
		}),
		read(AnnotationGangMode, func(text string) error {
			settings.NonStrict = strings.EqualFold(text, "NonStrict")
			if !settings.NonStrict && !strings.EqualFold(text, "Strict") {
				return fmt.Errorf("%.30q is neither Strict nor NonStrict", text)
			}
			return nil
		}),
		read(AnnotationGangMatchPolicy, func(text string) (err error) {
			settings.Match, err = ParseGangMatchPolicy(text)
			return err
		}),
		annotation.DecodeStrictInto(annotations, AnnotationGangGroups, `["default/servers","default/workers"]`, &settings.Group))
	if len(settings.Group) > MaxGangsInGroup {
		return GangSettings{}, fmt.Errorf("annotation %s: %d gangs is over the limit of %d", AnnotationGangGroups,
			len(settings.Group), MaxGangsInGroup)
	}
	for i, gang := range settings.Group {
		if !strings.Contains(gang, "/") {
			settings.Group[i] = namespace + "/" + gang
		}
	}
	slices.Sort(settings.Group)
	return settings, err
}
