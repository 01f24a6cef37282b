package protect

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

const (
	// sustained is the abnormal readings in a row that start a search.
	sustained        = 3
	leastCorrelation = 0.3
	// phaseReadings is those that each half of a trial counts, after one that straddles the switch.
	phaseReadings = 3
	trialTimeout  = 3 * time.Minute
	// clearedFor is how long a suspect is left alone after a trial that proves nothing.
	clearedFor = 15 * time.Second
	// unexplained is the abnormal readings in a row after which that is how the service runs now.
	unexplained = 60
	// offenceMemory is how long after its throttle ends a pod's record counts against it.
	offenceMemory = 10 * time.Minute
	historySpan   = 5 * time.Minute
)

// detector finds the batch pod that slows a service. Correlation only picks a suspect. The proof is
// a trial: the service has to recover when the suspect is throttled, and suffer again when it is let go.
type detector struct {
	now       time.Time
	baselines map[signal]*baseline
	history   []batchUse
	trial     *trial
	cleared   map[types.UID]time.Time
	offenders map[types.UID]offender
}

// batchUse is each batch pod's CPU time so far.
type batchUse struct {
	at     time.Time
	totals map[types.UID]time.Duration
}

type trial struct {
	signal
	suspect                     types.UID
	started                     time.Time
	correlation, normal, before float64
	// readings holds the throttled half and then the released one.
	readings []point
}

func (t *trial) throttling() bool { return len(t.readings) <= phaseReadings }

type offender struct {
	times int
	until time.Time
}

func (d *detector) step(in policy.Input, readings []reading) (findings []slo.Interference) {
	if d.baselines == nil {
		*d = detector{baselines: map[signal]*baseline{}, cleared: map[types.UID]time.Time{}, offenders: map[types.UID]offender{}}
	}
	d.now = in.Sample.At
	d.remember(in)
	var next *trial
	for _, r := range readings {
		if d.baselines[r.signal] == nil {
			d.baselines[r.signal] = &baseline{}
		}
		b := d.baselines[r.signal]
		if b.seen = d.now; !r.fresh {
			continue
		}
		b.observe(r.kind, point{d.now, r.value}, d.trial == nil)
		switch {
		case d.trial != nil && d.trial.signal == r.signal:
			if finding := d.advance(in, r.value); finding != nil {
				findings, b.streak = append(findings, *finding), 0
			}
		case b.streak >= unexplained:
			*b = baseline{seen: d.now}
		case d.trial == nil && b.streak >= sustained:
			// Of several victims, the one that suffers most gives the clearest trial.
			if t := d.accuse(in, r.signal, b); t != nil && (next == nil || t.before-t.normal > next.before-next.normal) {
				next = t
			}
		}
	}
	if d.trial == nil && len(findings) == 0 {
		d.trial = next
	}
	return findings
}

// remember records batch's use, and forgets what has gone or expired.
func (d *detector) remember(in policy.Input) {
	use := batchUse{at: d.now, totals: map[types.UID]time.Duration{}}
	for _, pod := range in.Running() {
		if measured := in.Sample.Pod(pod.Facts.UID); isBatch(pod) && measured != nil && measured.CPU != nil {
			use.totals[pod.Facts.UID] = measured.CPU.Total
		}
	}
	d.history = append(slices.DeleteFunc(d.history, func(u batchUse) bool { return d.now.Sub(u.at) > historySpan }), use)
	maps.DeleteFunc(d.baselines, func(s signal, b *baseline) bool { return in.Pod(s.pod) == nil || d.now.Sub(b.seen) > time.Hour })
	maps.DeleteFunc(d.cleared, func(_ types.UID, until time.Time) bool { return d.now.After(until) })
	maps.DeleteFunc(d.offenders, func(uid types.UID, o offender) bool { return in.Pod(uid) == nil || d.now.Sub(o.until) > offenceMemory })
	if t := d.trial; t != nil && (in.Pod(t.pod) == nil || in.Pod(t.suspect) == nil || d.now.Sub(t.started) > trialTimeout) {
		d.cleared[t.suspect], d.trial = d.now.Add(clearedFor), nil
	}
}

