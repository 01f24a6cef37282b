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

	"headroom.dev/headroom/apis/internal/annotation"
)

// The three ways for a pod to name its gang, strongest first.
const (
	// LabelPodGroup names a PodGroup.
	LabelPodGroup = "pod-group.scheduling.sigs.k8s.io"
	// LabelGangName goes with LabelGangMin.
	LabelGangName = LabelPodGroup + "/name"
	// AnnotationGangName goes with AnnotationGangMin.
	AnnotationGangName = gangPrefix + "name"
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
	if name := pod.Labels[LabelPodGroup]; name != "" {
		return name, true
	}
	return cmp.Or(pod.Labels[LabelGangName], strings.TrimSpace(pod.Annotations[AnnotationGangName])), false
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
