package contention

import (
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/apis/extension"
	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/policy"
)

// An antagonist is a batch pod that slows a service (a pod that is not batch), and a suspect is one that may. An
// experiment throttles a suspect and then releases it, to see how the service responds. A finding is a confirmed case.
const (
	// minAbnormalStreak is the abnormal readings in a row that start a search for the cause.
	minAbnormalStreak = 3
	minCorrelation    = 0.3
	// phaseReadings is the readings that each half of an experiment counts, after one that straddles the switch.
	phaseReadings     = 3
	experimentTimeout = 3 * time.Minute
	// suspectRetryDelay is how long a suspect is left alone after an experiment that proves nothing.
	suspectRetryDelay = 15 * time.Second
	// maxAbnormalStreak is the abnormal readings in a row after which the baseline is learned again.
	maxAbnormalStreak = 60
	// antagonistTTL is how long an antagonist is remembered after its throttling ends.
	antagonistTTL = 10 * time.Minute
	historySpan   = 5 * time.Minute
)

// detector finds antagonists. Correlation only picks a suspect. An experiment confirms it: the service must recover
// while the suspect is throttled, and degrade again afterwards.
type detector struct {
	now         time.Time
	baselines   map[signal]*baseline
	history     []batchUse
	experiment  *experiment
	retryAfter  map[types.UID]time.Time
	antagonists map[types.UID]antagonist
}

// batchUse is each batch pod's CPU time so far.
type batchUse struct {
	at     time.Time
	totals map[types.UID]time.Duration
}

type experiment struct {
	signal
	suspect types.UID
	started time.Time
	// normal is the signal's baseline, and before its mean just before the experiment.
	correlation, normal, before float64
	// readings has the throttled half and then the unthrottled one.
	readings []point
}

func (t *experiment) throttling() bool { return len(t.readings) <= phaseReadings }

type antagonist struct {
	confirmations int
	until         time.Time
}

func (d *detector) step(in policy.Input, readings []reading) (findings []slo.Interference) {
	if d.baselines == nil {
		*d = detector{
			baselines: map[signal]*baseline{}, retryAfter: map[types.UID]time.Time{},
			antagonists: map[types.UID]antagonist{},
		}
	}
	d.now = in.Sample.At
	d.recordUsage(in)
	var next *experiment
	for _, r := range readings {
		if d.baselines[r.signal] == nil {
			d.baselines[r.signal] = &baseline{}
		}
		b := d.baselines[r.signal]
		b.seen = d.now
		if !r.fresh {
			continue
		}
		b.observe(r, d.now, d.experiment == nil)
		switch {
		case d.experiment != nil && d.experiment.signal == r.signal:
			if finding := d.advance(in, r.observed); finding != nil {
				findings, b.abnormalStreak = append(findings, *finding), 0
			}
		case b.abnormalStreak >= maxAbnormalStreak:
			*b = baseline{seen: d.now}
		case d.experiment == nil && b.abnormalStreak >= minAbnormalStreak:
			// Of several affected services, the worst affected gives the clearest experiment.
			t := d.pickSuspect(in, r.signal, b)
			if t != nil && (next == nil || t.before-t.normal > next.before-next.normal) {
				next = t
			}
		}
	}
	if d.experiment == nil && len(findings) == 0 {
		d.experiment = next
	}
	return findings
}

// recordUsage records batch's CPU time, and forgets deleted pods and expired entries.
func (d *detector) recordUsage(in policy.Input) {
	use := batchUse{at: d.now, totals: map[types.UID]time.Duration{}}
	for _, pod := range in.RunningPods() {
		if measured := in.Sample.Pod(pod.Info.UID); isBatch(pod) && measured != nil && measured.CPU != nil {
			use.totals[pod.Info.UID] = measured.CPU.Total
		}
	}
	d.history = append(slices.DeleteFunc(d.history, func(u batchUse) bool { return d.now.Sub(u.at) > historySpan }), use)
	maps.DeleteFunc(d.baselines, func(s signal, b *baseline) bool {
		return in.Pod(s.pod) == nil || d.now.Sub(b.seen) > time.Hour
	})
	maps.DeleteFunc(d.retryAfter, func(_ types.UID, until time.Time) bool { return d.now.After(until) })
	maps.DeleteFunc(d.antagonists, func(uid types.UID, a antagonist) bool {
		return in.Pod(uid) == nil || d.now.Sub(a.until) > antagonistTTL
	})
	t := d.experiment
	if t != nil && (in.Pod(t.pod) == nil || in.Pod(t.suspect) == nil || d.now.Sub(t.started) > experimentTimeout) {
		d.retryAfter[t.suspect], d.experiment = d.now.Add(suspectRetryDelay), nil
	}
}