// accuse picks the busy batch pod whose use best follows the signal.
func (d *detector) accuse(in policy.Input, s signal, b *baseline) (best *trial) {
	for _, pod := range in.Running() {
		uid := pod.Facts.UID
		_, cleared := d.cleared[uid]
		if !isBatch(pod) || pod.Facts.Unmanaged || cleared || d.now.Before(d.offenders[uid].until) || pod.DeletionTimestamp != nil {
			continue
		}
		suffered, used := d.pair(b.recent, uid)
		if len(used) < 2*sustained || meanOf(used[len(used)-sustained:]) < 2*throttledCores {
			continue
		}
		if r := correlation(suffered, used); r >= leastCorrelation && (best == nil || r > best.correlation) {
			best = &trial{signal: s, suspect: uid, started: d.now, correlation: r, normal: b.mean, before: meanOf(b.recent[len(b.recent)-sustained:])}
		}
	}
	return best
}

// pair returns each reading that the history covers, and the cores that a pod used over the time of it.
func (d *detector) pair(readings []point, uid types.UID) (suffered, used []point) {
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
			suffered = append(suffered, readings[i])
			used = append(used, point{value: float64(to-from) / float64(readings[i].at.Sub(readings[i-1].at))})
		}
	}
	return suffered, used
}

// advance adds a reading to the trial, and returns a finding if that completes the proof.
func (d *detector) advance(in policy.Input, value float64) *slo.Interference {
	t := d.trial
	t.readings = append(t.readings, point{value: value})
	if t.throttling() {
		return nil
	}
	throttled := meanOf(t.readings[1 : phaseReadings+1])
	relief := t.before - throttled
	if relief >= (t.before-t.normal)/2 {
		if len(t.readings) < 2*(phaseReadings+1) {
			return nil
		}
		if released := meanOf(t.readings[phaseReadings+2:]); released-throttled >= relief/2 {
			return d.convict(in, throttled, released)
		}
	}
	d.cleared[t.suspect], d.trial = d.now.Add(clearedFor), nil
	return nil
}

func (d *detector) convict(in policy.Input, throttled, released float64) *slo.Interference {
	t := d.trial
	d.trial = nil
	hold := time.Duration(*in.SLO.ResourceUsedThresholdWithBE.Interference.ThrottleSeconds) * time.Second
	d.offenders[t.suspect] = offender{times: d.offenders[t.suspect].times + 1, until: d.now.Add(hold)}
	what := string(t.kind)
	if t.container != "" {
		what += " of container " + t.container
	}
	return &slo.Interference{
		Victim: named(in.Pod(t.pod)), Antagonist: new(named(in.Pod(t.suspect))), LastSeen: metav1.NewTime(in.Now),
		Evidence: fmt.Sprintf("%s rose from %.3f to %.3f with the antagonist's CPU use (correlation %.2f), fell to %.3f with it throttled, and rose to %.3f with it let go",
			what, t.normal, t.before, t.correlation, throttled, released),
	}
}

func named(pod *inventory.Pod) slo.InterferingPod {
	return slo.InterferingPod{Namespace: pod.Namespace, Name: pod.Name, Workload: extension.WorkloadOf(pod.Pod)}
}

// throttled returns the suspect on trial and the antagonists serving their time.
func (d *detector) throttled() map[types.UID]bool {
	pods := map[types.UID]bool{}
	for uid, o := range d.offenders {
		pods[uid] = d.now.Before(o.until)
	}
	if d.trial != nil && d.trial.throttling() {
		pods[d.trial.suspect] = true
	}
	return pods
}

// persistent returns the antagonists that have been caught often enough to evict, and how often.
func (d *detector) persistent(config *slo.InterferenceStrategy) map[types.UID]int {
	pods := map[types.UID]int{}
	for uid, o := range d.offenders {
		if *config.EvictAfter > 0 && int64(o.times) >= *config.EvictAfter {
			pods[uid] = o.times
		}
	}
	return pods
}
