package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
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
	c.noticeStates(NamePodLifeTime+"'s states", p.States.States)
	c.noticeOwnerKinds(NamePodLifeTime+"'s ownerKinds", slices.Concat(p.OwnerKinds.Include, p.OwnerKinds.Exclude))
	c.noticeIf(p.MaxPodLifeTimeSeconds < 600 && len(p.States.States) == 0,
		"%s's maxPodLifeTimeSeconds is in seconds, and with %d and no states, healthy pods move again and again; a day is 86400",
		NamePodLifeTime, p.MaxPodLifeTimeSeconds)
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

func (f *FailedPods) complete(c *Config) error {
	c.noticeStates(NameFailedPods+"' reasons", f.Reasons)
	c.noticeOwnerKinds(NameFailedPods+"' excludeOwnerKinds", f.ExcludeOwnerKinds)
	return f.Filter.complete(c)
}

// TooManyRestarts moves pods whose containers keep restarting.
type TooManyRestarts struct {
	Filter
	States
	PodRestartThreshold int32 `json:"podRestartThreshold"`
}

func (t *TooManyRestarts) complete(c *Config) error {
	c.noticeStates(NameTooManyRestarts+"' states", t.States.States)
	return cmp.Or(t.Filter.complete(c), refuseIf(t.PodRestartThreshold < 1, "podRestartThreshold: give one above 0, such as 100"))
}

// NodeTaints moves pods that do not tolerate a NoSchedule taint of their node. A taint is listed as key or key=value.
type NodeTaints struct {
	Filter
	IncludePreferNoSchedule bool     `json:"includePreferNoSchedule,omitempty"`
	IncludedTaints          []string `json:"includedTaints,omitempty"`
	ExcludedTaints          []string `json:"excludedTaints,omitempty"`
}

func (n *NodeTaints) complete(c *Config) error {
	for _, taint := range slices.Concat(n.IncludedTaints, n.ExcludedTaints) {
		key, value, _ := strings.Cut(taint, "=")
		if len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) > 0 {
			return fmt.Errorf("includedTaints and excludedTaints: %.80q matches no taint; write KEY or KEY=VALUE, with no effect", taint)
		}
	}
	return n.Filter.complete(c)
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