// pickSuspect returns an experiment on the busy batch pod whose CPU usage correlates best with the signal.
func (d *detector) pickSuspect(in policy.Input, s signal, b *baseline) (best *experiment) {
	for _, pod := range in.RunningPods() {
		uid := pod.Info.UID
		_, triedRecently := d.retryAfter[uid]
		if !isBatch(pod) || pod.Info.Unmanaged || triedRecently || d.now.Before(d.antagonists[uid].until) ||
			pod.DeletionTimestamp != nil {
			continue
		}
		values, used := d.alignSeries(b.recent, uid)
		// A suspect needs enough readings to correlate, and enough usage for throttling to at least halve it.
		if len(used) < 2*minAbnormalStreak || meanOf(used[len(used)-minAbnormalStreak:]) < 2*throttledCores {
			continue
		}
		if r := correlation(values, used); r >= minCorrelation && (best == nil || r > best.correlation) {
			best = &experiment{
				signal: s, suspect: uid, started: d.now, correlation: r, normal: b.mean,
				before: meanOf(b.recent[len(b.recent)-minAbnormalStreak:]),
			}
		}
	}
	return best
}

// alignSeries returns each reading that the history covers, and the cores that a pod used over the time of it.
func (d *detector) alignSeries(readings []point, uid types.UID) (values, used []point) {
	totalAt := func(at time.Time) (time.Duration, bool) {
		i, found := slices.BinarySearchFunc(d.history, at, func(u batchUse, at time.Time) int { return u.at.Compare(at) })
		if !found {
			return 0, false
		}
		return d.history[i].totals[uid], true // a pod that had not started had used nothing
	}
	for i := 1; i < len(readings); i++ {
		from, known := totalAt(readings[i-1].at)
		if to, _ := totalAt(readings[i].at); known && to >= from {
			values = append(values, readings[i])
			used = append(used, point{value: float64(to-from) / float64(readings[i].at.Sub(readings[i-1].at))})
		}
	}
	return values, used
}

// advance adds a reading to the experiment, and returns a finding if that confirms the suspect.
func (d *detector) advance(in policy.Input, value float64) *slo.Interference {
	t := d.experiment
	t.readings = append(t.readings, point{value: value})
	if t.throttling() {
		return nil
	}
	throttled := meanOf(t.readings[1 : phaseReadings+1])
	improvement := t.before - throttled
	// Throttling must undo half of the rise, and releasing must bring back half of what it undid.
	if improvement >= (t.before-t.normal)/2 {
		if len(t.readings) < 2*(phaseReadings+1) {
			return nil
		}
		if released := meanOf(t.readings[phaseReadings+2:]); released-throttled >= improvement/2 {
			return d.confirm(in, throttled, released)
		}
	}
	d.retryAfter[t.suspect], d.experiment = d.now.Add(suspectRetryDelay), nil
	return nil
}

func (d *detector) confirm(in policy.Input, throttled, released float64) *slo.Interference {
	t := d.experiment
	d.experiment = nil
	throttleFor := time.Duration(*in.SLO.ResourceUsedThresholdWithBE.Interference.ThrottleSeconds) * time.Second
	d.antagonists[t.suspect] = antagonist{confirmations: d.antagonists[t.suspect].confirmations + 1, until: d.now.Add(throttleFor)}
	what := string(t.symptom)
	if t.container != "" {
		what += " of container " + t.container
	}
	return &slo.Interference{
		Victim: podReference(in.Pod(t.pod)), Antagonist: new(podReference(in.Pod(t.suspect))),
		LastSeen: metav1.NewTime(in.Now),
		Evidence: fmt.Sprintf("%s rose from %.3f to %.3f with the antagonist's CPU use (correlation %.2f), "+
			"fell to %.3f with it throttled, and rose to %.3f with it let go",
			what, t.normal, t.before, t.correlation, throttled, released),
	}
}

func podReference(pod *inventory.Pod) slo.InterferingPod {
	return slo.InterferingPod{Namespace: pod.Namespace, Name: pod.Name, Workload: extension.WorkloadOf(pod.Pod)}
}

// throttled returns the pods to throttle: the experiment's suspect, and antagonists for throttleSeconds.
func (d *detector) throttled() map[types.UID]bool {
	pods := map[types.UID]bool{}
	for uid, a := range d.antagonists {
		pods[uid] = d.now.Before(a.until)
	}
	if d.experiment != nil && d.experiment.throttling() {
		pods[d.experiment.suspect] = true
	}
	return pods
}

// repeatAntagonists returns the antagonists that have been confirmed often enough to evict, and how often.
func (d *detector) repeatAntagonists(config *slo.InterferenceStrategy) map[types.UID]int {
	pods := map[types.UID]int{}
	for uid, a := range d.antagonists {
		if *config.EvictAfter > 0 && int64(a.confirmations) >= *config.EvictAfter {
			pods[uid] = a.confirmations
		}
	}
	return pods
}
