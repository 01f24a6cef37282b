package quotas

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/apis/extension"
	sigs "headroom.dev/headroom/apis/sigs/v1alpha1"
	"headroom.dev/headroom/internal/podquota"
)

// Limits is the limits of all quotas. It never changes once made.
type Limits struct {
	// resourceQuotas is by namespace.
	resourceQuotas map[string][]resourceQuota
	elasticQuotas  index
	// listing is the ElasticQuotas that list each namespace.
	listing map[string][]string
	// claims is what each ElasticQuota's pods are under, without units.
	claims map[string][]Claim
}

// NewLimits reads the quotas.
func NewLimits(resourceQuotas []corev1.ResourceQuota, elasticQuotas []sigs.ElasticQuota) *Limits {
	l := &Limits{
		resourceQuotas: map[string][]resourceQuota{},
		elasticQuotas:  index{},
		listing:        map[string][]string{},
		claims:         map[string][]Claim{},
	}
	for i := range resourceQuotas {
		object := &resourceQuotas[i]
		if q := readResourceQuota(object); len(q.limits) > 0 {
			l.resourceQuotas[object.Namespace] = append(l.resourceQuotas[object.Namespace], q)
		}
	}
	for i := range elasticQuotas {
		if elasticQuotas[i].Name != extension.RootQuota {
			l.elasticQuotas.add(&elasticQuotas[i])
		}
	}
	for name, q := range l.elasticQuotas {
		for _, namespace := range q.Namespaces {
			l.listing[namespace] = append(l.listing[namespace], name)
		}
		if claims := claimsOn(l.elasticQuotas.branch(name)); len(claims) > 0 {
			l.claims[name] = claims
		}
	}
	return l
}

// claimsOn lists the limits of a quota, which is first in its branch, and of its ancestors.
func claimsOn(branch []*quota) (claims []Claim) {
	own, top := branch[0], branch[len(branch)-1]
	resources := extension.Amounts{}
	for _, q := range branch {
		maps.Copy(resources, q.max)
	}
	for _, r := range slices.Sorted(maps.Keys(resources)) {
		limit := func(kind LimitKind, q *quota, amount int64) *Limit {
			return &Limit{LimitID: LimitID{kind, q.Namespace, q.Name, r}, Amount: amount, Min: q.min[r], charged: r}
		}
		_, limitedAtTop := top.max[r]
		shared := limitedAtTop && !extension.BuiltInQuota(own.Name)
		var ownMax *Limit
		for i, q := range branch {
			if amount, limited := maxOf(branch[i:], r); limited {
				maximum := limit(Max, q, amount)
				if i == 0 {
					ownMax = maximum
				}
				claims = append(claims, Claim{Limit: maximum, OwnMax: ownMax})
			}
			if weight, has := extension.QuotaLimits(q.Weight)[r]; shared && has && weight == 0 {
				claims = append(claims, Claim{Limit: limit(Min, q, q.min[r])})
			}
		}
		if shared {
			claims = append(claims, Claim{Limit: limit(NonPreemptibleMin, own, own.min[r])})
		}
	}
	return claims
}

// maxOf returns the max of the first quota of a branch. One that leaves a resource out has its parent's.
func maxOf(branch []*quota, r corev1.ResourceName) (amount int64, limited bool) {
	for _, q := range branch {
		if amount, has := q.max[r]; has {
			return amount, true
		}
	}
	return 0, false
}

// Empty reports whether no pod is under any limit.
func (l *Limits) Empty() bool { return len(l.resourceQuotas)+len(l.claims) == 0 }

// Claims returns what a pod takes of each limit that it is under.
func (l *Limits) Claims(p *Pod) (claims []Claim) {
	add := func(claim Claim) {
		charge := p.chargeOf(claim.charged)
		claim.Units, claim.Unlimited = charge.units, charge.unlimited
		if claim.Units > 0 || claim.Unlimited {
			claims = append(claims, claim)
		}
	}
	for _, q := range l.resourceQuotas[p.Namespace] {
		if q.matches(p) {
			for _, limit := range q.limits {
				add(Claim{Limit: limit})
			}
		}
	}
	for _, claim := range l.claims[l.QuotaOf(p)] {
		if claim.Kind != NonPreemptibleMin || p.nonPreemptible {
			add(claim)
		}
	}
	return claims
}

// QuotaOf names a pod's ElasticQuota.
func (l *Limits) QuotaOf(p *Pod) string { return podquota.Name(l, p.Namespace, p.quotaLabel) }

// MissingQuota returns the name in a pod's label if there is no such quota, and otherwise "".
func (l *Limits) MissingQuota(p *Pod) string {
	if l.elasticQuotas[p.quotaLabel] != nil {
		return ""
	}
	return p.quotaLabel
}

// NamespaceOf implements podquota.Quotas.
func (l *Limits) NamespaceOf(name string) (string, bool) {
	if q := l.elasticQuotas[name]; q != nil {
		return q.Namespace, true
	}
	return "", false
}

// Listing implements podquota.Quotas.
func (l *Limits) Listing(namespace string) []string { return l.listing[namespace] }
