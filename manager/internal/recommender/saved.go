package recommender

import (
	"math"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"k8s.io/apimachinery/pkg/api/meta"

	analysis "headroom.dev/headroom/apis/analysis/v1alpha1"
)

// noticeableChange is the share by which a size must move to be written before the next checkpoint.
const noticeableChange = 0.1

// saved is enough of a status to tell when it needs writing. Caching the whole would double the recommender's memory.
type saved struct {
	// generation is that of the spec which the status answers.
	generation int64
	at         time.Time
	containers []figures
}

type figures struct {
	name      string
	killed    int64
	confident bool
	sizes     [4]float32
}

func savedIn(status *analysis.RecommendationStatus) (s saved) {
	if condition := meta.FindStatusCondition(status.Conditions, analysis.ConditionConfigUnsupported); condition != nil {
		s.generation = condition.ObservedGeneration
	}
	s.at = ptr.Deref(status.UpdateTime, metav1.Time{}).Time
	if status.PodStatus != nil {
		for _, c := range status.PodStatus.ContainerStatuses {
			s.containers = append(s.containers, figuresOf(c))
		}
	}
	return s
}

func figuresOf(c analysis.ContainerStatus) figures {
	f := figures{name: c.ContainerName, confident: c.ConfidencePercent >= analysis.EnoughConfidencePercent, sizes: [...]float32{
		float32(c.Resources.Cpu().MilliValue()), float32(c.Resources.Memory().Value()),
		float32(c.Limits.Cpu().MilliValue()), float32(c.Limits.Memory().Value()),
	}}
	if c.OOMKillTime != nil {
		f.killed = c.OOMKillTime.Unix()
	}
	return f
}

// upToDate reports whether the status is close enough to an assessment, and recent enough, to be left alone.
func (s saved) upToDate(a *assessment, now time.Time) bool {
	if len(a.containers) > 0 && now.Sub(s.at).Abs() >= a.checkpointPeriod() {
		return false
	}
	return slices.EqualFunc(s.containers, a.containers, func(old figures, c analysis.ContainerStatus) bool {
		next := figuresOf(c)
		for i, was := range old.sizes {
			if math.Abs(float64(next.sizes[i]-was)) > noticeableChange*float64(was) {
				return false
			}
		}
		return old.name == next.name && old.killed == next.killed && old.confident == next.confident
	})
}
