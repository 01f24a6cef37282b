package protect

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/koordlet/internal/collect/inventory"
	"headroom.dev/headroom/koordlet/internal/policy"
)

const (
	// exitPatience is how long past its due time a victim still counts as about to free what it holds.
	exitPatience = 15 * time.Second
	// drainPatience is how soon a pod that is no victim must be due to go, for what it holds to count as freed.
	drainPatience = time.Minute
)

// VictimID names a pod by its UID, or a plugin's task.
type VictimID struct{ Plugin, ID string }

// Eviction is an order to end a pod or a task.
type Eviction struct {
	VictimID
	// Pod is nil for a task.
	Pod    *inventory.Pod
	Policy extension.EvictionPolicy
	Reason string
	// Urgent means that memory is about to run out, so there is no time for a grace period.
	Urgent bool
}

// candidate is something that could be evicted.
type candidate struct {
	VictimID
	pod                   *inventory.Pod
	terms                 extension.EvictionTerms
	priority, subPriority int32
	batch                 bool
	// leaving means that it will soon free what it holds, and refused that it cannot be made to.
	leaving, refused bool
	// lingering means leaving, but with more of its grace period left than critical memory can wait for.
	lingering bool
	// draining means leaving, but not within drainPatience.
	draining        bool
	used, requested extension.Amount
	// workingSet is its memory as the kubelet counts it.
	workingSet int64
	// work is the CPU seconds that it has had.
	work float64
}

// roster is what the pods' objects say about evicting them. It is read once for each snapshot, not at each sample.
type roster struct {
	snapshot *inventory.Snapshot
	pods     []candidate
	warnings []policy.Warning
}

func (r *roster) update(in policy.Input) {
	if r.snapshot == in.Snapshot {
		return
	}
	*r = roster{snapshot: in.Snapshot}
	for _, pod := range in.Running() {
		terms, err := extension.ReadEvictionTerms(pod.Labels, pod.Annotations)
		if err != nil {
			r.warnings = append(r.warnings, policy.Warning{Pod: pod.Pod, Reason: "InvalidAnnotation", Message: err.Error()})
		}
		if extension.Critical(pod.Pod) {
			continue
		}
		c := candidate{
			VictimID: VictimID{ID: string(pod.UID)}, pod: pod, terms: terms,
			batch: isBatch(pod), requested: extension.PodRequest(pod.Pod, extension.Batch),
		}
		if pod.Spec.Priority != nil {
			c.priority = extension.Rank(*pod.Spec.Priority)
		}
		c.subPriority, _ = extension.SubPriority(pod.Labels)
		r.pods = append(r.pods, c)
	}
}

// candidates returns the pods and the plugins' tasks, with what each uses now.
func (r *roster) candidates(in policy.Input, outside Outside) []candidate {
	all := make([]candidate, 0, len(r.pods))
	add := func(c candidate, due time.Time) {
		if at, ok := outside.Evicted[c.VictimID]; ok && due.IsZero() {
			due = at
		}
		c.leaving = !due.IsZero() && in.Now.Sub(due) < exitPatience
		c.lingering, c.draining = due.Sub(in.Now) > horizon, due.Sub(in.Now) > drainPatience
		// One that is overdue frees nothing by being asked again.
		c.refused = outside.Refused[c.VictimID] || (!due.IsZero() && !c.leaving)
		all = append(all, c)
	}
	for _, c := range r.pods {
		pod := c.pod
		c.used.MilliCPU = int64(coresOf(in.Sample, pod.Facts.UID) * 1000)
		measured := in.Sample.Pod(pod.Facts.UID)
		if measured != nil && measured.Memory != nil {
			c.used.Memory, c.workingSet = measured.Memory.WithoutCache, measured.Memory.WorkingSet
		}
		if measured != nil && measured.CPU != nil {
			c.work = measured.CPU.Total.Seconds()
		}
		var due time.Time
		if pod.DeletionTimestamp != nil {
			due = pod.DeletionTimestamp.Time
		}
		add(c, due)
	}
	for _, plugin := range slices.Sorted(maps.Keys(outside.Tasks)) {
		for _, task := range outside.Tasks[plugin] {
			c := candidate{
				VictimID: VictimID{plugin, task.ID}, batch: true, priority: extension.PriorityBatch.Value(), subPriority: task.SubPriority,
				used:      extension.Amount{MilliCPU: task.UsedMilliCPU, Memory: task.UsedMemoryBytes},
				requested: extension.Amount{MilliCPU: task.RequestMilliCPU},
				work:      task.CPUSeconds, workingSet: task.UsedMemoryBytes,
			}
			if task.Priority != nil {
				c.priority = extension.Rank(*task.Priority)
			}
			var due time.Time
			if task.Terminating {
				due = in.Now
			}
			add(c, due)
		}
	}
	return all
}

// shortage is something to free, and who may be taken for it.
type shortage struct {
	amount int64
	reason string
	urgent bool
	// frees is what a candidate's going frees, and among equals the highest weight goes first.
	frees  func(candidate) int64
	weight func(candidate) float64
	// takenBy names the policy that may take a candidate, or returns "".
	takenBy func(candidate) extension.EvictionPolicy
}

// choose returns victims for what is short after those that are leaving, the lowest priority first.
// No victim in the result is one that the others make needless.
func (s shortage) choose(all []candidate) (evictions []Eviction) {
	missing := s.amount
	var eligible []candidate
	for _, c := range all {
		policy := s.takenBy(c)
		switch allowed := policy != "" && c.terms.Allows(policy) && !c.refused && s.frees(c) > 0; {
		case c.lingering && s.urgent:
			if allowed {
				evictions = append(evictions, s.order(c)) // again, to cut its grace period short
				missing -= s.frees(c)
			}
		case c.draining && policy == "":
		case c.leaving:
			missing -= s.frees(c)
		case allowed:
			eligible = append(eligible, c)
		}
	}
	// A task starts over when it is evicted, so where there are tasks the least work lost for what is needed goes first.
	hasTasks := slices.ContainsFunc(all, func(c candidate) bool { return c.pod == nil })
	loss := func(c candidate) float64 {
		if !hasTasks {
			return 0
		}
		return c.work / float64(max(min(s.frees(c), missing), 1))
	}
	slices.SortStableFunc(eligible, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.terms.Priority, b.terms.Priority), cmp.Compare(a.priority, b.priority),
			cmp.Compare(a.subPriority, b.subPriority), cmp.Compare(loss(a), loss(b)), cmp.Compare(s.weight(b), s.weight(a)))
	})
	taken := 0
	for ; taken < len(eligible) && missing > 0; taken++ {
		missing -= s.frees(eligible[taken])
	}
	for _, c := range slices.Backward(eligible[:taken]) {
		if missing+s.frees(c) <= 0 {
			missing += s.frees(c)
		} else {
			evictions = append(evictions, s.order(c))
		}
	}
	slices.Reverse(evictions)
	return evictions
}

func (s shortage) order(c candidate) Eviction {
	return Eviction{VictimID: c.VictimID, Pod: c.pod, Policy: s.takenBy(c), Reason: s.reason, Urgent: s.urgent}
}

// UrgentGraceSeconds is the grace period of an urgent eviction. Zero would remove the object before its containers.
const UrgentGraceSeconds = 1
