package config

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// LowNodeLoad moves pods from nodes above a high threshold to nodes below the low ones.
type LowNodeLoad struct {
	Meta
	// The top-level pool takes the nodes that none of NodePools does.
	Pool
	NodePools []Pool `json:"nodePools,omitempty"`

	Paused bool `json:"paused,omitempty"`
	DryRun bool `json:"dryRun,omitempty"`
	// A pool moves nothing unless it has more low nodes than NumberOfNodes.
	NumberOfNodes               uint32          `json:"numberOfNodes,omitempty"`
	NodeFit                     bool            `json:"nodeFit"`
	NodeMetricExpirationSeconds uint32          `json:"nodeMetricExpirationSeconds"`
	DetectorCacheTimeout        metav1.Duration `json:"detectorCacheTimeout"`

	EvictableNamespaces Names         `json:"evictableNamespaces,omitzero"`
	PodSelectors        []PodSelector `json:"podSelectors,omitempty"`
}

// PodSelector is a selector with a name for people.
type PodSelector struct {
	Name     string   `json:"name,omitempty"`
	Selector Selector `json:"selector"`
}

// Pool is a set of nodes that are balanced among themselves.
type Pool struct {
	Name         string   `json:"name,omitempty"`
	NodeSelector Selector `json:"nodeSelector,omitzero"`
	// UseDeviationThresholds makes each threshold a distance from the pool's mean.
	UseDeviationThresholds *bool   `json:"useDeviationThresholds,omitempty"`
	Low                    Figures `json:"lowThresholds,omitzero"`
	High                   Figures `json:"highThresholds,omitzero"`
	ProdLow                Figures `json:"prodLowThresholds,omitzero"`
	ProdHigh               Figures `json:"prodHighThresholds,omitzero"`
	ResourceWeights        Figures `json:"resourceWeights,omitzero"`
	Anomaly                Anomaly `json:"anomalyCondition"`
}

// Figures are percentages or weights. Nil is not given.
type Figures struct {
	CPU    *float64 `json:"cpu,omitempty"`
	Memory *float64 `json:"memory,omitempty"`
}

// Anomaly says when a node has been hot for long enough. It counts the node's reports.
type Anomaly struct {
	ConsecutiveAbnormalities uint32          `json:"consecutiveAbnormalities"`
	ConsecutiveNormalities   uint32          `json:"consecutiveNormalities"`
	Timeout                  metav1.Duration `json:"timeout"`
}

// DefaultExpiry is the age at which a report is too old, where no LowNodeLoad says.
const DefaultExpiry = 180 * time.Second

func defaultLowNodeLoad() *LowNodeLoad {
	return &LowNodeLoad{
		NodeFit:                     true,
		NodeMetricExpirationSeconds: uint32(DefaultExpiry.Seconds()),
		DetectorCacheTimeout:        duration(5 * time.Minute),
	}
}

func (l *LowNodeLoad) complete(c *Config) error {
	c.noticeIf(!l.NodeFit, "LowNodeLoad's nodeFit cannot be switched off: a pod moves only if a node can take it")
	l.inherit(&Pool{Name: "default", UseDeviationThresholds: new(false), Anomaly: Anomaly{5, 3, duration(time.Minute)}})
	c.noticeFractions("", &l.Pool)
	if err := cmp.Or(l.check(len(l.NodePools) == 0), l.EvictableNamespaces.checkNamespaces("evictableNamespaces"),
		refuseIf(l.NodeMetricExpirationSeconds == 0, "nodeMetricExpirationSeconds must be above 0"),
		refuseIf(l.DetectorCacheTimeout.Duration <= 0, "detectorCacheTimeout must be above 0"),
		refuseIf(len(l.NodePools) > maxEntries,
			"nodePools: %d are over the limit of %d", len(l.NodePools), maxEntries)); err != nil {
		return err
	}
	for i := range l.NodePools {
		pool := &l.NodePools[i]
		pool.Name = cmp.Or(pool.Name, fmt.Sprintf("nodePools[%d]", i))
		c.noticeFractions(fmt.Sprintf("nodePools[%d].", i), pool)
		pool.inherit(&l.Pool)
		if err := pool.check(true); err != nil {
			return fmt.Errorf("nodePools[%d].%w", i, err)
		}
	}
	needsSeveralRounds := func(p Pool) bool { return p.hasThresholds() && p.Anomaly.ConsecutiveAbnormalities > 1 }
	c.noticeIf(c.Interval.Duration == 0 && (needsSeveralRounds(l.Pool) || slices.ContainsFunc(l.NodePools, needsSeveralRounds)),
		"deschedulingInterval 0s is one round, so LowNodeLoad moves nothing where "+
			"anomalyCondition.consecutiveAbnormalities is over 1; set it to 1, or give an interval")
	for i := range l.PodSelectors {
		if err := l.PodSelectors[i].Selector.compile(fmt.Sprintf("podSelectors[%d].selector", i)); err != nil {
			return err
		}
	}
	return nil
}

