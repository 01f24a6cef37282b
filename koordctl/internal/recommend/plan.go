package recommend

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"text/tabwriter"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	analysis "headroom.dev/headroom/apis/analysis/v1alpha1"
)

// Plan is what applying the recommendations would do.
type Plan struct {
	Containers []Row `json:"containers"`
	// Current, Recommended and Saving add up the requests of all replicas of the workloads.
	Current     Amount   `json:"current"`
	Recommended Amount   `json:"recommended"`
	Saving      Amount   `json:"saving"`
	Notes       []string `json:"notes,omitempty"`

	changes []change
	// grown is what the changes add to ResourceQuotas. What they free is not counted on, since they roll out in any order.
	grown map[quotaEntry]resource.Quantity
}

// Row is one container.
type Row struct {
	Namespace         string       `json:"namespace"`
	Target            string       `json:"target"`
	Container         string       `json:"container"`
	Replicas          int64        `json:"replicas"`
	Current           Size         `json:"current"`
	Recommended       Size         `json:"recommended"`
	ConfidencePercent int32        `json:"confidencePercent"`
	OOMKillTime       *metav1.Time `json:"oomKillTime,omitempty"`
}

// change is the new resources of a workload's containers, by name.
type change struct {
	*subject
	resources map[string]corev1.ResourceRequirements
}

func newPlan(subjects []*subject, minConfidence int32) *Plan {
	p := &Plan{Containers: []Row{}, grown: map[quotaEntry]resource.Quantity{}}
	lowConfidence := 0
	for i, s := range subjects {
		unsupported := meta.FindStatusCondition(s.Status.Conditions, analysis.ConditionConfigUnsupported)
		switch {
		case i > 0 && s.String() == subjects[i-1].String():
			p.note(s, "Recommendation %s is ignored, since another has the same target", s.Name)
		case unsupported != nil && unsupported.Status == metav1.ConditionTrue:
			p.note(s, "%s", unsupported.Message)
		case unsupported != nil && unsupported.ObservedGeneration != s.Generation:
			p.note(s, "the manager has not yet seen the change to Recommendation %s", s.Name)
		case s.problem != nil:
			p.note(s, "%v", s.problem)
		case s.Status.PodStatus == nil || len(s.Status.PodStatus.ContainerStatuses) == 0:
			p.note(s, "no usage has been reported")
		default:
			lowConfidence += p.add(s, minConfidence)
		}
	}
	if lowConfidence > 0 {
		p.Notes = append(p.Notes,
			fmt.Sprintf("-o yaml leaves out %d container(s) with a confidence under %d%%; wait, or lower --min-confidence.",
				lowConfidence, minConfidence))
	}
	p.Saving = Amount{p.Current.MilliCPU - p.Recommended.MilliCPU, p.Current.MemoryBytes - p.Recommended.MemoryBytes}
	return p
}

func (p *Plan) note(s *subject, format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf("%s: %s.", s, fmt.Sprintf(format, args...)))
}

// add returns how many containers it left unchanged for lack of confidence.
func (p *Plan) add(s *subject, minConfidence int32) (lowConfidence int) {
	pod := &corev1.Pod{ObjectMeta: s.template.ObjectMeta, Spec: s.template.Spec}
	c := change{s, map[string]corev1.ResourceRequirements{}}
	// Injected containers have a recommendation, but no place in the template to put it.
	for i, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		statuses := s.Status.PodStatus.ContainerStatuses
		j := slices.IndexFunc(statuses, func(status analysis.ContainerStatus) bool { return status.ContainerName == container.Name })
		if j < 0 {
			continue
		}
		next := resize(pod, container.Resources, p.usable(s, statuses[j]))
		row := Row{
			Namespace: s.Namespace, Target: s.target(), Container: container.Name, Replicas: s.replicas,
			Current: sizeOf(container.Resources), Recommended: sizeOf(next),
			ConfidencePercent: statuses[j].ConfidencePercent, OOMKillTime: statuses[j].OOMKillTime,
		}
		p.Containers = append(p.Containers, row)
		runsThroughout := i >= len(pod.Spec.InitContainers) || container.RestartPolicy != nil
		if runsThroughout && s.workload != nil {
			p.Current.add(row.Current.Requests, s.replicas)
			p.Recommended.add(row.Recommended.Requests, s.replicas)
		}
		if row.ConfidencePercent < minConfidence {
			lowConfidence++
		} else if !equality.Semantic.DeepEqual(next, container.Resources) {
			c.resources[container.Name] = next
		}
	}
	switch {
	case s.workload == nil:
		p.note(s, "a pod selector is left out of the total and of -o yaml")
	case s.workload.GetKind() == "Job":
		p.note(s, "left out of -o yaml, since a Job's template can't change")
	case pod.Spec.Resources != nil:
		p.note(s, "left out of -o yaml, since its containers must fit its pod-level resources")
	case len(c.resources) > 0:
		p.addChange(c)
	}
	return lowConfidence
}

