package upstream

import (
	"slices"

	"k8s.io/component-base/featuregate"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/features"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
)

// TurnOffPodGroupCycle turns off GenericWorkload and the gates that need it, and returns those that were on. The pods of
// a PodGroup then have a cycle each, like any others.
//
// With the gate, kube-scheduler places a whole group in one cycle. That runs no PostFilter, so the group could not take
// its quota back. It also adds pods to a NodeInfo without changing its generation, so two could be given the same CPUs:
// see NodeVersion.
func TurnOffPodGroupCycle(gates featuregate.MutableFeatureGate) (turnedOff []string, err error) {
	if !gates.Enabled(features.GenericWorkload) {
		return nil, nil
	}
	dependencies := gates.Dependencies()
	var needsIt func(featuregate.Feature) bool
	needsIt = func(gate featuregate.Feature) bool {
		return gate == features.GenericWorkload || slices.ContainsFunc(dependencies[gate], needsIt)
	}
	off := map[string]bool{}
	for gate := range gates.GetAll() {
		if needsIt(gate) && gates.Enabled(gate) {
			off[string(gate)] = false
			turnedOff = append(turnedOff, string(gate))
		}
	}
	slices.Sort(turnedOff)
	return turnedOff, gates.SetFromMap(off)
}

// RunsDefaultPreemption reports whether a profile has DefaultPreemption at PostFilter.
func RunsDefaultPreemption(handle fwk.Handle) bool {
	profile, ok := handle.(framework.Framework)
	return ok && slices.ContainsFunc(profile.ListPlugins().PostFilter.Enabled, func(p config.Plugin) bool {
		return p.Name == names.DefaultPreemption
	})
}