func (p *Pool) inherit(from *Pool) {
	p.Name, p.UseDeviationThresholds = cmp.Or(p.Name, from.Name), cmp.Or(p.UseDeviationThresholds, from.UseDeviationThresholds)
	p.Low, p.High = cmp.Or(p.Low, from.Low), cmp.Or(p.High, from.High)
	p.ProdLow, p.ProdHigh = cmp.Or(p.ProdLow, from.ProdLow), cmp.Or(p.ProdHigh, from.ProdHigh)
	p.ResourceWeights = cmp.Or(p.ResourceWeights, from.ResourceWeights)
	p.Anomaly = Anomaly{
		cmp.Or(p.Anomaly.ConsecutiveAbnormalities, from.Anomaly.ConsecutiveAbnormalities),
		cmp.Or(p.Anomaly.ConsecutiveNormalities, from.Anomaly.ConsecutiveNormalities),
		cmp.Or(p.Anomaly.Timeout, from.Anomaly.Timeout),
	}
}

func (p *Pool) hasThresholds() bool { return p.High != Figures{} || p.ProdHigh != Figures{} }

func (p *Pool) check(needsThresholds bool) error {
	percent := func(field string, value *float64) error {
		given := ptr.Deref(value, 0)
		return refuseIf(given < 0 || given > 100, "%s: %v is not from 0 to 100", field, given)
	}
	pair := func(lowField, highField string, low, high *float64) error {
		if low != nil && high != nil && *low > *high && !*p.UseDeviationThresholds {
			return fmt.Errorf("%s: %v is above %s, %v", lowField, *low, highField, *high)
		}
		return cmp.Or(percent(lowField, low), percent(highField, high))
	}
	return cmp.Or(p.NodeSelector.compile("nodeSelector"),
		refuseIf(needsThresholds && !p.hasThresholds(),
			"highThresholds: give them, or prodHighThresholds, such as {cpu: 65, memory: 80}"),
		pair("lowThresholds.cpu", "highThresholds.cpu", p.Low.CPU, p.High.CPU),
		pair("lowThresholds.memory", "highThresholds.memory", p.Low.Memory, p.High.Memory),
		pair("prodLowThresholds.cpu", "prodHighThresholds.cpu", p.ProdLow.CPU, p.ProdHigh.CPU),
		pair("prodLowThresholds.memory", "prodHighThresholds.memory", p.ProdLow.Memory, p.ProdHigh.Memory),
		percent("resourceWeights.cpu", p.ResourceWeights.CPU), percent("resourceWeights.memory", p.ResourceWeights.Memory),
		refuseIf(p.Anomaly.Timeout.Duration < 0, "anomalyCondition.timeout is negative"))
}

// PoolOf returns the pool of a node with these labels, or nil.
func (l *LowNodeLoad) PoolOf(node labels.Labels) *Pool {
	for i := range l.NodePools {
		if l.NodePools[i].NodeSelector.Matches(node) {
			return &l.NodePools[i]
		}
	}
	if l.hasThresholds() && l.NodeSelector.Matches(node) {
		return &l.Pool
	}
	return nil
}

// Selects reports whether the policy may move a pod.
func (l *LowNodeLoad) Selects(namespace string, set labels.Labels) bool {
	return l.EvictableNamespaces.Has(namespace) &&
		(len(l.PodSelectors) == 0 || slices.ContainsFunc(l.PodSelectors, func(s PodSelector) bool { return s.Selector.Matches(set) }))
}

// Expiry is the age at which a report is too old: the shortest that any LowNodeLoad gives.
func (c *Config) Expiry() time.Duration {
	var given []time.Duration
	for i := range c.Profiles {
		if l := c.Profiles[i].LowNodeLoad; l != nil {
			given = append(given, time.Duration(l.NodeMetricExpirationSeconds)*time.Second)
		}
	}
	if len(given) == 0 {
		return DefaultExpiry
	}
	return slices.Min(given)
}
