package coscheduling

import (
	"cmp"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"headroom.dev/headroom/apis/extension"
	"headroom.dev/headroom/schedplugins/internal/args"
)

// Args is CoschedulingArgs.
type Args struct {
	args.Meta
	// DefaultTimeout is how long the pods of a gang (pods that must start together) wait at Permit for the rest.
	DefaultTimeout metav1.Duration `json:"defaultTimeout"`
	// DefaultMatchPolicy says which of a gang's pods count towards its minimum.
	DefaultMatchPolicy extension.GangMatchPolicy `json:"defaultMatchPolicy"`
	// EnablePreemption lets a gang that has no ElasticQuota preempt pods of lower priority.
	EnablePreemption bool `json:"enablePreemption"`

	// These have no effect. They are accepted so that configuration files written for Koordinator load.
	ControllerWorkers    int64 `json:"controllerWorkers"`
	AwareNetworkTopology bool  `json:"awareNetworkTopology"`
}

func readArgs(object runtime.Object) (Args, error) {
	a := Args{DefaultTimeout: metav1.Duration{Duration: 10 * time.Minute}}
	if err := args.Decode(Name, object, &a); err != nil {
		return a, err
	}
	policy, err := extension.ParseGangMatchPolicy(string(a.DefaultMatchPolicy))
	if err != nil {
		return a, fmt.Errorf("defaultMatchPolicy: %w", err)
	}
	a.Meta = args.Meta{}
	a.DefaultMatchPolicy = cmp.Or(policy, extension.MatchOnceSatisfied)
	if a.DefaultTimeout.Duration <= 0 {
		return a, fmt.Errorf("defaultTimeout: %s is not above 0", a.DefaultTimeout.Duration)
	}
	return a, nil
}

// notices tell the operator which arguments have no effect.
func (a Args) notices() (notices []string) {
	if a.ControllerWorkers > 1 {
		notices = append(notices, "controllerWorkers has no effect: one worker writes the PodGroups' status")
	}
	if a.AwareNetworkTopology {
		notices = append(notices, "awareNetworkTopology has no effect: gangs are placed without regard to the network")
	}
	return notices
}
