package preempt

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.dev/headroom/schedplugins/internal/upstream"
)

// NominateIfFits nominates a pending pod to the first of some nodes on which it fits with no victims, and returns that
// node or "". It is for a pod that is to come before the one being scheduled.
func (e *Evaluator) NominateIfFits(ctx context.Context, pod *corev1.Pod, nodes []fwk.NodeInfo) (string, error) {
	s := search{ctx: ctx, handle: e.handle}
	state, err := s.prepare(&plan{}, pod)
	if state == nil {
		return "", err
	}
	i := slices.IndexFunc(nodes, func(node fwk.NodeInfo) bool { return s.fits(state, pod, node) })
	if i < 0 {
		return "", nil
	}
	info, err := upstream.NewPodInfo(pod)
	if err != nil {
		return "", err
	}
	node := nodes[i].Node().Name
	e.nominations.SetNomination(pod, Nomination{Node: node})
	e.handle.AddNominatedPod(klog.FromContext(ctx), info, nominate(node).NominatingInfo)
	return node, nil
}
