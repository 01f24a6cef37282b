package config

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// States narrows a policy to pods whose phase or reason, or a container's reason, is listed.
type States struct {
	States                  []string `json:"states,omitempty"`
	IncludingInitContainers bool     `json:"includingInitContainers,omitempty"`
}

// PodLifeTime moves pods that have lived too long.
type PodLifeTime struct {
	Filter
	States
	MaxPodLifeTimeSeconds uint32 `json:"maxPodLifeTimeSeconds"`
	OwnerKinds            Names  `json:"ownerKinds,omitzero"`
}

func (p *PodLifeTime) complete(c *Config) error {
	return cmp.Or(p.Filter.complete(c), p.OwnerKinds.check("ownerKinds"),
		refuseIf(p.MaxPodLifeTimeSeconds == 0, "maxPodLifeTimeSeconds: give one above 0, such as 86400"))
}

// Antagonists moves pods that a koordlet has found, again and again, to slow a service.
type Antagonists struct {
	Filter
	Findings uint32          `json:"findings"`
	Within   metav1.Duration `json:"within"`
}

func defaultAntagonists() *Antagonists { return &Antagonists{Findings: 2, Within: duration(time.Hour)} }

// MaxWithin bounds how long findings are remembered.
const MaxWithin = 24 * time.Hour

func (a *Antagonists) complete(c *Config) error {
	return cmp.Or(a.Filter.complete(c), refuseIf(a.Findings == 0, "findings must be above 0"),
		refuseIf(a.Within.Duration <= 0 || a.Within.Duration > MaxWithin,
			"within: %v is not above 0 and at most 24h", a.Within.Duration))
}

// FailedPods evicts pods that have failed.
type FailedPods struct {
	Filter
	MinPodLifetimeSeconds   uint32   `json:"minPodLifetimeSeconds"`
	ExcludeOwnerKinds       []string `json:"excludeOwnerKinds,omitempty"`
	Reasons                 []string `json:"reasons,omitempty"`
	ExitCodes               []int32  `json:"exitCodes,omitempty"`
	IncludingInitContainers bool     `json:"includingInitContainers,omitempty"`
}

// TooManyRestarts moves pods whose containers keep restarting.
type TooManyRestarts struct {
	Filter
	States
	PodRestartThreshold int32 `json:"podRestartThreshold"`
}

func (t *TooManyRestarts) complete(c *Config) error {
	return cmp.Or(t.Filter.complete(c), refuseIf(t.PodRestartThreshold < 1, "podRestartThreshold: give one above 0, such as 100"))
}

// NodeTaints moves pods that do not tolerate a NoSchedule taint of their node. A taint is listed as key or key=value.
type NodeTaints struct {
	Filter
	IncludePreferNoSchedule bool     `json:"includePreferNoSchedule,omitempty"`
	IncludedTaints          []string `json:"includedTaints,omitempty"`
	ExcludedTaints          []string `json:"excludedTaints,omitempty"`
}

// NodeAffinity moves pods whose node no longer meets their node selector or required affinity.
type NodeAffinity struct {
	Filter
	NodeAffinityType []string `json:"nodeAffinityType,omitempty"`
}

func (n *NodeAffinity) complete(c *Config) error {
	const required = "requiredDuringSchedulingIgnoredDuringExecution"
	other := slices.ContainsFunc(n.NodeAffinityType, func(kind string) bool { return kind != required })
	return cmp.Or(n.Filter.complete(c), refuseIf(other, "nodeAffinityType: only %s is supported", required))
}
