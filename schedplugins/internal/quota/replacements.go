package quota

import (
	"k8s.io/apimachinery/pkg/util/sets"
)

// Another scheduler knows nothing of quotas, and binds a victim's replacement wherever it finds room. If that counted
// against the preemptor, it would preempt again, without end. So a nominated pod is checked as if it had been bound
// when it preempted, before the replacements came.

// maxOvertaken is after how many preemptions a pod stops taking other schedulers' pods, if their replacements were
// bound each time and it was not. That is for replacements that get the very room which was freed.
const maxOvertaken = 2

// preemption is what is remembered of a pod while it is Nominated.
type preemption struct {
	victimQuotas sets.Set[string]
	// replacements is the pods of those quotas that other schedulers have bound since.
	replacements sets.Set[*podEntry]
}

// trackPreemptions is for a pod whose State has been set, and was another before.
func (t *Tree) trackPreemptions(e *podEntry) {
	if last := t.preemptions[e]; last != nil {
		delete(t.preemptions, e)
		if len(last.replacements) > 0 {
			e.overtaken++
		}
	}
	switch {
	case e.State == Nominated:
		next := &preemption{victimQuotas: sets.New[string](), replacements: sets.New[*podEntry]()}
		for _, victim := range t.entries(e.Victims) {
			next.victimQuotas.Insert(victim.bucket.quota.Name)
		}
		t.preemptions[e] = next
	case e.State == Assigned && e.OtherScheduler:
		for _, p := range t.preemptions {
			if p.victimQuotas.Has(e.bucket.quota.Name) {
				p.replacements.Insert(e)
			}
		}
	}
}

// replacementsFor returns the pods whose usage does not count against a Nominated pod.
func (t *Tree) replacementsFor(e *podEntry) (found []*podEntry) {
	if p := t.preemptions[e]; p != nil {
		for replacement := range p.replacements {
			if replacement.State >= Assigned {
				found = append(found, replacement)
			}
		}
	}
	return found
}
