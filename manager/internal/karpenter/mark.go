package karpenter

import (
	"encoding/json"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/extension"
)

// mark is a node's annotation headroom.dev/unneeded, with the part that only this controller reads.
type mark struct {
	extension.Unneeded
	// Evicted is the last time that the node lost its batch pods. It is never dropped, and so outlasts marks and managers.
	Evicted *eviction `json:"evicted,omitempty"`
}

type eviction struct {
	Time metav1.Time `json:"time"`
	// Reason is the one for which Karpenter was to remove the node.
	Reason reason `json:"reason"`
}

// readMark returns the zero mark for a node that has none, or one that cannot be read and is to be replaced.
func readMark(annotations map[string]string) (m mark) {
	unneeded, _ := extension.ReadUnneeded(annotations)
	if unneeded == nil || json.Unmarshal([]byte(annotations[extension.AnnotationUnneeded]), &m) != nil {
		return mark{}
	}
	return m
}

func (m mark) writeTo(object *metav1.ObjectMeta) {
	if m == (mark{}) {
		delete(object.Annotations, extension.AnnotationUnneeded)
		return
	}
	text, _ := json.Marshal(m) // times always encode
	metav1.SetMetaDataAnnotation(object, extension.AnnotationUnneeded, string(text))
}

// evicting reports whether the node's batch pods have been given up under the mark that is in force.
func (m mark) evicting(now time.Time) bool {
	return m.InForce(now) && m.Evicted != nil && !m.Evicted.Time.Before(&m.Since)
}

// mayEvict allows a node 1 eviction, since what made Karpenter keep it is not known. It allows 1 more when the node's
// other pods have all left, because whatever concerned them is gone too.
func (m mark) mayEvict(why reason) bool {
	return m.Evicted == nil || (m.Evicted.Reason == reasonUnderutilized && why == reasonEmpty)
}

// deadline is when Karpenter's time to remove the node would end, if the node's batch pods were evicted as soon as they may be.
func (m mark) deadline(p policy, now time.Time) time.Time {
	switch earliest := now.Add(p.after + patience); {
	case !m.InForce(now):
		return earliest.Add(p.drainDelay)
	case m.evicting(now) || m.Until.After(earliest):
		return m.Until.Time
	default:
		return earliest
	}
}

// withdrawn is the mark of a node that is needed. One that has run out stays, as the record that Karpenter kept the node.
func (m mark) withdrawn(now time.Time) mark {
	switch {
	case !m.InForce(now):
	case m.Evicted == nil:
		return mark{}
	default:
		m.Until = metav1.NewTime(now)
	}
	return m
}

// next is the mark of an unneeded node, and whether its batch pods are to be evicted once that has been written.
// mayBegin has the last word before the first of them goes.
func (n *node) next(p policy, now time.Time, mayBegin func() bool) (m mark, evict bool) {
	m = n.mark
	deadline := metav1.NewTime(m.deadline(p, now))
	switch {
	case !m.InForce(now):
		m.Since, m.Until = metav1.NewTime(now), deadline
	case m.evicting(now):
		return m, true
	case !n.hasBatch || now.Sub(m.Since.Time) < p.drainDelay:
	case !m.mayEvict(n.reason()):
		// If it lent again, new batch pods alone would keep it for ever.
		if n.reason() == reasonEmpty && m.Until.Sub(now) < p.after+patience/2 {
			m.Until = deadline
		}
	case mayBegin():
		m.Until, m.Evicted = deadline, &eviction{Time: metav1.NewTime(now), Reason: n.reason()}
		return m, true
	}
	return m, false
}
