package config

import (
	"regexp"

	"headroom.dev/headroom/apis/extension"
)

// The notices here are for values that are valid, but that hardly anyone means.

// camelCase is the form of a kind, a phase and a reason. A kubelet's reason may end in a resource, as in OutOfnvidia.com/gpu.
var camelCase = regexp.MustCompile(`^[A-Z][^\s,*]*$`)

func (c *Config) noticeFractions(prefix string, p *Pool) {
	notice := func(field string, percent *float64) {
		if percent != nil && *percent > 0 && *percent <= 1 {
			c.noticeIf(true, "%s's %s%s: %v is %[4]v percent of a node; for %.4g percent, write %.4[5]g",
				NameLowNodeLoad, prefix, field, *percent, *percent*100)
		}
	}
	noticeBoth := func(field string, thresholds Figures) {
		notice(field+".cpu", thresholds.CPU)
		notice(field+".memory", thresholds.Memory)
	}
	noticeBoth("lowThresholds", p.Low)
	noticeBoth("highThresholds", p.High)
	noticeBoth("prodLowThresholds", p.ProdLow)
	noticeBoth("prodHighThresholds", p.ProdHigh)
}

func (c *Config) noticeStates(field string, states []string) {
	for _, state := range states {
		c.noticeIf(!camelCase.MatchString(state),
			"%s: %.80q matches no pod; list phases and reasons one to an item, as in [Pending, CrashLoopBackOff]", field, state)
	}
}

func (c *Config) noticeOwnerKinds(field string, kinds []string) {
	for _, kind := range kinds {
		c.noticeIf(kind != "" && !camelCase.MatchString(kind),
			"%s: %.80q matches no pod; list kinds one to an item, as in [Job, StatefulSet]", field, kind)
		c.noticeIf(kind == "Deployment", "%s: Deployment matches no pod, since its pods belong to a ReplicaSet; write that", field)
		c.noticeIf(kind == "CronJob", "%s: CronJob matches no pod, since its pods belong to a Job; write that", field)
	}
}

// noticePriorityThreshold is for a value that tells Koordinator's classes for lent work apart.
func (c *Config) noticePriorityThreshold(threshold *int32) {
	if threshold != nil && extension.PriorityClassOf("", *threshold-1).Lent() {
		c.noticeIf(true, "priorityThreshold.value: %d is above all lent work and above services with no class; for lent work alone, write %d",
			*threshold, extension.Rank(*threshold-1)+1)
	}
}

func (c *Config) noticeWholeDays(windows Windows) {
	for _, w := range windows {
		c.noticeIf(w.start == w.end && w.End != "24:00", "timeWindows: the window from %s to %s is open for 24 hours", w.Start, w.End)
	}
}