// usable returns a container's recommendation as far as the namespace's other objects allow it.
func (p *Plan) usable(s *subject, status analysis.ContainerStatus) analysis.ContainerStatus {
	usable := status.DeepCopy()
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		if autoscaler := s.autoscalerOf(status.ContainerName, name); autoscaler != "" {
			delete(usable.Resources, name)
			p.note(s, "container %s keeps its %s, since HorizontalPodAutoscaler %s measures use against the request",
				status.ContainerName, name, autoscaler)
		}
	}
	raiseToMinimum(usable, s.surroundings.limitRanges)
	return *usable
}

func (p *Plan) addChange(c change) {
	if err := c.surroundings.problem; err != nil {
		p.note(c.subject, "left out of -o yaml, since it cannot be checked: %v", err)
		return
	}
	if refusal := c.refusal(p.grown); refusal != "" {
		p.note(c.subject, "left out of -o yaml, since %s", refusal)
		return
	}
	p.changes = append(p.changes, c)
}

func (a *Amount) add(each Amount, replicas int64) {
	a.MilliCPU += each.MilliCPU * replicas
	a.MemoryBytes += each.MemoryBytes * replicas
}

func (p *Plan) writeText(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if len(p.Containers) == 0 {
		fmt.Fprintln(w, "No recommendations. A workload gets one when a node reports its pods; try -A for all namespaces.")
	} else {
		fmt.Fprintln(w, "NAMESPACE\tWORKLOAD\tCONTAINER\tPODS\tCPU REQUEST\tCPU LIMIT\tMEMORY REQUEST\tMEMORY LIMIT\tCONFIDENCE")
		for _, r := range p.Containers {
			was, next := r.Current, r.Recommended
			fmt.Fprintf(w, "%s\t%s\t%s\t%d\t%s\t%s\t%s\t%s\t%d%%", r.Namespace, r.Target, r.Container, r.Replicas,
				arrow(cpuText, was.Requests.MilliCPU, next.Requests.MilliCPU), arrow(cpuText, was.Limits.MilliCPU, next.Limits.MilliCPU),
				arrow(memoryText, was.Requests.MemoryBytes, next.Requests.MemoryBytes),
				arrow(memoryText, was.Limits.MemoryBytes, next.Limits.MemoryBytes),
				r.ConfidencePercent)
			if r.OOMKillTime != nil {
				fmt.Fprint(w, " (OOM killed)")
			}
			fmt.Fprintln(w)
		}
		fmt.Fprintf(w, "\nTotal saving in requests: CPU %s, memory %s\n",
			savingText(cpuText, p.Saving.MilliCPU, p.Current.MilliCPU), savingText(memoryText, p.Saving.MemoryBytes, p.Current.MemoryBytes))
	}
	for _, note := range p.Notes {
		fmt.Fprintln(w, note)
	}
	return w.Flush()
}

func arrow(text func(int64) string, was, next int64) string {
	switch {
	case was == 0 && next == 0:
		return "none"
	case was == 0:
		return "none -> " + text(next)
	case was == next:
		return text(was)
	}
	return text(was) + " -> " + text(next)
}

func savingText(text func(int64) string, saving, current int64) string {
	if saving < 0 {
		return "none (needs " + text(-saving) + " more)"
	}
	return fmt.Sprintf("%s of %s (%.0f%%)", text(saving), text(current), 100*float64(saving)/float64(max(current, 1)))
}

func cpuText(milli int64) string {
	if milli < 1000 {
		return fmt.Sprintf("%dm", milli)
	}
	return strconv.FormatFloat(float64(milli)/1000, 'f', -1, 64)
}

func memoryText(bytes int64) string {
	if bytes < 1<<30 {
		return fmt.Sprintf("%.0fMi", float64(bytes)/(1<<20))
	}
	return strconv.FormatFloat(math.Round(float64(bytes)/(1<<30)*100)/100, 'f', -1, 64) + "Gi"
}
