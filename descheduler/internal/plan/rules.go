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

// rule is a policy that checks each pod by itself.
type rule struct {
	name   string
	filter *config.Filter
	// check says why a pod should leave its node, or returns "".
	check func(*podOnNode, *node) string
	// ended is true if the rule is about pods that have ended, and false if about the others.
	ended bool
	// appliesTo, if set, says whether the rule can apply to any pod of a node.
	appliesTo func(*node) bool
	// avoid, if set, rules targets out.
	avoid func(pod *state.Pod, from, to *node) bool
}

// rules lists a profile's rules, the most pressing first.
func (r *round) rules(p *config.Profile) (rules []rule) {
	if args := p.Antagonists; args != nil {
		rules = append(rules, r.antagonists(args))
	}
	if args := p.NodeTaints; args != nil {
		rules = append(rules, rule{
			name:   config.NameNodeTaints,
			filter: &args.Filter,
			check:  func(pod *podOnNode, n *node) string { return tainted(args, pod.Pod, n) },
			avoid:  func(pod *state.Pod, _, to *node) bool { return tainted(args, pod, to) != "" },
		})
	}
	if args := p.NodeAffinity; args != nil {
		rules = append(rules, rule{name: config.NameNodeAffinity, filter: &args.Filter, check: violatesAffinity})
	}
	if args := p.TooManyRestarts; args != nil {
		check := func(pod *podOnNode, _ *node) string { return restarting(args, pod) }
		rules = append(rules, rule{name: config.NameTooManyRestarts, filter: &args.Filter, check: check})
	}
	if args := p.FailedPods; args != nil {
		check := func(pod *podOnNode, _ *node) string { return failed(args, pod, r.now) }
		rules = append(rules, rule{name: config.NameFailedPods, filter: &args.Filter, check: check, ended: true})
	}
	if args := p.PodLifeTime; args != nil {
		check := func(pod *podOnNode, _ *node) string { return tooOld(args, pod, r.now) }
		rules = append(rules, rule{name: config.NamePodLifeTime, filter: &args.Filter, check: check})
		// Pods that have ended go only if states asks for them.
		if len(args.States.States) > 0 {
			rules = append(rules, rule{name: config.NamePodLifeTime, filter: &args.Filter, check: check, ended: true})
		}
	}
	return rules
}

// enforce moves the pods that violate a rule, the oldest first.
func (r *round) enforce(profile *config.Profile, rule rule, policy policy) {
	var violators []*move
	sources := r.nodes
	if config.ActsOnNotReadyNodes(rule.name) {
		sources = slices.Concat(r.nodes, r.notReady)
	}
	for _, n := range sources {
		if !profile.NodeSelector.Matches(labels.Set(n.Labels)) || (rule.appliesTo != nil && !rule.appliesTo(n)) {
			continue
		}
		for i := range n.pods {
			pod := &n.pods[i]
			if pod.leaving || pod.Terminating || pod.Ended != rule.ended {
				continue
			}
			if reason := rule.check(pod, n); reason != "" && rule.filter.Selects(pod.Namespace, &pod.Labels) {
				violators = append(violators, &move{pod: pod, from: n, policy: policy, reason: reason})
			}
		}
	}
	slices.SortFunc(violators, func(a, b *move) int {
		return cmp.Or(a.pod.Created.Compare(b.pod.Created), a.pod.CompareNames(b.pod.Pod))
	})
	for _, m := range violators {
		why := cmp.Or(r.immovable(m.pod), r.budget.exhausted(m.pod.Pod))
		if why == "" && !rule.ended {
			avoid := func(to *node) bool { return rule.avoid != nil && rule.avoid(m.pod.Pod, m.from, to) }
			m.to = r.target(m.pod, r.targets, avoid)
			if m.to == nil {
				why = noRoom
			}
		}
		if why != "" {
			r.skip(policy, "", m.pod, why)
			continue
		}
		r.apply(m)
		r.moves = append(r.moves, m)
	}
}

func seconds(count uint32) time.Duration { return time.Duration(count) * time.Second }

func tooOld(args *config.PodLifeTime, pod *podOnNode, now time.Time) string {
	limit := seconds(args.MaxPodLifeTimeSeconds)
	if now.Sub(pod.Created) <= limit || !args.OwnerKinds.Has(pod.OwnerKind) || !inState(args.States, pod) {
		return ""
	}
	return fmt.Sprintf("it has lived for over %v", limit)
}

func restarting(args *config.TooManyRestarts, pod *podOnNode) string {
	var restarts int32
	for _, c := range pod.Containers {
		if !c.Init || args.IncludingInitContainers {
			restarts += c.Restarts
		}
	}
	if restarts < args.PodRestartThreshold || !inState(args.States, pod) {
		return ""
	}
	return fmt.Sprintf("its containers have restarted %d times", restarts)
}

func failed(args *config.FailedPods, pod *podOnNode, now time.Time) string {
	exited := func(c state.Container) bool {
		return (!c.Init || args.IncludingInitContainers) && c.ExitCode != nil && slices.Contains(args.ExitCodes, *c.ExitCode)
	}
	if pod.Phase != corev1.PodFailed || now.Sub(pod.Created) < seconds(args.MinPodLifetimeSeconds) ||
		slices.Contains(args.ExcludeOwnerKinds, pod.OwnerKind) ||
		!inState(config.States{States: args.Reasons, IncludingInitContainers: args.IncludingInitContainers}, pod) ||
		(len(args.ExitCodes) > 0 && !slices.ContainsFunc(pod.Containers, exited)) {
		return ""
	}
	return "it has failed"
}

func inState(s config.States, pod *podOnNode) bool {
	listed := func(text string) bool { return text != "" && slices.Contains(s.States, text) }
	return len(s.States) == 0 || listed(string(pod.Phase)) || listed(pod.Reason) ||
		slices.ContainsFunc(pod.Containers, func(c state.Container) bool {
			return (!c.Init || s.IncludingInitContainers) && listed(c.Reason)
		})
}

func tainted(args *config.NodeTaints, pod *state.Pod, n *node) string {
	taint, found := n.untolerated(pod, func(taint *corev1.Taint) bool {
		in := func(list []string) bool {
			return slices.Contains(list, taint.Key) || slices.Contains(list, taint.Key+"="+taint.Value)
		}
		effective := taint.Effect == corev1.TaintEffectNoSchedule ||
			(taint.Effect == corev1.TaintEffectPreferNoSchedule && args.IncludePreferNoSchedule)
		return effective && (len(args.IncludedTaints) == 0 || in(args.IncludedTaints)) && !in(args.ExcludedTaints)
	})
	if !found {
		return ""
	}
	return "it does not tolerate the node's taint " + taint.ToString()
}

func violatesAffinity(pod *podOnNode, n *node) string {
	if n.matchesAffinity(pod.Pod) {
		return ""
	}
	return "the node no longer meets its node selector or affinity"
}
