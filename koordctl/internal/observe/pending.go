package observe

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/koordctl/internal/cli"
)

// pendingReasons says why a pending pod is not running.
func pendingReasons(ctx context.Context, api *cli.API, pod *corev1.Pod) []string {
	reasons := reportedReasons(pod)
	if pod.Spec.NodeName != "" || len(pod.Spec.SchedulingGates) > 0 || extension.Tier(pod) == extension.PriorityNone {
		return reasons
	}
	supply := newSupply(pod)
	if err := api.Nodes.Each(ctx, supply.add); err != nil {
		return append(reasons, "What the nodes lend is unknown: "+err.Error())
	}
	return append(reasons, supply.describe()...)
}

// reportedReasons reads what the scheduler and the kubelet have written on the pod.
func reportedReasons(pod *corev1.Pod) (reasons []string) {
	for _, gate := range pod.Spec.SchedulingGates {
		reasons = append(reasons, "The scheduling gate "+gate.Name+".")
	}
	if len(reasons) > 0 {
		return reasons
	}
	if pod.Spec.NodeName != "" {
		for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			if waiting := status.State.Waiting; waiting != nil {
				reasons = append(reasons, fmt.Sprintf("Container %s: %s %s", status.Name, waiting.Reason, waiting.Message))
			}
		}
		if len(reasons) == 0 {
			reasons = append(reasons, "The kubelet of "+pod.Spec.NodeName+" has not started it yet.")
		}
		return reasons
	}
	i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodScheduled })
	if i < 0 {
		return []string{fmt.Sprintf("No scheduler has tried it yet. Is %s running?", pod.Spec.SchedulerName)}
	}
	reasons = append(reasons, pod.Spec.SchedulerName+" says: "+pod.Status.Conditions[i].Message)
	if node := pod.Status.NominatedNodeName; node != "" {
		reasons = append(reasons, "It waits for room to be made on "+node+".")
	}
	return reasons
}

// supply compares a pod's request of lent resources with what each node can spare.
type supply struct {
	tier  extension.PriorityClass
	kind  func(corev1.ResourceList) extension.Amount
	asked extension.Amount

	states map[extension.LendingState]int
	// enough counts the nodes that could spare it if they had no pods.
	enough   int
	most     extension.Amount
	degraded string
}

func newSupply(pod *corev1.Pod) *supply {
	s := &supply{tier: extension.Tier(pod), kind: extension.Batch, states: map[extension.LendingState]int{}}
	if s.tier == extension.PriorityMid {
		s.kind = extension.Mid
	}
	s.asked = extension.PodRequest(pod, s.kind)
	return s
}

func (s *supply) add(node *corev1.Node) {
	published := lendingOf(node)
	spare := s.kind(published.Schedulable())
	s.states[published.State]++
	s.most = s.most.Max(spare)
	if spare.Max(s.asked) == spare {
		s.enough++
	}
	if published.State == extension.LendingDegraded {
		s.degraded = node.Name + ": " + published.Reason
	}
}

func (s *supply) describe() []string {
	lines := []string{fmt.Sprintf("It asks for %s of %s resources. Nodes lending: %d; degraded: %d; with colocation off: %d.",
		new(amountOf(s.asked)), s.tier,
		s.states[extension.LendingActive], s.states[extension.LendingDegraded], s.states[extension.LendingDisabled])}
	if s.enough > 0 {
		lines = append(lines, fmt.Sprintf("Nodes that can spare that much, before what their pods hold: %d. See koordctl top.", s.enough))
	} else {
		lines = append(lines, fmt.Sprintf("No node can spare that much; the most is %s. See koordctl explain node.", new(amountOf(s.most))))
	}
	if s.degraded != "" {
		lines = append(lines, "One degraded node is "+s.degraded)
	}
	return lines
}
