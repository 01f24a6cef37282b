package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"headroom.dev/headroom/descheduler/internal/config"
	"headroom.dev/headroom/descheduler/internal/state"
)

// rule is a policy that judges each pod by itself.
type rule struct {
	name   string
	filter *config.Filter
	// judge says why a pod should leave its node, or returns "".
	judge func(*resident, *node) string
	// ended is true if the rule is about pods that have ended, and false if about the others.
	ended bool
	// concerns, if set, says whether the rule can apply to any pod of a node.
	concerns func(*node) bool
	// avoid, if set, rules targets out.
	avoid func(pod *state.Pod, from, to *node) bool
}

// rules lists a profile's rules, the most pressing first.
func (r *round) rules(p *config.Profile) (rules []rule) {
	if args := p.Antagonists; args != nil {
		rules = append(rules, r.antagonists(args))
	}
	if args := p.NodeTaints; args != nil {
		rules = append(rules, rule{name: config.NameNodeTaints, filter: &args.Filter, judge: func(pod *resident, n *node) string { return tainted(args, pod.Pod, n) },
			avoid: func(pod *state.Pod, _, to *node) bool { return tainted(args, pod, to) != "" }})
	}
	if args := p.NodeAffinity; args != nil {
		rules = append(rules, rule{name: config.NameNodeAffinity, filter: &args.Filter, judge: misplaced})
	}
	if args := p.TooManyRestarts; args != nil {
		rules = append(rules, rule{name: config.NameTooManyRestarts, filter: &args.Filter, judge: func(pod *resident, _ *node) string { return restarting(args, pod) }})
	}
	if args := p.FailedPods; args != nil {
		rules = append(rules, rule{name: config.NameFailedPods, filter: &args.Filter, ended: true, judge: func(pod *resident, _ *node) string { return failed(args, pod, r.now) }})
	}
	if args := p.PodLifeTime; args != nil {
		aged := rule{name: config.NamePodLifeTime, filter: &args.Filter, judge: func(pod *resident, _ *node) string { return tooOld(args, pod, r.now) }}
		rules = append(rules, aged)
		// Pods that have ended go only if states asks for them.
		if aged.ended = true; len(args.States.States) > 0 {
			rules = append(rules, aged)
		}
	}
	return rules
}

// enforce moves the pods that a rule condemns, the oldest first.
func (r *round) enforce(profile *config.Profile, rule rule, policy policy) {
	var condemned []*move
	for _, n := range r.nodes {
		if !profile.NodeSelector.Matches(labels.Set(n.Labels)) || (rule.concerns != nil && !rule.concerns(n)) {
			continue
		}
		for i := range n.pods {
			pod := &n.pods[i]
			if pod.leaving || pod.Terminating || pod.Ended != rule.ended {
				continue
			}
			if reason := rule.judge(pod, n); reason != "" && rule.filter.Selects(pod.Namespace, &pod.Labels) {
				condemned = append(condemned, &move{pod: pod, from: n, policy: policy, reason: reason})
			}
		}
	}
	slices.SortFunc(condemned, func(a, b *move) int {
		return cmp.Or(a.pod.Created.Compare(b.pod.Created), a.pod.CompareNames(b.pod.Pod))
	})
	for _, m := range condemned {
		why := cmp.Or(r.immovable(m.pod), r.budget.exhausted(m.pod.Pod))
		if why == "" && !rule.ended {
			avoid := func(to *node) bool { return rule.avoid != nil && rule.avoid(m.pod.Pod, m.from, to) }
			if m.to = r.target(m.pod, r.targets.all(), avoid); m.to == nil {
				why = noRoom
			}
		}
		if why != "" {
			r.hold(policy, "", m.pod, why)
			continue
		}
		r.apply(m)
		r.moves = append(r.moves, m)
	}
}

func seconds(count uint32) time.Duration { return time.Duration(count) * time.Second }

func tooOld(args *config.PodLifeTime, pod *resident, now time.Time) string {
	limit := seconds(args.MaxPodLifeTimeSeconds)
	if now.Sub(pod.Created) <= limit || !args.OwnerKinds.Has(pod.OwnerKind) || !inState(args.States, pod) {
		return ""
	}
	return fmt.Sprintf("it has lived for over %v", limit)
}

func restarting(args *config.TooManyRestarts, pod *resident) string {
	var restarts int32
	for _, c := range pod.Troubled {
		if !c.Init || args.IncludingInitContainers {
			restarts += c.Restarts
		}
	}
	if restarts < args.PodRestartThreshold || !inState(args.States, pod) {
		return ""
	}
	return fmt.Sprintf("its containers have restarted %d times", restarts)
}

func failed(args *config.FailedPods, pod *resident, now time.Time) string {
	exited := func(c state.Container) bool {
		return (!c.Init || args.IncludingInitContainers) && c.ExitCode != nil && slices.Contains(args.ExitCodes, *c.ExitCode)
	}
	if pod.Phase != corev1.PodFailed || now.Sub(pod.Created) < seconds(args.MinPodLifetimeSeconds) || slices.Contains(args.ExcludeOwnerKinds, pod.OwnerKind) ||
		!inState(config.States{States: args.Reasons, IncludingInitContainers: args.IncludingInitContainers}, pod) ||
		(len(args.ExitCodes) > 0 && !slices.ContainsFunc(pod.Troubled, exited)) {
		return ""
	}
	return "it has failed"
}

func inState(s config.States, pod *resident) bool {
	listed := func(text string) bool { return text != "" && slices.Contains(s.States, text) }
	return len(s.States) == 0 || listed(string(pod.Phase)) || listed(pod.Reason) ||
		slices.ContainsFunc(pod.Troubled, func(c state.Container) bool { return (!c.Init || s.IncludingInitContainers) && listed(c.Reason) })
}

func tainted(args *config.NodeTaints, pod *state.Pod, n *node) string {
	taint, found := n.untolerated(pod, func(taint *corev1.Taint) bool {
		in := func(list []string) bool {
			return slices.Contains(list, taint.Key) || slices.Contains(list, taint.Key+"="+taint.Value)
		}
		return (taint.Effect == corev1.TaintEffectNoSchedule || (taint.Effect == corev1.TaintEffectPreferNoSchedule && args.IncludePreferNoSchedule)) &&
			(len(args.IncludedTaints) == 0 || in(args.IncludedTaints)) && !in(args.ExcludedTaints)
	})
	if !found {
		return ""
	}
	return "it does not tolerate the node's taint " + taint.ToString()
}

func misplaced(pod *resident, n *node) string {
	if n.suits(pod.Pod) {
		return ""
	}
	return "the node no longer meets its node selector or affinity"
}
