package config

import (
	"cmp"
	"encoding/json"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	scheduling "headroom.dev/headroom/apis/scheduling/v1alpha1"
)

// Migration is the MigrationController's arguments: which pods may move, how, and how many at once.
type Migration struct {
	Filter
	DryRun bool `json:"dryRun,omitempty"`

	DefaultJobMode       scheduling.MigrationMode `json:"defaultJobMode"`
	DefaultJobTTL        metav1.Duration          `json:"defaultJobTTL"`
	DefaultDeleteOptions *metav1.DeleteOptions    `json:"defaultDeleteOptions,omitempty"`
	// SchedulerNames are the schedulers that know Reservations.
	SchedulerNames []string `json:"schedulerNames"`
	EvictionPolicy string   `json:"evictionPolicy"`
	// EvictQPS is written as a number or as a string.
	EvictQPS   json.Number `json:"evictQPS"`
	EvictBurst int         `json:"evictBurst"`

	EvictFailedBarePods       bool              `json:"evictFailedBarePods,omitempty"`
	EvictAllBarePods          bool              `json:"evictAllBarePods,omitempty"`
	EvictLocalStoragePods     bool              `json:"evictLocalStoragePods,omitempty"`
	EvictSystemCriticalPods   bool              `json:"evictSystemCriticalPods,omitempty"`
	IgnorePVCPods             bool              `json:"ignorePvcPods,omitempty"`
	SkipCheckExpectedReplicas bool              `json:"skipCheckExpectedReplicas,omitempty"`
	PriorityThreshold         PriorityThreshold `json:"priorityThreshold,omitzero"`

	// Zero is no limit.
	MaxMigratingGlobally     uint32 `json:"maxMigratingGlobally"`
	MaxMigratingPerNode      uint32 `json:"maxMigratingPerNode"`
	MaxMigratingPerNamespace uint32 `json:"maxMigratingPerNamespace"`

	MaxMigratingPerWorkload   Share `json:"maxMigratingPerWorkload,omitzero"`
	MaxUnavailablePerWorkload Share `json:"maxUnavailablePerWorkload,omitzero"`
	ObjectLimiters            struct {
		Workload  Rate `json:"workload,omitzero"`
		Namespace Rate `json:"namespace,omitzero"`
	} `json:"objectLimiters,omitzero"`
	ArbitrationArgs struct {
		Enabled  bool            `json:"enabled"`
		Interval metav1.Duration `json:"interval"`
	} `json:"arbitrationArgs"`

	// These draw a notice, or are always so.
	MaxConcurrentReconciles int  `json:"maxConcurrentReconciles,omitempty"`
	NodeFit                 bool `json:"nodeFit"`
}

// PriorityThreshold lets only pods of a lower priority move.
type PriorityThreshold struct {
	Value *int32 `json:"value,omitempty"`
	Name  string `json:"name,omitempty"`
}

// Share is a number of a workload's pods, or a percentage of them. Zero is the default share.
type Share struct{ intstr.IntOrString }

// Of returns the share of so many replicas, rounded down, and at least 1.
func (s *Share) Of(replicas int) int {
	switch {
	case s.IntOrString != intstr.IntOrString{}:
		share, _ := intstr.GetScaledValueFromIntOrPercent(&s.IntOrString, replicas, false)
		return max(share, 1)
	case replicas <= 3:
		return 1
	default:
		return max(2, replicas/10)
	}
}

func (s *Share) check(field string) error {
	share, err := intstr.GetScaledValueFromIntOrPercent(&s.IntOrString, 100, false)
	return refuseIf(err != nil || share < 0, `%s: %.20s is not a number such as 2 or a percentage such as "10%%"`, field, s.String())
}

// Rate allows MaxMigrating jobs to start in any Duration. The zero value is no limit.
type Rate struct {
	Duration     metav1.Duration `json:"duration"`
	MaxMigrating Share           `json:"maxMigrating"`
	Burst        int             `json:"burst,omitempty"`
}

func (r *Rate) check(field string) error {
	return cmp.Or(r.MaxMigrating.check(field+".maxMigrating"),
		refuseIf(*r != Rate{} && (r.Duration.Duration <= 0 || r.Duration.Duration > 24*time.Hour),
			"%s.duration: give one above 0 and at most 24h", field))
}

func defaultMigration() Migration {
	m := Migration{
		DefaultJobMode: scheduling.ReservationFirst, DefaultJobTTL: duration(5 * time.Minute), SchedulerNames: []string{"koord-scheduler"},
		EvictionPolicy: "Eviction", EvictQPS: "10", EvictBurst: 1, MaxMigratingPerNode: 2, NodeFit: true,
	}
	m.ArbitrationArgs.Enabled, m.ArbitrationArgs.Interval = true, duration(500*time.Millisecond)
	return m
}

// EvictionsPerSecond is EvictQPS. Zero is no limit.
func (m *Migration) EvictionsPerSecond() float64 {
	rate, _ := m.EvictQPS.Float64()
	return rate
}

// WorkloadRate returns how many of a workload's pods the policies may move, and in how long.
func (m *Migration) WorkloadRate(replicas int) (int, time.Duration) {
	rate := &m.ObjectLimiters.Workload
	share := cmp.Or(rate.MaxMigrating, m.MaxMigratingPerWorkload)
	return share.Of(replicas), cmp.Or(rate.Duration.Duration, 5*time.Minute)
}

func (m *Migration) complete(c *Config) error {
	workload, namespace := &m.ObjectLimiters.Workload, &m.ObjectLimiters.Namespace
	c.noticeIf(m.MaxConcurrentReconciles > 1, "maxConcurrentReconciles has no effect: one loop advances all jobs")
	c.noticeIf(!m.ArbitrationArgs.Enabled, "arbitration cannot be switched off; raise its limits instead")
	c.noticeIf(!m.NodeFit,
		"the MigrationController's nodeFit cannot be switched off: a policy moves a pod only if a node can take it")
	c.noticeIf(workload.Burst+namespace.Burst != 0,
		"objectLimiters' burst has no effect: maxMigrating jobs may start in any duration")
	c.noticePriorityThreshold(m.PriorityThreshold.Value)
	return cmp.Or(m.Filter.complete(c),
		refuseIf(m.DefaultJobMode != scheduling.ReservationFirst && m.DefaultJobMode != scheduling.EvictDirectly,
			"defaultJobMode: %.40q is not ReservationFirst or EvictDirectly", m.DefaultJobMode),
		refuseIf(m.DefaultJobTTL.Duration < time.Second || m.DefaultJobTTL.Duration > 24*time.Hour,
			"defaultJobTTL: %v is not from 1s to 24h", m.DefaultJobTTL.Duration),
		refuseIf(m.EvictionPolicy != "Eviction",
			"evictionPolicy: %.40q is not supported, as it would pass over disruption budgets; write Eviction", m.EvictionPolicy),
		refuseIf(m.EvictionsPerSecond() < 0 || m.EvictBurst < 1, "evictQPS must be 0 or more, and evictBurst 1 or more"),
		refuseIf(m.PriorityThreshold.Name != "", "priorityThreshold.name is not supported; give that PriorityClass's value"),
		refuseIf(m.ArbitrationArgs.Interval.Duration < 10*time.Millisecond,
			"arbitrationArgs.interval: %v is under 10ms", m.ArbitrationArgs.Interval.Duration),
		refuseIf(*namespace != Rate{} && namespace.MaxMigrating.IntVal < 1,
			"objectLimiters.namespace.maxMigrating: give a number above 0"),
		CheckDeleteOptions("defaultDeleteOptions", m.DefaultDeleteOptions),
		m.MaxMigratingPerWorkload.check("maxMigratingPerWorkload"), m.MaxUnavailablePerWorkload.check("maxUnavailablePerWorkload"),
		workload.check("objectLimiters.workload"), namespace.check("objectLimiters.namespace"))
}

// CheckDeleteOptions reports options under which an eviction would not remove exactly the job's pod.
func CheckDeleteOptions(field string, options *metav1.DeleteOptions) error {
	return refuseIf(options != nil &&
		(len(options.DryRun) > 0 || options.Preconditions != nil || options.IgnoreStoreReadErrorWithClusterBreakingPotential != nil),
		"%s: only gracePeriodSeconds, propagationPolicy and orphanDependents are supported", field)
}
